/** @file The page of one kind of stored object. */

import { list } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { Card, Heading, table } from "../ui/page.js";
import { Empty, whenLoaded } from "../ui/status.js";

/** @param {string} path @param {Record<string, string>} [query] @returns {import("../lib/load.js").Loaded<any[]>} */
export const useList = (path, query) => useLoad(() => list(path, query), [path, query]);

/**
 * @template T
 * @param {import("../lib/load.js").Loaded<T[]>} loaded
 * @param {{title: string, about: string, icon: string, none: string, help: string, add: Children}} page
 * `none` and `help` are shown in place of an empty table.
 * @param {Record<string, (row: T) => Children>} columns
 */
export const collection = (loaded, { title, about, icon, none, help, add }, columns) => html`
  <${Heading} title=${title} about=${about}>${add}<//>
  <${Card}>
    ${whenLoaded(loaded, (rows) => (rows.length ? table(rows, columns) : html`<${Empty} icon=${icon} title=${none}>${help}<//>`))}
  <//>`;

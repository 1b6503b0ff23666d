/** @file What the pages of stored objects have in common. */

import { get, inWorkspace, list } from "../lib/api.js";
import { html, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { enter, mayAct } from "../lib/session.js";
import { EVERYONE, state } from "../lib/state.js";
import { Card, Heading, table } from "../ui/page.js";
import { Empty, whenLoaded } from "../ui/status.js";

/** @param {string} path @param {Record<string, string>} [query] @returns {import("../lib/load.js").Loaded<any[]>} */
export const useList = (path, query) => useLoad(() => list(path, query), [path, query]);

/**
 * A list that grows without end, a page at a time. `buttons` turn the pages.
 * @param {string} path @param {Record<string, string>} [query] @param {(items: any[]) => number} [pace]
 */
export function usePages(path, query = inWorkspace(), pace = undefined) {
  const [cursors, setCursors] = useState(/** @type {string[]} */ ([]));
  /** @returns {Promise<{items: any[], next?: string}>} */
  const load = () => get(path, { ...query, limit: "50", ...(cursors[0] && { cursor: cursors[0] }) });
  const { data, ...rest } = useLoad(load, cursors, pace && (({ items }) => pace(items)));
  const next = data?.next;
  const buttons = html`
    ${cursors.length > 0 && html`<button type="button" onClick=${() => setCursors(cursors.slice(1))}>Newer</button>`}
    ${next && html`<button type="button" onClick=${() => setCursors([next, ...cursors])}>Older</button>`}`;
  return { ...rest, data: data?.items, buttons };
}

/** The name of every user and team, by id. For admins. */
async function ownerNames() {
  /** @type {[Api<"User">[], Api<"Team">[]]} */
  const [users, teams] = await Promise.all([list("users", {}), list("teams", {})]);
  return Object.fromEntries([
    ...users.map(({ id, username }) => [id, username]),
    ...teams.map(({ id, name }) => [id, `Team ${name}`]),
  ]);
}

/** A table that says whose each object is, where the workspace has everyone's. @param {{rows: any[], columns: Record<string, (row: any) => Children>}} props */
export function OwnedTable({ rows, columns }) {
  const isMixed = state.workspace === EVERYONE && rows.some(({ owner }) => owner);
  const names = useLoad(async () => (isMixed ? ownerNames() : null), [isMixed]).data;
  const [first, ...others] = Object.entries(columns);
  /** @param {{owner: string}} row */
  const owner = (row) => names?.[row.owner];
  return table(rows, isMixed ? Object.fromEntries([first, ["Owner", owner], ...others]) : columns);
}

/**
 * @template T
 * @param {import("../lib/load.js").Loaded<T[]>} loaded
 * @param {{title: string, about: string, icon: string, none: string, help: string, actions?: Children, notice?: Children}} page
 * `none` and `help` are shown in place of an empty table, and `notice` above it.
 * @param {Record<string, (row: T) => Children>} columns
 */
export const collection = (loaded, { title, about, icon, none, help, actions, notice }, columns) => html`
  <${Heading} title=${title} about=${about}>${actions}<//>
  ${notice}
  <${Card}>${whenLoaded(loaded, (rows) =>
    rows.length
      ? html`<${OwnedTable} rows=${rows} columns=${columns} />`
      : html`<${Empty} icon=${icon} title=${none}>${help}<//>`,
  )}<//>`;

/** Draws a page that makes something, unless the user can only read the workspace. @param {{title: string, children: Children}} props */
export function ForOperators({ title, children }) {
  if (mayAct()) return children;
  const way = html`<a class="button" href="#/" onClick=${() => enter("")}>Go to your personal workspace</a>`;
  return html`<${Heading} title=${title} parent=${["Overview", ""]} />
    <${Card}><${Empty} icon="lock" title="You can only read this workspace" action=${way}>Changing it takes one of its operators.<//><//>`;
}

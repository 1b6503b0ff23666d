/** @file The parts that pages are made of. */

import { number } from "../lib/format.js";
import { html, useEffect, useState } from "../lib/html.js";
import { notify } from "../lib/state.js";
import { Icon } from "./icon.js";

/**
 * @param {{title: string, parent?: [string, string], badge?: Children, about?: Children, children?: Children}} props
 * `parent` is a label and a path; the children are the page's actions.
 */
export function Heading({ title, parent, badge, about, children }) {
  useEffect(() => {
    document.title = `${title} · Runnel`;
  }, [title]);
  return html`<header class="heading">
    <div>
      ${parent && html`<a class="parent" href="#/${parent[1]}">${parent[0]}</a>`}
      <div class="title"><h1>${title}</h1>${badge}</div>
      ${about && html`<p class="muted">${about}</p>`}
    </div>
    <div class="actions">${children}</div>
  </header>`;
}

/** @param {{title?: string, note?: Children, actions?: Children, tone?: string, children: Children}} props */
export const Card = ({ title, note, actions, tone = "", children }) => html`
  <section class="card ${tone}" aria-label=${title}>
    ${title && html`<header><div><h2>${title}</h2>${note && html`<p class="muted">${note}</p>`}</div><div class="actions">${actions}</div></header>`}
    ${children}
  </section>`;

/** @param {{label: string, value: Children, unit?: string, note?: Children}} props */
export const Figure = ({ label, value, unit, note }) => html`
  <div class="figure">
    <span class="muted">${label}</span>
    <strong>${value}${unit && html` <small>${unit}</small>`}</strong>
    ${note && html`<span class="muted">${note}</span>`}
  </div>`;

/** @param {{base: string, current: string, tabs: [string, string][]}} props Each tab is a path and a label. */
export const Tabs = ({ base, current, tabs }) => html`
  <nav class="tabs" aria-label="Sections">
    ${tabs.map(([path, label]) => html`<a href="#/${base}/${path}" aria-current=${path === current ? "page" : undefined}>${label}</a>`)}
  </nav>`;

/** Labelled values; one that is absent is left out. @param {Record<string, Children>} entries */
export const facts = (entries) => html`
  <dl class="facts">
    ${Object.entries(entries).map(([label, value]) => (value || value === 0) && html`<div><dt>${label}</dt><dd>${value}</dd></div>`)}
  </dl>`;

/** Draws the start of a long list, and more on request. @param {{items: any[], step?: number, children: (shown: any[]) => Children}} props */
export function Some({ items, step = 50, children }) {
  const [limit, setLimit] = useState(step);
  const more = html`<div class="more">
    <button type="button" onClick=${() => setLimit(limit * 4)}>Show more</button>
    <span class="muted">${number(limit)} of ${number(items.length)}</span>
  </div>`;
  return html`${children(items.slice(0, limit))}${items.length > limit && more}`;
}

/**
 * A table. A column whose title starts with `>` is set to the right, and one with no other title holds buttons.
 * @template T @param {T[]} rows @param {Record<string, (row: T) => Children>} columns
 * @param {number} [step] How many rows to draw at first.
 */
export function table(rows, columns, step) {
  const all = Object.entries(columns).map(([title, cell]) => ({
    title: title.replace(/^>/, ""),
    side: title.startsWith(">") ? "right" : undefined,
    cell,
  }));
  /** @param {any} row */
  const line = (row) =>
    html`<tr key=${row.id}>${all.map(({ title, side, cell }) => html`<td class=${side} data-title=${title}>${cell(row)}</td>`)}</tr>`;
  return html`<${Some} items=${rows} step=${step}>${(shown) => html`
    <div class="scroll"><table class="rows">
      <thead><tr>${all.map(({ title, side }) => html`<th class=${side}>${title || html`<span class="unseen">Actions</span>`}</th>`)}</tr></thead>
      <tbody>${shown.map(line)}</tbody>
    </table></div>`}<//>`;
}

/** Text to paste elsewhere. @param {{text: string}} props */
export function Copyable({ text }) {
  /** @param {{currentTarget: Element}} event */
  const copy = async ({ currentTarget }) => {
    getSelection()?.selectAllChildren(currentTarget.previousElementSibling ?? currentTarget);
    try {
      await navigator.clipboard.writeText(text);
      notify("Copied");
    } catch {
      notify("This browser does not let the page copy. The text is selected: press Ctrl+C.", "warn");
    }
  };
  return html`<span class="copyable">
    <code>${text}</code>
    <button type="button" class="quiet" aria-label="Copy" title="Copy" onClick=${copy}><${Icon} name="copy" /></button>
  </span>`;
}

/** A program's output or a file's text; nothing if there is none. @param {{title: string, text?: string | null}} props */
export const Output = ({ title, text }) =>
  text ? html`<div class="output"><h3>${title}</h3><pre tabindex="0">${text}</pre></div>` : null;

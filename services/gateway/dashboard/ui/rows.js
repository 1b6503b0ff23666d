/** @file A list of records in a form, with a row of fields for each. */

import { html, useContext, useState } from "../lib/html.js";
import { Field, FormContext } from "./fields.js";
import { Icon } from "./icon.js";

/** @typedef {{label: string, [attribute: string]: any}} Column The properties of a `Field`. */

/**
 * @param {{title: string, name: string, add: string, hint?: string, columns: Record<string, Column>,
 *   initial?: Record<string, unknown>[]}} props `add` is the label of the button for one more row.
 */
export function Rows({ title, name, add, hint, columns, initial = [] }) {
  const { draft } = useContext(FormContext);
  const [grown, setGrown] = useState(Number(draft?.get(`${name}.length`) ?? 0));
  const length = Math.max(grown, initial.length);
  const grow = () => {
    draft?.set(`${name}.length`, String(length + 1));
    setGrown(length + 1);
  };
  /** @param {unknown} _ @param {number} index */
  const row = (_, index) => html`<div class="fields small" role="group" aria-label="${title} ${index + 1}">
    ${Object.entries(columns).map(([key, column]) => html`<${Field} name="${name}.${index}.${key}" initial=${initial[index]?.[key]} ...${column} />`)}
  </div>`;
  return html`<fieldset class="rows stack">
    <legend>${title}</legend>
    ${hint && html`<p class="hint">${hint}</p>`}
    ${Array.from({ length }, row)}
    <div><button type="button" onClick=${grow}><${Icon} name="plus" />${add}</button></div>
  </fieldset>`;
}

/** The rows that were filled in, without their empty fields. @param {Values} values @param {string} name @returns {Values[]} */
export function rowsOf(values, name) {
  const filled = Object.entries(values).filter(([field, value]) => field.startsWith(`${name}.`) && value);
  const rows = Map.groupBy(filled, ([field]) => field.split(".")[1]).values();
  return [...rows].map((fields) => Object.fromEntries(fields.map(([field, value]) => [field.split(".")[2], value])));
}

/** @file Changes to resources, attribute by attribute. */

import { asText, sentence, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { lossLine } from "./losses.js";
import { Some } from "./page.js";
import { Badge } from "./status.js";

/** @param {Api<"AttributeChange">} attribute @param {boolean} isNew */
const attributeRow = ({ name, from, to, unknown, forcesReplacement, drifted }, isNew) => html`<tr>
  <th scope="row">${name}</th>
  <td>
    ${!isNew && html`<del>${from == null ? "not set" : asText(from)}</del><span class="muted"> → </span>`}
    ${unknown ? html`<em class="muted">known after apply</em>` : html`<ins>${to == null ? "not set" : asText(to)}</ins>`}
    ${forcesReplacement && html` <${Badge} status="replace" label="Forces replacement" />`}
    ${drifted && html` <${Badge} status="drifted" label="Changed in the cloud" />`}
  </td>
</tr>`;

/** @param {{change: Api<"Change">}} props */
export function ChangeDetails({ change: { action, reason, loses, losses = [], attributes = [] } }) {
  const rows = attributes.map((attribute) => attributeRow(attribute, action === "create"));
  return html`<div class="change-details">
    ${loses && html`<p class="loss">Loses ${loses}</p>`}
    ${losses.map(lossLine)}
    ${reason && html`<p>${sentence(reason)}</p>`}
    ${rows.length > 0 && html`<table class="attributes"><tbody>${rows}</tbody></table>`}
    ${!rows.length && !reason && !loses && html`<p class="muted">No attributes to show.</p>`}
  </div>`;
}

/** What changes an existing resource comes first and is open. @param {{changes: Api<"Change">[]}} props */
export function Changes({ changes }) {
  /** @param {Api<"Change">} change */
  const isRoutine = ({ action, reason, loses, attributes = [] }) =>
    (action === "create" || action === "delete" || !attributes.length) && !reason && !loses;
  /** @param {Api<"Change">} change */
  const row = (change) => html`<details class="change" key=${change.path} open=${!isRoutine(change)}>
    <summary>
      <${Badge} status=${change.action} /><b>${change.path}</b><span class="muted">${words(change.kind)}</span>
      ${change.impact === "interrupting" && html`<${Badge} status="interrupting" label="Interrupts" />`}
    </summary>
    <${ChangeDetails} change=${change} />
  </details>`;
  const ordered = changes.toSorted((a, b) => Number(isRoutine(a)) - Number(isRoutine(b)));
  return html`<${Some} items=${ordered} step=${25}>${(shown) => shown.map(row)}<//>`;
}

/** @file What a change would lose, and the consent to exactly that. */

import { count, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Some } from "./page.js";
import { Banner } from "./status.js";

/** @type {Record<string, string>} */
const FATES = {
  deleted: "is deleted, with its data",
  wiped: "has its disk wiped",
  snapshotted: "is deleted, and a snapshot of it is kept",
  retained: "goes out of service, and is kept in the cloud",
};

/** @param {Api<"Change">[]} changes */
export const lossesOf = (changes) => changes.flatMap(({ losses }) => losses ?? []);

/** Allows the losses of these changes and no others; so none, if they have none. @param {Api<"Change">[]} changes */
export const consentTo = (changes) => ({ objects: lossesOf(changes).flatMap(({ resourceId }) => resourceId ?? []) });

/** @param {Api<"Loss">} loss */
export const lossLine = ({ path, kind, name, resourceId, fate }) => html`<p key=${resourceId}>
  The ${words(kind)} <b>${name || path}</b>${name && name !== path && ` (${path})`} ${FATES[fate] ?? fate}. <code>${resourceId}</code>
</p>`;

/** The objects that are lost, and those that stay in the cloud. @param {{changes: Api<"Change">[]}} props */
export function Losses({ changes }) {
  const all = lossesOf(changes);
  const lost = all.filter(({ fate }) => fate !== "retained");
  const named = new Set(all.map(({ resourceId }) => resourceId));
  const released = changes.filter(({ action, resourceId }) => action === "retain" && !named.has(resourceId ?? ""));
  const kept = [
    ...all.filter(({ fate }) => fate === "retained"),
    ...released.map((one) => ({ ...one, fate: "retained" })),
  ];
  /** @param {string} tone @param {string} title @param {object[]} items */
  const group = (tone, title, items) =>
    items.length > 0 &&
    html`<${Banner} tone=${tone} title="${title}: ${count(items.length, "object")}">
      <div class="losses"><${Some} items=${items} step=${20}>${(shown) => shown.map(lossLine)}<//></div>
    <//>`;
  return html`${group("bad", "Lost", lost)}${group("warn", "Retained", kept)}`;
}

/** Says what it means to go on after a drain has failed. */
export const DrainWarning = () =>
  html`<${Banner} tone="warn" title="Going on anyway">Machines that cannot be drained are deleted all the same, with whatever still runs on them.<//>`;

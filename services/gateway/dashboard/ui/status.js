/** @file States, and what a view shows while it has no content. */

import { isMissing, isPassing } from "../lib/api.js";
import { capital, messageOf, relative, sentence, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Icon } from "./icon.js";

const TONES = {
  ok: "ready succeeded ok create adopt active inSync repaired current",
  busy: "applying destroying running creating deleting working started deploying",
  warn: "changed update move replace drifted warning interrupting ignored unknown stopped shelved stale missing softwareStale softwareMissing checkFailed",
  bad: "failed unreachable timedOut delete losesData error expired softwareFailed",
};

/** The colour of a state; grey for one that this page does not know. @param {string} status */
export const toneOf = (status) =>
  Object.entries(TONES).find(([, all]) => all.split(" ").includes(status))?.[0] ?? "idle";

/** @param {{status: string, label?: string}} props */
export const Badge = ({ status, label }) =>
  html`<span class="badge ${toneOf(status)}">${label ?? capital(words(status))}</span>`;

/** @param {{at: string}} props */
export const Time = ({ at }) =>
  html`<time datetime=${at} title=${new Date(at).toLocaleString()}>${relative(at)}</time>`;

/** @param {{tone: string, title?: string, actions?: Children, children?: Children}} props */
export const Banner = ({ tone, title, actions, children }) => html`
  <div class="banner ${tone}" role=${tone === "bad" ? "alert" : "status"}>
    ${tone === "busy" ? html`<span class="spinner" />` : html`<${Icon} name=${{ ok: "check", idle: "info" }[tone] ?? "warning"} />`}
    <div class="banner-text">${title && html`<strong>${title}</strong>`}${children}</div>
    ${actions && html`<div class="actions">${actions}</div>`}
  </div>`;

/** @param {{warnings?: string[], actions?: Children}} props */
export const Warnings = ({ warnings = [], actions }) =>
  warnings.length > 0 &&
  html`<${Banner} tone="warn" actions=${actions}>${warnings.map((text) => html`<p>${sentence(text)}</p>`)}<//>`;

/** @param {{icon: string, title: string, action?: Children, children?: Children}} props */
export const Empty = ({ icon, title, action, children }) => html`
  <div class="empty">
    <span class="empty-icon"><${Icon} name=${icon} /></span>
    <h2>${title}</h2>
    ${children && html`<p>${children}</p>`}
    ${action}
  </div>`;

/** @param {{children: Children}} props */
export const NotFound = ({ children }) => html`
  <${Empty} icon="info" title="Not found" action=${html`<a class="button" href="#/">Go to the overview</a>`}>${children}<//>`;

/**
 * Draws what has been loaded, or else that it is on its way or why it is not.
 * @template T @param {import("../lib/load.js").Loaded<T>} loaded @param {(data: T) => Children} draw
 */
export function whenLoaded({ data, error, reload }, draw) {
  if (data !== undefined) return draw(data);
  if (!error) return html`<div class="skeleton" role="status" aria-label="Loading"><i /><i /><i /></div>`;
  if (isMissing(error)) return html`<${NotFound}>${messageOf(error)}<//>`;
  const again = html`<button type="button" onClick=${reload}>Try again</button>`;
  return html`<div role="alert">
    <${Empty} icon="warning" title="This could not be loaded" action=${again}>
      ${messageOf(error)}${isPassing(error) && ". The page keeps trying."}
    <//>
  </div>`;
}

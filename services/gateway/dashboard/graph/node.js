/** @file One node of the graph: a resource, or a group of them. */

import { count, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Icon } from "../ui/icon.js";
import { toneOf } from "../ui/status.js";
import { NODE } from "./layout.js";

/** @type {[RegExp, string][]} */
const ICONS = [
  [/^server/, "server"],
  [/^(network|subnet)/, "network"],
  [/^route/, "router"],
  [/^port/, "port"],
  [/^floating/, "globe"],
  [/^security/, "shield"],
  [/^key/, "key"],
  [/^(volume|share|container|image)/, "disk"],
  [/^(load_balancer|listener|pool|health|l7|trunk)/, "router"],
  [/^(zone|record|dns)/, "globe"],
  [/^(secret|rbac)/, "lock"],
  [/^(alarm|scaling)/, "activity"],
  [/^software/, "code"],
  [/^(user|role|project)/, "user"],
];

/** The tones, from the one that most needs attention. */
export const URGENCY = ["bad", "busy", "warn", "idle", "ok"];

/** How many resources have each status, the most urgent first. @param {import("./fold.js").Resource[]} resources */
export const tally = (resources) =>
  [...Map.groupBy(resources, ({ status }) => status)]
    .map(([status, all]) => ({ status, tone: toneOf(status), amount: all.length }))
    .sort((a, b) => URGENCY.indexOf(a.tone) - URGENCY.indexOf(b.tone));

/** @param {{node: import("./fold.js").Node, centre: import("./layout.js").Point, isSelected: boolean, onSelect: () => void}} props */
export function GraphNode({ node: { label, kind, members, isGroup }, centre, isSelected, onSelect }) {
  const shares = tally(members);
  const [{ status, tone }] = shares;
  const what = isGroup ? count(members.length, words(kind)) : `${words(kind)} · ${words(status)}`;
  const states = shares.map((share) => `${share.amount} ${words(share.status)}`).join(", ");
  const style = {
    left: `${centre.x - NODE.width / 2}px`,
    top: `${centre.y - NODE.height / 2}px`,
    width: `${NODE.width}px`,
    height: `${NODE.height}px`,
  };
  const bar = shares.toReversed().map((share) => html`<i class=${share.tone} style=${{ flexGrow: share.amount }} />`);
  return html`<button type="button" class="node ${tone} ${isGroup ? "group" : ""}" style=${style} onClick=${onSelect}
      data-path=${label} data-status=${status} aria-pressed=${isSelected} title="${label}: ${isGroup ? states : what}">
    <span class="node-icon"><${Icon} name=${ICONS.find(([pattern]) => pattern.test(kind))?.[1] ?? "box"} /></span>
    <span class="node-text"><b>${label}</b><small>${what}</small></span>
    ${isGroup && html`<span class="node-bar">${bar}</span>`}
  </button>`;
}

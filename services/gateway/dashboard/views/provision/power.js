/** @file Stopping, shelving, starting and rebooting machines, and their consoles. */

import { get, post } from "../../lib/api.js";
import { capital } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { DialogButton, FormButton } from "../../ui/dialog.js";
import { Field } from "../../ui/fields.js";
import { Output } from "../../ui/page.js";
import { Badge, whenLoaded } from "../../ui/status.js";

const ACTIONS = {
  shelve: "Shelve: give up the host, and keep disks and addresses",
  stop: "Stop: keep the place on the host, and its cost",
  start: "Start",
  reboot: "Reboot",
};

/** @type {Record<string, string>} */
const CAUSES = { hours: "outside its hours", expiry: "expired" };

/** What a provision costs now: its plan's cost, less that of the machines that are shelved or do not exist. @param {Api<"ProvisionResponse">} provision @param {Plan} plan @returns {Api<"Cost">} */
export function presentCost({ state, power = [] }, { cost, machines = [] }) {
  // Which machines exist is known only once the work has ended.
  const free = new Set(state === "failed" ? machines.map(({ server }) => server) : []);
  for (const { server, actual } of power) {
    if (actual === "shelved") free.add(server);
    else free.delete(server);
  }
  const items = cost.items.filter(({ path }) => !free.has(path));
  const perHour = items.reduce((sum, item) => sum + item.perHour, 0);
  return { ...cost, items, perHour, unpriced: cost.unpriced.filter((path) => !free.has(path)) };
}

/** Whether every machine's power is what was asked for. @param {Api<"ProvisionResponse">} provision */
export const isPowerAsWanted = ({ power = [] }) => power.every(({ wanted, actual }) => wanted === actual);

/** A machine's real power, and the wanted one where that differs. @param {{power?: Api<"MachinePower">}} props */
export function PowerBadge({ power }) {
  if (!power) return "–";
  const { wanted, actual, cause } = power;
  const note = wanted === actual ? CAUSES[cause ?? ""] : `wanted ${wanted}`;
  const status = wanted === actual ? (actual === "running" ? "ok" : "idle") : "warning";
  return html`<span><${Badge} status=${status} label=${capital(actual)} /> <span class="muted">${note}</span></span>`;
}

/** For one machine, or else for all. @param {{provision: Api<"ProvisionResponse">, machine?: string, label?: string, disabled?: boolean, reload: () => void}} props */
export function PowerButton({ provision, machine, label = "Power", disabled, reload }) {
  const concerned = provision.power?.filter(({ name }) => !machine || name === machine) ?? [];
  /** @param {Values} values */
  const act = ({ action }) =>
    post(`provisions/${provision.id}/power`, { action, machines: machine ? [machine] : [] }).then(reload);
  return html`<${FormButton} label=${label} look=${machine && "quiet"} disabled=${disabled} submit="Go ahead" onSubmit=${act}
      title="Power of ${machine ?? `every machine of ${provision.name}`}">
    <${Field} label="Action" name="action" options=${Object.entries(ACTIONS).filter(([action]) => machine || action !== "reboot")}
      initial=${concerned.every(({ actual }) => actual === "running") ? "shelve" : "start"}
      hint="Runnel remembers this: no apply or repair starts a machine that you have stopped." />
    ${provision.expiry?.expired && html`<p>It has expired. Starting a machine ends its expiry, so set another.</p>`}
  <//>`;
}

/** @param {{provision: Api<"ProvisionResponse">, machine: string, disabled: boolean}} props */
export const ConsoleButton = ({ disabled, ...props }) => html`
  <${DialogButton} label="Console" look="quiet" disabled=${disabled} wide title="Console of ${props.machine}">${() => html`<${Console} ...${props} />`}<//>`;

/** @param {{provision: Api<"ProvisionResponse">, machine: string}} props */
function Console({ provision, machine }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"ConsoleLog">>} */
  const loaded = useLoad(
    () => get(`provisions/${provision.id}/machines/${encodeURIComponent(machine)}/console`),
    [machine],
  );
  return html`<div class="stack tail">
    ${whenLoaded(loaded, ({ log }) => html`<${Output} title="Log" text=${log || "Nothing has been written to it."} />`)}
    <div><button type="button" onClick=${loaded.reload}>Read again</button></div>
  </div>`;
}

/** @file A provision's machines with the way into each, and its outputs. */

import { get } from "../../lib/api.js";
import { asText, naturally } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { mayAct } from "../../lib/session.js";
import { state } from "../../lib/state.js";
import { ActionButton } from "../../ui/dialog.js";
import { Card, Copyable, table } from "../../ui/page.js";
import { Empty } from "../../ui/status.js";
import { Inputs } from "./inputs.js";
import { ConsoleButton, PowerBadge, PowerButton } from "./power.js";
import { softwareOn, useSoftware } from "./software.js";

/** What the API shows in place of a sensitive value. */
const MASK = "******";

/** A template names its machines, and the command is pasted into a shell. @param {string} word */
const quoted = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** The names of the machines that were not running at the last look. @param {Api<"ProvisionResponse">} provision */
export const stoppedMachines = ({ conditions = [] }) =>
  conditions.flatMap(({ status, machines = [] }) => (status === "stopped" ? machines : []));

/** @param {import("./provision.js").Props} props */
export function Machines({ provision, deployments, running, reload }) {
  const software = useSoftware({ provision, deployments }).data ?? [];
  const team = state.teams.find(({ id }) => id === provision.owner);
  const machines = provision.deployParameters.toSorted((a, b) => naturally(a.name, b.name));
  return html`
    <${Card} title="Machines" note="The command logs in with the stored key, and checks the pinned host key.">
      ${
        machines.length
          ? table(machines, {
              Name: ({ name, role }) => html`<span><b>${name}</b> <span class="muted">${role}</span></span>`,
              Power: ({ name }) => html`<${PowerBadge} power=${provision.power?.find((one) => one.name === name)} />`,
              Flavor: ({ flavor }) => flavor ?? "–",
              Address: ({ address, user, port, jumpHost }) =>
                address
                  ? html`<span><code>${user ? `${user}@` : ""}${address}${port === 22 ? "" : `:${port}`}</code>${jumpHost && html` <span class="muted">through ${jumpHost.address}</span>`}</span>`
                  : "–",
              "Private address": ({ fixedAddresses }) => html`<code>${fixedAddresses.join(", ")}</code>`,
              Software: ({ name }) => softwareOn(name, software),
              SSH: ({ name }) =>
                html`<${Copyable} text="runnel ${team ? `--team ${team.name} ` : ""}ssh ${provision.name} ${quoted(name)}" />`,
              ">": ({ name, serverId }) =>
                serverId &&
                mayAct(provision.owner) &&
                html`<div class="actions">
                  <${PowerButton} provision=${provision} machine=${name} disabled=${running.length > 0} reload=${reload} />
                  <${ConsoleButton} provision=${provision} machine=${name} />
                </div>`,
            })
          : html`<${Empty} icon="server" title="No machines">They appear here once an apply has made them.<//>`
      }
    <//>
    <${Outputs} key=${provision.updatedAt} provision=${provision} />
    <${Inputs} provision=${provision} />`;
}

/** @param {{provision: Api<"ProvisionResponse">}} props */
function Outputs({ provision }) {
  const [revealed, setRevealed] = useState(/** @type {Record<string, unknown> | null} */ (null));
  const outputs = Object.entries(revealed ?? provision.keyValue ?? {});
  const toggle = async () =>
    setRevealed(revealed ? null : await get(`provisions/${provision.id}/outputs`, { reveal: "true" }));
  const reveal =
    mayAct(provision.owner) &&
    Object.values(provision.keyValue ?? {}).includes(MASK) &&
    html`<${ActionButton} run=${toggle}>${revealed ? "Hide" : "Reveal"} sensitive values<//>`;
  /** @param {unknown} value */
  const show = (value) => {
    if (value == null || value === MASK) return html`<span class="muted">${value ? "Hidden" : "Not known yet"}</span>`;
    const isLink = typeof value === "string" && /^https?:\/\/\S+$/.test(value);
    return html`<span class="beside"><${Copyable} text=${asText(value)} />${isLink && html`<a href=${value} target="_blank" rel="noopener noreferrer">Open</a>`}</span>`;
  };
  return html`<${Card} title="Outputs" actions=${reveal}>
    ${
      outputs.length
        ? table(outputs, { Name: ([name]) => html`<b>${name}</b>`, Value: ([, value]) => show(value) })
        : html`<${Empty} icon="list" title="No outputs">The template has none, or they are not known yet.<//>`
    }
  <//>`;
}

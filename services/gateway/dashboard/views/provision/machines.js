/** @file A provision's machines with the way into each, and its outputs. */

import { get } from "../../lib/api.js";
import { asText, naturally } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { mayAct } from "../../lib/session.js";
import { ActionButton } from "../../ui/dialog.js";
import { Card, Copyable, table } from "../../ui/page.js";
import { Empty } from "../../ui/status.js";
import { Inputs } from "./inputs.js";
import { ConsoleButton, PowerBadge, PowerButton } from "./power.js";
import { softwareOn, useSoftware } from "./software.js";
import { SshButton } from "./ssh.js";

/** What the API shows in place of a sensitive value. */
const MASK = "******";

/** @param {import("./provision.js").Props} props */
export function Machines({ provision, deployments, running, reload }) {
  const software = useSoftware({ provision, deployments }).data ?? [];
  const machines = provision.deployParameters.toSorted((a, b) => naturally(a.name, b.name));
  /** @param {string} machine */
  const powerOf = (machine) => provision.power?.find(({ name }) => name === machine);
  return html`
    <${Card} title="Machines">
      ${
        machines.length
          ? table(machines, {
              Name: ({ name, role }) => html`<div><b class="whole">${name}</b><p class="muted">${role}</p></div>`,
              Power: ({ name }) => html`<${PowerBadge} power=${powerOf(name)} />`,
              Flavor: ({ flavor }) => flavor ?? "–",
              Address: addressesOf,
              Software: ({ name }) => softwareOn(name, software),
              ">": ({ name, serverId }) =>
                mayAct(provision.owner) &&
                html`<div class="actions">
                  <${SshButton} provision=${provision} machine=${name} />
                  ${serverId && html`<${PowerButton} provision=${provision} machine=${name} disabled=${running.length > 0} reload=${reload} />`}
                  ${serverId && html`<${ConsoleButton} provision=${provision} machine=${name} disabled=${powerOf(name)?.actual === "shelved"} />`}
                </div>`,
            })
          : html`<${Empty} icon="server" title="No machines">They appear here once an apply has made them.<//>`
      }
    <//>
    <${Outputs} key=${provision.updatedAt} provision=${provision} />
    <${Inputs} provision=${provision} />`;
}

/** @param {Api<"ProvisionResponse">["deployParameters"][number]} machine */
function addressesOf({ address, user, port, jumpHost, fixedAddresses }) {
  const others = fixedAddresses.filter((fixed) => fixed !== address);
  return html`<div>
    ${address ? html`<code class="whole">${user ? `${user}@` : ""}${address}${port === 22 ? "" : `:${port}`}</code>` : "–"}
    ${jumpHost && html`<p class="muted">through <code class="whole">${jumpHost.address}</code></p>`}
    ${others.length > 0 && html`<p class="muted">private <code>${others.join(", ")}</code></p>`}
  </div>`;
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

/** @file The command that logs in to a machine, and accepting a host key that has changed. */

import { post } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { notify, state } from "../../lib/state.js";
import { DialogButton } from "../../ui/dialog.js";
import { Check } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { Copyable } from "../../ui/page.js";

/** @typedef {{provision: Api<"ProvisionResponse">, machine: string}} Props */

/** A template names its machines, and the command is pasted into a shell. @param {string} word */
const quoted = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {Props} props */
export function SshButton({ provision, machine }) {
  const team = state.teams.find(({ id }) => id === provision.owner);
  return html`<${DialogButton} label="SSH" look="quiet" title="Log in to ${machine}">${(
    close,
  ) => html`<div class="stack">
    <p>This command logs in with the stored key, and checks the pinned host key.</p>
    <div><${Copyable} text="runnel ${team ? `--team ${team.name} ` : ""}ssh ${provision.name} ${quoted(machine)}" /></div>
    <details><summary>If its host key has changed</summary><${Renewal} provision=${provision} machine=${machine} close=${close} /></details>
  </div>`}<//>`;
}

/** @param {Props & {close: () => void}} props */
function Renewal({ provision, machine, close }) {
  const jumpHost = provision.deployParameters.find(({ name }) => name === machine)?.jumpHost;
  /** @param {Values} values */
  const renew = async ({ ofJumpHost }) => {
    await post("host-keys", {
      provisionId: provision.id,
      machine,
      renew: !ofJumpHost,
      renewJumpHost: Boolean(ofJumpHost),
    });
    notify("The new host key is pinned");
    close();
  };
  return html`<${Form} submit="Accept the new key" danger onSubmit=${renew}>
    <p>Accept it only if the change is yours. Otherwise another machine may be answering at this address.</p>
    ${jumpHost && html`<${Check} name="ofJumpHost" label="It is the key of its jump host, ${jumpHost.address}" />`}
  <//>`;
}

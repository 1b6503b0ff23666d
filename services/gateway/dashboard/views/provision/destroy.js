/** @file Destroying a provision, with consent to the objects that the dialog has shown and no others. */

import { get, post } from "../../lib/api.js";
import { count } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { go } from "../../lib/route.js";
import { DialogButton } from "../../ui/dialog.js";
import { Form } from "../../ui/form.js";
import { consentTo, DrainWarning, Losses } from "../../ui/losses.js";
import { Banner, Warnings, whenLoaded } from "../../ui/status.js";

/** @typedef {import("./provision.js").Props & {label?: string, ignoreDrainFailure?: boolean}} Props */

/** @param {Props} props */
export const DestroyButton = ({ label = "Destroy", ...props }) => html`
  <${DialogButton} label=${label} look="danger" title="Destroy ${props.provision.name}?" disabled=${props.provision.state === "destroying"}>
    ${(close) => (props.provision.protected ? html`<${Protected} provision=${props.provision} />` : html`<${Destroy} ...${props} close=${close} />`)}
  <//>`;

/** @param {{provision: Api<"ProvisionResponse">}} props */
export const Protected = ({ provision }) => html`
  <${Banner} tone="warn" title="This provision is protected" actions=${html`<a class="button" href="#/provisions/${provision.id}/settings">Open its settings</a>`}>
    It cannot be destroyed, or lose data, until that is lifted.
  <//>`;

/** @param {Props & {close: () => void}} props */
function Destroy({ provision: { id, name, planId }, ignoreDrainFailure = false, reload, close }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"DestroyPreview">>} */
  const loaded = useLoad(() => get(`provisions/${id}/destroy`), [id]);
  return whenLoaded(loaded, ({ changes, warnings }) => {
    const destroy = async () => {
      await post(`provisions/${id}/destroy`, { consent: consentTo(changes), ignoreDrainFailure });
      close();
      go(`provisions/${id}`);
      reload();
    };
    const deleted = changes.filter(({ action }) => action === "delete").length;
    const remedy = () => html`<button type="button" onClick=${loaded.reload}>Preview again</button>`;
    return html`<${Form} key=${JSON.stringify(consentTo(changes))} submit="Destroy" danger confirm=${name} remedy=${remedy} onSubmit=${destroy} onCancel=${close}>
      <p>${planId ? `Runnel deletes ${count(deleted, "resource")} from the cloud.` : "Runnel forgets these registered machines. They keep running."}</p>
      <${Losses} changes=${changes} />
      <${Warnings} warnings=${warnings} />
      ${ignoreDrainFailure && html`<${DrainWarning} />`}
    <//>`;
  });
}

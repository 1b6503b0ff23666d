/** @file Scaling a group. The size on show may be out of date, so what would be lost is always read afresh. */

import { get, post, remove } from "../../lib/api.js";
import { html, useState } from "../../lib/html.js";
import { DialogButton } from "../../ui/dialog.js";
import { Check, Field } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { consentTo, Losses, lossesOf } from "../../ui/losses.js";
import { Protected } from "./destroy.js";

/** @typedef {import("./provision.js").Props} Props */

/** @param {Props & {label?: string, disabled?: boolean}} props */
export const ScaleButton = ({ label = "Scale", disabled, ...props }) => html`
  <${DialogButton} label=${label} title="Scale ${props.provision.name}" disabled=${disabled}>${(close) => html`<${Scale} ...${props} close=${close} />`}<//>`;

/** What scaling would change now. @param {string} provisionId @param {string} group @param {number} size @param {string[]} leaving @returns {Promise<Api<"Change">[]>} */
async function preview(provisionId, group, size, leaving) {
  const { name, planId } = await get(`provisions/${provisionId}`);
  const plan = await post("plans", {
    name,
    basePlanId: planId,
    sizes: { [group]: size },
    remove: leaving.length ? { [group]: leaving } : {},
  });
  try {
    return (await post("previews", { planId: plan.id })).changes;
  } finally {
    // The scaling makes a plan of its own.
    await remove(`plans/${plan.id}`);
  }
}

/** @param {Props & {close: () => void}} props */
function Scale({ provision, plan, reload, close }) {
  const groups = plan?.groups ?? [];
  const [chosen, choose] = useState(groups[0].name);
  const group = groups.find(({ name }) => name === chosen) ?? groups[0];
  const [firstSizes] = useState(new Map(groups.map(({ name, size }) => [name, size])));
  /** The changes whose losses are on show, for the request that they were previewed with. */
  const [shown, show] = useState(/** @type {{request: string, changes: Api<"Change">[]} | null} */ (null));
  const members = provision.deployParameters.filter(({ node }) => node === group.name);
  /** @param {Values} values @param {FormData} data */
  const scale = async (values, data) => {
    const request = { group: group.name, size: Number(values.size), remove: data.getAll("remove").map(String) };
    const seen = shown?.request === JSON.stringify(request) ? shown.changes : null;
    const changes = seen ?? (await preview(provision.id, group.name, request.size, request.remove));
    if (!seen && lossesOf(changes).length) {
      show({ request: JSON.stringify(request), changes });
      return reload();
    }
    await post("scalings", { provisionId: provision.id, ...request, consent: consentTo(changes) });
    close();
    reload();
  };
  /** Typing the provision's name, in a field that has none, leaves the losses on show. @param {{target: HTMLInputElement}} event */
  const edit = ({ target }) => {
    if (target.name) show(null);
  };
  return html`<${Form} submit=${shown ? "Scale and lose data" : "Scale"} danger=${Boolean(shown)} confirm=${shown ? provision.name : undefined} onInput=${edit} onSubmit=${scale} onCancel=${close}>
    <${Field} label="Group" name="group" options=${groups.map(({ name }) => [name, name])} initial=${group.name} onInput=${(event) => choose(event.target.value)} />
    <${Field} key=${group.name} label="Machines" name="size" type="number" required min=${group.min} max=${group.max} initial=${firstSizes.get(group.name)}
      hint="Now ${group.size}; at least ${group.min}${group.max == null ? "" : ` and at most ${group.max}`}. New machines get the provision's deployments, and those that leave are drained first." />
    ${
      members.length > 1 &&
      html`<details key="${group.name} members"><summary>Choose who leaves</summary>
        <div class="stack">${members.map(({ name }) => html`<${Check} name="remove" value=${name} label=${name} />`)}</div>
      </details>`
    }
    ${shown && html`<${Losses} changes=${shown.changes} />`}
    ${shown && provision.protected && html`<${Protected} provision=${provision} />`}
  <//>`;
}

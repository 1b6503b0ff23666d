/** @file Scaling a group. The size on show may be out of date, so what would be lost is always read afresh. */

import { get, post, remove } from "../../lib/api.js";
import { html, useState } from "../../lib/html.js";
import { DialogButton } from "../../ui/dialog.js";
import { Field } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { consentTo, Losses, lossesOf } from "../../ui/losses.js";
import { Protected } from "./destroy.js";

/** @typedef {import("./provision.js").Props} Props */

/** @param {Props & {label?: string, disabled?: boolean}} props */
export const ScaleButton = ({ label = "Scale", disabled, ...props }) => html`
  <${DialogButton} label=${label} title="Scale ${props.provision.name}" disabled=${disabled}>${(close) => html`<${Scale} ...${props} close=${close} />`}<//>`;

/** What scaling would change now. @param {string} provisionId @param {string} group @param {number} size @returns {Promise<Api<"Change">[]>} */
async function preview(provisionId, group, size) {
  const { name, planId } = await get(`provisions/${provisionId}`);
  const plan = await post("plans", { name, basePlanId: planId, sizes: { [group]: size } });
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
  /** The changes whose losses are on show, for the size that they were previewed with. */
  const [shown, show] = useState(/** @type {{group: string, size: number, changes: Api<"Change">[]} | null} */ (null));
  /** @param {Values} values */
  const scale = async (values) => {
    const size = Number(values.size);
    const seen = shown?.group === group.name && shown.size === size ? shown.changes : null;
    const changes = seen ?? (await preview(provision.id, group.name, size));
    if (!seen && lossesOf(changes).length) {
      show({ group: group.name, size, changes });
      return reload();
    }
    await post("scalings", { provisionId: provision.id, group: group.name, size, consent: consentTo(changes) });
    close();
    reload();
  };
  /** @param {{target: HTMLInputElement}} event */
  const edit = ({ target }) => {
    if (target.name === "group") choose(target.value);
    if (shown && target.value !== String(target.name === "group" ? shown.group : shown.size)) show(null);
  };
  return html`<${Form} submit=${shown ? "Scale and lose data" : "Scale"} danger=${Boolean(shown)} confirm=${shown ? provision.name : undefined} onSubmit=${scale} onCancel=${close}>
    <${Field} label="Group" name="group" options=${groups.map(({ name }) => [name, name])} initial=${group.name} onInput=${edit} />
    <${Field} key=${group.name} label="Machines" name="size" type="number" required min=${group.min} max=${group.max} initial=${firstSizes.get(group.name)} onInput=${edit}
      hint="Now ${group.size}; at least ${group.min}${group.max == null ? "" : ` and at most ${group.max}`}. New machines get the provision's deployments, and those that leave are drained first." />
    ${shown && html`<${Losses} changes=${shown.changes} />`}
    ${shown && provision.protected && html`<${Protected} provision=${provision} />`}
  <//>`;
}

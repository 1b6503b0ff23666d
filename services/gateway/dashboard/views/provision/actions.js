/** @file Scaling and destroying a provision. */

import { post, remove } from "../../lib/api.js";
import { count } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { go } from "../../lib/route.js";
import { Dialog, FormButton } from "../../ui/dialog.js";
import { Field, Form } from "../../ui/form.js";
import { Banner } from "../../ui/status.js";

/** @typedef {import("./provision.js").Props} Props */

/** @param {Props} props */
export function DestroyButton({ provision, plan, resources, reload }) {
  const destroy = async () => {
    await remove(`provisions/${provision.id}`);
    go(`provisions/${provision.id}`);
    reload();
  };
  const own = resources.filter(({ borrowed }) => !borrowed).length;
  return html`<${FormButton} label="Destroy" look="danger" title="Destroy ${provision.name}?" submit="Destroy" danger
      confirm=${provision.name} disabled=${provision.state === "destroying"} onSubmit=${destroy}>
    ${
      plan
        ? html`<p>Its ${count(own, "resource")} are deleted from the cloud, with all data on their disks, unless the template retains them.</p>`
        : html`<p>Runnel forgets these registered machines. They keep running.</p>`
    }
    ${provision.protected && html`<${Banner} tone="warn">This provision is protected. Lift that in its settings first.<//>`}
  <//>`;
}

/** @param {Props & {disabled: boolean}} props */
export function ScaleButton({ provision, plan, reload, disabled }) {
  const groups = plan?.groups ?? [];
  const [wanted, setWanted] = useState(/** @type {{group: Api<"PlannedGroup">, size: number} | null} */ (null));
  const choose = (group = groups[0]) => setWanted({ group, size: group.size });
  const close = () => setWanted(null);
  /** @param {NonNullable<typeof wanted>} wanted */
  const dialog = ({ group, size }) => {
    const scale = async () => {
      await post("scalings", { provisionId: provision.id, group: group.name, size });
      close();
      reload();
    };
    const shrinks = size < group.size;
    return html`<${Dialog} title="Scale ${provision.name}" onClose=${close}>
      <${Form} submit="Scale" danger=${shrinks} confirm=${shrinks ? provision.name : undefined} onSubmit=${scale} onCancel=${close}>
        <${Field} label="Group" options=${groups.map(({ name }) => [name, name])} initial=${group.name}
          onChange=${(event) => choose(groups[event.target.selectedIndex])} />
        <${Field} key=${group.name} label="Machines" type="number" required min=${group.min} max=${group.max} initial=${group.size}
          hint="Now ${group.size}; at least ${group.min}${group.max == null ? "" : ` and at most ${group.max}`}. New machines get the provision's deployments."
          onInput=${(event) => setWanted({ group, size: event.target.valueAsNumber })} />
        ${shrinks && html`<${Banner} tone="bad" title="This loses data">Machines that leave are drained, then deleted with their disks.<//>`}
      <//>
    <//>`;
  };
  return html`<button type="button" disabled=${disabled} onClick=${() => choose()}>Scale</button>${wanted && dialog(wanted)}`;
}

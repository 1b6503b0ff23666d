/** @file A provision's protection, its regular drift checks, its timers and its credentials. */

import { send, withQuery } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { FormButton } from "../../ui/dialog.js";
import { Check, Field } from "../../ui/fields.js";
import { EditForm } from "../../ui/form.js";
import { Card } from "../../ui/page.js";
import { useList } from "../collection.js";
import { Timers } from "./timers.js";

/** @param {import("./provision.js").Props} props */
export function Settings({ provision, plan, reload }) {
  const schedule = provision.driftSchedule;
  /** @param {Values} values @param {Values} condition */
  const save = ({ minutes, repair, guarded }, condition) => {
    const driftSchedule = plan && { intervalSeconds: Math.round(Number(minutes) * 60), repair: Boolean(repair) };
    return send("PATCH", withQuery(`provisions/${provision.id}`, condition), {
      protected: Boolean(guarded),
      driftSchedule,
    });
  };
  return html`<div class="narrow stack"><${Card} title="Settings">
    <${EditForm} name="settings" version=${provision.updatedAt} submit="Save settings" onSave=${save} onReload=${reload}>
      <${Check} name="guarded" label="Protected: refuse to destroy it or to lose its data" initial=${provision.protected} />
      ${
        plan &&
        html`<${Field} label="Minutes between drift checks" name="minutes" type="number" min="0" step="any" placeholder="No regular checks"
            initial=${schedule && schedule.intervalSeconds / 60} />
          <${Check} name="repair" label="Repair what a regular check finds, where that loses no data" initial=${schedule?.repair} />`
      }
    <//>
  <//>
  ${plan && html`<${Timers} provision=${provision} reload=${reload} /><${Credentials} provision=${provision} reload=${reload} />`}</div>`;
}

/** @param {Pick<import("./provision.js").Props, "provision" | "reload">} props */
function Credentials({ provision: { id, name, cloudId }, reload }) {
  /** @type {Api<"CloudCredentials">[]} */
  const clouds = useList("credentials").data ?? [];
  const present = clouds.find((cloud) => cloud.id === cloudId);
  const others = clouds.filter((cloud) => cloud !== present).map((cloud) => [cloud.id, cloud.name]);
  const change =
    others.length > 0 &&
    html`<${FormButton} label="Use others" title="Credentials of ${name}" submit="Save" onSubmit=${(values) => send("PATCH", `provisions/${id}`, values).then(reload)}>
      <${Field} label="Stored cloud" name="cloudId" options=${others} hint="It must be the same project in the same region." />
    <//>`;
  return (
    present &&
    html`<${Card} title="Credentials" actions=${change}>
      <p class="padded">It is managed as ${present.username}, with the stored cloud <b>${present.name}</b>.</p>
    <//>`
  );
}

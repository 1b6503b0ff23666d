/** @file A provision's protection, its regular drift checks and its timers. */

import { send, withQuery } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { Check, Field } from "../../ui/fields.js";
import { EditForm } from "../../ui/form.js";
import { Card } from "../../ui/page.js";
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
  ${plan && html`<${Timers} provision=${provision} reload=${reload} />`}</div>`;
}

/** @file A provision's protection and its regular drift checks. */

import { send } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { notify } from "../../lib/state.js";
import { Check, Field, Form } from "../../ui/form.js";
import { Card } from "../../ui/page.js";

/** @param {import("./provision.js").Props} props */
export function Settings({ provision, plan, reload }) {
  const schedule = provision.driftSchedule;
  /** @param {Values} values */
  const save = async ({ minutes, repair, guarded }) => {
    const driftSchedule = plan && { intervalSeconds: Math.round(Number(minutes) * 60), repair: Boolean(repair) };
    await send("PATCH", `provisions/${provision.id}`, { protected: Boolean(guarded), driftSchedule });
    notify("Saved");
    reload();
  };
  return html`<div class="narrow"><${Card} title="Settings">
    <${Form} submit="Save settings" onSubmit=${save}>
      <${Check} name="guarded" label="Protected: refuse to destroy it or to lose its data" initial=${provision.protected} />
      ${
        plan &&
        html`<${Field} label="Minutes between drift checks" name="minutes" type="number" min="0" step="any" placeholder="No regular checks"
            initial=${schedule && schedule.intervalSeconds / 60} />
          <${Check} name="repair" label="Repair what a regular check finds, where that loses no data" initial=${schedule?.repair} />`
      }
    <//>
  <//></div>`;
}

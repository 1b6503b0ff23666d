/** @file How the cloud differs from a provision's plan, and mending that. */

import { post } from "../../lib/api.js";
import { count } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { mayAct } from "../../lib/session.js";
import { Changes } from "../../ui/changes.js";
import { ActionButton } from "../../ui/dialog.js";
import { Card } from "../../ui/page.js";
import { Badge, Banner, Empty, Time, Warnings } from "../../ui/status.js";
import { review } from "../plan/new.js";

/** @param {Api<"ProvisionResponse">} provision */
const failedCheckOf = ({ conditions }) => conditions?.find(({ status }) => status === "checkFailed");

/** @param {{provision: Api<"ProvisionResponse">}} props */
export function DriftBadge({ provision }) {
  const { drift } = provision;
  if (failedCheckOf(provision)) return html`<${Badge} status="checkFailed" />`;
  if (!drift) return html`<span class="muted">Not checked</span>`;
  const amount = drift.changes.length;
  return amount ? html`<${Badge} status="drifted" label="${amount} drifted" />` : html`<${Badge} status="inSync" />`;
}

/** @param {import("./provision.js").Props} props */
export function Drift({ provision, operations, reload }) {
  const { id, owner, state, drift, planId } = provision;
  const isBusy = state !== "ready" || operations.some(({ finishedAt }) => !finishedAt);
  const { changes = [], repaired = [], warnings = [] } = drift ?? {};
  const withheld = changes.filter(({ impact }) => impact === "losesData").length;
  /** @param {boolean} repair */
  const start = (repair) => post(`provisions/${id}/drift`, { repair }).then(reload);
  const actions =
    mayAct(owner) &&
    html`<${ActionButton} disabled=${isBusy} run=${() => start(false)}>Check now<//>
      ${changes.length > withheld && html`<${ActionButton} look="primary" disabled=${isBusy} run=${() => start(true)}>Repair<//>`}`;
  const unknown =
    failedCheckOf(provision) &&
    html`<${Empty} icon="warning" title="The last check failed">Whether the cloud matches the plan now is not known.<//>`;
  const calm = drift
    ? html`<${Empty} icon="check" title="No drift">The cloud matches the plan.<//>`
    : html`<${Empty} icon="activity" title="Not checked since the last apply">A check compares the cloud with the plan, and changes nothing.<//>`;
  return html`
    <${Warnings} warnings=${warnings} />
    ${
      withheld > 0 &&
      html`<${Banner} tone="warn" title="A repair leaves out ${count(withheld, "change")} that would lose data"
        actions=${planId && mayAct(owner) && html`<${ActionButton} run=${() => review(planId)}>Review and apply<//>`} />`
    }
    <${Card} title="Drift" note=${drift && html`Checked <${Time} at=${drift.checkedAt} />${changes.length > 0 && ". These changes would mend it."}`} actions=${actions}>
      ${changes.length ? html`<${Changes} changes=${changes} />` : unknown || calm}
    <//>
    ${repaired.length > 0 && html`<${Card} title="Repaired"><${Changes} changes=${repaired} /><//>`}`;
}

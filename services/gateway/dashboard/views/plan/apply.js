/** @file The dialog that applies exactly what a review shows. */

import { list, post } from "../../lib/api.js";
import { count } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { go } from "../../lib/route.js";
import { FormButton } from "../../ui/dialog.js";
import { Check, Field } from "../../ui/fields.js";
import { consentTo, DrainWarning, Losses, lossesOf } from "../../ui/losses.js";

/**
 * @param {{plan: Plan, preview: Api<"Preview">, ignoreDrainFailure: boolean, installed?: string[]}} props
 * `installed` has the ids of the provision's keys, which stay.
 */
export function ApplyButton({ plan, preview, ignoreDrainFailure, installed = [] }) {
  const losses = lossesOf(preview.changes);
  const needsConsent = losses.length > 0;
  /** @param {Values} values @param {FormData} data */
  const apply = async ({ ignoreQuota, scriptId }, data) => {
    const keys = data.getAll("key");
    const operation = await post("rollouts", {
      previewId: preview.id,
      consent: consentTo(preview.changes),
      ignoreQuota: Boolean(ignoreQuota),
      ignoreDrainFailure,
      scriptId: scriptId || undefined,
      keyPairIds: keys.length ? [...installed, ...keys] : undefined,
    });
    go(`operations/${operation.id}?plan=${plan.id}`);
  };
  return html`<${FormButton} label="Apply" look="primary" title="Apply this plan to ${plan.name}?" onSubmit=${apply}
      submit=${losses.some(({ fate }) => fate !== "retained") ? "Apply and lose data" : "Apply"}
      danger=${needsConsent} confirm=${needsConsent ? plan.name : undefined}>
    <p>Runnel makes ${count(preview.changes.length, "change")} on ${plan.cloud}${plan.hasSoftware && ", and then installs the template's software"}.</p>
    <${Losses} changes=${preview.changes} />
    ${ignoreDrainFailure && html`<${DrainWarning} />`}
    ${Boolean(preview.shortfalls?.length) && html`<${Check} name="ignoreQuota" label="Go ahead although the quota looks too small" />`}
    <${ForNewMachines} installed=${installed} />
  <//>`;
}

/** @param {{installed: string[]}} props */
function ForNewMachines({ installed }) {
  const [stored, scripts] = useLoad(() => Promise.all([list("key-pairs"), list("scripts")]), []).data ?? [[], []];
  const keys = stored.filter(({ id }) => !installed.includes(id));
  return (
    keys.length + scripts.length > 0 &&
    html`<details>
      <summary>On each new machine</summary>
      <div class="stack">
        ${keys.map(({ id, name }) => html`<${Check} name="key" value=${id} label="Install the key ${name}" />`)}
        ${scripts.length > 0 && html`<${Field} label="Run a script" name="scriptId" options=${[["", "None, or as before"], ...scripts.map(({ id, name }) => [id, name])]} />`}
      </div>
    </details>`
  );
}

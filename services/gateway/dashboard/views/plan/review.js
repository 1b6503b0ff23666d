/** @file A plan held against the cloud, and the button that applies exactly that. */

import { Topology } from "../../graph/graph.js";
import { get, getPlan, list, post } from "../../lib/api.js";
import { capital, count, number, words } from "../../lib/format.js";
import { html, useMemo } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { go, idIn } from "../../lib/route.js";
import { mayAct, useWorkspaceOf } from "../../lib/session.js";
import { ChangeDetails, Changes } from "../../ui/changes.js";
import { ActionButton, FormButton } from "../../ui/dialog.js";
import { Check, Field } from "../../ui/form.js";
import { Card, Figure, facts, Heading, Some } from "../../ui/page.js";
import { Banner, Empty, placed, Time, Warnings, whenLoaded } from "../../ui/status.js";
import { dialectName } from "../templates/list.js";
import { Cost } from "./cost.js";
import { Gantt } from "./gantt.js";
import { review } from "./new.js";

/** @typedef {{plan: Plan, preview?: Api<"Preview">}} Reviewed */

/** @param {{id: string, query: URLSearchParams}} props */
export function Review({ id, query }) {
  const previewId = idIn(query, "preview");
  /** @returns {Promise<Reviewed>} */
  const load = async () => {
    const [plan, preview] = await Promise.all([getPlan(id), previewId && get(`previews/${previewId}`)]);
    if (preview && preview.planId !== plan.id) throw new Error("this preview is of another plan");
    return { plan, preview };
  };
  const loaded = useLoad(load, [id, previewId]);
  useWorkspaceOf(loaded.data?.plan.owner);
  return whenLoaded(loaded, ({ plan, preview }) => {
    const [losses, others] = [true, false].map(
      (wanted) => preview?.changes.filter(({ impact }) => (impact === "losesData") === wanted) ?? [],
    );
    const shortfalls = preview?.shortfalls ?? [];
    return html`
      <${Heading} title="Plan for ${plan.name}" parent=${preview?.provisionId ? [plan.name, `provisions/${preview.provisionId}`] : ["Overview", ""]}
          about=${html`${plan.previousPlanId ? "Updates the existing provision" : "A new provision"} · ${dialectName(plan.dialect)} on ${plan.cloud} · planned <${Time} at=${plan.createdAt} />`}>
        ${
          mayAct(plan.owner) &&
          html`<${ActionButton} look=${preview ? "" : "primary"} run=${() => review(id)}>${preview ? "Preview again" : "Preview changes"}<//>
            ${preview && html`<${Apply} plan=${plan} preview=${preview} losses=${losses} />`}`
        }
      <//>
      ${
        shortfalls.length > 0 &&
        html`<${Banner} tone="bad" title="The project's quota is too small">
          ${shortfalls.map(({ cloud, quota, needed, used, limit }) => html`<p>${capital(words(quota))} on ${cloud}: ${needed} more needed, with ${used} of ${limit} in use.</p>`)}
        <//>`
      }
      <${Warnings} warnings=${[...(plan.diagnostics ?? []).map((found) => `In ${placed(found)}`), ...(preview?.warnings ?? [])]} />
      <${Totals} plan=${plan} preview=${preview} />
      ${
        losses.length > 0 &&
        html`<${Card} tone="bad" title="Data loss" note="Applying this plan destroys data that cannot be brought back."><${Changes} changes=${losses} /><//>`
      }
      <${PlanGraph} plan=${plan} preview=${preview} />
      ${plan.schedule && html`<${Gantt} schedule=${plan.schedule} unit=${plan.cost.unit} />`}
      <${Cost} plan=${plan} />
      ${others.length > 0 && html`<${Card} title=${losses.length ? "Other changes" : "Changes"}><${Changes} changes=${others} /><//>`}
      ${preview?.changes.length === 0 && html`<${Card}><${Empty} icon="check" title="No changes">The cloud already matches this plan.<//><//>`}
      <${Reasons} reasons=${plan.explanation ?? []} />`;
  });
}

/** @param {Reviewed} props */
function Totals({ plan: { cost, machines = [], resources = [], hasSoftware }, preview }) {
  const change = cost.differencePerHour;
  const difference = change
    ? `${number(Math.abs(change))} ${change > 0 ? "more" : "less"} than before`
    : change === 0 && "as before";
  const actions = [...Map.groupBy(preview?.changes ?? [], ({ action }) => action)].map(
    ([action, all]) => `${all.length} to ${action}`,
  );
  return html`<div class="figures">
    <${Figure} label="Cost an hour" value=${number(cost.perHour)} unit=${cost.unit} note=${difference || `${number(cost.perHour * 24)} a day`} />
    <${Figure} label="Machines" value=${number(machines.length)} note=${count(
      machines.reduce((sum, { vcpus }) => sum + (vcpus ?? 0), 0),
      "core",
    )} />
    <${Figure} label="Resources" value=${number(resources.length)} note=${hasSoftware ? "and software to install" : "no software to install"} />
    ${preview && html`<${Figure} label="Changes" value=${number(preview.changes.length)} note=${actions.join(", ") || "nothing to do"} />`}
  </div>`;
}

/** @param {Reviewed} props */
function PlanGraph({ plan, preview }) {
  const changes = useMemo(() => new Map(preview?.changes.map((change) => [change.path, change])), [preview]);
  const resources = useMemo(() => {
    const planned = (plan.resources ?? []).filter(({ presence }) => presence !== "absent");
    const paths = new Set(planned.map(({ path }) => path));
    const leaving = [...changes.values()].filter(({ path }) => !paths.has(path));
    return [...planned, ...leaving.map(({ path, kind }) => ({ path, kind, presence: "absent", dependsOn: [] }))].map(
      (resource) => ({
        ...resource,
        status:
          changes.get(resource.path)?.action ??
          (resource.presence === "borrowed" ? "borrowed" : preview ? "unchanged" : "planned"),
      }),
    );
  }, [plan, changes]);
  /** @param {string} path */
  const describe = (path) => {
    const resource = plan.resources?.find((one) => one.path === path);
    const price = plan.cost.items.find((item) => item.path === path);
    return html`
      ${facts({
        Type: resource?.type,
        Cloud: resource?.cloud,
        "An hour": price && `${number(price.perHour)} ${plan.cost.unit}`,
        Needs: resource?.dependsOn.join(", "),
      })}
      ${changes.has(path) && html`<${ChangeDetails} change=${changes.get(path)} />`}`;
  };
  return html`<${Topology} resources=${resources} describe=${describe} />`;
}

/** @param {{reasons: Api<"Reason">[]}} props */
const Reasons = ({ reasons }) =>
  reasons.length > 0 &&
  html`<${Card} title="Why this plan">
    <${Some} items=${reasons} step=${12}>${(/** @type {Api<"Reason">[]} */ shown) =>
      html`<ul class="reasons">${shown.map(({ subject, message }) => html`<li>${subject && html`<b>${subject} </b>`}${subject ? message : capital(message)}</li>`)}</ul>`}<//>
  <//>`;

/** @param {Required<Reviewed> & {losses: Api<"Change">[]}} props */
function Apply({ plan, preview, losses }) {
  const losesData = losses.length > 0;
  /** @param {Values} values @param {FormData} data */
  const apply = async ({ ignoreQuota, scriptId }, data) => {
    const keys = data.getAll("key");
    const operation = await post("rollouts", {
      previewId: preview.id,
      allowDataLoss: losesData,
      ignoreQuota: Boolean(ignoreQuota),
      scriptId: scriptId || undefined,
      keyPairIds: keys.length ? keys : undefined,
    });
    go(`operations/${operation.id}?follow`);
  };
  return html`<${FormButton} label="Apply" look="primary" title="Apply this plan to ${plan.name}?" onSubmit=${apply}
      submit=${losesData ? "Apply and lose data" : "Apply"} danger=${losesData} confirm=${losesData ? plan.name : undefined}>
    <p>Runnel makes ${count(preview.changes.length, "change")} on ${plan.cloud}${plan.hasSoftware && ", and then installs the template's software"}.</p>
    ${
      losesData &&
      html`<${Banner} tone="bad" title="This loses data">
        ${losses.slice(0, 8).map(({ path, loses }) => html`<p>${path}: ${loses}</p>`)}
        ${losses.length > 8 && html`<p>And ${losses.length - 8} more.</p>`}
      <//>`
    }
    ${Boolean(preview.shortfalls?.length) && html`<${Check} name="ignoreQuota" label="Go ahead although the quota looks too small" />`}
    <${ForNewMachines} />
  <//>`;
}

function ForNewMachines() {
  const [keys, scripts] = useLoad(() => Promise.all([list("key-pairs"), list("scripts")]), []).data ?? [[], []];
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

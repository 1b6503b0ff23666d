/** @file A plan held against the cloud, and the button that applies exactly that. */

import { Topology } from "../../graph/graph.js";
import { get, getPlan, list } from "../../lib/api.js";
import { amountOf, count, number, placed, quotaAmount, quotaName, sentence, unitOf } from "../../lib/format.js";
import { html, useMemo } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { idIn } from "../../lib/route.js";
import { mayAct, useWorkspaceOf } from "../../lib/session.js";
import { ChangeDetails, Changes } from "../../ui/changes.js";
import { ActionButton } from "../../ui/dialog.js";
import { lossesOf } from "../../ui/losses.js";
import { Card, Figure, facts, Heading, Some } from "../../ui/page.js";
import { Banner, Empty, Time, Warnings, whenLoaded } from "../../ui/status.js";
import { siteSettingsLink } from "../clouds/site.js";
import { Protected } from "../provision/destroy.js";
import { dialectName } from "../templates/list.js";
import { ApplyButton } from "./apply.js";
import { Cost } from "./cost.js";
import { Gantt } from "./gantt.js";
import { provisionOf, review } from "./new.js";
import { changesSoftware, SoftwareChanges } from "./software.js";
import { SuggestedMoves, SurgeryButton } from "./surgery.js";

/** @typedef {{plan: Plan, preview?: Api<"Preview">}} Reviewed */

/** What applying a plan would amount to. @param {Plan} plan @param {Api<"ProvisionResponse">} [provision] */
function purposeOf(plan, provision) {
  if (!provision) return "A new provision";
  return provision.planId === plan.id ? "The provision's present plan" : "Updates the existing provision";
}

/** Whether a provision has been applied since a preview was made. @param {Api<"Preview">} preview @param {Api<"ProvisionResponse">} [provision] */
async function isOutdated({ createdAt }, provision) {
  /** @type {Api<"HistoryEntry">[]} */
  const revisions = provision ? await list(`provisions/${provision.id}/history`, {}) : [];
  return revisions.some((revision) => Date.parse(revision.createdAt) > Date.parse(createdAt));
}

/** With `?drain=ignore`, applying goes on after a failed drain. @param {{id: string, query: URLSearchParams}} props */
export function Review({ id, query }) {
  const previewId = idIn(query, "preview");
  /** @returns {Promise<Reviewed & {provision?: Api<"ProvisionResponse">}>} */
  const load = async () => {
    const [plan, preview] = await Promise.all([getPlan(id), previewId && get(`previews/${previewId}`)]);
    if (preview && preview.planId !== plan.id) throw new Error("this preview is of another plan");
    const provision = await provisionOf(plan);
    return { plan, provision, preview: preview && (await isOutdated(preview, provision)) ? undefined : preview };
  };
  const loaded = useLoad(load, [id, previewId]);
  useWorkspaceOf(loaded.data?.plan.owner);
  return whenLoaded(loaded, ({ plan, preview, provision }) => {
    const { losses = [], others = [] } = Object.groupBy(preview?.changes ?? [], (change) =>
      lossesOf([change]).length ? "losses" : "others",
    );
    const ignoreDrainFailure = query.get("drain") === "ignore";
    const again = () => review(id, ignoreDrainFailure ? { drain: "ignore" } : {});
    const shortfalls = preview?.shortfalls ?? [];
    const warnings = [...(plan.diagnostics ?? []).map((found) => `In ${placed(found)}`), ...(preview?.warnings ?? [])];
    return html`
      <${Heading} title="Plan for ${plan.name}" parent=${provision ? [plan.name, `provisions/${provision.id}`] : ["Overview", ""]}
          about=${html`${purposeOf(plan, provision)} · ${dialectName(plan.dialect)} on ${plan.cloud} · planned <${Time} at=${plan.createdAt} />`}>
        ${
          mayAct(plan.owner) &&
          html`<a class="button" href="#/plans/new?base=${id}">Change</a>
            <${SurgeryButton} plan=${plan} isUpdate=${Boolean(provision)} />
            <${ActionButton} look=${preview ? "" : "primary"} run=${again}>${preview ? "Preview again" : "Preview changes"}<//>
            ${preview && html`<${ApplyButton} plan=${plan} preview=${preview} installed=${provision?.keyPairIds} ignoreDrainFailure=${ignoreDrainFailure} />`}`
        }
      <//>
      ${
        shortfalls.length > 0 &&
        html`<${Banner} tone="bad" title="The project's quota is too small">
          ${shortfalls.map(({ cloud, quota, needed, used, limit }) => html`<p>${quotaName(quota)} on ${cloud}: ${quotaAmount(quota, needed)} more needed, with ${quotaAmount(quota, used)} of ${quotaAmount(quota, limit)} in use.</p>`)}
        <//>`
      }
      ${losses.length > 0 && provision?.protected && html`<${Protected} provision=${provision} />`}
      ${mayAct(plan.owner) && html`<${SuggestedMoves} plan=${plan} moves=${preview?.suggestedMoves} />`}
      ${previewId && !preview && html`<${Banner} tone="idle" title="The preview is out of date">The provision has been applied since it was made.<//>`}
      <${Warnings} warnings=${warnings} actions=${mayAct(plan.owner) && siteSettingsLink(plan.cloudId, warnings)} />
      <${Totals} plan=${plan} preview=${preview} />
      ${
        losses.length > 0 &&
        html`<${Card} tone="bad" title="Data loss" note="Applying this plan deletes these objects' data, or takes it out of service."><${Changes} changes=${losses} /><//>`
      }
      <${PlanGraph} plan=${plan} preview=${preview} />
      ${plan.schedule && html`<${Gantt} schedule=${plan.schedule} unit=${plan.cost.unit} />`}
      <${Cost} plan=${plan} />
      ${others.length > 0 && html`<${Card} title=${losses.length ? "Other changes" : "Changes"}><${Changes} changes=${others} /><//>`}
      ${preview && html`<${SoftwareChanges} preview=${preview} />`}
      ${preview?.changes.length === 0 && !changesSoftware(preview) && html`<${Card}><${Empty} icon="check" title="No changes">The cloud already matches this plan.<//><//>`}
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
    <${Figure} label="Cost an hour" value=${amountOf(cost)} unit=${unitOf(cost)}
      note=${cost.unpriced.length ? `${count(cost.unpriced.length, "resource")} with no price` : difference || `${number(cost.perHour * 24)} a day`} />
    <${Figure} label="Machines" value=${number(machines.length)} note=${count(
      machines.reduce((sum, { vcpus }) => sum + (vcpus ?? 0), 0),
      "core",
    )} />
    <${Figure} label="Resources" value=${number(resources.length)} note=${hasSoftware ? "and software to install" : "no software to install"} />
    ${preview && html`<${Figure} label="Changes" value=${number(preview.changes.length)} note=${actions.join(", ") || "none in the cloud"} />`}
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
      html`<ul class="reasons">${shown.map(({ subject, message }) => html`<li>${subject && html`<b>${subject} </b>`}${subject ? message : sentence(message)}</li>`)}</ul>`}<//>
  <//>`;

/** @file A provision's page: what is going on, what can be done, and a tab for each aspect. */

import { get, getPlan, isMissing, list } from "../../lib/api.js";
import { capital, count, elapsed, number } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { BUSY, IDLE, useLoad } from "../../lib/load.js";
import { mayAct, useWorkspaceOf } from "../../lib/session.js";
import { ActionButton } from "../../ui/dialog.js";
import { Card, Heading, Tabs } from "../../ui/page.js";
import { Badge, Banner, Empty, whenLoaded } from "../../ui/status.js";
import { Deployments } from "../deployment/list.js";
import { DeployButton } from "../deployment/new.js";
import { CancelButton, operationsTable, titleOf } from "../operations.js";
import { review } from "../plan/new.js";
import { DestroyButton, ScaleButton } from "./actions.js";
import { Drift } from "./drift.js";
import { History } from "./history.js";
import { Live } from "./live.js";
import { Machines } from "./machines.js";
import { Settings } from "./settings.js";

/**
 * @typedef {object} Props What each tab is given.
 * @property {Api<"ProvisionResponse">} provision
 * @property {Plan} [plan] Absent for registered machines.
 * @property {Api<"Operation">[]} operations The latest, newest first.
 * @property {Api<"DeployResponse">[]} deployments
 * @property {Api<"ProvisionResource">[]} resources
 * @property {() => void} reload
 */

/** @param {string} id */
async function load(id) {
  // Read first: if these show no work going on, what is read after them is the outcome.
  /** @type {Api<"Operation">[]} */
  const operations = (await get("operations", { subjectId: id, all: "true", limit: "50" })).items;
  try {
    /** @type {[Api<"ProvisionResponse">, Api<"ProvisionResource">[], Api<"DeployResponse">[], Api<"Operation"> | undefined]} */
    const [provision, resources, deployments, parent] = await Promise.all([
      get(`provisions/${id}`),
      list(`provisions/${id}/resources`, {}),
      list("deployments", { provisionId: id, all: "true" }),
      // The rollout that made a provision is not filed under it, and goes on after the apply.
      operations[0]?.parentId ? get(`operations/${operations[0].parentId}`) : undefined,
    ]);
    const plan = provision.planId ? await getPlan(provision.planId) : undefined;
    const running = operations.find((one) => !one.finishedAt) ?? (parent?.finishedAt ? undefined : parent);
    return { operations, running, found: { provision, plan, resources, deployments } };
  } catch (error) {
    if (isMissing(error) && operations.some(({ kind }) => ["destroy", "forget"].includes(kind))) return { operations };
    throw error;
  }
}

/** @param {Api<"DeployResponse">[]} deployments */
const unfinished = (deployments) => deployments.find(({ finishedAt }) => !finishedAt);

/** @param {{id: string, tab?: string}} props */
export function Provision({ id, tab = "" }) {
  const loaded = useLoad(
    () => load(id),
    [id],
    ({ running, found }) => (running || unfinished(found?.deployments ?? []) ? BUSY : IDLE),
  );
  useWorkspaceOf(loaded.data?.found?.provision.owner);
  return whenLoaded(loaded, ({ operations, running, found }) => {
    if (!found) return html`<${Destroyed} operations=${operations} />`;
    const { provision, plan } = found;
    const props = { ...found, operations, reload: loaded.reload };
    const isOperator = mayAct(provision.owner);
    const tabs = Object.entries({
      "": plan && { label: "Topology", view: Live },
      machines: { label: "Machines and outputs", view: Machines },
      deployments: { label: "Deployments", view: Deployments },
      drift: plan && { label: "Drift", view: Drift },
      history: { label: "History", view: History },
      settings: isOperator && { label: "Settings", view: Settings },
    }).flatMap(([path, one]) => (one ? [{ path, ...one }] : []));
    const current = tabs.find(({ path }) => path === tab) ?? tabs[0];
    const about = [
      plan?.cloud,
      count((plan?.machines ?? provision.deployParameters).length, "machine"),
      plan && `${number(plan.cost.perHour)} ${plan.cost.unit} an hour`,
    ];
    const badges = html`<${Badge} status=${provision.state} />
      ${Boolean(provision.drift?.changes.length) && html`<${Badge} status="drifted" />`}
      ${provision.protected && html`<${Badge} status="protected" />`}`;
    return html`
      <${Heading} title=${provision.name} parent=${["Overview", ""]} badge=${badges} about=${about.filter(Boolean).join(" · ")}>
        ${
          isOperator &&
          html`<${DestroyButton} ...${props} />
            ${Boolean(plan?.groups?.length) && html`<${ScaleButton} ...${props} disabled=${Boolean(running)} />`}
            ${plan && html`<a class="button" href="#/plans/new?provision=${id}">Update</a>`}
            <${DeployButton} ...${props} />`
        }
      <//>
      <${Situation} ...${props} running=${running} listsFailures=${current.view === Live} />
      <${Tabs} base="provisions/${id}" current=${current.path} tabs=${tabs.map(({ path, label }) => [path, label])} />
      <${current.view} ...${props} />`;
  });
}

/** @param {Api<"DeployResponse">} deployment */
const deployingTitle = ({ kind, name }) =>
  kind === "lifecycle"
    ? "Installing the template's software"
    : kind === "drain"
      ? "Draining machines"
      : `Deploying ${name}`;

/**
 * What is going on now, or what went wrong last. With `listsFailures`, the tab below gives each resource's error.
 * @param {Props & {running?: Api<"Operation">, listsFailures: boolean}} props
 */
function Situation({ provision, operations, deployments, resources, running, listsFailures, reload }) {
  const deploying = unfinished(deployments);
  /** @param {string} path @param {string} label */
  const link = (path, label) => html`<a class="button" href="#/${path}">${label}</a>`;
  if (running || deploying) {
    const title = deploying
      ? deployingTitle(deploying)
      : running && `${titleOf(running)} ${running.state === "queued" ? "queued" : "in progress"}`;
    const actions = html`${deploying && link(`deployments/${deploying.id}`, "Watch")}${running && html`<${CancelButton} operation=${running} onDone=${reload} />`}`;
    return html`<${Banner} tone="busy" title=${title} actions=${actions}>
      For ${elapsed((deploying ?? running)?.createdAt ?? "")}. It goes on if you close this page.
    <//>`;
  }
  const last = provision.state === "failed" ? operations.find(({ id }) => id === provision.operationId) : operations[0];
  if (last && (provision.state === "failed" || last.state === "failed")) {
    const { planId, lastGoodPlanId } = provision;
    const ways =
      last.kind === "apply" && planId && mayAct(provision.owner)
        ? html`${lastGoodPlanId && lastGoodPlanId !== planId && html`<${ActionButton} run=${() => review(lastGoodPlanId)}>Review rollback<//>`}
            <${ActionButton} run=${() => review(planId)}>Review and retry<//>`
        : link(`operations/${last.id}`, "Details");
    const title = `${titleOf(last)} ${last.state}`;
    const failures = listsFailures ? resources.filter(({ error }) => error && last.error?.includes(error)).length : 0;
    const reason = failures ? `${count(failures, "resource")} failed. The reasons are below.` : last.error;
    return html`<${Banner} tone=${last.state === "failed" ? "bad" : "warn"} title=${title} actions=${ways}>
      <p class="clamped">${reason ?? "What was done stays. Another apply carries on from there."}</p>
    <//>`;
  }
  const [latest] = deployments;
  return (
    latest?.state === "failed" &&
    html`<${Banner} tone="bad" title="${deployingTitle(latest)} failed" actions=${link(`deployments/${latest.id}`, "Details")}>
      <p class="clamped">${capital(latest.error ?? "")}</p>
    <//>`
  );
}

/** @param {{operations: Api<"Operation">[]}} props */
function Destroyed({ operations }) {
  const fate = operations[0].kind === "forget" ? "forgotten" : "destroyed";
  return html`
  <${Heading} title=${operations[0].name} parent=${["Overview", ""]} badge=${html`<${Badge} status=${fate} />`} />
  <${Card}>
    <${Empty} icon="check" title=${`This provision has been ${fate}`} action=${html`<a class="button" href="#/">Go to the overview</a>`} />
  <//>
  <${Card} title="Operations">${operationsTable(operations)}<//>`;
}

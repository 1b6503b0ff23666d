/** @file A provision's page: what is going on, what can be done, and a tab for each aspect. */

import { get, getPlan, isMissing, list } from "../../lib/api.js";
import { amountOf, count, unitOf } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { BUSY, IDLE, useLoad } from "../../lib/load.js";
import { mayAct, useWorkspaceOf } from "../../lib/session.js";
import { Card, Heading, Tabs } from "../../ui/page.js";
import { Badge, Empty, whenLoaded } from "../../ui/status.js";
import { Deployments } from "../deployment/list.js";
import { DeployButton } from "../deployment/new.js";
import { operationsTable, rootOf } from "../operations.js";
import { DestroyButton } from "./destroy.js";
import { Drift } from "./drift.js";
import { History } from "./history.js";
import { Live } from "./live.js";
import { Machines } from "./machines.js";
import { PowerButton, presentCost } from "./power.js";
import { ScaleButton } from "./scale.js";
import { Settings } from "./settings.js";
import { Situation } from "./situation.js";

/**
 * @typedef {object} Props What each tab is given.
 * @property {Api<"ProvisionResponse">} provision
 * @property {Plan} [plan] Absent for registered machines.
 * @property {Api<"Operation">[]} operations The latest, newest first.
 * @property {Api<"DeployResponse">[]} deployments
 * @property {Api<"ProvisionResource">[]} resources
 * @property {Work[]} running
 * @property {() => void} reload
 */

/** @typedef {{root: Api<"Operation">, deployment?: Api<"DeployResponse">}} Work A whole piece of work, and what it is deploying now. */

/** @param {Api<"Operation">[]} operations @param {Api<"DeployResponse">[]} deployments @returns {Promise<Work[]>} */
async function workIn(operations, deployments) {
  // The rollout that made a provision is not filed under it, and goes on after the apply.
  const own = operations.filter(({ finishedAt }, index) => !finishedAt || index === 0);
  const work = await Promise.all([
    ...own.map(async (operation) => ({ root: await rootOf(operation) })),
    ...deployments
      .filter(({ finishedAt }) => !finishedAt)
      .map(async (deployment) => ({
        root: await rootOf(await get(`operations/${deployment.operationId}`)),
        deployment,
      })),
  ]);
  return [...new Map(work.filter(({ root }) => !root.finishedAt).map((one) => [one.root.id, one])).values()];
}

/** @param {string} id */
async function load(id) {
  // Read first: if these show no work going on, what is read after them is the outcome.
  /** @type {Api<"Operation">[]} */
  const operations = (await get("operations", { subjectId: id, limit: "50" })).items;
  try {
    /** @type {[Api<"ProvisionResponse">, Api<"ProvisionResource">[], Api<"DeployResponse">[]]} */
    const [provision, resources, deployments] = await Promise.all([
      get(`provisions/${id}`),
      list(`provisions/${id}/resources`, {}),
      list("deployments", { provisionId: id, all: "true" }),
    ]);
    const plan = provision.planId ? await getPlan(provision.planId) : undefined;
    return {
      operations,
      found: { provision, plan, resources, deployments, running: await workIn(operations, deployments) },
    };
  } catch (error) {
    if (isMissing(error) && operations.some(({ kind }) => ["destroy", "forget"].includes(kind))) return { operations };
    throw error;
  }
}

/** Work can end while a page is being read, so what was read as unfinished is soon read again. @param {Awaited<ReturnType<typeof load>>} loaded */
function pace({ operations, found }) {
  const isUnfinished = [...operations, ...(found?.deployments ?? [])].some(({ finishedAt }) => !finishedAt);
  return isUnfinished || found?.running.length ? BUSY : IDLE;
}

/** @param {{id: string, tab?: string}} props */
export function Provision({ id, tab = "" }) {
  const loaded = useLoad(() => load(id), [id], pace);
  useWorkspaceOf(loaded.data?.found?.provision.owner);
  return whenLoaded(loaded, ({ operations, found }) => {
    if (!found) return html`<${Destroyed} operations=${operations} />`;
    const { provision, plan, running } = found;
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
    const cost = plan && presentCost(provision, plan);
    const about = [
      plan?.cloud,
      count(provision.deployParameters.length, "machine"),
      cost && (unitOf(cost) ? `${amountOf(cost)} ${cost.unit} an hour` : amountOf(cost)),
    ];
    const badges = html`<${Badge} status=${provision.status} />
      ${provision.protected && html`<${Badge} status="protected" />`}`;
    return html`
      <${Heading} title=${provision.name} parent=${["Overview", ""]} badge=${badges} about=${about.filter(Boolean).join(" · ")}>
        ${
          isOperator &&
          html`<${DestroyButton} ...${props} />
            ${Boolean(provision.power?.length) && html`<${PowerButton} ...${props} disabled=${running.length > 0} />`}
            ${Boolean(plan?.groups?.length) && html`<${ScaleButton} ...${props} disabled=${running.some(({ root }) => root.kind !== "deploy")} />`}
            ${plan && html`<a class="button" href="#/plans/new?provision=${id}">Update</a>`}
            <${DeployButton} ...${props} />`
        }
      <//>
      <${Situation} ...${props} listsFailures=${current.view === Live} />
      <${Tabs} base="provisions/${id}" current=${current.path} tabs=${tabs.map(({ path, label }) => [path, label])} />
      <${current.view} ...${props} />`;
  });
}

/** @param {{operations: Api<"Operation">[]}} props */
function Destroyed({ operations }) {
  const fate = operations[0].kind === "forget" ? "forgotten" : "destroyed";
  return html`
  <${Heading} title=${operations[0].name} parent=${["Overview", ""]} badge=${html`<${Badge} status=${fate} />`} />
  <${Card}>
    <${Empty} icon="check" title=${`This provision has been ${fate}`} action=${html`<a class="button" href="#/">Go to the overview</a>`}>
      Whatever it has left in the cloud on purpose is listed under <a href="#/retained">Retained</a>.
    <//>
  <//>
  <${Card} title="Operations">${operationsTable(operations)}<//>`;
}

/** @file The banners of a provision's page: each piece of work that is going on, and each thing that has gone wrong. */

import { withQuery } from "../../lib/api.js";
import { count, elapsed, sentence } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { mayAct } from "../../lib/session.js";
import { ActionButton } from "../../ui/dialog.js";
import { Banner } from "../../ui/status.js";
import { RunAgainButton } from "../deployment/list.js";
import { CancelButton, titleOf } from "../operations.js";
import { review } from "../plan/new.js";
import { DestroyButton } from "./destroy.js";
import { isPowerAsWanted, PowerButton } from "./power.js";
import { ScaleButton } from "./scale.js";
import { UpdateSoftwareButton } from "./software.js";
import { ExpiryBanner } from "./timers.js";

/** @typedef {import("./provision.js").Props} Props */

/** @param {string} path @param {string} label */
const link = (path, label) => html`<a class="button" href="#/${path}">${label}</a>`;

/** @param {Api<"DeployResponse">} deployment */
function deploying({ kind, name }) {
  if (kind === "lifecycle") return "Installing the template's software";
  return kind === "drain" ? "Draining machines" : `Deploying ${name}`;
}

/** With `listsFailures`, the tab below gives each resource's error. @param {Props & {listsFailures: boolean}} props */
export function Situation(props) {
  const { provision, running, reload } = props;
  const isChanging = running.some(({ root }) => root.kind !== "deploy");
  return html`
    <${Held} provision=${provision} />
    <${ExpiryBanner} provision=${provision} reload=${reload} />
    ${running.map((one) => html`<${Running} key=${one.root.id} ...${one} reload=${reload} />`)}
    ${!isChanging && html`<${Failures} ...${props} /><${Conditions} provision=${provision} reload=${reload} />`}`;
}

/** The server keeps a hold as a sentence, which names the stack and then advises the command line. @param {Pick<Props, "provision">} props */
function Held({ provision: { name, owner, cloudId, heldBy } }) {
  if (!heldBy) return null;
  const stack = heldBy.match(/^Heat's stack `(.*)` \(/)?.[1];
  const release = stack && link(withQuery("imports/new", { cloud: cloudId ?? "", stack, name }), "Make Heat let go");
  return html`<${Banner} tone="warn" title="It cannot be changed at present" actions=${mayAct(owner) && release}>
    <p>${stack ? `Heat's stack ${stack} still owns its resources.` : sentence(heldBy)}</p>
  <//>`;
}

/** The latest work if it has failed, and then the work that left the provision unfinished. @param {Props & {listsFailures: boolean}} props */
function Failures(props) {
  const { provision, operations, deployments } = props;
  const unfinished = provision.state === "failed" && operations.find(({ id }) => id === provision.operationId);
  const latest = operations.find(({ parentId }) => !parentId);
  const [deployment] = deployments;
  const isDeploymentLatest =
    deployment && Date.parse(deployment.createdAt) > Date.parse(latest?.createdAt ?? provision.createdAt);
  const hasDeploymentFailed = isDeploymentLatest && deployment.state === "failed" && deployment.kind !== "drain";
  // A rollout or a scaling that fails because one of its steps did would only repeat that step's error.
  const isToldAlready =
    hasDeploymentFailed || (unfinished && [unfinished.id, unfinished.parentId].includes(latest?.id));
  return html`
    ${hasDeploymentFailed && html`<${FailedDeployment} deployment=${deployment} />`}
    ${latest?.state === "failed" && !isToldAlready && html`<${FailedOperation} ...${props} operation=${latest} />`}
    ${unfinished && html`<${FailedOperation} ...${props} operation=${unfinished} />`}`;
}

/** All that the server knows to be not as declared. @param {Pick<Props, "provision" | "reload">} props */
function Conditions({ provision, reload }) {
  const { id, owner, conditions = [] } = provision;
  const lasting = conditions.filter(({ status }) => status !== "deploying");
  const isResting = isPowerAsWanted(provision) && lasting.every(({ status }) => status === "stopped");
  const ofSoftware = lasting.some(({ status }) => status.startsWith("software"));
  /** @param {...string} wanted */
  const has = (...wanted) => lasting.some(({ status }) => wanted.includes(status));
  const actions = html`
    ${has("drifted", "checkFailed") && link(`provisions/${id}/drift`, "Open drift")}
    ${has("stopped") && mayAct(owner) && html`<${PowerButton} provision=${provision} label="Change power" reload=${reload} />`}
    ${has("stale") && mayAct(owner) && link(`plans/new?provision=${id}`, "Update")}
    ${ofSoftware && mayAct(owner) && html`<${UpdateSoftwareButton} provisionId=${id} label="Bring software up to date" onDone=${reload} />`}`;
  return (
    lasting.length > 0 &&
    html`<${Banner} tone=${isResting ? "idle" : "warn"} title=${isResting ? "Stopped on purpose" : "Not as declared"} actions=${actions}>
      ${lasting.map(({ message }) => html`<p class="clamped">${sentence(message)}</p>`)}
    <//>`
  );
}

/** The banner names the very operation that its button cancels. @param {import("./provision.js").Work & {reload: () => void}} props */
function Running({ root, deployment, reload }) {
  const isDeployment = root.kind === "deploy" && deployment;
  const title = isDeployment
    ? deploying(deployment)
    : `${titleOf(root)} ${root.state === "queued" ? "queued" : "in progress"}`;
  const actions = html`${deployment && link(`deployments/${deployment.id}`, "Watch")}<${CancelButton} operation=${root} onDone=${reload} />`;
  return html`<${Banner} tone="busy" title=${title} actions=${actions}>
    ${deployment && !isDeployment && `${deploying(deployment)}. `}Started ${elapsed(root.createdAt)} ago. It goes on if you close this page.
  <//>`;
}

/** @param {Props & {operation: Api<"Operation">, listsFailures: boolean}} props */
function FailedOperation({ operation, listsFailures, ...props }) {
  const { state, error } = operation;
  const failures = listsFailures ? props.resources.filter((row) => row.error && error?.includes(row.error)).length : 0;
  const reason = failures ? `${count(failures, "resource")} failed. The reasons are below.` : error && sentence(error);
  const actions = html`${link(`operations/${operation.id}`, "Details")}
    ${mayAct(operation.owner) && html`<${WaysOn} ...${props} operation=${operation} />`}`;
  return html`<${Banner} tone=${state === "failed" ? "bad" : "warn"} title="${titleOf(operation)} ${state}" actions=${actions}>
    <p class="clamped">${reason ?? "What was done stays. Doing it again carries on from there."}</p>
  <//>`;
}

/** @param {Props & {operation: Api<"Operation">}} props */
function WaysOn({ operation, ...props }) {
  const { id, planId, lastGoodPlanId } = props.provision;
  const drainFailed = props.operations.some(
    ({ kind, parentId, state }) => kind === "drain" && parentId === operation.id && state === "failed",
  );
  if (operation.kind === "destroy") {
    return html`<${DestroyButton} ...${props} label="Destroy again" />
      ${drainFailed && html`<${DestroyButton} ...${props} label="Go on anyway" ignoreDrainFailure />`}`;
  }
  if (operation.kind === "drift") return link(`provisions/${id}/drift`, "Open drift");
  if (operation.kind === "settle") return null;
  if (operation.kind === "power") return html`<${PowerButton} ...${props} label="Try again" />`;
  if (operation.kind === "scale") return html`<${ScaleButton} ...${props} label="Scale again" />`;
  if (operation.kind !== "apply" || !planId) return link(`plans/new?provision=${id}`, "Plan again");
  return html`
    ${lastGoodPlanId && lastGoodPlanId !== planId && html`<${ActionButton} run=${() => review(lastGoodPlanId)}>Review rollback<//>`}
    <${ActionButton} run=${() => review(planId)}>Review and retry<//>
    ${drainFailed && html`<${ActionButton} look="danger" run=${() => review(planId, { drain: "ignore" })}>Go on anyway<//>`}`;
}

/** @param {{deployment: Api<"DeployResponse">}} props */
const FailedDeployment = ({ deployment }) => html`
  <${Banner} tone="bad" title="${deploying(deployment)} failed"
      actions=${html`${link(`deployments/${deployment.id}`, "Details")}<${RunAgainButton} deployment=${deployment} />`}>
    <p class="clamped">${sentence(deployment.error ?? "")}</p>
  <//>`;

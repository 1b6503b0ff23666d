/** @file The banners of a provision's page: each piece of work that is going on, and each thing that has gone wrong. */

import { count, elapsed, sentence } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { mayAct } from "../../lib/session.js";
import { ActionButton } from "../../ui/dialog.js";
import { Banner } from "../../ui/status.js";
import { RunAgainButton } from "../deployment/list.js";
import { CancelButton, titleOf } from "../operations.js";
import { review } from "../plan/new.js";
import { DestroyButton } from "./destroy.js";
import { ScaleButton } from "./scale.js";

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
  const { provision, running, operations, deployments, reload } = props;
  const work = running.map((one) => html`<${Running} key=${one.root.id} ...${one} reload=${reload} />`);
  if (running.some(({ root }) => root.kind !== "deploy")) return work;

  const shaping = provision.state === "failed" ? operations.find(({ id }) => id === provision.operationId) : undefined;
  // Work that was refused before it changed anything leaves the provision as it was, and must be told all the same.
  const latest = operations.find(({ parentId }) => !parentId);
  const hasSteps = operations.some(({ parentId, state }) => parentId === latest?.id && state !== "succeeded");
  const isToldBelow = deployments.some(
    ({ state, createdAt }) => state === "failed" && createdAt > (latest?.createdAt ?? ""),
  );
  const refused =
    latest?.state === "failed" && latest !== shaping && !(hasSteps && (shaping || isToldBelow)) ? latest : undefined;
  const newest = [...Map.groupBy(deployments, ({ kind, name }) => `${kind} ${name}`).values()].map(([first]) => first);
  const failures = [
    ...[shaping, refused].flatMap((one) =>
      one ? { at: one.createdAt, banner: html`<${FailedOperation} key=${one.id} ...${props} operation=${one} />` } : [],
    ),
    ...newest
      .filter(({ state, kind }) => state === "failed" && kind !== "drain")
      .map((one) => ({ at: one.createdAt, banner: html`<${FailedDeployment} key=${one.id} deployment=${one} />` })),
  ];
  return [...work, ...failures.sort((a, b) => Date.parse(b.at) - Date.parse(a.at)).map(({ banner }) => banner)];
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

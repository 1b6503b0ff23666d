/** @file Lists of deployments: one provision's with its cluster, and everyone's in the workspace. */

import { post } from "../../lib/api.js";
import { capital, elapsed } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { BUSY, IDLE } from "../../lib/load.js";
import { go } from "../../lib/route.js";
import { mayAct } from "../../lib/session.js";
import { ActionButton, DeleteButton } from "../../ui/dialog.js";
import { Card, table } from "../../ui/page.js";
import { Badge, Empty, Time } from "../../ui/status.js";
import { collection, useList, usePages } from "../collection.js";
import { AgentResults } from "../provision/agents.js";
import { StandingDeployments } from "../provision/software.js";
import { Cluster } from "./cluster.js";

const HELP = "Deploy, on a provision's page, runs a playbook or a script, or forms a Swarm or Kubernetes cluster.";

/** @param {{deployment: Api<"DeployResponse">, look?: string}} props */
export function RunAgainButton({ deployment: { id, owner, kind, state }, look }) {
  const run = async () => go(`deployments/${(await post(`deployments/${id}/retry`)).subjectId}`);
  return (
    mayAct(owner) &&
    ["failed", "cancelled"].includes(state) &&
    kind !== "drain" &&
    html`<${ActionButton} look=${look} run=${run}>Run again<//>`
  );
}

/** @param {{deployment: Api<"DeployResponse">, look?: string, onDone: () => void}} props */
export const DeleteDeploymentButton = ({ deployment: { id, owner, name, finishedAt }, look, onDone }) =>
  mayAct(owner) &&
  finishedAt &&
  html`<${DeleteButton} look=${look} path="deployments/${id}" name="the deployment ${name}" onDone=${onDone}>
    Its results go, and machines that come later no longer get it. Nothing is undone on any machine.
  <//>`;

/** The way to accept a changed host key, if one has stopped the deployment. @param {Api<"DeployResponse">} deployment */
export const hostKeyLink = ({ owner, provisionId, error }) =>
  mayAct(owner) &&
  /the host key of .* has changed/.test(error ?? "") &&
  html`<a class="button" href="#/provisions/${provisionId}/machines">Accept it under SSH</a>`;

/** @param {() => void} reload @returns {Record<string, (deployment: Api<"DeployResponse">) => Children>} */
const columns = (reload) => ({
  Name: ({ id, name }) => html`<a class="name" href="#/deployments/${id}">${name}</a>`,
  Kind: ({ kind }) => capital(kind),
  State: ({ state }) => html`<${Badge} status=${state} />`,
  ">Took": ({ createdAt, finishedAt }) => elapsed(createdAt, finishedAt),
  ">Started": ({ createdAt }) => html`<${Time} at=${createdAt} />`,
  ">": (deployment) => html`<${DeleteDeploymentButton} deployment=${deployment} onDone=${reload} />`,
});

/** @param {import("../provision/provision.js").Props} props */
export const Deployments = ({ provision, resources, deployments, reload }) => html`
  ${resources.some(({ kind }) => kind === "software_deployment") && html`<${AgentResults} provision=${provision} />`}
  <${StandingDeployments} provision=${provision} deployments=${deployments} reload=${reload} />
  <${Card} title="Deployments">
    ${deployments.length ? table(deployments, columns(reload)) : html`<${Empty} icon="terminal" title="Nothing deployed yet">${HELP}<//>`}
  <//>
  <${Cluster} provision=${provision} deployments=${deployments} />`;

export function AllDeployments() {
  const loaded = usePages("deployments", undefined, (items) =>
    items.some((one) => !one.finishedAt) ? 2 * BUSY : IDLE,
  );
  const names = new Map(useList("provisions").data?.map(({ id, name }) => [id, name]));
  const page = {
    title: "Deployments",
    about: "Software that was put on machines. A deployment keeps its stored playbook or script from being deleted.",
    icon: "box",
    none: "Nothing deployed yet",
    help: HELP,
    actions: loaded.buttons,
  };
  const { Name, ...others } = columns(loaded.reload);
  return collection(loaded, page, {
    Name,
    Provision: ({ provisionId }) => html`<a href="#/provisions/${provisionId}">${names.get(provisionId) ?? "Open"}</a>`,
    ...others,
  });
}

/** @file One deployment, followed while it runs. */

import { get, list } from "../../lib/api.js";
import { capital, elapsed, sentence } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { BUSY, useLoad, useProgress } from "../../lib/load.js";
import { go } from "../../lib/route.js";
import { useWorkspaceOf } from "../../lib/session.js";
import { Card, Heading } from "../../ui/page.js";
import { Badge, Banner, Empty, Time, Warnings, whenLoaded } from "../../ui/status.js";
import { Timeline } from "../../ui/timeline.js";
import { CancelButton } from "../operations.js";
import { Cluster } from "./cluster.js";
import { FetchedFiles } from "./files.js";
import { Grid } from "./grid.js";
import { DeleteDeploymentButton, hostKeyLink, RunAgainButton } from "./list.js";

/** @typedef {import("./grid.js").Task} Task */

/** @param {string} id */
async function load(id) {
  /** @type {Api<"DeployResponse">} */
  const deployment = await get(`deployments/${id}`);
  /** @type {[Api<"ProvisionResponse">, Api<"AnsibleOutput">[]]} */
  const [provision, outputs] = await Promise.all([
    get(`provisions/${deployment.provisionId}`),
    // Events say as much in far fewer bytes, for as long as the operation is kept.
    deployment.operationId ? [] : list("ansible-outputs", { deploymentId: id, all: "true" }),
  ]);
  return {
    deployment,
    provision,
    stored: outputs.map((output) => ({ ...output, at: output.createdAt, outputId: output.id })),
  };
}

/** A deployment's tasks among the events of its operation, which may run others too. @param {Api<"Event">[]} events @param {string} id @returns {Task[]} */
const tasksIn = (events, id) =>
  events.flatMap(({ subject, at, details }) => {
    const told = /** @type {Task & {ansibleOutputId?: string, deploymentId?: string} | null} */ (details);
    if (!told?.ansibleOutputId || (told.deploymentId ?? id) !== id) return [];
    return [{ ...told, host: subject ?? "localhost", at, outputId: told.ansibleOutputId }];
  });

/** The task that Ansible began last, unless a step has ended since. @param {Api<"Event">[]} events */
function runningTask(events) {
  /** @param {Api<"Event">} [event] */
  const nameIn = (event) => /** @type {{startedTask?: string} | null} */ (event?.details)?.startedTask;
  const last = events.findLast((event) => nameIn(event) || event.status === "succeeded" || event.status === "failed");
  return last && nameIn(last) ? { name: nameIn(last), since: last.at } : null;
}

/** @param {{id: string}} props */
export function Deployment({ id }) {
  const loaded = useLoad(
    () => load(id),
    [id],
    ({ deployment }) => !deployment.finishedAt && BUSY,
  );
  const following = useProgress(loaded.data?.deployment.operationId);
  const progress = following.data;
  useWorkspaceOf(loaded.data?.deployment.owner);
  return whenLoaded(loaded, ({ deployment, provision, stored }) => {
    const { name, kind, state, error, warnings, createdAt, finishedAt, results = [] } = deployment;
    const tasks = progress ? tasksIn(progress.events, id) : stored;
    const task = state === "running" && runningTask(progress?.events ?? []);
    const nothing = finishedAt
      ? html`<${Empty} icon="list" title="No task ran" />`
      : html`<${Empty} icon="terminal" title="Reaching the machines">${sentence(progress?.events.at(-1)?.message ?? "tasks appear here as they run")}<//>`;
    return html`
      <${Heading} title=${name} parent=${[provision.name, `provisions/${provision.id}/deployments`]} badge=${html`<${Badge} status=${state} />`}
          about=${html`${capital(kind)} deployment, started <${Time} at=${createdAt} /> · ${elapsed(createdAt, finishedAt)}`}>
        ${progress && !finishedAt && html`<${CancelButton} operation=${progress.operation} onDone=${following.reload} />`}
        <${DeleteDeploymentButton} look="danger" deployment=${deployment} onDone=${() => go(`provisions/${provision.id}/deployments`)} />
        <${RunAgainButton} look="primary" deployment=${deployment} />
      <//>
      ${error && html`<${Banner} tone="bad" title="The deployment failed" actions=${hostKeyLink(deployment)}><p class="message">${sentence(error)}</p><//>`}
      ${task && html`<${Banner} tone="busy" title="Running: ${task.name}">For ${elapsed(task.since)}.<//>`}
      <${Warnings} warnings=${warnings} />
      <${Card} title="Tasks" note="Select a result to see its output.">
        ${whenLoaded(following, () => (results.length + tasks.length ? html`<${Grid} steps=${results} tasks=${tasks} />` : nothing))}
      <//>
      <${FetchedFiles} deployment=${deployment} />
      <${Cluster} provision=${provision} deployments=${[deployment]} />
      ${progress && html`<${Card} title="Timeline"><${Timeline} progress=${progress} /><//>`}`;
  });
}

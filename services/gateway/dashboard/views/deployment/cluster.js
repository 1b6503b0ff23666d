/** @file A Swarm's services, and a Kubernetes cluster's credential. */

import { get, isMissing, post } from "../../lib/api.js";
import { download } from "../../lib/files.js";
import { html, useState } from "../../lib/html.js";
import { IDLE, useLoad } from "../../lib/load.js";
import { mayAct } from "../../lib/session.js";
import { notify } from "../../lib/state.js";
import { ActionButton, Dialog, FormButton } from "../../ui/dialog.js";
import { Field } from "../../ui/fields.js";
import { Icon } from "../../ui/icon.js";
import { Card, Output, table } from "../../ui/page.js";
import { Badge, Empty, whenLoaded } from "../../ui/status.js";

/**
 * Shows whichever cluster these deployments have formed. A template's own software may form either kind.
 * @param {{provision: Api<"ProvisionResponse">, deployments: Api<"DeployResponse">[]}} props
 */
export function Cluster({ provision, deployments }) {
  const ended = deployments.filter(({ finishedAt }) => finishedAt);
  const lifecycle = ended.find(({ kind }) => kind === "lifecycle");
  /** @type {Api<"StepResult">[]} */
  const steps =
    useLoad(async () => (lifecycle ? (await get(`deployments/${lifecycle.id}`)).results : []), [lifecycle?.id]).data ??
    [];
  /** @param {string} kind @param {RegExp} step */
  const has = (kind, step) => ended.some((one) => one.kind === kind) || steps.some((one) => step.test(one.step));
  const path = `clusters/${provision.id}`;
  const save = async () => download(`${provision.name}.kubeconfig`, (await get(`${path}/kubeconfig`)).kubeconfig);
  return (
    mayAct(provision.owner) &&
    html`
      ${has("swarm", /swarm/i) && html`<${Services} path="${path}/services" />`}
      ${
        has("kubernetes", /kube/i) &&
        html`<${Card} title="Kubernetes" note="The kubeconfig gives full rights over the cluster, and each download is logged."
          actions=${html`<${ActionButton} run=${save}><${Icon} name="download" />Download kubeconfig<//>`} />`
      }`
  );
}

/** @param {{path: string}} props */
function Services({ path }) {
  /** @returns {Promise<Api<"ClusterService">[]>} */
  const load = () =>
    get(path).then(
      ({ items }) => items,
      (error) => (isMissing(error) ? [] : Promise.reject(error)),
    );
  const loaded = useLoad(load, [path], () => IDLE);
  const [logsOf, showLogs] = useState("");
  /** @param {string} name */
  const pathOf = (name) => `${path}/${encodeURIComponent(name)}`;
  /** @param {string} name @param {number} replicas */
  const scale = async (name, replicas) => {
    await post(`${pathOf(name)}/scale`, { replicas });
    notify(`Scaling ${name} to ${replicas}`);
    loaded.reload();
  };
  /** @param {Api<"ClusterService">[]} services */
  const draw = (services) =>
    table(services, {
      Service: ({ name, tasks }) =>
        html`<div><b>${name}</b><p class="loss">${tasks.find(({ error }) => error)?.error}</p></div>`,
      Image: ({ image }) => html`<code>${image}</code>`,
      Replicas: ({ running, desired }) =>
        html`<${Badge} status=${running >= desired ? "ok" : "warning"} label="${running} of ${desired}" />`,
      Ports: ({ ports }) => ports.join(", ") || "–",
      ">": ({ name, mode, desired }) => html`<div class="actions">
        <button type="button" class="quiet" onClick=${() => showLogs(name)}>Logs</button>
        ${
          mode === "replicated" &&
          html`<${FormButton} label="Scale" look="quiet" title="Scale ${name}" submit="Scale" onSubmit=${({ replicas }) => scale(name, Number(replicas))}>
            <${Field} label="Replicas" name="replicas" type="number" min="0" initial=${desired} required />
          <//>`
        }
      </div>`,
    });
  return html`<${Card} title="Swarm services" note="As they run now.">
    ${whenLoaded(loaded, (services) => (services.length ? draw(services) : html`<${Empty} icon="box" title="No services" />`))}
    ${logsOf && html`<${Dialog} title=${logsOf} wide onClose=${() => showLogs("")}><${Logs} path="${pathOf(logsOf)}/logs" /><//>`}
  <//>`;
}

/** @param {{path: string}} props */
function Logs({ path }) {
  const loaded = useLoad(() => get(path), [path]);
  return whenLoaded(loaded, ({ text }) => html`<${Output} title="The end of the log" text=${text || "(empty)"} />`);
}

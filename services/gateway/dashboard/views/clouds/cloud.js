/** @file One cloud: how full it is, what it charges, and its settings. */

import { get, send, withQuery } from "../../lib/api.js";
import { capital, memory, quotaAmount, quotaName, words } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { go } from "../../lib/route.js";
import { mayAct, useWorkspaceOf } from "../../lib/session.js";
import { notify } from "../../lib/state.js";
import { DeleteButton } from "../../ui/dialog.js";
import { EditForm, Form } from "../../ui/form.js";
import { Card, facts, Heading, Tabs, table } from "../../ui/page.js";
import { Empty, Warnings, whenLoaded } from "../../ui/status.js";
import { CloudCheck } from "./check.js";
import { useCredentials } from "./credentials.js";
import { Prices } from "./prices.js";
import { SiteFields, sitePatch } from "./site.js";

/** @param {{id: string, tab?: string}} props */
export function Cloud({ id, tab = "" }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"CloudCredentials">>} */
  const loaded = useLoad(() => get(`credentials/${id}`), [id]);
  useWorkspaceOf(loaded.data?.owner);
  return whenLoaded(loaded, (cloud) => {
    const isOperator = mayAct(cloud.owner);
    const tabs = [
      ["", "Quotas"],
      ["prices", "Prices"],
      ...(isOperator
        ? [
            ["check", "Check"],
            ["settings", "Settings"],
          ]
        : []),
    ];
    const view = { prices: Prices, ...(isOperator && { check: CloudCheck, settings: Settings }) }[tab] ?? Quotas;
    return html`
      <${Heading} title=${cloud.name} parent=${["Clouds", "clouds"]} about="OpenStack project “${cloud.projectName}”${cloud.region && ` · ${cloud.region}`}">
        ${
          isOperator &&
          html`<${DeleteButton} look="danger" path="credentials/${id}" name=${cloud.name} onDone=${() => go("clouds")}>Runnel forgets the credentials. Nothing in the cloud changes.<//>
            <a class="button primary" href="#/plans/new?cloud=${id}">New provision</a>`
        }
      <//>
      <${Warnings} warnings=${cloud.warnings} />
      <${Tabs} base="clouds/${id}" current=${tab} tabs=${tabs} />
      <${view} cloud=${cloud} onChange=${loaded.reload} />`;
  });
}

/** @param {[string, Api<"Quota">]} quota */
function meter([name, { used, limit }]) {
  const share = limit == null ? 0 : Math.min(1, limit ? used / limit : 1);
  return html`<div class="quota ${share >= 1 ? "bad" : share >= 0.8 ? "warn" : "busy"}">
    <b>${quotaName(name)}</b>
    <span class="muted">${quotaAmount(name, used)}${limit == null ? ", no limit" : ` of ${quotaAmount(name, limit)}`}</span>
    <span class="meter"><i style=${{ width: `${100 * share}%` }} /></span>
  </div>`;
}

/** @param {{cloud: Api<"CloudCredentials">}} props */
function Quotas({ cloud }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"Catalog"> | null>} */
  const loaded = useLoad(async () => (mayAct(cloud.owner) ? get(`credentials/${cloud.id}/catalog`) : null), [cloud.id]);
  /** @param {Api<"Catalog">} catalog */
  const offer = ({ quotas, warnings, flavors, images }) => html`
    <${Warnings} warnings=${warnings} />
    <${Card} title="Quota use" note="Of the whole project, as the cloud reports it now.">
      <div class="quotas">${Object.entries(quotas)
        .sort(([, a], [, b]) => Number(a.limit == null) - Number(b.limit == null))
        .map(meter)}</div>
    <//>
    <div class="columns">
      <${Card} title="Flavors">${table(flavors, {
        Name: ({ name }) => html`<b>${name}</b>`,
        ">Cores": ({ vcpus }) => vcpus,
        ">Memory": ({ ramMib }) => memory(ramMib),
        ">Disk": ({ diskGib }) => `${diskGib} GiB`,
        ">GPUs": ({ gpus }) =>
          gpus?.count ? [gpus.count, gpus.model ?? gpus.vendor].filter(Boolean).join(" × ") : "–",
      })}<//>
      <${Card} title="Images">${table(images, {
        Name: ({ name }) => html`<b>${name}</b>`,
        System: ({ distribution, version }) => [distribution, version].filter(Boolean).join(" ") || "–",
      })}<//>
    </div>`;
  const closed = html`<${Card}><${Empty} icon="lock" title="Quotas are for operators">Reading them uses the owner's credentials.<//><//>`;
  return html`
    <${Card}><div class="padded">${facts({ Address: cloud.authUrl, User: cloud.username, Login: capital(words(cloud.authType)), "Project id": cloud.projectId })}</div><//>
    ${whenLoaded(loaded, (catalog) => (catalog ? offer(catalog) : closed))}`;
}

/** @param {{cloud: Api<"CloudCredentials">, onChange: () => void}} props */
function Settings({ cloud, onChange }) {
  const credentials = useCredentials();
  /** @param {object} change @param {Values} [condition] */
  const save = (change, condition) => send("PATCH", withQuery(`credentials/${cloud.id}`, condition), change);
  /** @param {Api<"CredentialsFile">} file */
  const replace = async (file) => {
    await save({ file });
    notify("Saved");
    onChange();
  };
  return html`
    <${Card} title="Site settings" note="How machines are set up here, unless a template says otherwise.">
      <${EditForm} name="site" version=${cloud.updatedAt} submit="Save settings" onReload=${onChange}
        onSave=${(values, condition) => save({ site: sitePatch(values, cloud.site) }, condition)}><${SiteFields} site=${cloud.site} /><//>
    <//>
    <${Card} title="New credentials" note="They must be for the same cloud, project and region.">
      <${Form} key=${cloud.updatedAt} submit="Replace credentials" onSubmit=${(values) => credentials.submit(values, replace)}>${credentials.fields}<//>
    <//>`;
}

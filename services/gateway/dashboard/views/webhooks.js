/** @file Where notifications go, and how the latest ones fared. */

import { get, post } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { BUSY, useLoad } from "../lib/load.js";
import { mayAct } from "../lib/session.js";
import { ActionButton, DeleteButton, DialogButton, FormButton } from "../ui/dialog.js";
import { Check, Field, FieldError, NameField } from "../ui/fields.js";
import { Copyable, table } from "../ui/page.js";
import { Badge, Banner, Empty, Time, whenLoaded } from "../ui/status.js";
import { collection, useList } from "./collection.js";

/** @type {Record<string, string>} */
const TOPICS = {
  "operation.failed": "An operation fails",
  "provision.drifted": "Drift is found",
  "provision.expiring": "A provision is about to expire",
  "provision.expired": "A provision has expired",
  "allocation.low": "An allocation is running low",
  "allocation.spent": "An allocation is spent",
};

const FORMATS = [
  ["standard", "An event, for a program"],
  ["chat", "A line of text, for a chat service"],
];

export function Webhooks() {
  /** @type {import("../lib/load.js").Loaded<Api<"WebhookResponse">[]>} */
  const loaded = useList("webhooks");
  const [made, setMade] = useState(/** @type {Api<"WebhookResponse"> | null} */ (null));
  /** @param {Values} values @param {FormData} data */
  const add = async ({ name, url, format }, data) => {
    const chosen = data.getAll("topic");
    if (!chosen.length) throw new FieldError("topic", "choose at least one thing to hear of");
    const topics = chosen.length === Object.keys(TOPICS).length ? [] : chosen;
    setMade(await post("webhooks", { name, url, format, topics }));
    loaded.reload();
  };
  const page = {
    title: "Webhooks",
    about: "Addresses that hear of failures, drift, expiry and allocations.",
    icon: "globe",
    none: "No webhooks yet",
    help: "Add the address of a chat channel, or of a program of your own.",
    notice:
      made &&
      loaded.data?.some(({ id }) => id === made.id) &&
      html`<${Banner} tone="ok" title="This key signs the requests to ${made.name}. It is shown only this once"><${Copyable} text=${made.secret} /><//>`,
    actions:
      mayAct() &&
      html`<${FormButton} label="Add webhook" look="primary" icon="plus" title="Add a webhook" submit="Add" onSubmit=${add}>
        <${NameField} />
        <${Field} label="URL" name="url" type="url" required hint="It is stored sealed, and only its host is shown again." />
        <${Field} label="Send" name="format" options=${FORMATS} />
        ${Object.entries(TOPICS).map(([topic, label]) => html`<${Check} name="topic" value=${topic} label=${label} initial />`)}
      <//>`,
  };
  return collection(loaded, page, {
    Name: ({ name }) => html`<b>${name}</b>`,
    Host: ({ origin }) => html`<code class="whole">${origin}</code>`,
    Hears: ({ topics }) => topics.map((topic) => TOPICS[topic] ?? topic).join(", ") || "Everything",
    "Latest attempt": ({ lastError }) =>
      lastError ? html`<span class="loss">${sentence(lastError)}</span>` : "No failure",
    ">": (webhook) => html`<div class="actions">
      <${DialogButton} label="Deliveries" look="quiet" wide title="Deliveries to ${webhook.name}">${() => html`<${Deliveries} ...${webhook} onChange=${loaded.reload} />`}<//>
      ${mayAct(webhook.owner) && html`<${DeleteButton} path="webhooks/${webhook.id}" name=${webhook.name} onDone=${loaded.reload}>What has not arrived yet is dropped.<//>`}
    </div>`,
  });
}

/** @param {Api<"Delivery">} delivery */
function outcome({ deliveredAt, error, nextAttemptAt }) {
  if (deliveredAt) return html`<${Badge} status="ok" label="Delivered" />`;
  if (!error) return html`<${Badge} status="running" label="On its way" />`;
  const next = nextAttemptAt && html` Next attempt <${Time} at=${nextAttemptAt} />.`;
  return html`<span><${Badge} status="failed" /> ${sentence(error)}.${next}</span>`;
}

/** @param {Api<"WebhookResponse"> & {onChange: () => void}} props */
function Deliveries({ id, owner, onChange }) {
  /** @returns {Promise<Api<"Delivery">[]>} */
  const load = async () => (await get(`webhooks/${id}/deliveries`).finally(onChange)).items;
  const loaded = useLoad(load, [id], (all) => all.some(({ nextAttemptAt }) => nextAttemptAt) && BUSY);
  const test = () => post(`webhooks/${id}/deliveries`).then(loaded.reload);
  return html`<div class="stack">
    ${mayAct(owner) && html`<div><${ActionButton} run=${test}>Send a test<//></div>`}
    ${whenLoaded(loaded, (deliveries) =>
      deliveries.length
        ? table(deliveries, {
            When: ({ notification }) => html`<${Time} at=${notification.timestamp} />`,
            Notification: ({ notification }) => notification.data.text,
            Outcome: outcome,
          })
        : html`<${Empty} icon="list" title="Nothing has been sent yet" />`,
    )}
  </div>`;
}

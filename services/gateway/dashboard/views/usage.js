/** @file What has run and what it cost, and how long each cloud's allocation will last. */

import { get, inWorkspace, list, send } from "../lib/api.js";
import { download } from "../lib/files.js";
import { capital, count, number } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { mayAct } from "../lib/session.js";
import { ActionButton, DeleteButton, FormButton } from "../ui/dialog.js";
import { Field } from "../ui/fields.js";
import { Card, Figure, Heading, Some } from "../ui/page.js";
import { Badge, Empty, Time, whenLoaded } from "../ui/status.js";
import { OwnedTable, useList } from "./collection.js";

/** @typedef {Api<"UsageTotal">} Total */

const GROUPINGS = ["provision", "user", "cloud", "month"].map((by) => [by, capital(by)]);

/** The day that is some months before the first of this one, in UTC. @param {number} months */
function firstOfMonth(months) {
  const now = new Date();
  return new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - months)).toISOString().slice(0, 10);
}

/** @param {Pick<Total, "cost" | "currency">} total */
const costOf = ({ cost, currency }) => (cost == null ? "Not priced" : `${number(cost)} ${currency}`);

/** With `?by`, it starts with that grouping. @param {{query: URLSearchParams}} props */
export function Usage(props) {
  const [asked, ask] = useState({ by: props.query.get("by") ?? "provision", from: firstOfMonth(0), to: "" });
  const query = { ...inWorkspace(), ...Object.fromEntries(Object.entries(asked).filter(([, value]) => value)) };
  /** @type {import("../lib/load.js").Loaded<Api<"UsageReport">>} */
  const loaded = useLoad(() => get("usage", query), [query]);
  /** @type {Total[]} */
  const months =
    useLoad(() => get("usage", { ...inWorkspace(), by: "month", from: firstOfMonth(11) }), []).data?.items ?? [];
  /** @param {{target: HTMLInputElement}} event */
  const edit = ({ target }) => ask({ ...asked, [target.name]: target.value });
  const save = async () => download(`usage-by-${asked.by}.csv`, await get("usage/csv", query));
  return html`
    <${Heading} title="Usage" about="What has run, at the prices of its time. Provisions that are gone count too.">
      <${ActionButton} run=${save}>Download CSV<//>
    <//>
    <${Card}><div class="padded fields small">
      <${Field} label="Add up by" name="by" options=${GROUPINGS} initial=${asked.by} onInput=${edit} />
      <${Field} label="First day (UTC)" name="from" type="date" initial=${asked.from} onInput=${edit} />
      <${Field} label="Last day" name="to" type="date" onInput=${edit} />
    </div><//>
    ${whenLoaded(loaded, (report) => html`<${Report} ...${report} />`)}
    ${months.length > 1 && html`<${Card} title="Core hours in the last twelve months"><${Bars} items=${months} /><//>`}
    <${Allocations} />`;
}

/** @param {Api<"UsageReport">} report */
function Report({ from, to, by, items }) {
  if (!items.length) return html`<${Card}><${Empty} icon="activity" title="Nothing ran">From ${from} to ${to}.<//><//>`;
  /** @param {Total[]} totals @param {"coreHours" | "machineHours" | "unpricedHours" | "cost"} figure */
  const sum = (totals, figure) => totals.reduce((all, total) => all + (total[figure] ?? 0), 0);
  // Different currencies are never added up.
  const [first, ...others] = [...Map.groupBy(items, ({ currency }) => currency)].flatMap(([currency, totals]) =>
    currency ? [costOf({ cost: sum(totals, "cost"), currency })] : [],
  );
  const unpriced = sum(items, "unpricedHours");
  const ranked = by === "month" ? items : items.toSorted((a, b) => b.coreHours - a.coreHours);
  /** @type {Record<string, (total: Total) => Children>} */
  const columns = {
    [capital(by)]: ({ name }) => html`<b>${name}</b>`,
    ">Core hours": ({ coreHours }) => number(coreHours),
    ">Machine hours": ({ machineHours }) => number(machineHours),
    ">Unpriced hours": ({ unpricedHours }) => number(unpricedHours),
    ">Cost": costOf,
  };
  return html`
    <div class="figures">
      <${Figure} label="Core hours" value=${number(sum(items, "coreHours"))} note="${from} to ${to}" />
      <${Figure} label="Machine hours" value=${number(sum(items, "machineHours"))} note=${unpriced > 0 && `${number(unpriced)} with no price`} />
      <${Figure} label="Cost" value=${first ?? "Not priced"} note=${others.map((cost) => `and ${cost}`).join(" ")} />
    </div>
    <${Card} title="Core hours by ${by}"><${Bars} items=${ranked} /><//>
    <${Card} title="Totals"><${OwnedTable} rows=${ranked} columns=${columns} /><//>`;
}

/** @param {{items: Total[]}} props */
function Bars({ items }) {
  const most = items.reduce((largest, { coreHours }) => Math.max(largest, coreHours), Number.MIN_VALUE);
  /** @param {Total} total */
  const bar = (total) => html`<div class="quota busy">
    <b>${total.name}</b><span class="muted">${count(total.coreHours, "core hour")} ·  ${costOf(total)}</span>
    <span class="meter"><i style=${{ width: `${(100 * total.coreHours) / most}%` }} /></span>
  </div>`;
  return html`<${Some} items=${items} step=${12}>${(shown) => html`<div class="bars">${shown.map(bar)}</div>`}<//>`;
}

/** @param {Partial<Api<"Allocation">>} props */
const AllocationFields = ({ amount, unit, from }) => html`
  <${Field} label="Amount" name="amount" type="number" min="0" step="any" required initial=${amount} />
  <${Field} label="Currency" name="currency" placeholder="Core hours" hint="That of the cloud's price list." initial=${unit === "core hours" ? "" : unit} />
  <${Field} label="Counts from" name="from" type="date" hint="Today, unless you give another day." initial=${from} />`;

function Allocations() {
  /** @type {import("../lib/load.js").Loaded<Api<"Allocation">[]>} */
  const loaded = useList("allocations");
  /** @type {Api<"CloudCredentials">[]} */
  const stored = useLoad(() => list("credentials"), []).data ?? [];
  const clouds = stored.filter((cloud) => loaded.data?.every(({ id }) => id !== cloud.id));
  /** @param {Values} values */
  const set = ({ cloud, amount, currency, from }) =>
    send("PUT", `allocations/${cloud}`, {
      amount: Number(amount),
      currency: currency || null,
      from: from || null,
    }).then(loaded.reload);
  const button =
    mayAct() &&
    clouds.length > 0 &&
    html`<${FormButton} label="Set allocation" title="Set a cloud's allocation" submit="Set" onSubmit=${set}>
      <${Field} label="Cloud" name="cloud" options=${clouds.map(({ id, name }) => [id, name])} />
      <${AllocationFields} />
    <//>`;
  /** @type {Record<string, (allocation: Api<"Allocation">) => Children>} */
  const columns = {
    Cloud: ({ name }) => html`<b>${name}</b>`,
    Used: ({ used, amount, unit, from }) => `${number(used)} of ${number(amount)} ${unit} since ${from}`,
    ">An hour": ({ perHour }) => number(perHour),
    "Runs out": ({ used, amount, runsOutAt }) => {
      if (used >= amount) return html`<${Badge} status="expired" label="Spent" />`;
      return runsOutAt ? html`<${Time} at=${runsOutAt} />` : "Not at today's rate";
    },
    ">": ({ id, owner, name, ...present }) =>
      mayAct(owner) &&
      html`<${FormButton} label="Change" look="quiet" title="The allocation of ${name}" submit="Set" onSubmit=${(values) => set({ ...values, cloud: id })}>
          <${AllocationFields} ...${present} />
        <//>
        <${DeleteButton} path="allocations/${id}" name="the allocation of ${name}" onDone=${loaded.reload} />`,
  };
  return html`<${Card} title="Allocations" actions=${button}>${whenLoaded(loaded, (rows) =>
    rows.length
      ? html`<${OwnedTable} rows=${rows} columns=${columns} />`
      : html`<${Empty} icon="cloud" title="No allocations">Say how much a cloud has granted, to see when that runs out.<//>`,
  )}<//>`;
}

/** @file The first page: every provision, and for an empty account the way to its first. */

import { get, getPlan, inWorkspace, list } from "../lib/api.js";
import { amountOf, count, number, unitOf, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { BUSY, IDLE, useLoad } from "../lib/load.js";
import { mayAct } from "../lib/session.js";
import { Icon } from "../ui/icon.js";
import { Card, Figure, Heading } from "../ui/page.js";
import { Badge, Empty, Time, toneOf, whenLoaded } from "../ui/status.js";
import { OwnedTable } from "./collection.js";
import { operationsTable } from "./operations.js";
import { DriftBadge } from "./provision/drift.js";
import { isPowerAsWanted, presentCost } from "./provision/power.js";
import { RegisterButton } from "./provision/register.js";
import { Examples } from "./templates/list.js";

/** @typedef {Api<"ProvisionResponse"> & {plan?: Plan, cost?: Api<"Cost">}} Row */

async function load() {
  /** @type {[Api<"ProvisionResponse">[], Api<"Page_Operation">]} */
  const [provisions, recent] = await Promise.all([
    list("provisions"),
    get("operations", { ...inWorkspace(), limit: "24" }),
  ]);
  /** @type {Row[]} */
  const rows = await Promise.all(
    provisions.map(async (one) => {
      const plan = one.planId ? await getPlan(one.planId) : undefined;
      return { ...one, plan, cost: plan && presentCost(one, plan) };
    }),
  );
  return { rows, operations: recent.items.filter(({ parentId }) => !parentId).slice(0, 8) };
}

export function Overview() {
  const loaded = useLoad(load, [], ({ operations }) => (operations.some((one) => !one.finishedAt) ? 2 * BUSY : IDLE));
  const empty = mayAct()
    ? html`<${FirstSteps} />`
    : html`<${Card}><${Empty} icon="server" title="No provisions">Nothing has been provisioned in this workspace.<//><//>`;
  return html`
    <${Heading} title="Overview">
      ${mayAct() && html`<${RegisterButton} /><a class="button" href="#/imports/new">Import from Heat</a>`}
      ${mayAct() && Boolean(loaded.data?.rows.length) && html`<a class="button primary" href="#/plans/new"><${Icon} name="plus" />New provision</a>`}
    <//>
    ${whenLoaded(
      loaded,
      ({ rows, operations }) => html`
        ${rows.length ? html`<${Totals} rows=${rows} /><${Card} title="Provisions"><${OwnedTable} rows=${rows} columns=${COLUMNS} /><//>` : empty}
        ${
          operations.length > 0 &&
          html`<${Card} title="Recent operations" actions=${html`<a href="#/operations">See all</a>`}>${operationsTable(operations)}<//>`
        }`,
    )}`;
}

/** The worst thing that is amiss. Machines that were stopped on purpose are not. @param {Row} row */
function troubleOf(row) {
  const { status = "ready", conditions = [] } = row;
  const isResting = status === "stopped" && isPowerAsWanted(row);
  const worst = isResting ? conditions.find((one) => one.status !== "stopped")?.status : status;
  return worst && !["ok", "busy"].includes(toneOf(worst)) ? worst : null;
}

/** @param {{rows: Row[]}} props */
function Totals({ rows }) {
  const troubled = rows.flatMap((row) => troubleOf(row) ?? []);
  const troubles = [...Map.groupBy(troubled, words)].map(([status, all]) => `${all.length} ${status}`);
  // Prices in different units are never added up.
  const byUnit = Map.groupBy(
    rows.flatMap(({ cost }) => cost ?? []),
    ({ unit }) => unit,
  );
  const [first, ...others] = [...byUnit].map(([unit, costs]) => ({
    unit,
    perHour: costs.reduce((sum, cost) => sum + cost.perHour, 0),
    unpriced: costs.flatMap(({ unpriced }) => unpriced),
  }));
  return html`<div class="figures">
    <${Figure} label="Provisions" value=${rows.length} note="${rows.filter(({ status }) => status === "ready").length} ready" />
    <${Figure} label="Machines" value=${number(rows.reduce((sum, row) => sum + row.deployParameters.length, 0))}
      note="on ${count(new Set(rows.flatMap(({ cloudId }) => cloudId ?? [])).size, "cloud")}" />
    <${Figure} label="Cost an hour" value=${first ? amountOf(first) : "–"} unit=${first && unitOf(first)}
      note=${others.map((cost) => `and ${amountOf(cost).toLowerCase()} ${unitOf(cost)}`).join(" ") || "without what is shelved"} />
    <${Figure} label="Need attention" value=${troubled.length} note=${troubles.join(", ") || "nothing is amiss"} />
  </div>`;
}

/** @type {Record<string, (row: Row) => Children>} */
const COLUMNS = {
  Name: ({ id, name }) => html`<a class="name" href="#/provisions/${id}">${name}</a>`,
  State: ({ status }) => html`<${Badge} status=${status} />`,
  Drift: (provision) => html`<${DriftBadge} provision=${provision} />`,
  Cloud: ({ plan }) => plan?.cloud ?? "Registered machines",
  ">Machines": ({ deployParameters }) => deployParameters.length,
  ">Cost an hour": ({ cost }) =>
    cost ? html`<span>${amountOf(cost)} <span class="muted">${unitOf(cost)}</span></span>` : "–",
  ">Changed": ({ updatedAt }) => html`<${Time} at=${updatedAt} />`,
};

function FirstSteps() {
  /** @param {string} path */
  const has = async (path) => (await get(path, { limit: "1" })).items.length > 0;
  const loaded = useLoad(() => Promise.all([has("credentials"), has("templates")]), []);
  return whenLoaded(loaded, (done) => {
    const steps = [
      ["Add a cloud", "Drop in the clouds.yaml of an OpenStack project.", "clouds/new", "Add a cloud"],
      [
        "Choose a template",
        "Start from an example below, or bring TOSCA, CloudFormation or HOT.",
        "templates/new",
        "Add a template",
      ],
      [
        "Review and apply",
        "See the machines, the cost and every change before anything is made.",
        "plans/new",
        "Plan a provision",
      ],
    ];
    const next = [...done, false].indexOf(false);
    /** @param {string[]} step @param {number} index */
    const item = (
      [title, text, path, action],
      index,
    ) => html`<li class=${done[index] ? "done" : index === next ? "next" : ""}>
      <span class="step-number">${done[index] ? html`<${Icon} name="check" />` : index + 1}</span>
      <h3>${title}</h3>
      <p class="muted">${text}</p>
      ${done[index] ? html`<${Badge} status="ok" label="Done" />` : html`<a class="button ${index === next ? "primary" : ""}" href="#/${path}">${action}</a>`}
    </li>`;
    return html`
      <${Card} title="Welcome to Runnel" note="Three steps lead to your first machines."><ol class="steps">${steps.map(item)}</ol><//>
      <${Examples} />`;
  });
}

/** @file What a plan costs, machine by machine. */

import { amountOf, count, memory, naturally, number } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { Card, table } from "../../ui/page.js";

/** @param {Api<"PlannedMachine">} machine */
const sizeOf = ({ vcpus, ramMib, diskGib }) =>
  [vcpus && count(vcpus, "core"), ramMib && memory(ramMib), diskGib && `${diskGib} GiB disk`]
    .filter(Boolean)
    .join(" · ");

/** @param {{plan: Plan}} props */
export function Cost({ plan: { machines = [], cost, comparison = [] } }) {
  const servers = new Set(machines.map(({ server }) => server));
  const others = cost.items.filter(({ path }) => !servers.has(path));
  const note = cost.fromPriceList
    ? `In ${cost.unit}.`
    : "In size units, which are not money: this cloud has no price list.";
  return html`
    <${Card} title="Cost per machine" note=${note}>
      ${
        machines.length > 0 &&
        table(
          machines.toSorted((a, b) => naturally(a.name, b.name)),
          {
            Machine: ({ name, components = [] }) =>
              html`<span><b>${name}</b> <span class="muted">${components.join(", ")}</span></span>`,
            Flavor: ({ flavor, fallbacks = [] }) =>
              html`<span>${flavor ?? "Known after apply"}${fallbacks.length > 0 && html` <span class="muted">or, for want of a host, ${fallbacks.join(", ")}</span>`}</span>`,
            Size: sizeOf,
            Image: ({ image }) => image ?? "–",
            ">An hour": ({ perHour }) => (perHour == null ? "Not priced" : number(perHour)),
          },
          12,
        )
      }
      <dl class="sums">
        ${others.length > 0 && html`<div><dt>Volumes, addresses and the like (${others.length})</dt><dd>${number(others.reduce((sum, item) => sum + item.perHour, 0))}</dd></div>`}
        ${cost.unpriced.length > 0 && html`<div><dt>Left out, as no price is known: ${cost.unpriced.join(", ")}</dt><dd>–</dd></div>`}
        <div><dt>Total</dt><dd>${amountOf(cost)}</dd></div>
      </dl>
    <//>
    ${
      comparison.length > 0 &&
      html`<${Card} title="Clouds compared">${table(comparison, {
        Cloud: ({ cloud }) => html`<b>${cloud}</b>`,
        Outcome: ({ reason }) => reason ?? "It fits",
        ">Cost": ({ cost, unit }) => (cost == null ? "–" : `${number(cost)} ${unit}`),
      })}<//>`
    }`;
}

/** @file A cloud's price list. */

import { get, list, post, withQuery } from "../../lib/api.js";
import { capital, duration, messageOf, naturally, optionalNumber } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { mayAct } from "../../lib/session.js";
import { notify } from "../../lib/state.js";
import { DeleteButton, FormButton } from "../../ui/dialog.js";
import { Field, FileField, Input } from "../../ui/fields.js";
import { EditForm } from "../../ui/form.js";
import { Card, facts, table } from "../../ui/page.js";
import { Banner, Warnings, whenLoaded } from "../../ui/status.js";
import { SpeedsButton } from "./speeds.js";

const RATES = /** @type {const} */ ([
  ["core", "A core"],
  ["ramGib", "A GiB of memory"],
  ["diskGib", "A GiB of disk"],
  ["volumeGib", "A GiB of volume"],
  ["floatingIp", "A floating address"],
]);
const AMOUNT = { type: "number", min: "0", step: "any" };

/** The fields are named as the API's messages name them. @param {Values} values @param {string[]} names */
function pricesOf(values, names) {
  const flavors = names
    .map((name) => ({
      name,
      price: optionalNumber(values[`flavors.${name}.price`]),
      speed: optionalNumber(values[`flavors.${name}.speed`]),
    }))
    .filter(({ price, speed }) => price !== undefined || speed !== undefined);
  return {
    currency: values.currency,
    billingSeconds: Number(values.billingSeconds),
    bootSeconds: Number(values.bootSeconds),
    rates: Object.fromEntries(RATES.map(([name]) => [name, Number(values[`rates.${name}`])])),
    flavors: Object.fromEntries(flavors.map(({ name, ...entry }) => [name, entry])),
  };
}

/** @param {{cloud: Api<"CloudCredentials">}} props */
export function Prices({ cloud }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"PriceList">[]>} */
  const loaded = useLoad(() => list("price-lists", { all: "true", name: cloud.name }), [cloud.id]);
  return whenLoaded(loaded, (lists) => {
    const stored = lists.find(({ cloudId }) => cloudId === cloud.id);
    /** @param {Values} values */
    const importFile = async ({ text }) => {
      await post("price-imports", { cloud: cloud.id, text });
      notify("Prices imported. New plans use them.");
      loaded.reload();
    };
    const actions = html`
      ${stored && html`<${SpeedsButton} stored=${stored} onDone=${loaded.reload} />`}
      <${FormButton} label="Import" title="Import prices" submit="Import" wide onSubmit=${importFile}>
        <${FileField} label="Price list" name="text" required hint="YAML or JSON. It takes the place of the whole list." />
      <//>
      ${stored && html`<${DeleteButton} label="Delete prices" path="price-lists/${stored.id}" name="the prices of ${cloud.name}" onDone=${loaded.reload} />`}`;
    const isOperator = mayAct(cloud.owner);
    const content = isOperator
      ? html`<${PriceForm} key=${stored?.updatedAt} cloud=${cloud} stored=${stored} onReload=${loaded.reload} />`
      : stored && html`<${PriceTable} prices=${stored.prices} />`;
    return html`
      ${!stored && html`<${Banner} tone="idle" title="This cloud has no price list">Its plans are costed in size units, which rank resources by size and are not money.<//>`}
      ${content && html`<${Card} title="Price list" note="Every price is for one started billing interval." actions=${isOperator && actions}>${content}<//>`}`;
  });
}

/** @param {{prices: Api<"Prices">}} props */
function PriceTable({ prices: { currency, billingSeconds = 0, bootSeconds = 0, rates, flavors = {} } }) {
  const terms = {
    Currency: currency,
    "Billing interval": duration(billingSeconds),
    "Boot time": duration(bootSeconds),
  };
  const rows = Object.entries(flavors).sort(([a], [b]) => naturally(a, b));
  return html`
    <div class="padded">${facts({ ...terms, ...Object.fromEntries(RATES.map(([name, label]) => [label, rates?.[name] || null])) })}</div>
    ${
      rows.length > 0 &&
      table(rows, {
        Flavor: ([name]) => html`<b>${name}</b>`,
        ">Price": ([, { price }]) => price ?? "By the rates",
        ">Speed": ([, { speed }]) => speed ?? "Its cores",
      })
    }`;
}

/** @param {{cloud: Api<"CloudCredentials">, stored?: Api<"PriceList">, onReload: () => void}} props */
function PriceForm({ cloud, stored, onReload }) {
  /** The stored prices are shown without waiting for the cloud, which may be down. @type {import("../../lib/load.js").Loaded<Api<"Catalog">>} */
  const catalog = useLoad(() => get(`credentials/${cloud.id}/catalog`), [cloud.id]);
  const prices = stored?.prices;
  const offered = catalog.data?.flavors.map(({ name }) => name) ?? [];
  const names = [...new Set([...offered, ...Object.keys(prices?.flavors ?? {})])].sort(naturally);
  /** @param {Values} values @param {Values} condition */
  const save = (values, condition) =>
    post(withQuery("price-lists", condition), { cloud: cloud.id, prices: { ...prices, ...pricesOf(values, names) } });
  /** @param {string} name @param {"price" | "speed"} figure @param {string} otherwise */
  const cell = (name, figure, otherwise) => html`<td data-title=${capital(figure)}>
    <${Input} ...${AMOUNT} name="flavors.${name}.${figure}" aria-label="The ${figure} of ${name}" placeholder=${otherwise} initial=${prices?.flavors?.[name]?.[figure]} />
  </td>`;
  // Any list that is stored meanwhile is younger than its cloud.
  const version = stored?.updatedAt ?? cloud.createdAt;
  return html`<${EditForm} name="prices" version=${version} submit="Save prices" saved="Prices saved. New plans use them." onSave=${save} onReload=${onReload}>
    <${Warnings} warnings=${catalog.error ? [`The cloud's flavors cannot be read, so prices cannot be saved now. ${messageOf(catalog.error)}`] : []} />
    <div class="fields small">
      <${Field} label="Currency" name="currency" initial=${prices?.currency} placeholder="EUR" required />
      <${Field} label="Billing interval (s)" name="billingSeconds" ...${AMOUNT} min="1e-9" initial=${prices?.billingSeconds ?? 3600} required />
      <${Field} label="Boot time (s)" name="bootSeconds" ...${AMOUNT} initial=${prices?.bootSeconds ?? 0} />
    </div>
    <h3>Rates</h3>
    <div class="fields small">
      ${RATES.map(([name, label]) => html`<${Field} label=${label} name="rates.${name}" ...${AMOUNT} placeholder="0" initial=${prices?.rates?.[name] || undefined} />`)}
    </div>
    <div class="scroll framed"><table class="rows">
      <thead><tr><th>Flavor</th><th>Price</th><th>Speed</th></tr></thead>
      <tbody>${names.map((name) => html`<tr key=${name}><td><b>${name}</b></td>${cell(name, "price", "By the rates")}${cell(name, "speed", "Its cores")}</tr>`)}</tbody>
    </table></div>
  <//>`;
}

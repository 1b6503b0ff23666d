/** @file A cloud's price list. */

import { get, list, post } from "../../lib/api.js";
import { capital, naturally, optionalNumber } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { mayAct } from "../../lib/session.js";
import { notify } from "../../lib/state.js";
import { DeleteButton } from "../../ui/dialog.js";
import { Field, Form } from "../../ui/form.js";
import { Card } from "../../ui/page.js";
import { Banner, whenLoaded } from "../../ui/status.js";

const RATES = /** @type {const} */ ([
  ["core", "A core"],
  ["ramGib", "A GiB of memory"],
  ["diskGib", "A GiB of disk"],
  ["volumeGib", "A GiB of volume"],
  ["floatingIp", "A floating address"],
]);
const AMOUNT = { type: "number", min: "0", step: "any" };

/** @param {Api<"CloudCredentials">} cloud */
async function load(cloud) {
  /** @type {Api<"PriceList"> | undefined} */
  const stored = (await list("price-lists", { all: "true", name: cloud.name })).find(
    ({ cloudId }) => cloudId === cloud.id,
  );
  /** @type {Api<"Flavor">[]} */
  const offered = mayAct(cloud.owner) ? (await get(`credentials/${cloud.id}/catalog`)).flavors : [];
  const names = new Set([...offered.map(({ name }) => name), ...Object.keys(stored?.prices.flavors ?? {})]);
  return { stored, names: [...names].sort(naturally) };
}

/** @param {Values} values @param {string[]} names */
function pricesOf(values, names) {
  const flavors = names
    .map((name) => ({
      name,
      price: optionalNumber(values[`price:${name}`]),
      speed: optionalNumber(values[`speed:${name}`]),
    }))
    .filter(({ price, speed }) => price !== undefined || speed !== undefined);
  return {
    currency: values.currency,
    billingSeconds: Number(values.billingSeconds),
    bootSeconds: Number(values.bootSeconds),
    rates: Object.fromEntries(RATES.map(([name]) => [name, Number(values[name])])),
    flavors: Object.fromEntries(flavors.map(({ name, ...entry }) => [name, entry])),
  };
}

/** @param {{cloud: Api<"CloudCredentials">}} props */
export function Prices({ cloud }) {
  const loaded = useLoad(() => load(cloud), [cloud.id]);
  return whenLoaded(loaded, ({ stored, names }) => {
    const prices = stored?.prices;
    /** @param {Values} values */
    const save = async (values) => {
      await post("price-lists", { cloud: cloud.id, prices: { ...prices, ...pricesOf(values, names) } });
      notify("Prices saved. New plans use them.");
      loaded.reload();
    };
    /** @param {string} name @param {"price" | "speed"} figure @param {string} otherwise */
    const cell = (
      name,
      figure,
      otherwise,
    ) => html`<td data-title=${capital(figure)}><input ...${AMOUNT} name="${figure}:${name}"
      aria-label="The ${figure} of ${name}" placeholder=${otherwise} defaultValue=${prices?.flavors?.[name]?.[figure] ?? undefined} /></td>`;
    const erase =
      stored &&
      mayAct(cloud.owner) &&
      html`<${DeleteButton} label="Delete prices" path="price-lists/${stored.id}" name="the prices of ${cloud.name}" onDone=${loaded.reload} />`;
    return html`
      ${!stored && html`<${Banner} tone="idle" title="This cloud has no price list">Its plans are costed in size units, which rank resources by size and are not money.<//>`}
      <${Card} title="Price list" note="Every price is for one started billing interval." actions=${erase}>
        <fieldset disabled=${!mayAct(cloud.owner)}>
          <${Form} key=${stored?.id} submit="Save prices" onSubmit=${save}>
            <div class="fields small">
              <${Field} label="Currency" name="currency" initial=${prices?.currency} placeholder="EUR" required />
              <${Field} label="Billing interval (s)" name="billingSeconds" ...${AMOUNT} initial=${prices?.billingSeconds ?? 3600} required />
              <${Field} label="Boot time (s)" name="bootSeconds" ...${AMOUNT} initial=${prices?.bootSeconds ?? 0} />
            </div>
            <h3>Rates</h3>
            <div class="fields small">
              ${RATES.map(([name, label]) => html`<${Field} label=${label} name=${name} ...${AMOUNT} placeholder="0" initial=${prices?.rates?.[name] || undefined} />`)}
            </div>
            <div class="scroll framed"><table class="rows">
              <thead><tr><th>Flavor</th><th>Price</th><th>Speed</th></tr></thead>
              <tbody>${names.map((name) => html`<tr key=${name}><td><b>${name}</b></td>${cell(name, "price", "By the rates")}${cell(name, "speed", "Its cores")}</tr>`)}</tbody>
            </table></div>
          <//>
        </fieldset>
      <//>`;
  });
}

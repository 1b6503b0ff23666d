/** @file The fields of an offering's limits. */

import { optionalNumber } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { Field } from "../../ui/fields.js";

const HOUR = 3600;
const ENDS = [
  ["shelve", "Shelve it, and keep its data"],
  ["destroy", "Destroy it"],
];

/** @param {{limits?: Api<"OfferingLimits">}} props */
export function LimitFields({ limits = {} }) {
  const { perPerson = 1, total, lifetimeSeconds = 168 * HOUR, maxLifetimeSeconds, then } = limits;
  return html`<div class="fields">
    <${Field} label="Launches for each person" name="perPerson" type="number" min="1" initial=${perPerson} required />
    <${Field} label="Launches in all" name="total" type="number" min="1" initial=${total} placeholder="No limit" />
    <${Field} label="Lifetime in hours" name="lifetime" type="number" min="0" step="any" initial=${lifetimeSeconds / HOUR} required />
    <${Field} label="Longest lifetime in hours" name="longest" type="number" min="0" step="any" initial=${maxLifetimeSeconds && maxLifetimeSeconds / HOUR} placeholder="No extension" />
    <${Field} label="At the end" name="ending" options=${ENDS} initial=${then} />
  </div>`;
}

/** @param {Values} values */
export const limitsOf = ({ perPerson, total, lifetime, longest, ending }) => ({
  perPerson: Number(perPerson),
  total: optionalNumber(total),
  lifetimeSeconds: Math.round(Number(lifetime) * HOUR),
  maxLifetimeSeconds: longest ? Math.round(Number(longest) * HOUR) : null,
  // biome-ignore lint/suspicious/noThenProperty: the API names it so, and it is text.
  then: ending,
});

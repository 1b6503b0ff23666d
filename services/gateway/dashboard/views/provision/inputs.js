/** @file What a provision was applied with, and the provisions that build on it. */

import { get } from "../../lib/api.js";
import { asText } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { mayAct } from "../../lib/session.js";
import { Card, table } from "../../ui/page.js";
import { Badge } from "../../ui/status.js";

/** @param {{provision: Api<"ProvisionResponse">}} props */
export function Inputs({ provision: { owner, planId, reads = [], readBy = [] } }) {
  /** @type {Api<"PlanInputs"> | null | undefined} */
  const inputs = useLoad(async () => (planId && mayAct(owner) ? get(`plans/${planId}/inputs`) : null), [planId]).data;
  const parameters = inputs?.parameters ?? [];
  /** @param {Api<"ParameterDescription">} parameter */
  const value = ({ name = "", hidden, default: otherwise }) => {
    if (hidden || inputs?.hidden.includes(name)) return html`<span class="muted">Hidden</span>`;
    const given = inputs?.values[name];
    return html`<span><code>${asText(given ?? otherwise)}</code>${given == null && html` <span class="muted">by default</span>`}</span>`;
  };
  return html`
    ${parameters.length > 0 && html`<${Card} title="Parameters">${table(parameters, { Name: ({ name }) => html`<b>${name}</b>`, Value: value })}<//>`}
    ${
      reads.length > 0 &&
      html`<${Card} title="Builds on">${table(reads, {
        Provision: ({ provisionId, provision }) =>
          html`<a class="name" href="#/provisions/${provisionId}">${provision}</a>`,
        Output: ({ output }) => output,
        State: ({ stale }) => html`<${Badge} status=${stale ? "stale" : "current"} />`,
      })}<//>`
    }
    ${readBy.length > 0 && html`<${Card} title="Read by" note="It cannot be destroyed before they are."><p class="padded">${readBy.join(", ")}</p><//>`}`;
}

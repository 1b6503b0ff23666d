/** @file What applying a plan does beside changing resources: parameters, outputs, software and access. */

import { asText } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { Card, facts, table } from "../../ui/page.js";

/** @param {Api<"Preview">} preview */
export const changesSoftware = ({
  parameters = [],
  software = [],
  keysAdded = [],
  keysRemoved = [],
  changedOutputs = [],
}) => changedOutputs.length + parameters.length + software.length + keysAdded.length + keysRemoved.length > 0;

/** @param {unknown} value */
const shown = (value) =>
  value == null ? html`<span class="muted">Not set</span>` : html`<code>${asText(value)}</code>`;

/** @param {{preview: Api<"Preview">}} props */
export const SoftwareChanges = ({
  preview: { parameters = [], software = [], keysAdded = [], keysRemoved = [], changedOutputs = [] },
}) => html`
  ${
    parameters.length > 0 &&
    html`<${Card} title="Parameters that change">${table(parameters, {
      Parameter: ({ name }) => html`<b>${name}</b>`,
      From: ({ from }) => shown(from),
      To: ({ to }) => shown(to),
    })}<//>`
  }
  ${changedOutputs.length > 0 && html`<${Card} title="Outputs that change"><p class="padded">${changedOutputs.join(", ")}</p><//>`}
  ${
    software.length > 0 &&
    html`<${Card} title="Software that runs" note="In this order.">${table(software, {
      What: ({ name }) => html`<b>${name}</b>`,
      On: ({ machines }) => machines.join(", "),
    })}<//>`
  }
  ${
    keysAdded.length + keysRemoved.length > 0 &&
    html`<${Card} title="Access"><div class="padded">${facts({ "Keys added": keysAdded.join(", "), "Keys removed": keysRemoved.join(", ") })}</div><//>`
  }`;

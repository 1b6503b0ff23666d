/** @file The software deployments of a Heat template, which the guests' own agents run. */

import { get } from "../../lib/api.js";
import { sentence } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { BUSY, useLoad } from "../../lib/load.js";
import { DialogButton } from "../../ui/dialog.js";
import { Card, facts, Output, table } from "../../ui/page.js";
import { Badge, Banner, whenLoaded } from "../../ui/status.js";

/** @param {Api<"SoftwareDeploymentResult">} result */
const outputOf = ({ action, statusCode, error, stdout, stderr }) => html`<div class="stack">
  ${facts({ Action: action, "Exit status": statusCode })}
  ${error && html`<${Banner} tone="bad"><p class="message">${sentence(error)}</p><//>`}
  <${Output} title="Standard output" text=${stdout || "(empty)"} /><${Output} title="Standard error" text=${stderr} />
</div>`;

/** @param {{provision: Api<"ProvisionResponse">}} props */
export function AgentResults({ provision: { id, state, operationId } }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"SoftwareDeploymentResult">[]>} */
  const loaded = useLoad(
    async () => (await get(`provisions/${id}/software-deployments`)).items,
    [id, state, operationId],
    () => state === "applying" && 2 * BUSY,
  );
  return html`<${Card} title="Software deployments" note="The machines' own agents run these, as part of an apply.">${whenLoaded(
    loaded,
    (results) =>
      table(results, {
        Resource: ({ path }) => html`<b>${path}</b>`,
        Server: ({ server }) => server ?? "–",
        State: (result) => html`<${Badge} status=${result.state} />`,
        ">": (result) =>
          html`<${DialogButton} label="Output" look="quiet" wide title=${result.path}>${() => outputOf(result)}<//>`,
      }),
  )}<//>`;
}

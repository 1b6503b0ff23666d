/** @file The plans that a provision has had, and all work on it. */

import { list } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { Card, table } from "../../ui/page.js";
import { Badge, Empty, Time, whenLoaded } from "../../ui/status.js";
import { operationsTable, whoAsked } from "../operations.js";

/** @param {import("./provision.js").Props} props */
export function History({ provision, operations }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"HistoryEntry">[]>} */
  const loaded = useLoad(
    () => list(`provisions/${provision.id}/history`, {}),
    [provision.operationId, provision.state],
  );
  /** @param {Api<"HistoryEntry">[]} revisions */
  const draw = (revisions) =>
    table(revisions, {
      Revision: ({ number }) => html`<b>${number}</b>`,
      State: ({ state }) => html`<${Badge} status=${state} />`,
      What: ({ summary }) => summary ?? "–",
      By: whoAsked,
      Applied: ({ createdAt }) => html`<${Time} at=${createdAt} />`,
      ">": ({ planId, operationId }) => html`<div class="actions">
        ${operationId && html`<a class="button quiet" href="#/operations/${operationId}">Timeline</a>`}
        <a class="button quiet" href="#/plans/${planId}">Plan</a>
      </div>`,
    });
  const all = html`<a class="button" href="#/operations?subject=${provision.id}">See all</a>`;
  return html`
    <${Card} title="Revisions" note="To go back to one, open its plan, preview it and apply it.">
      ${whenLoaded(loaded, (revisions) => (revisions.length ? draw(revisions) : html`<${Empty} icon="list" title="No plan has been applied" />`))}
    <//>
    ${operations.length > 0 && html`<${Card} title="Latest operations" actions=${all}>${operationsTable(operations)}<//>`}`;
}

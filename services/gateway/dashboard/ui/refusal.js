/** @file Why a request was refused, with the buttons that lead on from there. */

import { ApiError } from "../lib/api.js";
import { messageOf, placed } from "../lib/format.js";
import { html } from "../lib/html.js";
import { Banner } from "./status.js";

/** Where the objects of a kind are listed. @type {Record<string, string>} */
const LISTS = { plan: "plans", deployment: "deployments", provision: "" };

/** @param {{error: unknown, children?: Children}} props The children are further buttons. */
export function Refusal({ error, children }) {
  /** @type {Api<"ProblemMembers">} */
  const { diagnostics, operationId, usedBy } = error instanceof ApiError ? error.problem : {};
  const kinds = [...new Set(usedBy?.map(({ kind }) => kind))].filter((kind) => kind in LISTS);
  const actions = html`
    ${operationId && html`<a class="button" href="#/operations/${operationId}">Open the operation</a>`}
    ${kinds.map((kind) => html`<a class="button" href="#/${LISTS[kind]}">Show the ${kind}s</a>`)}
    ${children}`;
  return diagnostics?.length
    ? html`<${Banner} tone="bad" title="The template cannot be used as it is" actions=${actions}>
        ${diagnostics.map((found) => html`<p>${placed(found)}</p>`)}
      <//>`
    : html`<${Banner} tone="bad" actions=${actions}><p>${messageOf(error)}</p><//>`;
}

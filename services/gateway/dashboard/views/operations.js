/** @file Operations: the list, and one with its steps. */

import { get, inWorkspace, list, post } from "../lib/api.js";
import { capital, elapsed } from "../lib/format.js";
import { html, useEffect, useState } from "../lib/html.js";
import { BUSY, IDLE, useLoad, useProgress } from "../lib/load.js";
import { idIn, redirect } from "../lib/route.js";
import { mayAct, useWorkspaceOf } from "../lib/session.js";
import { FormButton } from "../ui/dialog.js";
import { Card, Heading, table } from "../ui/page.js";
import { Badge, Banner, Empty, Time, whenLoaded } from "../ui/status.js";
import { Timeline } from "../ui/timeline.js";

/** @type {Record<string, string>} */
const TITLES = { up: "Rollout", drift: "Drift check" };

/** @param {Api<"Operation">} operation */
export const titleOf = ({ kind }) => TITLES[kind] ?? capital(kind);

/** @param {Api<"Operation">[]} operations */
export const operationsTable = (operations) =>
  table(operations, {
    Operation: (one) => html`<a class="name" href="#/operations/${one.id}">${titleOf(one)}</a>`,
    Of: ({ name }) => name,
    State: ({ state }) => html`<${Badge} status=${state} />`,
    ">Took": ({ createdAt, finishedAt }) => elapsed(createdAt, finishedAt),
    ">Started": ({ createdAt }) => html`<${Time} at=${createdAt} />`,
  });

/** Cancels the whole of the work that an operation is part of. @param {{operation: Api<"Operation">, onDone: () => void}} props */
export const CancelButton = ({ operation, onDone }) =>
  mayAct(operation.owner) &&
  html`<${FormButton} label=${operation.cancelRequested ? "Cancelling…" : "Cancel operation"} disabled=${operation.cancelRequested}
      title="Cancel this operation?" submit="Stop it" danger
      onSubmit=${() => post(`operations/${operation.parentId ?? operation.id}/cancel`).then(onDone)}>
    <p>No new call is made, and those in flight are settled. Nothing that has been done is undone.</p>
  <//>`;

/** With `?subject`, only the work on that object. @param {{query: URLSearchParams}} props */
export function Operations({ query }) {
  const subjectId = idIn(query, "subject");
  const scope = subjectId ? { subjectId, all: "true" } : inWorkspace();
  const [cursors, setCursors] = useState(/** @type {string[]} */ ([]));
  /** @returns {Promise<Api<"Page_Operation">>} */
  const load = () => get("operations", { ...scope, limit: "50", ...(cursors[0] && { cursor: cursors[0] }) });
  const loaded = useLoad(load, cursors, ({ items }) => (items.some((one) => !one.finishedAt) ? 2 * BUSY : IDLE));
  const next = loaded.data?.next;
  return html`
    <${Heading} title="Operations" about="All long work${subjectId ? " on one provision" : ""}, the newest first.">
      ${cursors.length > 0 && html`<button type="button" onClick=${() => setCursors(cursors.slice(1))}>Newer</button>`}
      ${next && html`<button type="button" onClick=${() => setCursors([next, ...cursors])}>Older</button>`}
    <//>
    <${Card}>${whenLoaded(loaded, ({ items }) =>
      items.length
        ? operationsTable(items)
        : html`<${Empty} icon="activity" title="No operations yet">Applies, deployments and drift checks appear here.<//>`,
    )}<//>`;
}

/** The page of what an operation works on. @param {Api<"Operation">} [operation] */
function subjectPath(operation) {
  if (operation?.kind === "deploy") return `deployments/${operation.subjectId}`;
  return ["apply", "destroy", "drift"].includes(operation?.kind ?? "") ? `provisions/${operation?.subjectId}` : null;
}

/** With `?follow`, it gives way to the provision's page as soon as there is one. @param {{id: string, query: URLSearchParams}} props */
export function Operation({ id, query }) {
  const loaded = useProgress(id);
  const operation = loaded.data?.operation;
  const isOver = Boolean(operation?.finishedAt);
  /** @type {Api<"Operation">[]} */
  const steps =
    useLoad(
      () => list("operations", { parentId: id, all: "true" }),
      [id, isOver],
      () => !isOver && BUSY / 2,
    ).data ?? [];
  const subject = subjectPath(operation) ?? subjectPath(steps.at(-1));
  useWorkspaceOf(operation?.owner);
  useEffect(() => {
    if (subject && query.has("follow")) redirect(subject);
  }, [subject]);
  return whenLoaded(loaded, (progress) => {
    if (!progress) return null;
    const { operation } = progress;
    return html`
      <${Heading} title="${titleOf(operation)} of ${operation.name}" parent=${["Operations", "operations"]}
          badge=${html`<${Badge} status=${operation.state} />`}
          about=${html`Started <${Time} at=${operation.createdAt} /> · ${elapsed(operation.createdAt, operation.finishedAt)}`}>
        ${operation.parentId && html`<a class="button" href="#/operations/${operation.parentId}">Open parent operation</a>`}
        ${subject && html`<a class="button" href="#/${subject}">Open ${subject.startsWith("deployments") ? "deployment" : "provision"}</a>`}
        ${!isOver && html`<${CancelButton} operation=${operation} onDone=${loaded.reload} />`}
      <//>
      ${operation.error && html`<${Banner} tone="bad" title="It failed"><p>${capital(operation.error)}</p><//>`}
      ${steps.length > 0 && html`<${Card} title="Steps">${operationsTable(steps.toReversed())}<//>`}
      <${Card} title="Timeline"><${Timeline} progress=${progress} /><//>`;
  });
}

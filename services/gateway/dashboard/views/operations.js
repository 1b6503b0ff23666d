/** @file Operations: the list, and one with its steps. */

import { get, list, post, withQuery } from "../lib/api.js";
import { capital, elapsed, sentence } from "../lib/format.js";
import { html, useEffect } from "../lib/html.js";
import { BUSY, IDLE, useLoad, useProgress } from "../lib/load.js";
import { idIn, redirect } from "../lib/route.js";
import { mayAct, useWorkspaceOf } from "../lib/session.js";
import { ActionButton, DialogButton } from "../ui/dialog.js";
import { Form } from "../ui/form.js";
import { Card, Heading } from "../ui/page.js";
import { Badge, Banner, Time, whenLoaded } from "../ui/status.js";
import { Timeline } from "../ui/timeline.js";
import { collection, OwnedTable, usePages } from "./collection.js";
import { review } from "./plan/new.js";

/** @type {Record<string, string>} */
const TITLES = {
  up: "Rollout",
  scale: "Scaling",
  deploy: "Deployment",
  drift: "Drift check",
  settle: "Software update",
  power: "Change of power",
};

/** @param {Api<"Operation">} operation */
export const titleOf = ({ kind, repair }) => (repair ? "Repair" : (TITLES[kind] ?? capital(kind)));

/** The title with what it works on. @param {Api<"Operation">} operation */
const fullTitleOf = (operation) => `${titleOf(operation)} of ${operation.name}`;

/** The whole of the work that an operation is a step of. @param {Api<"Operation">} operation @returns {Promise<Api<"Operation">>} */
export const rootOf = async (operation) =>
  operation.parentId ? rootOf(await get(`operations/${operation.parentId}`)) : operation;

/** The person and their token, or the timer. @param {{actorName?: string | null, tokenName?: string | null}} work */
export const whoAsked = ({ actorName, tokenName }) =>
  html`<span>${actorName ?? "Runnel"}${tokenName && html` <span class="muted">with the token ${tokenName}</span>`}</span>`;

/** @type {Record<string, (operation: Api<"Operation">) => Children>} */
const COLUMNS = {
  Operation: (one) =>
    html`<a class="name" href="#/operations/${one.id}">${one.kind === "deploy" ? fullTitleOf(one) : titleOf(one)}</a>`,
  Provision: ({ kind, name, provisionId, provisionName }) =>
    provisionId ? html`<a href="#/provisions/${provisionId}">${provisionName}</a>` : kind === "deploy" ? "–" : name,
  State: ({ state }) => html`<${Badge} status=${state} />`,
  By: whoAsked,
  ">Took": ({ createdAt, finishedAt }) => elapsed(createdAt, finishedAt),
  ">Started": ({ createdAt }) => html`<${Time} at=${createdAt} />`,
};

/** @param {Api<"Operation">[]} operations */
export const operationsTable = (operations) => html`<${OwnedTable} rows=${operations} columns=${COLUMNS} />`;

/** Cancels the whole of the work that an operation is part of, and says which that is. @param {{operation: Api<"Operation">, onDone: () => void}} props */
export const CancelButton = ({ operation, onDone }) =>
  mayAct(operation.owner) &&
  html`<${DialogButton} label=${operation.cancelRequested ? "Cancelling…" : "Cancel operation"} disabled=${operation.cancelRequested}
    title="Cancel this operation?">${(close) => html`<${Cancel} operation=${operation} close=${close} onDone=${onDone} />`}<//>`;

/** @param {{operation: Api<"Operation">, close: () => void, onDone: () => void}} props */
function Cancel({ operation, close, onDone }) {
  return whenLoaded(
    useLoad(() => rootOf(operation), [operation.id]),
    (
      root,
    ) => html`<${Form} submit="Stop it" danger onCancel=${close} onSubmit=${() => post(`operations/${root.id}/cancel`).then(onDone).then(close)}>
      <p>This stops <b>${fullTitleOf(root)}</b>${root.id !== operation.id && ", of which this is one step"}.</p>
      <p>No new call is made, and those in flight are waited for. Nothing that has been done is undone.</p>
    <//>`,
  );
}

/** With `?subject`, only the work on that object. @param {{query: URLSearchParams}} props */
export function Operations({ query }) {
  const subjectId = idIn(query, "subject");
  const loaded = usePages("operations", subjectId ? { subjectId } : undefined, (items) =>
    items.some((one) => !one.finishedAt) ? 2 * BUSY : IDLE,
  );
  const page = {
    title: "Operations",
    about: `All long work${subjectId ? " on one provision" : ""}, the newest first.`,
    icon: "activity",
    none: "No operations yet",
    help: "Applies, deployments and drift checks appear here.",
    actions: loaded.buttons,
  };
  return collection(loaded, page, COLUMNS);
}

/**
 * With `?plan`, it is the rollout of that plan. It gives way to the provision's page once the apply has begun, and
 * offers the way back to the plan if it is refused before that.
 * @param {{id: string, query: URLSearchParams}} props
 */
export function Operation({ id, query }) {
  const planId = idIn(query, "plan");
  const loaded = useProgress(id);
  const operation = loaded.data?.operation;
  const isOver = Boolean(operation?.finishedAt);
  /** @type {Api<"Operation">[]} */
  const steps =
    useLoad(
      () => list("operations", { parentId: id }),
      [id, isOver],
      () => !isOver && BUSY / 2,
    ).data ?? [];
  const applied = steps.find(({ kind }) => kind === "apply")?.subjectId;
  useWorkspaceOf(operation?.owner);
  useEffect(() => {
    if (applied && planId) redirect(`provisions/${applied}`);
  }, [applied]);
  return whenLoaded(loaded, (progress) => {
    if (!progress) return null;
    const { operation } = progress;
    const provisionId = operation.provisionId ?? applied;
    const back =
      mayAct(operation.owner) &&
      (planId
        ? html`<a class="button" href="#/plans/new?base=${planId}">Change the plan</a>
          <${ActionButton} look="primary" run=${() => review(planId)}>Preview again<//>`
        : operation.kind === "import" &&
          html`<a class="button" href="#/${withQuery("imports/new", { name: operation.name })}">Import again</a>`);
    return html`
      <${Heading} title=${fullTitleOf(operation)} parent=${["Operations", "operations"]}
          badge=${html`<${Badge} status=${operation.state} />`}
          about=${html`${operation.summary && `${capital(operation.summary)} · `}Started <${Time} at=${operation.createdAt} /> by ${whoAsked(operation)} · ${elapsed(operation.createdAt, operation.finishedAt)}`}>
        ${operation.parentId && html`<a class="button" href="#/operations/${operation.parentId}">Open parent operation</a>`}
        ${operation.kind === "deploy" && provisionId && html`<a class="button" href="#/deployments/${operation.subjectId}">Open deployment</a>`}
        ${provisionId && html`<a class="button" href="#/provisions/${provisionId}">Open provision</a>`}
        ${!isOver && html`<${CancelButton} operation=${operation} onDone=${loaded.reload} />`}
      <//>
      ${operation.error && html`<${Banner} tone="bad" title="It failed" actions=${back}><p>${sentence(operation.error)}</p><//>`}
      ${steps.length > 0 && html`<${Card} title="Steps">${operationsTable(steps.toReversed())}<//>`}
      ${(progress.events.length > 0 || !steps.length) && html`<${Card} title="Timeline"><${Timeline} progress=${progress} /><//>`}`;
  });
}

/** @file A provision's graph, coloured by where each resource stands now, and the operation that is shaping it. */

import { Topology } from "../../graph/graph.js";
import { elapsed, sentence, words } from "../../lib/format.js";
import { html, useMemo } from "../../lib/html.js";
import { useProgress } from "../../lib/load.js";
import { ChangeDetails } from "../../ui/changes.js";
import { Card, Copyable, facts, Some } from "../../ui/page.js";
import { Badge, Banner, Time, whenLoaded } from "../../ui/status.js";
import { spansOf, Timeline } from "../../ui/timeline.js";
import { titleOf } from "../operations.js";

/** @typedef {import("../../ui/timeline.js").Span} Span */

/** @type {Record<string, string>} */
const UNDER_WAY = { create: "creating", delete: "deleting" };

/**
 * Events are ahead of the stored rows, and know of failures that left no row; the rows know of earlier operations.
 * @param {{row?: Api<"ProvisionResource">, span?: Span, lapse?: string}} known
 * `lapse` is how the last look at the cloud found it not to be ready: `drifted`, `stopped` or `shelved`.
 * @param {Api<"Operation">} [operation]
 */
function statusOf({ row, span, lapse }, operation) {
  const isRunning = Boolean(operation && !operation.finishedAt);
  if (span?.status === "failed") return "failed";
  if (span?.status === "started" && isRunning) return UNDER_WAY[span.action ?? ""] ?? "working";
  if (span?.status === "succeeded") return span.action === "delete" ? "deleted" : (!isRunning && lapse) || "ready";
  if (row?.error && !isRunning) return "failed";
  if (!row) return operation?.kind === "destroy" ? "deleted" : isRunning ? "waiting" : "notCreated";
  if (row.state !== "ready") return isRunning ? row.state : "unfinished";
  return lapse ?? (row.borrowed ? "borrowed" : "ready");
}

/** @param {{message: string, requestId?: string}} props */
const Failure = ({ message, requestId }) => html`
  <p class="message">${sentence(message)}</p>
  ${requestId && html`<p class="request"><span class="muted">Request id</span><${Copyable} text=${requestId} /></p>`}`;

/** @param {import("./provision.js").Props} props */
export function Live({ provision, plan, operations, resources: rows }) {
  // A repair is worth following too, for as long as it runs or if it fails.
  const newest = operations.find(({ kind }) => ["apply", "destroy", "drift"].includes(kind));
  const following = useProgress(
    newest?.kind === "drift" && newest.state !== "succeeded" && provision.state === "ready"
      ? newest.id
      : provision.operationId,
  );
  const progress = following.data;
  const operation = progress?.operation;
  const resources = useMemo(() => {
    const spans = spansOf(progress?.events ?? []);
    // Rows come in order of generation, so the newest of a path stays.
    const stored = new Map(rows.map((row) => [row.path, row]));
    const planned = new Map(
      plan?.resources?.filter(({ presence }) => presence !== "absent").map((one) => [one.path, one]),
    );
    const drifts = new Map(provision.drift?.changes.map((change) => [change.path, change]));
    const resting = provision.power?.filter(({ actual }) => actual === "stopped" || actual === "shelved");
    const stopped = new Map(resting?.map(({ server, actual }) => [server, actual]));
    const leaving = [...stored.values()].filter(({ path }) => !planned.has(path));
    return [...planned.values(), ...leaving].map(({ path, kind, dependsOn }) => {
      const lapse = drifts.has(path) ? "drifted" : stopped.get(path);
      const known = { row: stored.get(path), span: spans.get(path), lapse };
      const status = statusOf(known, operation);
      const message = known.span?.status === "failed" ? known.span.message : known.row?.error;
      const failure = status === "failed" ? { message, requestId: known.span?.requestId } : null;
      return {
        path,
        kind,
        dependsOn,
        status,
        failure,
        row: known.row,
        type: planned.get(path)?.type,
        drift: drifts.get(path),
      };
    });
  }, [rows, plan, progress, provision]);

  /** @param {string} path */
  const describe = (path) => {
    const found = resources.find((resource) => resource.path === path);
    const machine = provision.deployParameters.find(({ serverId }) => serverId && serverId === found?.row?.resourceId);
    return (
      found &&
      html`
        ${found.failure && html`<${Banner} tone="bad"><${Failure} ...${found.failure} /><//>`}
        ${found.drift && html`<${ChangeDetails} change=${found.drift} />`}
        ${facts({
          Type: found.type ?? words(found.kind),
          "Id in the cloud": found.row?.resourceId && html`<${Copyable} text=${found.row.resourceId} />`,
          Flavor: machine?.flavor,
          Address: machine?.address,
          Needs: found.dependsOn.join(", "),
        })}`
    );
  };
  const failed = resources.filter(({ failure }) => failure);
  /** @param {(typeof failed)[0]} resource */
  const failure = ({ path, kind, failure }) =>
    html`<div class="failure" key=${path}><p><b>${path}</b> <span class="muted">${words(kind)}</span></p><${Failure} ...${failure} /></div>`;
  // Without the operation, running work would be drawn as abandoned.
  if (progress === undefined) return whenLoaded(following, () => null);
  return html`
    ${failed.length > 0 && html`<${Card} tone="bad" title="What failed"><${Some} items=${failed} step=${3}>${(shown) => shown.map(failure)}<//><//>`}
    <${Topology} resources=${resources} describe=${describe} />
    ${
      progress &&
      operation &&
      html`<${Card} title="Timeline" actions=${html`<${Badge} status=${operation.state} />`}
          note=${html`${titleOf(operation)}, started <${Time} at=${operation.createdAt} /> · ${elapsed(operation.createdAt, operation.finishedAt)}`}>
        <${Timeline} progress=${progress} />
      <//>`
    }`;
}

/** @file A deployment's tasks by its hosts. Each cell opens what that task printed there. */

import { get } from "../../lib/api.js";
import { asText, capital, elapsed, naturally, sentence, words } from "../../lib/format.js";
import { html, useMemo, useState } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { Dialog } from "../../ui/dialog.js";
import { facts, Output, Some } from "../../ui/page.js";
import { Badge, Banner, toneOf, Warnings, whenLoaded } from "../../ui/status.js";

/** @typedef {{status: string, step?: Api<"StepResult">, outputId?: string}} Cell */
/** @typedef {{key: string, title: string, isStep: boolean, cells: Map<string, Cell>}} Row */
/** @typedef {{host: string, task: string, taskNumber: number, verdict: string, at: string, outputId: string}} Task */

const HOSTS_AT_FIRST = 20;

/** Each step, with Ansible's tasks after the step that they ran in. @param {Api<"StepResult">[]} steps @param {Task[]} tasks */
function rowsOf(steps, tasks) {
  const entries = [
    ...steps.map((step) => ({
      key: `step ${step.step}`,
      title: step.step,
      host: step.machine,
      at: step.startedAt,
      cell: { status: step.state, step },
    })),
    ...tasks.map(({ taskNumber, task, host, at, verdict, outputId }) => ({
      key: `task ${taskNumber}`,
      title: task,
      host,
      at,
      cell: { status: verdict, outputId },
    })),
  ].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  /** @type {Row[]} */
  const rows = [...Map.groupBy(entries, ({ key }) => key)].map(([key, all]) => ({
    key,
    title: all[0].title,
    isStep: key.startsWith("step"),
    cells: new Map(all.map(({ host, cell }) => [host, cell])),
  }));
  // Only some hosts are drawn at first, and those that failed must be among them.
  const failed = new Set(entries.filter(({ cell }) => toneOf(cell.status) === "bad").map(({ host }) => host));
  const hosts = [...new Set(entries.map(({ host }) => host))];
  return { rows, hosts: hosts.sort((a, b) => Number(failed.has(b)) - Number(failed.has(a)) || naturally(a, b)) };
}

/** @param {{steps: Api<"StepResult">[], tasks: Task[]}} props */
export function Grid({ steps, tasks }) {
  const { rows, hosts } = useMemo(() => rowsOf(steps, tasks), [steps, tasks]);
  const [width, setWidth] = useState(HOSTS_AT_FIRST);
  const columns = hosts.slice(0, width);
  const [open, setOpen] = useState({ key: "", host: "" });
  /** @param {Row} row @param {string} host */
  const cell = ({ key, title, cells }, host) => {
    const status = cells.get(host)?.status;
    return html`<td>${
      status &&
      html`<button type="button" class="cell ${toneOf(status)}" aria-label="${title} on ${host}: ${words(status)}" onClick=${() => setOpen({ key, host })}>${capital(words(status))}</button>`
    }</td>`;
  };
  /** @param {Row} row */
  const line = (row) => html`<tr key=${row.key} class=${row.isStep ? "step" : undefined}>
    <th scope="row">${row.title}</th>${columns.map((host) => cell(row, host))}<td />
  </tr>`;
  const row = rows.find(({ key }) => key === open.key);
  const { step, outputId } = row?.cells.get(open.host) ?? {};
  return html`
    <${Some} items=${rows} step=${200}>${(shown) => html`<div class="scroll"><table class="grid">
      <thead><tr><th>Task</th>${columns.map((host) => html`<th scope="col">${host}</th>`)}<td /></tr></thead>
      <tbody>${shown.map(line)}</tbody>
    </table></div>`}<//>
    ${
      hosts.length > width &&
      html`<div class="more">
        <button type="button" onClick=${() => setWidth(width * 4)}>Show more hosts</button>
        <span class="muted">${width} of ${hosts.length}, those that failed first</span>
      </div>`
    }
    ${
      row &&
      html`<${Dialog} title="${row.title} on ${open.host}" wide onClose=${() => setOpen({ key: "", host: "" })}>
        <div class="stack">${step ? html`<${StepOutput} step=${step} />` : html`<${TaskOutput} id=${outputId} />`}</div>
      <//>`
    }`;
}

const SHORTENED = "Some of the output was too long to keep.";

/** @param {{step: Api<"StepResult">}} props */
const StepOutput = ({ step }) => html`
  ${facts({ Result: html`<${Badge} status=${step.state} />`, "Exit status": step.exitStatus, Took: elapsed(step.startedAt, step.finishedAt) })}
  ${step.error && html`<${Banner} tone="bad"><p class="message">${sentence(step.error)}</p><//>`}
  <${Warnings} warnings=${step.truncated ? [SHORTENED] : []} />
  <${Output} title="Standard output" text=${step.stdout} /><${Output} title="Standard error" text=${step.stderr} />`;

/** @param {object | null | undefined} value */
const asJson = (value) => (Object.keys(value ?? {}).length ? JSON.stringify(value, null, 2) : null);

/** @param {{id: string}} props */
function TaskOutput({ id }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"AnsibleOutput">>} */
  const loaded = useLoad(() => get(`ansible-outputs/${id}`), [id]);
  return whenLoaded(
    loaded,
    ({ verdict, location, result }) => html`
    ${facts({ Result: html`<${Badge} status=${verdict} />`, Module: result.invocation?.moduleName, "Exit status": result.rc, Took: result.delta, From: location })}
    ${result.noLog && html`<${Banner} tone="idle">The task says no_log, so nothing of its result is kept.<//>`}
    <${Warnings} warnings=${[...(result.warnings ?? []), ...(result.truncated ? [SHORTENED] : [])]} />
    <${Output} title="Message" text=${result.msg} /><${Output} title="Command" text=${result.cmd?.join(" ")} />
    <${Output} title="Standard output" text=${result.stdout} /><${Output} title="Standard error" text=${result.stderr} />
    ${result.results?.map(
      ({ item, failed, skipped, changed, msg, stdout, stderr }) => html`<${Output} title="Item ${asText(item)}"
        text=${[failed ? "failed" : skipped ? "skipped" : changed ? "changed" : "ok", msg, stdout, stderr].filter(Boolean).join("\n")} />`,
    )}
    <${Output} title="Other values" text=${asJson(result.values)} />`,
  );
}

/** @file A schedule against its deadline: a row for each machine, a bar for each task. */

import { count, duration, number } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { Card, Some } from "../../ui/page.js";

/** Round numbers of seconds to mark an axis with. */
const STEPS = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];
/** A narrow screen has no room for names on the bars, so it lists a machine's tasks: at once, if they are this few. */
const TASKS_LISTED = 6;

/** @param {{schedule: Api<"ScheduleResponse">, unit: string}} props */
export function Gantt({ schedule: { machines, makespan, deadline, criticalPath, cost, optimal, gap }, unit }) {
  // A deadline far beyond the last task would squeeze the bars into a corner.
  const shown = deadline != null && deadline <= 4 * makespan ? deadline : null;
  const end = Math.max(makespan, shown ?? 0, 1) * 1.02;
  const step = STEPS.find((size) => end / size <= 8) ?? Math.ceil(end / 8 / 86400) * 86400;
  const ticks = Array.from({ length: Math.floor(end / step) + 1 }, (_, index) => index * step);
  const critical = new Set(criticalPath);
  /** @param {number} time */
  const at = (time) => `${(100 * time) / end}%`;
  /** @param {{start: number, finish: number}} span */
  const over = ({ start, finish }) => ({ left: at(start), width: at(finish - start) });
  /** @param {Api<"ScheduledTask">} task */
  const bar = (task) => html`<span class="task ${critical.has(task.id) ? "warn" : "busy"}" style=${over(task)}
    title="${task.id}: ${duration(task.start)} to ${duration(task.finish)}">${task.id}</span>`;
  /** @param {Api<"ScheduledMachine">} machine */
  const row = (machine) => html`<div class="gantt-row">
    <span class="gantt-name"><b>${machine.name}</b><small class="muted">${machine.type} · ${number(machine.cost)} ${unit}</small></span>
    <span class="gantt-track"><span class="lease" style=${over(machine)} />${machine.tasks.map(bar)}</span>
    <details class="gantt-tasks" open=${machine.tasks.length <= TASKS_LISTED}>
      <summary>${count(machine.tasks.length, "task")}</summary>
      <ol>${machine.tasks.map((task) => html`<li><span class="key ${critical.has(task.id) ? "warn" : "busy"}" /><b>${task.id}</b> ${duration(task.start)} to ${duration(task.finish)}</li>`)}</ol>
    </details>
  </div>`;
  const margin =
    deadline == null ? "" : `, ${duration(deadline - makespan)} before its deadline of ${duration(deadline)}`;
  const quality = optimal ? "the least possible" : `at most ${number(100 * gap)}% of it avoidable`;
  const legend = html`<span class="key warn">Critical path</span><span class="key busy">Other tasks</span><span class="key idle">Leased</span>`;
  return html`<${Card} title="Schedule" actions=${legend} note="Ends after ${duration(makespan)}${margin}. One run costs ${number(cost)} ${unit}, ${quality}.">
    <${Some} items=${machines} step=${30}>${(some) => html`<div class="scroll" tabindex="0"><div class="gantt">
      <div class="gantt-axis">
        ${ticks.map((time) => html`<span class="tick" style=${{ left: at(time) }}><small>${duration(time)}</small></span>`)}
        ${shown !== null && html`<span class="deadline" style=${{ left: at(shown) }}><small>Deadline</small></span>`}
      </div>
      ${some.map(row)}
    </div></div>`}<//>
  <//>`;
}

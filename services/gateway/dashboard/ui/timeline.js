/** @file An operation over time: a bar for each resource or machine that it worked on. */

import { capital, duration, sentence } from "../lib/format.js";
import { html, useMemo } from "../lib/html.js";
import { Some } from "./page.js";
import { toneOf, Warnings } from "./status.js";

/** @typedef {{subject: string, start: number, end?: number, action?: string | null, status: string, message: string, requestId?: string}} Span */

/** Where the work on each subject stands, in the order that it began. @param {Api<"Event">[]} events */
export function spansOf(events) {
  /** @type {Map<string, Span>} */
  const spans = new Map();
  for (const { subject, action, status, message, at, details } of events) {
    if (!subject || status === "info" || status === "warning") continue;
    const time = Date.parse(at);
    const last = spans.get(subject);
    // A failure is hidden neither by what is given up because of it, nor by other software on the same machine.
    if (last?.status === "failed" && (status === "skipped" || (!action && status !== "failed"))) continue;
    const requestId = /** @type {{requestId?: string} | null} */ (details)?.requestId;
    const end = status === "started" ? undefined : time;
    spans.set(subject, { subject, start: last?.start ?? time, end, action, status, message, requestId });
  }
  return spans;
}

/** @param {{progress: import("../lib/load.js").Progress}} props */
export function Timeline({ progress: { operation, events } }) {
  const spans = useMemo(() => [...spansOf(events).values()], [events]);
  const start = Date.parse(operation.createdAt);
  // The browser's clock may be behind the server's.
  const now = Math.max(Date.now(), Date.parse(events.at(-1)?.at ?? operation.createdAt));
  const end = operation.finishedAt ? Date.parse(operation.finishedAt) : now;
  /** @param {number} milliseconds */
  const share = (milliseconds) => `${(100 * milliseconds) / Math.max(end - start, 1)}%`;
  /** @param {Span} span */
  const row = (span) => html`<li key=${span.subject} class=${toneOf(span.status)}>
    <span class="lane-name" title=${span.subject}>${span.subject}</span>
    <span class="lane"><i style=${{ left: share(span.start - start), width: share((span.end ?? end) - span.start) }} /></span>
    <span class="lane-note" title=${sentence(span.message)}>${span.status === "failed" ? "failed" : span.message}</span>
    <span class="lane-time">${duration(((span.end ?? end) - span.start) / 1000)}</span>
  </li>`;
  /** @param {Api<"Event">} event */
  const line = ({ at, status, subject, message }) => html`<li class=${toneOf(status)}>
    <time>${new Date(at).toLocaleTimeString("en-GB")}</time><span>${subject && html`<b>${subject} </b>`}${sentence(message)}</span>
  </li>`;
  /** A long list must hide neither failures nor what is running. @param {Span} span */
  const rank = ({ status }) => (status === "failed" ? 0 : status === "started" && spans.length > 30 ? 1 : 2);
  const ordered = spans.toSorted((a, b) => rank(a) - rank(b));
  const warnings = events.filter(({ status }) => status === "warning").slice(0, 10);
  return html`<div class="padded stack">
    <${Warnings} warnings=${warnings.map(({ subject, message }) => (subject ? `On ${subject}: ${message}` : message))} />
    ${spans.length > 0 && html`<div><${Some} items=${ordered} step=${30}>${(shown) => html`<ol class="lanes">${shown.map(row)}</ol>`}<//></div>`}
    ${
      events.length > 0
        ? html`<details open=${spans.length === 0}>
            <summary>All events (${events.length})</summary>
            <${Some} items=${events} step=${100}>${(shown) => html`<ol class="log" tabindex="0">${shown.map(line)}</ol>`}<//>
          </details>`
        : html`<p class="muted">${capital(operation.state)}, with nothing to report${operation.finishedAt ? "" : " yet"}.</p>`
    }
  </div>`;
}

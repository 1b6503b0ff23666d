/** @file A text editor that shows each diagnostic at its line. */

import { html, useLayoutEffect, useRef } from "../../lib/html.js";

/**
 * The text area lies over a copy of its lines, which carries the numbers and the marks and gives it its size.
 * @param {{path: string, text: string, diagnostics: Api<"Diagnostic">[], goal: Api<"Diagnostic"> | null, onInput: (text: string) => void}} props
 * The cursor moves to `goal` whenever that changes.
 */
export function Editor({ path, text, diagnostics, goal, onInput }) {
  const frame = useRef(/** @type {HTMLElement | null} */ (null));
  const lines = text.split(/\r?\n/);
  useLayoutEffect(() => {
    const area = frame.current?.querySelector("textarea");
    if (!goal || !area) return;
    const before = lines.slice(0, goal.line - 1).reduce((sum, line) => sum + line.length + 1, 0);
    const at = before + [...(lines[goal.line - 1] ?? "")].slice(0, goal.column - 1).join("").length;
    area.focus({ preventScroll: true });
    area.setSelectionRange(at, at);
    frame.current?.querySelectorAll("li")[goal.line - 1]?.scrollIntoView({ block: "center", inline: "start" });
  }, [goal]);
  const byLine = Map.groupBy(diagnostics, ({ line }) => Math.min(Math.max(line, 1), lines.length));
  /** @param {string} line @param {number} index */
  const row = (line, index) => {
    const here = byLine.get(index + 1) ?? [];
    const worst = here.find(({ severity }) => severity === "error") ?? here[0];
    return html`<li data-line=${index + 1} class=${worst && (worst.severity === "error" ? "bad" : "warn")}>
      <span>${line}</span>${worst && html`<em>${worst.message.split("\n")[0]}</em>`}
    </li>`;
  };
  return html`<div class="editor" ref=${frame}>
    <div class="editor-text">
      <ol aria-hidden="true">${lines.map(row)}</ol>
      <textarea aria-label="The text of ${path}" wrap="off" spellcheck=${false} autocapitalize="off" value=${lines.join("\n")}
        placeholder="Paste a template here, or drop its files" onInput=${(event) => onInput(event.target.value)} />
    </div>
  </div>`;
}

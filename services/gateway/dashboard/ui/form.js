/** @file Forms. The browser holds what is typed, so drawing a view again, or a refusal, loses none of it. */

import { ApiError, problemType } from "../lib/api.js";
import { useDraft } from "../lib/drafts.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/html.js";
import { notify } from "../lib/state.js";
import { Field, FormContext, mentionOf } from "./fields.js";
import { Refusal } from "./refusal.js";

/**
 * @typedef {object} FormProps
 * @property {(values: Values, data: FormData) => Promise<unknown>} onSubmit What it throws is shown above the buttons.
 * @property {string} submit The label of the main button.
 * @property {boolean} [danger]
 * @property {string} [confirm] A name that must be typed before the form can be sent.
 * @property {import("../lib/drafts.js").Draft} [draft] Keeps the values through Back and a reload.
 * @property {(error: unknown) => Children} [remedy] The buttons that lead on from a refusal.
 * @property {() => void} [onCancel]
 * @property {() => void} [onInput]
 * @property {Children} [children]
 */

/** Brings a field into view, even from a closed section. @param {Element} field */
const reveal = (field) => field.closest("details")?.setAttribute("open", "");

/** A refusal that calls the form's fields by their labels, and not by their names in the API. @param {unknown} error @param {HTMLFormElement} form */
function withLabels(error, form) {
  if (!(error instanceof ApiError)) return error;
  const fields = [...form.querySelectorAll(/** @type {"input"} */ ("[name]"))];
  /** @param {string} text @param {HTMLInputElement} field */
  const relabel = (text, { name, labels, ariaLabel }) =>
    text.replace(mentionOf(name), () => `“${ariaLabel ?? labels?.[0]?.textContent ?? name}”`);
  return new ApiError(error.status, { ...error.problem, detail: fields.reduce(relabel, error.message) });
}

/** @param {FormProps} props */
export function Form({ onSubmit, submit, danger, confirm, draft, remedy, onCancel, onInput, children }) {
  const form = useRef(/** @type {HTMLFormElement | null} */ (null));
  const [{ isBusy, error, shown }, setStatus] = useState(
    /** @type {{isBusy?: boolean, error?: unknown, shown?: unknown}} */ ({}),
  );
  const [typed, setTyped] = useState("");
  const isHeld = Boolean(confirm) && typed.trim() !== confirm;
  useLayoutEffect(() => {
    const wrong = error && form.current?.querySelector("[aria-invalid=true]");
    if (!(wrong instanceof HTMLElement)) return;
    reveal(wrong);
    wrong.focus();
  }, [error]);
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  const send = async (event) => {
    event.preventDefault();
    if (isBusy || isHeld) return;
    const data = new FormData(event.currentTarget);
    // Spaces around a name or a number come from pasting, and cannot be seen.
    for (const { name, type, value } of event.currentTarget.querySelectorAll("input")) {
      if (name && type === "text") data.set(name, value.trim());
    }
    setStatus({ isBusy: true });
    try {
      await onSubmit(/** @type {Values} */ (Object.fromEntries(data)), data);
      setStatus({});
    } catch (error) {
      setStatus({ error, shown: form.current && withLabels(error, form.current) });
    }
  };
  return html`<form ref=${form} onSubmit=${send} onInput=${onInput} onInvalidCapture=${(event) => reveal(event.target)}>
    <${FormContext.Provider} value=${{ draft, error }}>${children}<//>
    ${confirm && html`<${Field} label="Type ${confirm} to confirm" onInput=${(event) => setTyped(event.target.value)} />`}
    ${error ? html`<${Refusal} error=${shown}>${remedy?.(error)}<//>` : null}
    <footer class="actions">
      ${onCancel && html`<button type="button" disabled=${isBusy} onClick=${onCancel}>Cancel</button>`}
      <button type="submit" class=${danger ? "danger solid" : "primary"} disabled=${isHeld} aria-busy=${isBusy}>${submit}</button>
    </footer>
  </form>`;
}

/** The draft's note of the version that its first edit started from. */
const STARTED_FROM = " version";

/**
 * A form that edits a stored object. Its save is refused if someone else has saved since the first edit.
 * @param {{name: string, version: string, submit: string, saved?: string, onReload: () => void, children: Children,
 *   onSave: (values: Values, condition: {unchangedSince: string}, data: FormData) => Promise<unknown>}} props
 * `version` is the object's `updatedAt`, and `condition` is the query of the request that saves it.
 */
export function EditForm({ name, version, submit, saved = "Saved", onSave, onReload, children }) {
  const draft = useDraft(name);
  const [round, setRound] = useState(0);
  const startedFrom = () => draft.get(STARTED_FROM) ?? version;
  const begin = () => draft.set(STARTED_FROM, startedFrom());
  /** @param {Values} values @param {FormData} data */
  const save = async (values, data) => {
    await onSave(values, { unchangedSince: startedFrom() }, data);
    draft.clear();
    notify(saved);
    onReload();
  };
  const discard = () => {
    draft.clear();
    onReload();
    setRound(round + 1);
  };
  /** @param {unknown} error */
  const remedy = (error) =>
    problemType(error) === "stale-version" &&
    html`<button type="button" onClick=${discard}>Discard my edits and load theirs</button>`;
  // A field that has been typed into no longer follows what is stored, so each version gets fields of its own.
  return html`<${Form} key="${round} ${startedFrom()}" submit=${submit} draft=${draft} remedy=${remedy} onInput=${begin} onSubmit=${save}>${children}<//>`;
}

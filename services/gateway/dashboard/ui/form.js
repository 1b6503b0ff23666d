/** @file Forms and their fields. The browser holds what is typed, so drawing a view again loses none of it. */

import { readText } from "../lib/files.js";
import { html, useId, useRef, useState } from "../lib/html.js";
import { notify } from "../lib/state.js";
import { Icon } from "./icon.js";
import { messageOf, Refusal } from "./status.js";

/**
 * @typedef {object} FormProps
 * @property {(values: Values, data: FormData) => Promise<unknown>} onSubmit What it throws is shown above the buttons.
 * @property {string} submit The label of the main button.
 * @property {boolean} [danger]
 * @property {string} [confirm] A name that must be typed before the form can be sent.
 * @property {() => void} [onCancel]
 * @property {Children} [children]
 */

/** @param {FormProps} props */
export function Form({ onSubmit, submit, danger, confirm, onCancel, children }) {
  const [{ isBusy, error }, setStatus] = useState(/** @type {{isBusy?: boolean, error?: unknown}} */ ({}));
  const [typed, setTyped] = useState("");
  const isHeld = Boolean(confirm) && typed !== confirm;
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  const send = async (event) => {
    event.preventDefault();
    if (isBusy || isHeld) return;
    const data = new FormData(event.currentTarget);
    setStatus({ isBusy: true });
    try {
      await onSubmit(/** @type {Values} */ (Object.fromEntries(data)), data);
      setStatus({});
    } catch (error) {
      setStatus({ error });
    }
  };
  return html`<form onSubmit=${send}>
    ${children}
    ${confirm && html`<${Field} label="Type ${confirm} to confirm" onInput=${(event) => setTyped(event.target.value)} />`}
    ${error ? html`<${Refusal} error=${error} />` : null}
    <footer class="actions">
      ${onCancel && html`<button type="button" disabled=${isBusy} onClick=${onCancel}>Cancel</button>`}
      <button type="submit" class=${danger ? "danger solid" : "primary"} disabled=${isHeld} aria-busy=${isBusy}>${submit}</button>
    </footer>
  </form>`;
}

/**
 * A labelled input, or a select if it has `options` (values with their labels), or a text area if it has `rows`.
 * @param {{label: string, hint?: Children, initial?: unknown, options?: [string, string][], [attribute: string]: any}} props
 */
export function Field({ label, hint, initial, options, ...attributes }) {
  const id = useId();
  const shared = { id, "aria-describedby": hint ? `${id}-hint` : undefined, ...attributes };
  const choices = options?.map(
    ([value, text]) => html`<option value=${value} selected=${value === initial}>${text}</option>`,
  );
  return html`<div class="field">
    <label for=${id}>${label}</label>
    ${
      options
        ? html`<select ...${shared}>${choices}</select>`
        : html`<${attributes.rows ? "textarea" : "input"} autocomplete="off" autocapitalize="off" spellcheck=${false}
            defaultValue=${initial ?? undefined} ...${shared} />`
    }
    ${hint && html`<p class="hint" id="${id}-hint">${hint}</p>`}
  </div>`;
}

/** The name of a new object. @param {{initial?: string, label?: string}} props */
export const NameField = ({ initial, label = "Name" }) => html`
  <${Field} label=${label} name="name" initial=${initial} required maxlength="100"
    pattern="[A-Za-z0-9][A-Za-z0-9._\\-]*" title="Letters, digits, dots, dashes and underscores" />`;

/** @param {{label: string, name: string, value?: string, initial?: boolean}} props */
export const Check = ({ label, name, value = "on", initial }) =>
  html`<label class="check"><input type="checkbox" name=${name} value=${value} defaultChecked=${initial} />${label}</label>`;

/** A button that opens the file chooser. @param {{label: string, onFiles: (files: File[]) => void, [attribute: string]: any}} props */
export function Chooser({ label, onFiles, ...attributes }) {
  /** @param {{target: HTMLInputElement}} event */
  const take = ({ target }) => {
    const files = [...(target.files ?? [])];
    target.value = "";
    if (files.length) onFiles(files);
  };
  return html`<label class="button">
    <${Icon} name="upload" />${label}<input class="unseen" type="file" onChange=${take} ...${attributes} />
  </label>`;
}

/** An area that takes dropped files. @param {{onFiles: (files: File[]) => void, children: Children}} props */
export function DropZone({ onFiles, children }) {
  const [isOver, setOver] = useState(false);
  /** @param {DragEvent} event */
  const handle = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setOver(event.type === "dragover");
    if (event.type === "drop") onFiles([...event.dataTransfer.files]);
  };
  return html`<div class="drop ${isOver ? "over" : ""}" onDragOver=${handle} onDragLeave=${handle} onDrop=${handle}>${children}</div>`;
}

/** A file's text: typed, pasted, chosen or dropped. @param {{label: string, [attribute: string]: any}} props */
export function FileField(props) {
  const area = useRef(/** @type {HTMLElement | null} */ (null));
  /** @param {File[]} files */
  const fill = async ([file]) => {
    const text = area.current?.querySelector("textarea");
    try {
      if (text) text.value = await readText(file);
      text?.dispatchEvent(new Event("input"));
    } catch (error) {
      notify(messageOf(error), "bad");
    }
  };
  return html`<${DropZone} onFiles=${fill}>
    <div class="file-field" ref=${area}>
      <${Field} rows="8" placeholder="Drop the file here, or paste its text" ...${props} />
      <${Chooser} label="Choose file" onFiles=${fill} />
    </div>
  <//>`;
}

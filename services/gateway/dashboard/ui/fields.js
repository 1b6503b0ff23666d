/** @file The fields of a form. */

import { ApiError, problemType } from "../lib/api.js";
import { chosen, dropped, readText } from "../lib/files.js";
import { messageOf } from "../lib/format.js";
import { createContext, html, useContext, useId, useRef, useState } from "../lib/html.js";
import { Icon } from "./icon.js";

/** What a form tells its fields: where to keep their values, and why it was last refused. */
export const FormContext = createContext(
  /** @type {{draft?: import("../lib/drafts.js").Draft, error?: unknown}} */ ({}),
);

/** A mistake in one field, which the form marks. */
export class FieldError extends Error {
  /** @param {string} field @param {string} message */
  constructor(field, message) {
    super(message);
    this.field = field;
  }
}

/** How the server's messages name a field or a parameter: in backticks, or at the start of a clause. @param {string} name */
export function mentionOf(name) {
  const literal = name.replace(/^parameter:/, "").replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(`\`${literal}\`|(?<=[:;] )${literal}(?=:| \`)`, "g");
}

/** @param {unknown} error @param {string} name */
function isAbout(error, name) {
  if (error instanceof FieldError) return error.field === name;
  if (!(error instanceof ApiError)) return false;
  if (problemType(error) === "name-taken") return name === "name" || name === "username";
  /** @type {Api<"Diagnostic">[] | undefined} */
  const diagnostics = error.problem.diagnostics;
  // What is said of a template's text can only be about its parameters.
  if (diagnostics && !name.startsWith("parameter:")) return false;
  const mistakes = diagnostics?.filter(({ severity }) => severity === "error") ?? [error];
  return mistakes.some(({ message }) => mentionOf(name).test(message));
}

/**
 * An input, or a select if it has `options` (values with their labels), or a text area if it has `rows`.
 * @param {{initial?: unknown, options?: [string, string][], secret?: boolean, [attribute: string]: any}} props
 * What is typed into a `secret` one is kept out of the browser's storage.
 */
export function Input({ initial, options, secret, onInput, ...attributes }) {
  const { draft, error } = useContext(FormContext);
  const { name, type, rows } = attributes;
  const value = (name && draft?.get(name)) ?? initial ?? "";
  /** @param {{target: HTMLInputElement}} event */
  const keep = (event) => {
    if (name && (secret || type === "password")) draft?.setSecret(name, event.target.value);
    else if (name) draft?.set(name, event.target.value);
    onInput?.(event);
  };
  const shared = {
    "aria-invalid": (name && isAbout(error, name)) || undefined,
    onInput: keep,
    onChange: keep,
    ...attributes,
  };
  if (options) {
    const choices = options.map(
      ([one, label]) => html`<option value=${one} selected=${one === value}>${label}</option>`,
    );
    return html`<select ...${shared}>${choices}</select>`;
  }
  return html`<${rows ? "textarea" : "input"} autocomplete="off" autocapitalize="off" spellcheck=${false} defaultValue=${value} ...${shared} />`;
}

/** An `Input` with a label. @param {{label: string, hint?: Children, [attribute: string]: any}} props */
export function Field({ label, hint, ...input }) {
  const id = useId();
  return html`<div class="field">
    <label for=${id}>${label}</label>
    <${Input} id=${id} aria-describedby=${hint ? `${id}-hint` : undefined} ...${input} />
    ${hint && html`<p class="hint" id="${id}-hint">${hint}</p>`}
  </div>`;
}

/** The name of a new object. @param {{label?: string, [attribute: string]: any}} props */
export const NameField = ({ label = "Name", ...input }) => html`
  <${Field} label=${label} name="name" required maxlength="100" pattern=" *[A-Za-z0-9][A-Za-z0-9._\\-]* *"
    title="Letters, digits, dots, dashes and underscores" ...${input} />`;

/** @param {{label: string, name: string, value?: string, initial?: boolean}} props */
export function Check({ label, name, value = "on", initial }) {
  const { draft } = useContext(FormContext);
  const kept = draft?.get(`${name}=${value}`);
  return html`<label class="check">
    <input type="checkbox" name=${name} value=${value} defaultChecked=${kept ? kept === "true" : Boolean(initial)}
      onInput=${(event) => draft?.set(`${name}=${value}`, String(event.target.checked))} />${label}
  </label>`;
}

/** @typedef {(upload: Promise<import("../lib/files.js").Upload>) => unknown} OnFiles */

/** A button that opens the file chooser. @param {{label: string, onFiles: OnFiles, [attribute: string]: any}} props */
export function Chooser({ label, onFiles, ...attributes }) {
  /** @param {{target: HTMLInputElement}} event */
  const take = ({ target }) => {
    const files = [...(target.files ?? [])];
    target.value = "";
    if (files.length) onFiles(Promise.resolve(chosen(files)));
  };
  return html`<label class="button">
    <${Icon} name="upload" />${label}<input class="unseen" type="file" onChange=${take} ...${attributes} />
  </label>`;
}

/** An area that takes dropped files and folders. @param {{onFiles: OnFiles, children: Children}} props */
export function DropZone({ onFiles, children }) {
  const [isOver, setOver] = useState(false);
  /** @param {DragEvent} event */
  const handle = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setOver(event.type === "dragover");
    if (event.type === "drop") onFiles(dropped(event.dataTransfer));
  };
  return html`<div class="drop ${isOver ? "over" : ""}" onDragOver=${handle} onDragLeave=${handle} onDrop=${handle}>${children}</div>`;
}

/**
 * A file's text: typed, pasted, chosen or dropped. After a file that cannot be read, the form cannot be sent until the
 * field has been given something else.
 * @param {{label: string, onInput?: (event: Event) => void, [attribute: string]: any}} props
 */
export function FileField({ onInput, ...field }) {
  const frame = useRef(/** @type {HTMLElement | null} */ (null));
  const [fault, setFault] = useState("");
  const area = () => /** @type {HTMLTextAreaElement} */ (frame.current?.querySelector("textarea"));
  /** @param {string} message */
  const report = (message) => {
    area()?.setCustomValidity(message);
    setFault(message);
  };
  /** @param {Promise<import("../lib/files.js").Upload>} upload */
  const fill = async (upload) => {
    try {
      const files = await upload;
      if (files.length !== 1) throw new Error("this takes one file");
      const [[path, file]] = files;
      const text = await readText(file);
      if (!text.trim()) throw new Error(`the file ${path} is empty`);
      area().value = text;
      area().dispatchEvent(new Event("input", { bubbles: true }));
    } catch (error) {
      report(`${messageOf(error)}. Choose another, or paste its text.`);
    }
  };
  /** @param {Event} event */
  const edit = (event) => {
    report("");
    onInput?.(event);
  };
  return html`<${DropZone} onFiles=${fill}>
    <div class="file-field" ref=${frame}>
      <${Field} rows="8" placeholder="Drop the file here, or paste its text" secret onInput=${edit} ...${field} />
      ${fault && html`<p class="loss" role="alert">${fault}</p>`}
      <${Chooser} label="Choose file" onFiles=${fill} />
    </div>
  <//>`;
}

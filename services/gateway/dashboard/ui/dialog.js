/** @file Dialogs, and buttons that do something on the server. */

import { remove } from "../lib/api.js";
import { html, useLayoutEffect, useRef, useState } from "../lib/html.js";
import { notify, refuse } from "../lib/state.js";
import { Form } from "./form.js";
import { Icon } from "./icon.js";

/** Open for as long as it is drawn. @param {{title: string, wide?: boolean, onClose: () => void, children: Children}} props */
export function Dialog({ title, wide, onClose, children }) {
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => {
    const opener = document.activeElement;
    element.current?.showModal();
    element.current?.querySelector(/** @type {"input"} */ ("input:not([readonly]), select, textarea"))?.focus();
    return () => queueMicrotask(() => opener instanceof HTMLElement && opener.focus());
  }, []);
  // Closing would not call back a form that is being sent, so it must not seem to.
  const isSending = () => Boolean(element.current?.querySelector("[type=submit][aria-busy=true]"));
  return html`<dialog ref=${element} class=${wide ? "wide" : undefined} aria-label=${title} onClose=${onClose}
      onCancel=${(event) => isSending() && event.preventDefault()}>
    <header>
      <h2>${title}</h2>
      <button type="button" class="quiet" aria-label="Close" onClick=${() => isSending() || onClose()}><${Icon} name="close" /></button>
    </header>
    ${children}
  </dialog>`;
}

/**
 * A button that opens a dialog. Going to another address closes it.
 * @param {ButtonProps & {children: (close: () => void) => Children}} props
 */
export function DialogButton({ label, title, look, icon, wide, disabled, children }) {
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  useLayoutEffect(() => {
    if (!isOpen) return;
    addEventListener("hashchange", close);
    return () => removeEventListener("hashchange", close);
  }, [isOpen]);
  return html`
    <button type="button" class=${look} disabled=${disabled} onClick=${() => setOpen(true)}>${icon && html`<${Icon} name=${icon} />`}${label}</button>
    ${isOpen && html`<${Dialog} title=${title} wide=${wide} onClose=${close}>${children(close)}<//>`}`;
}

/** @typedef {{label: string, title: string, look?: string, icon?: string, wide?: boolean, disabled?: boolean}} ButtonProps */

/** A button that opens a form, which closes once it has been accepted. @param {ButtonProps & import("./form.js").FormProps} props */
export const FormButton = (props) =>
  html`<${DialogButton} ...${props}>${(close) =>
    html`<${Form} ...${props} onCancel=${close} onSubmit=${(values, data) => props.onSubmit(values, data).then(close)} />`}<//>`;

/** A button that acts at once. @param {{run: () => Promise<unknown>, look?: string, disabled?: boolean, children: Children}} props */
export function ActionButton({ run, look, disabled, children }) {
  const [isBusy, setBusy] = useState(false);
  const act = async () => {
    if (isBusy) return;
    setBusy(true);
    await run().catch(refuse);
    setBusy(false);
  };
  return html`<button type="button" class=${look} disabled=${disabled} aria-busy=${isBusy} onClick=${act}>${children}</button>`;
}

/** @param {{path: string, name: string, onDone: () => void, label?: string, look?: string, children?: Children}} props */
export function DeleteButton({ path, name, onDone, label = "Delete", look = "quiet danger", children }) {
  const act = async () => {
    await remove(path);
    notify(`Deleted ${name}`);
    onDone();
  };
  return html`<${FormButton} label=${label} look=${look} title="Delete ${name}?" submit="Delete" danger onSubmit=${act}>
    <p>${children ?? "This cannot be undone."}</p>
  <//>`;
}

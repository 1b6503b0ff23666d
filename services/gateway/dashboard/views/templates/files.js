/** @file The files of a template: a tab for each, and ways to add and remove them. */

import { readAll } from "../../lib/files.js";
import { html, useRef } from "../../lib/html.js";
import { refuse } from "../../lib/state.js";
import { FormButton } from "../../ui/dialog.js";
import { Chooser, DropZone, Field } from "../../ui/fields.js";
import { Empty } from "../../ui/status.js";
import { including, pathsOf, without } from "./bundle.js";
import { Editor } from "./editor.js";

/** @typedef {import("./bundle.js").Bundle} Bundle */

/**
 * @param {{bundle: Bundle, open: string, diagnostics: Api<"Diagnostic">[], goal: Api<"Diagnostic"> | null,
 *   onOpen: (path: string) => void, onChange: (bundle: Bundle) => void}} props
 */
export function Files({ bundle, open, diagnostics, goal, onOpen, onChange }) {
  const paths = [...new Set([bundle.entry, ...pathsOf(bundle)])];
  const path = paths.includes(open) ? open : bundle.entry;
  // Typing can go on while files are being read.
  const latest = useRef(bundle);
  latest.current = bundle;
  /** @type {import("../../ui/fields.js").OnFiles} */
  const upload = (files) => files.then(readAll).then((added) => onChange(including(latest.current, added)), refuse);
  /** A text area has only one kind of line break, so a file's own kind is put back. @param {string} name @param {string} text */
  const write = (name, text) => {
    const written = bundle.files[name]?.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
    onChange({ ...bundle, files: { ...bundle.files, [name]: written } });
  };
  /** @param {Values} values */
  const create = async ({ name }) => {
    if (!paths.includes(name)) write(name, "");
    onOpen(name);
  };
  /** Puts the open file in one of the bundle's lists, or takes it out. @param {"environments" | "addOns"} list @param {string} label */
  const role = (list, label) => {
    const others = bundle[list]?.filter((name) => name !== path) ?? [];
    const isIn = Boolean(bundle[list]?.includes(path));
    const toggle = () => onChange({ ...bundle, [list]: isIn ? others : [...others, path] });
    return html`<label class="check"><input type="checkbox" checked=${isIn} onChange=${toggle} />${label}</label>`;
  };
  /** @param {string} name */
  const roleOf = (name) => {
    if (name === bundle.entry) return "main";
    return bundle.environments.includes(name) ? "environment" : bundle.addOns?.includes(name) && "add-on";
  };
  /** @param {string} name */
  const tab = (name) => html`<button type="button" aria-pressed=${name === path} onClick=${() => onOpen(name)}>
    ${name}${paths.length > 1 && html`<small class="muted">${roleOf(name)}</small>`}${diagnostics.some(({ file, severity }) => file === name && severity === "error") && html`<span class="key bad"><span class="unseen">has errors</span></span>`}
  </button>`;
  return html`<${DropZone} onFiles=${upload}>
    <section class="card" aria-label="Files">
      <div class="file-tabs">${paths.map(tab)}</div>
      ${
        path in bundle.files
          ? html`<${Editor} key=${path} path=${path} text=${bundle.files[path]} goal=${goal?.file === path ? goal : null}
              diagnostics=${diagnostics.filter(({ file }) => file === path)} onInput=${(text) => write(path, text)} />`
          : html`<${Empty} icon="box" title="This file is not text">It is stored as it was uploaded.<//>`
      }
      <div class="file-tools actions">
        <${Chooser} label="Upload files" multiple onFiles=${upload} />
        <${Chooser} label="Upload folder" webkitdirectory onFiles=${upload} />
        <${FormButton} label="New file" title="Add a file" submit="Add" onSubmit=${create}>
          <${Field} label="Path" name="name" required hint="The path or URL that the template knows it by." />
        <//>
        ${
          path !== bundle.entry &&
          html`<button type="button" class="quiet" onClick=${() => onChange({ ...bundle, entry: path })}>Make main</button>
            ${role("environments", "Heat environment")}${role("addOns", "TOSCA add-on")}
            <button type="button" class="quiet danger" onClick=${() => onChange(without(bundle, path))}>Remove file</button>`
        }
      </div>
    </section>
  <//>`;
}

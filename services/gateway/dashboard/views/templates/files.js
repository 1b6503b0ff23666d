/** @file The files of a template: a tab for each, and ways to add and remove them. */

import { readAll } from "../../lib/files.js";
import { html } from "../../lib/html.js";
import { notify } from "../../lib/state.js";
import { FormButton } from "../../ui/dialog.js";
import { Chooser, DropZone, Field } from "../../ui/form.js";
import { Empty, messageOf } from "../../ui/status.js";
import { Editor } from "./editor.js";

/** @typedef {import("../../lib/files.js").Contents & {entry: string, environments: string[]}} Bundle */

/** @param {Bundle} bundle */
const pathsOf = ({ files, binaryFiles }) => [...Object.keys(files), ...Object.keys(binaryFiles)];

/** @param {Bundle} bundle @param {string} path @returns {Bundle} */
function without(bundle, path) {
  /** @param {Record<string, string>} files */
  const others = (files) => Object.fromEntries(Object.entries(files).filter(([name]) => name !== path));
  const environments = bundle.environments.filter((name) => name !== path);
  return { entry: bundle.entry, files: others(bundle.files), binaryFiles: others(bundle.binaryFiles), environments };
}

/** Adds files. An empty main file gives way to the likeliest of them. @param {Bundle} bundle @param {import("../../lib/files.js").Contents} added */
function including(bundle, added) {
  const paths = pathsOf({ ...bundle, ...added });
  const isBlank = bundle.files[bundle.entry]?.trim() === "";
  const likely = [/^(template|main|service)\.\w+$/, /^[^/]+\.(ya?ml|json|template|csar|zip|dax)$/, /./];
  const entry = (isBlank && likely.flatMap((pattern) => paths.filter((path) => pattern.test(path)))[0]) || bundle.entry;
  const kept = [...paths, ...(entry === bundle.entry ? [] : [bundle.entry])].reduce(without, bundle);
  const environments = bundle.environments;
  return {
    entry,
    environments,
    files: { ...kept.files, ...added.files },
    binaryFiles: { ...kept.binaryFiles, ...added.binaryFiles },
  };
}

/**
 * @param {{bundle: Bundle, open: string, diagnostics: Api<"Diagnostic">[], goal: Api<"Diagnostic"> | null,
 *   onOpen: (path: string) => void, onChange: (bundle: Bundle) => void}} props
 */
export function Files({ bundle, open, diagnostics, goal, onOpen, onChange }) {
  const paths = [...new Set([bundle.entry, ...pathsOf(bundle)])];
  const path = paths.includes(open) ? open : bundle.entry;
  /** @param {File[]} chosen */
  const upload = (chosen) =>
    readAll(chosen).then(
      (added) => onChange(including(bundle, added)),
      (error) => notify(messageOf(error), "bad"),
    );
  /** @param {string} name @param {string} text */
  const write = (name, text) => onChange({ ...bundle, files: { ...bundle.files, [name]: text } });
  /** @param {Values} values */
  const create = async ({ name }) => {
    if (!paths.includes(name)) write(name, "");
    onOpen(name);
  };
  const isEnvironment = bundle.environments.includes(path);
  const environments = isEnvironment
    ? bundle.environments.filter((name) => name !== path)
    : [...bundle.environments, path];
  /** @param {string} name */
  const tab = (name) => html`<button type="button" aria-pressed=${name === path} onClick=${() => onOpen(name)}>
    ${name}${diagnostics.some(({ file, severity }) => file === name && severity === "error") && html`<span class="key bad"><span class="unseen">has errors</span></span>`}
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
            <label class="check"><input type="checkbox" checked=${isEnvironment} onChange=${() => onChange({ ...bundle, environments })} />Heat environment</label>
            <button type="button" class="quiet danger" onClick=${() => onChange(without(bundle, path))}>Remove file</button>`
        }
      </div>
    </section>
  <//>`;
}

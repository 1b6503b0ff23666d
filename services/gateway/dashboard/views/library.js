/** @file Stored scripts and playbooks. */

import { get, post } from "../lib/api.js";
import { chosen, readAll } from "../lib/files.js";
import { count, naturally } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { mayAct } from "../lib/session.js";
import { DeleteButton, Dialog, FormButton } from "../ui/dialog.js";
import { Field, FieldError, FileField, NameField } from "../ui/fields.js";
import { Output } from "../ui/page.js";
import { Time, whenLoaded } from "../ui/status.js";
import { collection, useList } from "./collection.js";

/** Reading the text is logged, so it is fetched only once asked for. @param {{path: string, name: string}} props */
function Source({ path, name }) {
  const loaded = useLoad(() => get(`${path}/source`), [path]);
  /** @param {string} title @param {string} remark */
  const unseen = (title, remark) => html`<div class="output"><h3>${title}</h3><p class="muted">${remark}</p></div>`;
  return html`<div class="stack">${whenLoaded(loaded, ({ files, binaryFiles = {}, contents }) => {
    const texts = files ?? { [name]: contents };
    return [...Object.keys(texts), ...Object.keys(binaryFiles)].sort(naturally).map((title) => {
      if (Object.hasOwn(binaryFiles, title))
        return unseen(title, `Not text: ${count(atob(binaryFiles[title]).length, "byte")}.`);
      return texts[title] ? html`<${Output} title=${title} text=${texts[title]} />` : unseen(title, "Empty.");
    });
  })}</div>`;
}

/** @param {{path: string, name: string, onDeleted: () => void}} props */
function RowActions({ path, name, onDeleted }) {
  const [isOpen, setOpen] = useState(false);
  return html`<div class="actions">
    <button type="button" class="quiet" onClick=${() => setOpen(true)}>View</button>
    <${DeleteButton} path=${path} name=${name} onDone=${onDeleted} />
    ${isOpen && html`<${Dialog} title=${name} wide onClose=${() => setOpen(false)}><${Source} path=${path} name=${name} /><//>`}
  </div>`;
}

export function Scripts() {
  /** @type {import("../lib/load.js").Loaded<Api<"Script">[]>} */
  const loaded = useList("scripts");
  const page = {
    title: "Scripts",
    about: "Programs to run on a provision's machines. They are stored encrypted.",
    icon: "terminal",
    none: "No scripts yet",
    help: "Store one here, then pick it when you deploy to a provision.",
    actions:
      mayAct() &&
      html`<${FormButton} label="Add script" look="primary" icon="plus" title="Add a script" submit="Add" wide
          onSubmit=${(values) => post("scripts", values).then(loaded.reload)}>
        <${NameField} />
        <${FileField} label="Script" name="contents" required hint="It runs with the interpreter of its #! line, or else with sh." />
      <//>`,
  };
  return collection(loaded, page, {
    Name: ({ name }) => html`<b>${name}</b>`,
    Size: ({ sizeBytes }) => count(sizeBytes, "byte"),
    Added: ({ createdAt }) => html`<${Time} at=${createdAt} />`,
    ">": ({ id, name, owner }) =>
      mayAct(owner) && html`<${RowActions} path="scripts/${id}" name=${name} onDeleted=${loaded.reload} />`,
  });
}

export function Playbooks() {
  /** @type {import("../lib/load.js").Loaded<Api<"PlaybookRepresentation">[]>} */
  const loaded = useList("playbooks");
  /** @param {Values} values @param {FormData} data */
  const create = async ({ name, contents, entry }, data) => {
    const files = /** @type {File[]} */ (data.getAll("folder")).filter((file) => file.name);
    if (!contents && !files.length) throw new FieldError("contents", "give the playbook's text, or choose its folder");
    if (contents && files.length)
      throw new FieldError("contents", "a folder is chosen too: clear this text to store the folder");
    const folder = files.length ? { ...(await readAll(chosen(files))), entry: entry || undefined } : undefined;
    await post("playbooks", { name, contents: contents || undefined, folder });
    loaded.reload();
  };
  const page = {
    title: "Playbooks",
    about: "Ansible playbooks, with their roles and files. They are stored encrypted.",
    icon: "list",
    none: "No playbooks yet",
    help: "Store one here, then pick it when you deploy to a provision.",
    actions:
      mayAct() &&
      html`<${FormButton} label="Add playbook" look="primary" icon="plus" title="Add a playbook" submit="Add" wide onSubmit=${create}>
        <${NameField} />
        <${FileField} label="Playbook" name="contents" />
        <details>
          <summary>Or a folder, with roles and files</summary>
          <div class="fields">
            <${Field} label="Folder" name="folder" type="file" webkitdirectory />
            <${Field} label="The playbook's path in it" name="entry" placeholder="site.yml" />
          </div>
        </details>
      <//>`,
  };
  return collection(loaded, page, {
    Name: ({ name }) => html`<b>${name}</b>`,
    "Starts at": ({ entry }) => html`<code>${entry}</code>`,
    Size: ({ paths }) => count(paths.length, "file"),
    Added: ({ createdAt }) => html`<${Time} at=${createdAt} />`,
    ">": ({ id, name, owner }) =>
      mayAct(owner) && html`<${RowActions} path="playbooks/${id}" name=${name} onDeleted=${loaded.reload} />`,
  });
}

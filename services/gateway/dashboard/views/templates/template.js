/** @file Writing a template, with the server checking it as it changes. */

import { get, getExamples, list, post, send } from "../../lib/api.js";
import { count } from "../../lib/format.js";
import { html, useEffect, useState } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { go, redirect } from "../../lib/route.js";
import { mayAct, useWorkspaceOf } from "../../lib/session.js";
import { notify } from "../../lib/state.js";
import { ActionButton, DeleteButton, FormButton } from "../../ui/dialog.js";
import { Field } from "../../ui/form.js";
import { Card, Heading, table } from "../../ui/page.js";
import { Badge, Banner, Refusal, toneOf, whenLoaded } from "../../ui/status.js";
import { Files } from "./files.js";
import { dialectName } from "./list.js";

/** @typedef {import("./files.js").Bundle} Bundle */

/** How long typing must pause before the text is checked, in milliseconds. */
const PAUSE = 400;
const BLANK = { entry: "template.yaml", files: { "template.yaml": "" }, binaryFiles: {}, environments: [] };

/** Unsaved edits by address. Templates may hold secrets, so these are never put in the browser's storage. @type {Map<string, Bundle>} */
const drafts = new Map();
addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());

/** @param {{query: URLSearchParams}} props */
export function NewTemplate({ query }) {
  const load = async () => {
    if (!query.has("example")) return { name: "", template: BLANK };
    const [examples, stored] = await Promise.all([getExamples(), list("templates")]);
    const example = examples.find(({ name }) => name === query.get("example"));
    if (!example) throw new Error("there is no such example");
    let name = example.name;
    for (let copy = 2; stored.some((other) => other.name === name); copy += 1) name = `${example.name}-${copy}`;
    return { name, template: example.template };
  };
  return whenLoaded(useLoad(load, []), ({ name, template }) => html`<${Workbench} name=${name} source=${template} />`);
}

/** @param {{id: string}} props */
export function Template({ id }) {
  const load = async () => {
    /** @type {Api<"ToscaRepresentation">} */
    const stored = await get(`templates/${id}`);
    return { stored, source: mayAct(stored.owner) ? await get(`templates/${id}/source`) : null };
  };
  const loaded = useLoad(load, [id]);
  useWorkspaceOf(loaded.data?.stored.owner);
  return whenLoaded(loaded, ({ stored: { name, description, keyValue }, source }) =>
    source
      ? html`<${Workbench} id=${id} name=${name} source=${source} />`
      : html`
        <${Heading} title=${name} parent=${["Templates", "templates"]} about=${description} />
        <${Banner} tone="idle">A template's text may hold secrets, so only its owner's operators can read it.<//>
        <${Card} title="Nodes">${table(Object.entries(keyValue ?? {}), { Name: ([node]) => node, Type: ([, type]) => String(type) })}<//>`,
  );
}

/** The last verdict, which stays up while the next is awaited. @param {Bundle} template */
function useVerdict(template) {
  const [result, setResult] = useState(/** @type {{verdict?: Api<"TemplateValidation">, error?: unknown}} */ ({}));
  useEffect(() => {
    if (template.files[template.entry]?.trim() === "") return setResult({});
    let isWanted = true;
    const check = () =>
      send("POST", "validations", { template, partial: true }).then(
        (verdict) => isWanted && setResult({ verdict }),
        (error) => isWanted && setResult({ error }),
      );
    const timer = setTimeout(check, PAUSE);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [template]);
  return result;
}

/** @param {{id?: string, name: string, source: Bundle}} props */
function Workbench({ id, name: initialName, source }) {
  const [address] = useState(location.hash);
  const [saved, setSaved] = useState({ ...BLANK, ...source });
  const [bundle, setBundle] = useState(drafts.get(address) ?? saved);
  const [name, setName] = useState(initialName);
  const [open, setOpen] = useState("");
  const [goal, setGoal] = useState(/** @type {Api<"Diagnostic"> | null} */ (null));
  const { verdict, error } = useVerdict(bundle);
  const isEdited = bundle !== saved;

  /** @param {Bundle} next */
  const edit = (next) => {
    drafts.set(address, next);
    setBundle(next);
  };
  const discard = () => {
    drafts.delete(address);
    setBundle(saved);
  };
  /** @returns {Promise<string>} The template's id. */
  const save = async () => {
    if (id && !isEdited) return id;
    if (!name) throw new Error("give the template a name");
    const request = { name, template: bundle };
    const stored = await (id ? send("PUT", `templates/${id}`, request) : post("templates", request));
    drafts.delete(address);
    setSaved(bundle);
    notify(`Saved ${name}`);
    if (!id) history.replaceState(null, "", `#/templates/${stored.id}`);
    return stored.id;
  };
  const leave = () => {
    drafts.delete(address);
    redirect("templates");
  };
  /** @param {Api<"Diagnostic">} diagnostic */
  const show = (diagnostic) => {
    setOpen(diagnostic.file);
    setGoal({ ...diagnostic });
  };
  return html`
    <${Heading} title=${id ? name : "New template"} parent=${["Templates", "templates"]} badge=${isEdited && html`<${Badge} status="unsaved" />`}>
      ${isEdited && html`<${FormButton} label="Discard edits" look="quiet" title="Discard your edits?" submit="Discard" danger onSubmit=${async () => discard()} />`}
      ${id && html`<${DeleteButton} look="danger" path="templates/${id}" name=${name} onDone=${leave} />`}
      <${ActionButton} disabled=${id && !isEdited} run=${() => save().then(() => dispatchEvent(new HashChangeEvent("hashchange")))}>Save<//>
      <${ActionButton} look="primary" run=${async () => go(`plans/new?template=${await save()}`)}>${id && !isEdited ? "Plan" : "Save and plan"}<//>
    <//>
    <div class="workbench">
      <${Files} bundle=${bundle} open=${open} goal=${goal} diagnostics=${verdict?.diagnostics ?? []} onOpen=${setOpen} onChange=${edit} />
      <div class="stack">
        ${!id && html`<${Card}><div class="padded"><${Field} label="Name" initial=${initialName} onInput=${(event) => setName(event.target.value)} /></div><//>`}
        ${error ? html`<${Refusal} error=${error} />` : html`<${Verdict} verdict=${verdict} onShow=${show} />`}
      </div>
    </div>`;
}

/** @param {{verdict?: Api<"TemplateValidation">, onShow: (diagnostic: Api<"Diagnostic">) => void}} props */
function Verdict({ verdict, onShow }) {
  if (!verdict)
    return html`<${Card} title="Check"><p class="padded muted">The template is checked as you type.</p><//>`;
  const { valid, dialect, diagnostics, resources, parameters } = verdict;
  const errors = diagnostics.filter(({ severity }) => severity === "error").length;
  const badge = html`<${Badge} status=${valid ? "ok" : "error"} label=${valid ? "Valid" : count(errors, "error")} />`;
  /** @param {Api<"Diagnostic">} found */
  const item = (
    found,
  ) => html`<button type="button" class="diagnostic ${toneOf(found.severity)}" onClick=${() => onShow(found)}>
    <small>${found.severity} · ${found.file}:${found.line}:${found.column}</small>${found.message}
  </button>`;
  /** @param {string} title @param {{name?: string, type?: string}[]} items */
  const names = (title, items) =>
    items.length > 0 &&
    html`<${Card} title=${title}><ul class="names">${items.map(({ name, type }) => html`<li><b>${name}</b><span class="muted">${type}</span></li>`)}</ul><//>`;
  return html`
    <${Card} title="Check" note=${dialect && dialectName(dialect)} actions=${badge}>${diagnostics.map(item)}<//>
    ${names("Parameters", parameters)}${names("Nodes", resources)}`;
}

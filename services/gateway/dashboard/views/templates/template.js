/** @file Writing a template, with the server checking it as it changes. */

import { get, getExamples, list, post, problemType, send, withQuery } from "../../lib/api.js";
import { count, sentence } from "../../lib/format.js";
import { html, useEffect, useRef, useState } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { go, redirect } from "../../lib/route.js";
import { mayAct, useWorkspaceOf } from "../../lib/session.js";
import { notify, state } from "../../lib/state.js";
import { ActionButton, DeleteButton, FormButton } from "../../ui/dialog.js";
import { FieldError, FormContext, NameField } from "../../ui/fields.js";
import { Card, Heading, table } from "../../ui/page.js";
import { Refusal } from "../../ui/refusal.js";
import { Badge, Banner, toneOf, whenLoaded } from "../../ui/status.js";
import { ForOperators } from "../collection.js";
import { Files } from "./files.js";
import { dialectName } from "./list.js";

/** @typedef {import("./bundle.js").Bundle} Bundle */
/** @typedef {{name: string, bundle: Bundle, version?: string}} Draft */

/** How long typing must pause before the text is checked, in milliseconds. */
const PAUSE = 400;
const BLANK = { entry: "template.yaml", files: { "template.yaml": "" }, binaryFiles: {}, environments: [] };

/** Unsaved edits by address. Templates may hold secrets, so these are never put in the browser's storage. @type {Map<string, Draft>} */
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
  const loaded = useLoad(load, []);
  return html`<${ForOperators} title="New template">${whenLoaded(loaded, ({ name, template }) => html`<${Workbench} name=${name} source=${template} />`)}<//>`;
}

/** The version is read before the text, so that a save in between can only make it look too old. @param {string} id */
async function loadStored(id) {
  /** @type {Api<"ToscaRepresentation">} */
  const stored = await get(`templates/${id}`);
  return { stored, source: mayAct(stored.owner) ? await get(`templates/${id}/source`) : null };
}

/** @param {{id: string}} props */
export function Template({ id }) {
  const loaded = useLoad(() => loadStored(id), [id]);
  useWorkspaceOf(loaded.data?.stored.owner);
  return whenLoaded(loaded, ({ stored: { name, description, keyValue, updatedAt }, source }) =>
    source
      ? html`<${Workbench} id=${id} version=${updatedAt} name=${name} source=${source} />`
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
  }, [template, state.offline]);
  return result;
}

/**
 * `version` is the stored template's `updatedAt`. The first save only changes the address, so typing goes on undisturbed.
 * @param {{id?: string, version?: string, name: string, source: Bundle}} props
 */
function Workbench({ source, ...first }) {
  const address = useRef(location.hash);
  const [saved, setSaved] = useState({ ...first, bundle: { ...BLANK, ...source } });
  const [, redraw] = useState({});
  const [refusal, setRefusal] = useState(/** @type {unknown} */ (null));
  const [open, setOpen] = useState("");
  const [goal, setGoal] = useState(/** @type {Api<"Diagnostic"> | null} */ (null));
  const { id } = saved;
  const { name, bundle, version } = drafts.get(address.current) ?? saved;
  const { verdict, error } = useVerdict(bundle);
  const isEdited = drafts.has(address.current);

  /** @param {Partial<Draft>} change */
  const edit = (change) => {
    drafts.set(address.current, { ...(drafts.get(address.current) ?? saved), ...change });
    redraw({});
  };
  const discard = async () => {
    const stored = id && (await loadStored(id));
    drafts.delete(address.current);
    setRefusal(null);
    setSaved(
      stored
        ? { id, name: stored.stored.name, version: stored.stored.updatedAt, bundle: { ...BLANK, ...stored.source } }
        : { ...saved },
    );
  };
  /** @param {Values} condition @returns {Promise<string>} The template's id. */
  const store = async (condition) => {
    if (id && !isEdited) return id;
    if (!name.trim()) throw new FieldError("name", "give the template a name");
    const sent = drafts.get(address.current);
    const request = { name: name.trim(), template: bundle };
    /** @type {Api<"ToscaRepresentation">} */
    const stored = await (id
      ? send("PUT", withQuery(`templates/${id}`, condition), request)
      : post("templates", request));
    const typedSince = drafts.get(address.current);
    drafts.delete(address.current);
    const own = `#/templates/${stored.id}`;
    if (location.hash === address.current) history.replaceState(history.state, "", own);
    address.current = own;
    const now = { name: stored.name, version: stored.updatedAt };
    if (typedSince && typedSince !== sent) drafts.set(own, { ...typedSince, ...now });
    setSaved({ id: stored.id, bundle, ...now });
    notify(`Saved ${stored.name}`);
    return stored.id;
  };
  const unchanged = version ? { unchangedSince: version } : /** @type {Values} */ ({});
  /** Shows a refusal beside the text, where it stays. @param {() => Promise<unknown>} action */
  const attempt = (action) => () => action().then(() => setRefusal(null), setRefusal);
  const leave = () => {
    drafts.delete(address.current);
    redirect("templates");
  };
  const conflict =
    problemType(refusal) === "stale-version" &&
    html`<a class="button" href=${address.current} target="_blank">See theirs in a new tab</a>
      <${ActionButton} look="danger" run=${attempt(() => store({}))}>Overwrite theirs<//>`;
  /** @param {Api<"Diagnostic">} diagnostic */
  const show = (diagnostic) => {
    setOpen(diagnostic.file);
    setGoal({ ...diagnostic });
  };
  return html`
    <${Heading} title=${id ? name : "New template"} parent=${["Templates", "templates"]} badge=${isEdited && html`<${Badge} status="unsaved" />`}>
      ${isEdited && html`<${FormButton} label="Discard edits" look="quiet" title="Discard your edits?" submit="Discard" danger onSubmit=${discard} />`}
      ${id && html`<${DeleteButton} look="danger" path="templates/${id}" name=${name} onDone=${leave} />`}
      <${ActionButton} disabled=${id && !isEdited} run=${attempt(() => store(unchanged))}>Save<//>
      <${ActionButton} look="primary" run=${attempt(async () => go(`plans/new?template=${await store(unchanged)}`))}>${id && !isEdited ? "Plan" : "Save and plan"}<//>
    <//>
    ${refusal ? html`<${Refusal} error=${refusal}>${conflict}<//>` : null}
    <div class="workbench">
      <${Files} bundle=${bundle} open=${open} goal=${goal} diagnostics=${verdict?.diagnostics ?? []} onOpen=${setOpen} onChange=${(next) => edit({ bundle: next })} />
      <div class="stack">
        ${
          !id &&
          html`<${Card}><div class="padded"><${FormContext.Provider} value=${{ error: refusal }}>
            <${NameField} value=${name} onInput=${(event) => event.target.value !== name && edit({ name: event.target.value })} />
          <//></div><//>`
        }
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
    <small>${found.severity} · ${found.file}:${found.line}:${found.column}</small>${sentence(found.message)}
  </button>`;
  /** @param {string} title @param {{name?: string, type?: string}[]} items */
  const names = (title, items) =>
    items.length > 0 &&
    html`<${Card} title=${title}><ul class="names" tabindex="0">${items.map(({ name, type }) => html`<li><b>${name}</b><span class="muted">${type}</span></li>`)}</ul><//>`;
  return html`
    <${Card} title="Check" note=${dialect && dialectName(dialect)} actions=${badge}>${diagnostics.map(item)}<//>
    ${names("Parameters", parameters)}${names("Nodes", resources)}`;
}

/** @file The form that publishes a stored template as an offering, or as an offering's next version. */

import { get, list, post, send, withQuery } from "../../lib/api.js";
import { useDraft } from "../../lib/drafts.js";
import { asText, split } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { idIn, redirect } from "../../lib/route.js";
import { Check, Field, FieldError, NameField } from "../../ui/fields.js";
import { EditForm, Form } from "../../ui/form.js";
import { Card, Heading } from "../../ui/page.js";
import { Banner, Empty, whenLoaded } from "../../ui/status.js";
import { ForOperators } from "../collection.js";
import { LimitFields, limitsOf } from "./limits.js";
import { answersOf } from "./terms.js";

/** @typedef {{id: string, name: string}} Named */
/** @typedef {{templates: Api<"ToscaRepresentation">[], clouds: Named[], scripts: Named[], playbooks: Named[], old?: Api<"Offering">}} Stock */

/** @param {{query: URLSearchParams}} props */
export function Publish({ query }) {
  const id = idIn(query, "replace");
  /** @returns {Promise<Stock>} */
  const load = async () => {
    const [templates, clouds, scripts, playbooks] = await Promise.all(
      ["templates", "credentials", "scripts", "playbooks"].map((path) => list(path)),
    );
    return { templates, clouds, scripts, playbooks, old: id && (await get(`offerings/${id}`)) };
  };
  const loaded = useLoad(load, [id]);
  const title = id ? "New version" : "New offering";
  const lacking = html`<${Empty} icon="file" title="It takes a template and a cloud" action=${html`<a class="button" href="#/templates">Go to the templates</a>`}>Store both in this workspace first.<//>`;
  return html`<${ForOperators} title=${title}>
    <${Heading} title=${title} parent=${["Catalog", "catalog"]} about="Launchers see its questions and its cost, and nothing of the cloud." />
    <div class="narrow"><${Card}>${whenLoaded(loaded, (stock) => (stock.templates.length && stock.clouds.length ? html`<${Fields} stock=${stock} onReload=${loaded.reload} />` : lacking))}<//></div>
  <//>`;
}

/** A question's bounds as they are typed. @param {Api<"Question">} question */
const boundsOf = ({ allowed, min, max }) => (min == null ? allowed.map(asText).join(", ") || "text" : `${min}..${max}`);

/** @param {string} name @param {string} bounds @returns {Api<"Ask">} */
function askOf(name, bounds) {
  if (bounds === "text") return { name, text: true };
  if (!bounds.includes(".."))
    return {
      name,
      allowed: bounds
        .split(",")
        .map((value) => value.trim())
        .filter(Boolean),
    };
  const range = bounds.match(/^(-?\d+) *\.\. *(-?\d+)$/);
  if (!range) throw new FieldError(`ask:${name}`, "a range is two whole numbers, as in 1..8");
  return { name, min: Number(range[1]), max: Number(range[2]) };
}

/** @param {Api<"ParameterDescription">} parameter @param {Api<"Offering">} [old] */
function parameterFields({ name = "", description, hidden, default: usual }, old) {
  const question = old?.questions.find((one) => one.name === name);
  const value = question?.default ?? old?.setup?.parameters[name];
  // A hidden value is not sent to the page, and must not silently become the template's default.
  const isLost = hidden && value != null;
  return html`<div class="fields" key=${name}>
    <${Field} label=${name} name="parameter:${name}" type=${hidden ? "password" : "text"} hint=${isLost ? "It is hidden, so give it again." : description}
      required=${isLost} initial=${hidden || value == null ? "" : asText(value)} placeholder=${usual == null || value === "" ? "" : asText(usual)} />
    <${Field} label="Choices for ${name}" name="ask:${name}" placeholder="None: it is fixed" initial=${question && boundsOf(question)} />
  </div>`;
}

/** The chosen scripts and playbooks, with their contents. @param {Stock} stock @param {FormData} data */
function deploymentsOf({ scripts, playbooks }, data) {
  /** @param {Named[]} all @param {string} field */
  const chosen = (all, field) => all.filter(({ id }) => data.getAll(field).includes(id));
  return Promise.all([
    ...chosen(scripts, "script").map(async ({ id, name }) => ({
      name,
      script: { contents: (await get(`scripts/${id}/source`)).contents, become: true },
    })),
    ...chosen(playbooks, "playbook").map(async ({ id, name }) => ({
      name,
      playbook: { folder: await get(`playbooks/${id}/source`) },
    })),
  ]);
}

/** @param {{stock: Stock, onReload: () => void}} props */
function Fields({ stock, onReload }) {
  const { templates, clouds, scripts, playbooks, old } = stock;
  const draft = useDraft("offering");
  const usual = old ? templates.find(({ name }) => name === old.name) : templates[0];
  const [templateId, setTemplateId] = useState((templates.find(({ id }) => id === draft.get("template")) ?? usual)?.id);
  const parameters = templates.find(({ id }) => id === templateId)?.parameters ?? [];
  /** @param {Values} values @param {Values} condition @param {FormData} data */
  const publish = async (values, condition, data) => {
    // An empty field takes the template's default, unless the value has been fixed as empty.
    const emptyOnes = parameters.flatMap(({ name = "" }) =>
      old?.setup?.parameters[name] === "" && !values[`ask:${name}`] ? [[name, ""]] : [],
    );
    const request = {
      name: values.name,
      description: values.description || null,
      cloud: values.cloud,
      ask: parameters.flatMap(({ name = "" }) => (values[`ask:${name}`] ? askOf(name, values[`ask:${name}`]) : [])),
      parameters: { ...Object.fromEntries(emptyOnes), ...answersOf(values) },
      reveal: split(values.reveal),
      limits: limitsOf(values),
      template: await get(`templates/${templateId}/source`),
      deployments: await deploymentsOf(stock, data),
    };
    const { id } = await (old
      ? send("PUT", withQuery(`offerings/${old.id}`, condition), request)
      : post("offerings", request));
    draft.clear();
    redirect(`offerings/${id}`);
  };
  /** @param {Named[]} all */
  const options = (all) => all.map(({ id, name }) => [id, name]);
  const had = old?.setup?.deployments ?? [];
  const dropped = had.filter((name) => ![...scripts, ...playbooks].some((stored) => stored.name === name));
  /** @param {Named[]} all @param {string} kind */
  const checks = (all, kind) =>
    all.map(
      ({ id, name }) =>
        html`<${Check} label="The ${kind} ${name}" name=${kind} value=${id} initial=${had.includes(name)} />`,
    );
  const fields = html`
    <div class="fields">
      <${NameField} initial=${old?.name} readonly=${Boolean(old)} />
      <${Field} label="Template" name="template" required options=${[["", "Choose…"], ...options(templates)]} initial=${templateId} onInput=${(event) => setTemplateId(event.target.value)} />
      <${Field} label="Cloud" name="cloud" options=${options(clouds)} initial=${old?.setup?.cloudId} />
    </div>
    <${Field} label="Description" name="description" initial=${old?.description} placeholder="The template's own" />
    ${
      parameters.length > 0 &&
      html`<div>
          <h2>Parameters</h2>
          <p class="muted">To let launchers choose one, give its choices: a list such as <code>small, large</code>, a range such as <code>1..8</code>, or <code>text</code>. Its value is then the default.</p>
        </div>
        <div class="stack" key=${templateId}>${parameters.map((parameter) => parameterFields(parameter, old))}</div>`
    }
    <${Field} label="Sensitive outputs that launchers may read" name="reveal" initial=${old?.setup?.reveal.join(", ")} placeholder="None" />
    ${scripts.length + playbooks.length > 0 && html`<div class="stack"><h2>Also run on each launch</h2>${checks(scripts, "script")}${checks(playbooks, "playbook")}</div>`}
    ${dropped.length > 0 && html`<${Banner} tone="warn">This version drops ${dropped.join(", ")}, as no stored script or playbook has that name.<//>`}
    <h2>Limits</h2>
    <${LimitFields} limits=${old?.limits} />`;
  return old
    ? html`<${EditForm} name="offering" version=${old.updatedAt} submit="Publish" saved="Published" onSave=${publish} onReload=${onReload}>${fields}<//>`
    : html`<${Form} submit="Publish" draft=${draft} onSubmit=${(values, data) => publish(values, {}, data)}>${fields}<//>`;
}

/** @file The stored templates, and the examples. */

import { getExamples } from "../../lib/api.js";
import { count } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { mayAct } from "../../lib/session.js";
import { Icon } from "../../ui/icon.js";
import { Time, whenLoaded } from "../../ui/status.js";
import { collection, useList } from "../collection.js";

/** @type {Record<string, string>} */
const DIALECTS = { tosca: "TOSCA", cloudformation: "CloudFormation", hot: "HOT", workflow: "Workflow" };

/** @param {string} dialect */
export const dialectName = (dialect) => DIALECTS[dialect] ?? dialect;

export function Templates() {
  /** @type {import("../../lib/load.js").Loaded<Api<"ToscaRepresentation">[]>} */
  const loaded = useList("templates");
  const page = {
    title: "Templates",
    about: "Descriptions of applications, in TOSCA, CloudFormation or HOT.",
    icon: "file",
    none: "No templates yet",
    help: "Upload your own, or start from an example.",
    actions: mayAct() && html`<a class="button primary" href="#/templates/new"><${Icon} name="plus" />New template</a>`,
  };
  return html`
    ${collection(loaded, page, {
      Name: ({ id, name }) => html`<a class="name" href="#/templates/${id}">${name}</a>`,
      Dialect: ({ dialect }) => dialectName(dialect),
      Size: ({ keyValue }) => count(Object.keys(keyValue ?? {}).length, "node"),
      Changed: ({ updatedAt }) => html`<${Time} at=${updatedAt} />`,
      ">": ({ id, owner }) => mayAct(owner) && html`<a class="button quiet" href="#/plans/new?template=${id}">Plan</a>`,
    })}
    ${mayAct() && html`<${Examples} />`}`;
}

export function Examples() {
  /** @param {Api<"Example">} example */
  const card = ({ name, title, description }) =>
    html`<a class="example" href="#/templates/new?example=${name}"><h3>${title}</h3><p class="muted">${description}</p></a>`;
  return html`<section class="stack" aria-label="Examples">
    <h2>Start from an example</h2>
    ${whenLoaded(useLoad(getExamples, []), (examples) => html`<div class="examples">${examples.map(card)}</div>`)}
  </section>`;
}

/** @file A form made from a template's parameters. Values go as text, which the server converts to the declared type. */

import { asText, capital } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { Field } from "../../ui/fields.js";

/** @typedef {Required<Api<"ParameterDescription">>} Parameter */
/** @typedef {Api<"PlanInputs"> | undefined} Base What the plan that this one starts from was given. */

const PREFIX = "parameter:";

/**
 * The text that a field starts with if the base has a value for it. A hidden value is never sent to the page, so its
 * field starts empty; and it is not carried over into a parameter that would show it.
 * @param {Parameter} parameter @param {Base} base
 */
function presentText({ name, hidden }, base) {
  if (base?.hidden.includes(name)) return hidden ? "" : undefined;
  if (!base || !Object.hasOwn(base.values, name)) return undefined;
  return hidden ? "" : asText(base.values[name]).replace(/\r\n?/g, "\n");
}

/** A one-line value is a text area too, as an input would drop the line breaks of a pasted key. @param {KeyboardEvent & {target: HTMLTextAreaElement}} event */
function submitOnEnter(event) {
  const isPlainEnter = event.key === "Enter" && !event.shiftKey && !event.isComposing;
  if (!isPlainEnter || event.target.value.trimEnd().includes("\n")) return;
  event.preventDefault();
  event.target.form?.requestSubmit();
}

/** @param {Parameter} parameter @param {Base} base */
function field(parameter, base) {
  const { name, label, type, description, hidden, allowedValues, constraints } = parameter;
  const initial = presentText(parameter, base);
  const required = parameter.required && initial !== "";
  const fallback = parameter.default == null ? "" : asText(parameter.default);
  const allowed = allowedValues.length || !/^boolean$/i.test(type) ? allowedValues.map(asText) : ["true", "false"];
  const hint = [description?.trim().replace(/\.$/, ""), ...constraints.map(capital)].flatMap((text) =>
    text ? `${text}.` : [],
  );
  const shared = {
    key: name,
    name: PREFIX + name,
    label: label ?? name,
    initial,
    required,
    placeholder: initial === "" ? "Unchanged" : fallback,
    hint: html`<code>${type}</code>${required ? " Required." : ""} ${hint.join(" ")}`,
  };
  if (hidden) return html`<${Field} ...${shared} rows="1" class="masked" secret onKeyDown=${submitOnEnter} />`;
  if (allowed.length) {
    const choices = [...new Set([...allowed, ...(initial ? [initial] : [])])].map((value) => [value, value]);
    return html`<${Field} ...${shared} options=${[["", fallback ? `${fallback} (default)` : "Choose…"], ...choices]} />`;
  }
  if (/^(integer|float|number)$/i.test(type))
    return html`<${Field} ...${shared} type="number" step=${/^integer$/i.test(type) ? 1 : "any"} />`;
  if (/^(json|map|list)$/.test(type)) return html`<${Field} ...${shared} rows="3" />`;
  return html`<${Field} ...${shared} rows="1" onKeyDown=${submitOnEnter} />`;
}

/** @param {{parameters: Parameter[], base: Base}} props */
export const Parameters = ({ parameters, base }) =>
  parameters.length > 0 &&
  html`<div>
      <h2>Parameters</h2>
      <p class="muted">${base && "They start from their present values. "}An empty field takes the default that it shows.</p>
    </div>
    <div class="fields">${parameters.map((parameter) => field(parameter, base))}</div>`;

/** The parameters that were given a new value, and the names of those that keep the base's. @param {Values} values @param {Parameter[]} declared @param {Base} base */
export function parametersOf(values, declared, base) {
  /** @param {Parameter} parameter */
  const textOf = ({ name }) => values[PREFIX + name];
  const kept = declared.filter((parameter) => textOf(parameter) === presentText(parameter, base));
  const given = declared.filter((parameter) => textOf(parameter) && !kept.includes(parameter));
  return {
    // A line that was copied whole brings its line break along.
    parameters: Object.fromEntries(given.map((one) => [one.name, textOf(one).replace(/^(.*)\n+$/, "$1")])),
    baseParameters: base && kept.map(({ name }) => name),
  };
}

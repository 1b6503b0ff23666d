/** @file A form made from a template's parameters. Values go as text, which the server converts to the declared type. */

import { asText, capital } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { Field } from "../../ui/form.js";

/** @typedef {Required<Api<"ParameterDescription">>} Parameter */

const PREFIX = "parameter:";

/** @param {Parameter} parameter @param {boolean} keeps */
function field({ name, label, type, description, required, hidden, allowedValues, constraints, ...rest }, keeps) {
  const fallback = keeps ? "Unchanged" : rest.default == null ? "" : asText(rest.default);
  const allowed = allowedValues.length || !/^boolean$/i.test(type) ? allowedValues.map(asText) : ["true", "false"];
  const hint = [description?.trim().replace(/\.$/, ""), ...constraints].flatMap((text) =>
    text ? `${capital(text)}.` : [],
  );
  const shared = {
    key: name,
    name: PREFIX + name,
    label: label ?? name,
    required: required && !keeps,
    hint: html`<code>${type}</code>${required && !keeps ? " Required." : ""} ${hint.join(" ")}`,
  };
  // A password field would drop the line breaks of a pasted key.
  if (hidden) return html`<${Field} ...${shared} rows="1" class="masked" placeholder=${fallback} />`;
  if (allowed.length) {
    const blank = fallback && !keeps ? `${fallback} (default)` : fallback || "Choose…";
    return html`<${Field} ...${shared} options=${[["", blank], ...allowed.map((value) => [value, value])]} />`;
  }
  if (/^(integer|float|number)$/i.test(type))
    return html`<${Field} ...${shared} type="number" step="any" placeholder=${fallback} />`;
  return html`<${Field} ...${shared} rows=${/^(json|map|list)$/.test(type) ? 3 : /^string$/i.test(type) ? 1 : undefined} placeholder=${fallback} />`;
}

/**
 * @param {{parameters: Parameter[], keeps: boolean}} props
 * With `keeps`, an empty field means the value of the current plan and not the default.
 */
export const Parameters = ({ parameters, keeps }) =>
  parameters.length > 0 &&
  html`<div><h3>Parameters</h3><p class="muted">An empty field ${keeps ? "keeps its present value" : "takes the template's default"}.</p></div>
    <div class="fields">${parameters.map((parameter) => field(parameter, keeps))}</div>`;

/** The parameters that were given a value. @param {Values} values */
export const parametersOf = (values) =>
  Object.fromEntries(
    Object.entries(values).flatMap(([name, value]) =>
      name.startsWith(PREFIX) && value ? [[name.slice(PREFIX.length), value]] : [],
    ),
  );

/** @file What the pages of offerings and launches have in common: prices, lifetimes and questions. */

import { asText, count, duration, number } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { Field } from "../../ui/fields.js";

const PREFIX = "parameter:";

/** @param {Api<"HourlyCost"> | null | undefined} cost */
export const priceOf = (cost) => (cost ? `${number(cost.perHour)} ${cost.currency} an hour` : "Not priced");

/** @param {number} seconds */
export const span = (seconds) => (seconds % 86400 ? duration(seconds) : count(seconds / 86400, "day"));

/** @param {Api<"ExpiryAction"> | undefined} then */
export const fateOf = (then) => (then === "destroy" ? "destroyed" : "shelved");

/** @param {Api<"OfferingLimits">} limits */
export function lifetimeOf({ lifetimeSeconds = 0, maxLifetimeSeconds, then }) {
  const longest = maxLifetimeSeconds ? ` (up to ${span(maxLifetimeSeconds)})` : "";
  return `${span(lifetimeSeconds)}${longest}, then ${fateOf(then)}`;
}

/** @param {Api<"Question">} question @param {unknown} present */
function field({ name, label, description, allowed, min, max, default: usual, hidden }, present) {
  const start = hidden ? undefined : (present ?? usual);
  const isKept = hidden && present !== undefined;
  const range = min == null ? "" : `From ${min} to ${max}.`;
  const shared = {
    key: name,
    name: PREFIX + name,
    label: label ?? name,
    hint: [description?.trim(), range].filter(Boolean).join(" "),
    initial: start == null ? "" : asText(start),
    required: !isKept && usual == null,
  };
  if (allowed.length)
    return html`<${Field} ...${shared} options=${allowed.map(asText).map((value) => [value, value])} />`;
  if (min != null) return html`<${Field} ...${shared} type="number" min=${min} max=${max} />`;
  return html`<${Field} ...${shared} type=${hidden ? "password" : "text"} maxlength="200" placeholder=${isKept ? "Unchanged" : ""} />`;
}

/** @param {{questions: Api<"Question">[], answers?: Record<string, unknown>}} props */
export const Questions = ({ questions, answers }) =>
  questions.length > 0 &&
  html`<div class="fields">${questions.map((question) => field(question, answers?.[question.name]))}</div>`;

/** @param {Values} values */
export const answersOf = (values) =>
  Object.fromEntries(
    Object.entries(values).flatMap(([name, text]) =>
      name.startsWith(PREFIX) && text ? [[name.slice(PREFIX.length), text]] : [],
    ),
  );

/** A private key is refused here, so that it never leaves the browser. @param {string} text */
export function publicKeyOf(text) {
  if (/PRIVATE KEY|Private-Lines/.test(text))
    throw new Error("that is a private key; give its public half, whose file ends in .pub");
  return text.trim();
}

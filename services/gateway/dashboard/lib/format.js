/** @file Values as people read them. */

import { withSiteLabels } from "./site.js";

/** @param {number} value */
export const number = (value) =>
  value.toLocaleString("en", Math.abs(value) < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 });

/** @param {number} amount @param {string} noun */
export const count = (amount, noun) => `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The words that start the server's messages and are no names. */
const OPENER =
  /^(an?|the|this|that|these|there|it|its|no|not|nothing|none|only|one|some|you|your|give|say|wait|cannot|could|too|log|internal|line|with|each|they)\s/;

/** A message's advice for the command line, which a browser has no use for. */
const COMMAND_LINE_ADVICE = / \(command line: [^)]*\)/g;

/** One of the server's messages. A name or a path at its start keeps its spelling. @param {string} message */
export function sentence(message) {
  const text = withSiteLabels(message.replace(COMMAND_LINE_ADVICE, ""));
  return OPENER.test(text) ? capital(text) : text;
}

/** @param {unknown} error */
export const messageOf = (error) => sentence(error instanceof Error ? error.message : String(error));

/** @param {Api<"Diagnostic">} diagnostic */
export const placed = ({ file, line, column, message }) => `${file}:${line}:${column}: ${sentence(message)}`;

/** `floating_ip` and `floatingIp` as `floating IP`. @param {string} name */
export const words = (name) =>
  name
    .replace(/_|(?<=[a-z])(?=[A-Z])/g, " ")
    .toLowerCase()
    .replace(/\b(ip(?=s?\b)|dns\b|ssh\b)/g, (letters) => letters.toUpperCase());

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 10) return `${Number(Math.max(seconds, 0).toFixed(1))} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min${whole % 60 ? ` ${whole % 60} s` : ""}`;
  const minutes = Math.round(whole / 60);
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

/** How long something took, or has taken so far. @param {string} start @param {string | null} [end] */
export const elapsed = (start, end) => duration(((end ? Date.parse(end) : Date.now()) - Date.parse(start)) / 1000);

const RELATIVE = new Intl.RelativeTimeFormat("en");

/** `5 minutes ago`, or `in 90 days`. @param {string} time */
export function relative(time) {
  const minutes = (Date.parse(time) - Date.now()) / 60000;
  if (Math.abs(minutes) < 1) return "just now";
  if (Math.abs(minutes) < 60) return RELATIVE.format(Math.round(minutes), "minute");
  if (Math.abs(minutes) < 1440) return RELATIVE.format(Math.round(minutes / 60), "hour");
  return RELATIVE.format(Math.round(minutes / 1440), "day");
}

/** @param {number} mib */
export const memory = (mib) => (mib < 1024 ? `${mib} MiB` : `${number(mib / 1024)} GiB`);

/** @type {Record<string, string>} */
const QUOTAS = { ramMib: "Memory", volumeGib: "Volume space" };

/** @param {string} quota */
export const quotaName = (quota) => QUOTAS[quota] ?? capital(words(quota));

/** @param {string} quota @param {number} amount */
export const quotaAmount = (quota, amount) =>
  quota === "ramMib" ? memory(amount) : `${number(amount)}${quota === "volumeGib" ? " GiB" : ""}`;

/**
 * A cost an hour, without its unit. What has no price is never counted as free.
 * @param {Pick<Api<"Cost">, "perHour" | "unpriced">} cost
 */
export function amountOf({ perHour, unpriced }) {
  if (!unpriced.length) return number(perHour);
  return perHour ? `At least ${number(perHour)}` : "Not priced";
}

/** The unit that goes with `amountOf`. @param {Pick<Api<"Cost">, "perHour" | "unpriced" | "unit">} cost */
export const unitOf = ({ perHour, unpriced, unit }) => (perHour || !unpriced.length ? unit : "");

/** Text as it is, and anything else as JSON. @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value ?? null));

/** The items of a list that was typed with commas. @param {string} text */
export const split = (text) => text.split(/[\s,]+/).filter(Boolean);

/** @param {string} text */
export const optionalNumber = (text) => (text ? Number(text) : undefined);

/** Orders `web2` before `web10`. */
export const naturally = new Intl.Collator("en", { numeric: true }).compare;

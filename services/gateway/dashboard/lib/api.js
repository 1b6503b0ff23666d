/** @file The client of the public API. Addresses are relative, so that a reverse proxy may add a prefix. */

import { EVERYONE, state, update } from "./state.js";

/** A refusal with its problem document, or (status 0) no answer at all. */
export class ApiError extends Error {
  /** @param {number} status @param {Record<string, any>} problem */
  constructor(status, problem) {
    super(problem.detail);
    this.status = status;
    this.problem = problem;
  }
}

/** Whether the same request may well succeed later. @param {unknown} error */
export const isPassing = (error) => error instanceof ApiError && [0, 401, 429, 503].includes(error.status);

/** @param {unknown} error */
export const isMissing = (error) => error instanceof ApiError && error.status === 404;

/** The kind of a refusal, such as `stale-preview`. @param {unknown} error @returns {string | undefined} */
export const problemType = (error) =>
  error instanceof ApiError ? error.problem.type?.replace("urn:runnel:", "") : undefined;

/** @param {string} path @param {Record<string, string>} [query] */
export const withQuery = (path, query) => (query ? `${path}?${new URLSearchParams(query)}` : path);

/**
 * @param {string} method
 * @param {string} path What follows `/v1/`.
 * @param {unknown} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<any>}
 */
export async function send(method, path, body, headers = {}) {
  const token = /^(tokens$|sign-in|invitation-lookups)/.test(path) ? null : state.token;
  if (token && state.expired) throw new ApiError(401, { detail: "your session has ended; sign in again" });
  const team = state.teams.find(({ id }) => id === state.workspace);
  if (token) headers.authorization = `Bearer ${token}`;
  // Accounts belong to no workspace, and must stay readable for someone who has just left the team.
  const isAboutAccounts = /^(tokens|me|users|teams|api-tokens|sign-ins?|invitations?|device)\b/.test(path);
  if (team && !isAboutAccounts) headers["runnel-team"] = team.name;
  if (body !== undefined) headers["content-type"] = "application/json";

  const reply = await exchange(`v1/${path}`, { method, headers, body: JSON.stringify(body) });
  if (state.offline !== !reply) update({ offline: !reply });
  if (!reply) throw new ApiError(0, { detail: "Runnel does not answer" });
  if (reply.ok) return reply.document;
  if (reply.status === 401 && token && token === state.token) update({ expired: true });
  if ([403, 404].includes(reply.status) && !isAboutAccounts) update({ doubts: state.doubts + 1 });
  throw new ApiError(reply.status, reply.document ?? { detail: `the server answered with status ${reply.status}` });
}

/** One request; null if Runnel was not reached. @param {string} url @param {RequestInit} request */
async function exchange(url, request) {
  try {
    const response = await fetch(url, request);
    const isJson = response.headers.get("content-type")?.includes("json");
    // Runnel's own errors are JSON, so this is a reverse proxy with nothing behind it.
    if (response.status >= 502 && !isJson) return null;
    const isBytes = response.headers.get("content-type") === "application/octet-stream";
    const other = () => (response.ok ? (isBytes ? response.blob() : response.text()) : null);
    return { ok: response.ok, status: response.status, document: await (isJson ? response.json() : other()) };
  } catch {
    return null;
  }
}

/** @param {string} path @param {Record<string, string>} [query] @returns {Promise<any>} */
export const get = (path, query) => send("GET", withQuery(path, query));

/** @param {string} path */
export const remove = (path) => send("DELETE", path);

/**
 * Repeats the request across a restart of the server, under a key that lets it take effect only once.
 * @param {string} path @param {unknown} [body] @returns {Promise<any>}
 */
export async function post(path, body) {
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  for (let triesLeft = 10; ; triesLeft -= 1) {
    try {
      return await send("POST", path, body, { "idempotency-key": key });
    } catch (error) {
      if (!state.offline || triesLeft === 1) throw error;
      await new Promise((resolve) => setTimeout(resolve, 1500));
    }
  }
}

/** The filter that makes a list cover the workspace. @returns {Record<string, string>} */
export const inWorkspace = () => (state.workspace === EVERYONE ? { all: "true" } : {});

/** The items of every page. @param {string} path @param {Record<string, string>} query @returns {Promise<any[]>} */
export async function list(path, query = inWorkspace()) {
  let page = await get(path, { ...query, limit: "1000" });
  const items = page.items;
  while (page.next) {
    page = await get(path, { ...query, limit: "1000", cursor: page.next });
    items.push(...page.items);
  }
  return items;
}

/** @type {Map<string, Plan>} */
const plans = new Map();

/** A plan never changes, so it is fetched once. @param {string} id @returns {Promise<Plan>} */
export async function getPlan(id) {
  const plan = plans.get(id) ?? (await get(`plans/${id}`));
  plans.set(id, plan);
  return plan;
}

/** @returns {Promise<Api<"Example">[]>} */
export const getExamples = async () => (await get("examples")).items;

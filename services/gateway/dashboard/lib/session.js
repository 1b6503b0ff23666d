/** @file Who is signed in, and for whom they work. */

import { get, list, send } from "./api.js";
import { useLayoutEffect } from "./html.js";
import { redirect } from "./route.js";
import { EVERYONE, notify, state, update } from "./state.js";

/** @param {string} username @param {string} password */
export async function signIn(username, password) {
  keepToken((await send("POST", "tokens", { username, password })).token);
}

/** @param {string} token */
export function keepToken(token) {
  localStorage.setItem("runnel.token", token);
  update({ token, expired: false });
}

/** Loading the page anew leaves nothing of the last user's in memory. */
function startAfresh() {
  sessionStorage.clear();
  location.replace(location.pathname);
}

/** Also ends the token on the server. */
export async function signOut() {
  localStorage.removeItem("runnel.token");
  // The token may have ended already, and a server that is away must not keep anyone signed in.
  const headers = { authorization: `Bearer ${state.token}` };
  const request = { method: "DELETE", headers, signal: AbortSignal.timeout(5000) };
  if (state.token && !state.expired) await fetch("v1/tokens/current", request).catch(() => null);
  startAfresh();
}

// All tabs share one session: they follow a sign-out, a sign-in and a change of password in any of them.
addEventListener("storage", ({ key, newValue }) => {
  if (key !== "runnel.token") return;
  if (newValue) update({ token: newValue, expired: false });
  else startAfresh();
});

/** Reads the user and the teams that they are in. If either has changed, every view loads again. */
export async function loadAccount() {
  /** @type {[Api<"User">, Api<"Team">[]]} */
  const [user, readable] = await Promise.all([get("me"), list("teams", {})]);
  if (state.user && state.user.id !== user.id) return startAfresh();
  const joined = readable.filter((team) => team.members.some(({ id }) => id === user.id));
  // A launcher reads none of the team's objects, so it is no workspace of theirs.
  const teams = joined.filter((team) => team.members.some(({ id, role }) => id === user.id && role !== "launcher"));
  const access = JSON.stringify([user.role, joined]);
  if (!state.user && !location.hash && joined.length && !teams.length) redirect("catalog");
  if (access === state.access) return;
  const isOpen = state.workspace === EVERYONE ? user.role === "admin" : teams.some(({ id }) => id === state.workspace);
  const left = !isOpen && state.teams.find(({ id }) => id === state.workspace);
  update({ user, teams, access });
  if (!isOpen) enter("");
  if (left) notify(`You are no longer in the team ${left.name}`, "warn");
}

/** @param {string} workspace */
export function enter(workspace) {
  sessionStorage.setItem("runnel.workspace", workspace);
  update({ workspace });
}

export const isAdmin = () => state.user?.role === "admin";

/** Whether the user may change an owner's objects; by default, the workspace's. @param {string} [owner] */
export function mayAct(owner = state.workspace || state.user?.id) {
  const members = state.teams.find(({ id }) => id === owner)?.members ?? [];
  return owner === state.user?.id || members.some(({ id, role }) => id === state.user?.id && role === "operator");
}

/** Moves to the workspace of the object on show, so that a link from a teammate works. @param {string} [owner] */
export function useWorkspaceOf(owner) {
  useLayoutEffect(() => {
    if (owner === state.user?.id) enter("");
    else if (owner && state.teams.some(({ id }) => id === owner)) enter(owner);
    else if (owner && isAdmin()) enter(EVERYONE);
  }, [owner, state.access]);
}

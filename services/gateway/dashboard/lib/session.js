/** @file Who is signed in, and for whom they work. */

import { get, list, send } from "./api.js";
import { useLayoutEffect } from "./html.js";
import { EVERYONE, state, update } from "./state.js";

/** @param {string} username @param {string} password */
export async function signIn(username, password) {
  const { token } = await send("POST", "tokens", { username, password });
  localStorage.setItem("runnel.token", token);
  update({ token, expired: false });
}

/** Ends the token. Loading the page anew leaves nothing of this user's in memory. */
export async function signOut() {
  localStorage.removeItem("runnel.token");
  sessionStorage.clear();
  // The token may have ended already, and a server that is away must not keep anyone signed in.
  const headers = { authorization: `Bearer ${state.token}` };
  const request = { method: "DELETE", headers, signal: AbortSignal.timeout(5000) };
  if (state.token && !state.expired) await fetch("v1/tokens/current", request).catch(() => null);
  location.replace(location.pathname);
}

// Signing out in one tab signs out of all.
addEventListener("storage", ({ key, newValue }) => key === "runnel.token" && !newValue && signOut());

/** Reads the user, and the teams that they are in. */
export async function loadAccount() {
  /** @type {[Api<"User">, Api<"Team">[]]} */
  const [user, readable] = await Promise.all([get("me"), list("teams", {})]);
  const teams = readable.filter((team) => team.members.some(({ id }) => id === user.id));
  const isOpen = state.workspace === EVERYONE ? user.role === "admin" : teams.some(({ id }) => id === state.workspace);
  update({ user, teams, workspace: isOpen ? state.workspace : "" });
  return user;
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
    if (!owner) return;
    const shared = state.teams.some(({ id }) => id === owner) ? owner : EVERYONE;
    const workspace = owner === state.user?.id ? "" : shared;
    if (workspace !== state.workspace) enter(workspace);
  }, [owner]);
}

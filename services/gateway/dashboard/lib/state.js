/** @file What the whole page shares. A change draws the page again. */

import { useLayoutEffect, useState } from "./html.js";

/** The workspace in which an admin reads everyone's objects. */
export const EVERYONE = "*";

export const state = {
  token: localStorage.getItem("runnel.token"),
  /** The server has refused the token. The view stays as it is, behind a prompt to sign in again. */
  expired: false,
  user: /** @type {Api<"User"> | null} */ (null),
  teams: /** @type {Api<"Team">[]} */ ([]),
  /** Changes whenever the user's role or teams do. */
  access: "",
  /** Counts the replies that suggest that the role or the teams have changed. */
  doubts: 0,
  /** A team's id, `EVERYONE`, or empty for the user's own objects. */
  workspace: sessionStorage.getItem("runnel.workspace") ?? "",
  offline: false,
  notice: /** @type {{text?: string, tone?: string, error?: unknown} | null} */ (null),
};

/** @type {Set<() => void>} */
const listeners = new Set();

/** @param {Partial<typeof state>} change */
export function update(change) {
  Object.assign(state, change);
  for (const listener of listeners) listener();
}

/** Draws the calling component again after each change. */
export function useSharedState() {
  const [, redraw] = useState({});
  useLayoutEffect(() => {
    const listener = () => redraw({});
    listeners.add(listener);
    return () => listeners.delete(listener);
  }, []);
}

/** @param {NonNullable<typeof state.notice>} notice @param {number} milliseconds */
function show(notice, milliseconds) {
  update({ notice });
  setTimeout(() => state.notice === notice && update({ notice: null }), milliseconds);
}

/** Shows a message for a few seconds. @param {string} text @param {"ok" | "warn"} tone */
export const notify = (text, tone = "ok") => show({ text, tone }, tone === "ok" ? 4000 : 12000);

/** Shows why something could not be done. @param {unknown} error */
export const refuse = (error) => show({ error }, 12000);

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
  /** A team's id, `EVERYONE`, or empty for the user's own objects. */
  workspace: sessionStorage.getItem("runnel.workspace") ?? "",
  offline: false,
  notice: /** @type {{text: string, tone: string} | null} */ (null),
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

/** Shows a message for a few seconds. @param {string} text @param {"ok" | "bad"} tone */
export function notify(text, tone = "ok") {
  const notice = { text, tone };
  update({ notice });
  setTimeout(() => state.notice === notice && update({ notice: null }), tone === "ok" ? 4000 : 12000);
}

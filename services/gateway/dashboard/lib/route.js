/** @file The address of the view, kept in the URL's fragment. */

import { useLayoutEffect, useState } from "./html.js";

/** @typedef {{parts: string[], query: URLSearchParams, entry: string}} Route */

/** Names the present entry of the browser's history. Back and a reload return to an entry; a link makes a new one. */
export function historyEntry() {
  if (!history.state?.entry) history.replaceState({ entry: crypto.getRandomValues(new Uint32Array(2)).join("-") }, "");
  return /** @type {string} */ (history.state.entry);
}

/** @returns {Route} */
function current() {
  const [path, query] = location.hash.slice(1).split("?");
  // The parts go into API paths, so a link must not be able to bring dots or escapes.
  return { parts: path.match(/[\w-]+/g) ?? [], query: new URLSearchParams(query), entry: historyEntry() };
}

export function useRoute() {
  const [route, setRoute] = useState(current);
  useLayoutEffect(() => {
    const follow = () => setRoute(current());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

/** @param {string} path */
export const go = (path) => location.assign(`#/${path}`);

/** Like `go`, leaving no step for the back button. @param {string} path */
export const redirect = (path) => location.replace(`#/${path}`);

/** The id in a query parameter, if that is what it holds. @param {URLSearchParams} query @param {string} name */
export const idIn = (query, name) => query.get(name)?.match(/^[\w-]+$/)?.[0];

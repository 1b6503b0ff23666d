/** @file Who took which secret out. */

import { list } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { isAdmin } from "../../lib/session.js";
import { state } from "../../lib/state.js";
import { Time } from "../../ui/status.js";
import { collection, usePages } from "../collection.js";

/** The users whom this user may know by name. @returns {Promise<{id: string, username: string}[]>} */
async function knownUsers() {
  if (isAdmin()) return list("users", {});
  return [...(state.user ? [state.user] : []), ...state.teams.flatMap(({ members }) => members)];
}

export function SecretReads() {
  const loaded = usePages("secret-reads");
  const users = useLoad(knownUsers, []).data ?? [];
  const page = {
    title: "Secret reads",
    about: "Each time that a private key, a sensitive output or another secret was handed out.",
    icon: "key",
    none: "No secret has been read",
    help: "Revealing an output or downloading a private key is recorded here.",
    actions: loaded.buttons,
  };
  return collection(/** @type {import("../../lib/load.js").Loaded<Api<"SecretRead">[]>} */ (loaded), page, {
    Secret: ({ name }) => name,
    "Read by": ({ actorId }) => users.find(({ id }) => id === actorId)?.username ?? actorId ?? "Runnel",
    ">When": ({ createdAt }) => html`<${Time} at=${createdAt} />`,
  });
}

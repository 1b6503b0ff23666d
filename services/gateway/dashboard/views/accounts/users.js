/** @file Users, for admins. */

import { post, send } from "../../lib/api.js";
import { capital } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { isAdmin } from "../../lib/session.js";
import { state } from "../../lib/state.js";
import { ActionButton, DeleteButton, FormButton } from "../../ui/dialog.js";
import { Field } from "../../ui/fields.js";
import { Badge, Time } from "../../ui/status.js";
import { collection, useList } from "../collection.js";

const ROLES = [
  ["user", "User"],
  ["admin", "Admin: manages users, and reads everyone's objects"],
];

export function Users() {
  /** @type {import("../../lib/load.js").Loaded<Api<"User">[]>} */
  const loaded = useList("users", {});
  /** @param {string} id @param {Api<"UserUpdate">} change */
  const update = (id, change) => send("PATCH", `users/${id}`, change).then(loaded.reload);
  const page = {
    title: "Users",
    about: "Everyone who can sign in to this server.",
    icon: "user",
    none: "No users",
    help: "",
    actions:
      isAdmin() &&
      html`<${FormButton} label="Add user" look="primary" icon="plus" title="Add a user" submit="Add"
          onSubmit=${(values) => post("users", values).then(loaded.reload)}>
        <${Field} label="Username" name="username" required />
        <${Field} label="Password" name="password" type="password" autocomplete="new-password" minlength="8" required />
        <${Field} label="Role" name="role" options=${ROLES} />
      <//>`,
  };
  return collection(loaded, page, {
    Username: ({ username }) => html`<b>${username}</b>`,
    Role: ({ role }) => capital(role),
    "Signs in with": ({ issuer }) => (issuer ? new URL(issuer).host : "A password"),
    State: ({ disabled }) => html`<${Badge} status=${disabled ? "disabled" : "active"} />`,
    Added: ({ createdAt }) => html`<${Time} at=${createdAt} />`,
    ">": ({ id, username, role, disabled }) => {
      if (id === state.user?.id) return html`<span class="muted">You</span>`;
      const other = role === "admin" ? "user" : "admin";
      return html`<div class="actions">
        <${FormButton} label="Make ${other}" look="quiet" title="Change the role of ${username}?" submit="Make ${other}"
          onSubmit=${() => update(id, { role: other })}><p>An admin manages users and reads everyone's objects, but no secrets.</p><//>
        <${ActionButton} look="quiet" run=${() => update(id, { disabled: !disabled })}>${disabled ? "Enable" : "Disable"}<//>
        <${DeleteButton} path="users/${id}" name=${username} onDone=${loaded.reload}>All that they have stored goes with them.<//>
      </div>`;
    },
  });
}

/** @file Teams and their members. */

import { post, remove, send } from "../../lib/api.js";
import { capital, count } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { isAdmin, loadAccount, mayAct } from "../../lib/session.js";
import { state } from "../../lib/state.js";
import { ActionButton, DeleteButton, FormButton } from "../../ui/dialog.js";
import { Field, NameField } from "../../ui/form.js";
import { Card, Heading, table } from "../../ui/page.js";
import { Empty, whenLoaded } from "../../ui/status.js";
import { useList } from "../collection.js";

const ROLES = [
  ["viewer", "Viewer: reads the team's objects"],
  ["operator", "Operator: also changes them, and the members"],
];

export function Teams() {
  const loaded = useList("teams", { all: "true" });
  const refresh = () => loadAccount().then(loaded.reload);
  const none = html`<${Card}><${Empty} icon="team" title="No teams yet">Make one, then pick it as your workspace in the menu.<//><//>`;
  return html`
    <${Heading} title="Teams" about="A team owns clouds, templates and provisions together.">
      <${FormButton} label="Create team" look="primary" icon="plus" title="Create a team" submit="Create"
        onSubmit=${(values) => post("teams", values).then(refresh)}><${NameField} /><//>
    <//>
    ${whenLoaded(loaded, (teams) => (teams.length ? teams.map((team) => html`<${Team} key=${team.id} team=${team} onChange=${refresh} />`) : none))}`;
}

/** @param {{team: Api<"Team">, onChange: () => void}} props */
function Team({ team: { id, name, members }, onChange }) {
  /** @param {string} username */
  const path = (username) => `teams/${id}/members/${encodeURIComponent(username)}`;
  /** @param {Values} member */
  const put = ({ username, role }) => send("PUT", path(username), { role }).then(onChange);
  const actions = html`
    ${
      mayAct(id) &&
      html`<${FormButton} label="Add member" title="Add a member to ${name}" submit="Add" onSubmit=${put}>
        <${Field} label="Username" name="username" required /><${Field} label="Role" name="role" options=${ROLES} />
      <//>`
    }
    ${(mayAct(id) || isAdmin()) && html`<${DeleteButton} path="teams/${id}" name=${name} onDone=${onChange}>All that the team has stored goes with it.<//>`}`;
  return html`<${Card} title=${name} note=${count(members.length, "member")} actions=${actions}>
    ${table(members, {
      Member: ({ username }) => html`<b>${username}</b>`,
      Role: ({ role }) => capital(role),
      ">": ({ username, role }) => {
        const other = role === "viewer" ? "operator" : "viewer";
        const change = () => put({ username, role: other });
        const changeButton =
          username === state.user?.username
            ? html`<${FormButton} label="Make viewer" look="quiet" title="Become a viewer of ${name}?" submit="Become a viewer" danger
                onSubmit=${change}><p>You can no longer change the team's objects or members, so you cannot undo this.</p><//>`
            : html`<${ActionButton} look="quiet" run=${change}>Make ${other}<//>`;
        return (
          mayAct(id) &&
          html`<div class="actions">
            ${changeButton}
            <${FormButton} label="Remove" look="quiet danger" title="Remove ${username} from ${name}?" submit="Remove" danger
              onSubmit=${() => remove(path(username)).then(onChange)}><p>They lose access to the team's objects at once.</p><//>
          </div>`
        );
      },
    })}
  <//>`;
}

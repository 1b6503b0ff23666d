/** @file Teams and their members. */

import { get, post, remove, send } from "../../lib/api.js";
import { capital, count } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { isAdmin, loadAccount, mayAct } from "../../lib/session.js";
import { state } from "../../lib/state.js";
import { ActionButton, DeleteButton, FormButton } from "../../ui/dialog.js";
import { Field, FieldError, NameField } from "../../ui/fields.js";
import { Card, Heading, table } from "../../ui/page.js";
import { Empty, whenLoaded } from "../../ui/status.js";
import { useList } from "../collection.js";
import { Invitations, ROLES } from "./invitations.js";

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
function Team({ team, onChange }) {
  const { id, name, members } = team;
  /** @param {string} username */
  const path = (username) => `teams/${id}/members/${encodeURIComponent(username)}`;
  /** @param {Values} member */
  const put = ({ username, role }) => send("PUT", path(username), { role }).then(onChange);
  /** The same request changes a role, which adding must never do. @param {Values} member */
  const add = async (member) => {
    /** @type {Api<"Team">} */
    const team = await get(`teams/${id}`);
    const known = team.members.find(({ username }) => username === member.username);
    if (known) throw new FieldError("username", `${known.username} is in this team already, as ${known.role}`);
    await put(member);
  };
  const me = members.find((member) => member.id === state.user?.id);
  const actions = html`
    ${
      mayAct(id) &&
      html`<${FormButton} label="Add member" title="Add a member to ${name}" submit="Add" onSubmit=${add}>
        <${Field} label="Username" name="username" required /><${Field} label="Role" name="role" options=${ROLES} />
      <//>`
    }
    ${
      me &&
      html`<${FormButton} label="Leave team" title="Leave ${name}?" submit="Leave" danger onSubmit=${() => remove(path(me.username)).then(onChange)}>
        <p>You lose access to the team's objects at once. Only one of its operators can let you back in.</p>
      <//>`
    }
    ${(mayAct(id) || isAdmin()) && html`<${DeleteButton} path="teams/${id}" name=${name} onDone=${onChange}>All that the team has stored goes with it.<//>`}`;
  return html`<${Card} title=${name} note=${me?.role === "launcher" ? "You and its operators" : count(members.length, "member")} actions=${actions}>
    ${table(members, {
      Member: ({ username }) => html`<b>${username}</b>`,
      Role: ({ role }) => capital(role),
      ">": ({ username, role }) => {
        /** @param {string} other */
        const change = (other) => () => put({ username, role: other });
        if (!mayAct(id)) return null;
        return username === me?.username
          ? html`<${FormButton} label="Make viewer" look="quiet" title="Become a viewer of ${name}?" submit="Become a viewer" danger
              onSubmit=${change("viewer")}><p>You can no longer change the team's objects or members, so you cannot undo this.</p><//>`
          : html`<div class="actions">
              ${ROLES.map(([other]) => other !== role && html`<${ActionButton} look="quiet" run=${change(other)}>Make ${other}<//>`)}
              <${FormButton} label="Remove" look="quiet danger" title="Remove ${username} from ${name}?" submit="Remove" danger
                onSubmit=${() => remove(path(username)).then(onChange)}><p>They lose access to the team's objects at once.</p><//>
            </div>`;
      },
    })}
  <//>
  ${mayAct(id) && html`<${Invitations} team=${team} />`}`;
}

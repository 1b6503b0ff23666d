/** @file Invitations to a team: making them, and accepting one. */

import { post, send } from "../../lib/api.js";
import { capital } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { redirect } from "../../lib/route.js";
import { loadAccount } from "../../lib/session.js";
import { notify, state } from "../../lib/state.js";
import { DeleteButton, FormButton } from "../../ui/dialog.js";
import { Field, NameField } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { Card, Copyable, Heading, table } from "../../ui/page.js";
import { Badge, Banner, Time, whenLoaded } from "../../ui/status.js";
import { useList } from "../collection.js";

const DAY = 86400000;

/** @type {[string, string][]} */
export const ROLES = [
  ["viewer", "Viewer: reads the team's objects"],
  ["operator", "Operator: also changes them, and the members"],
  ["launcher", "Launcher: only launches the team's offerings"],
];

/** @param {string} [token] @returns {import("../../lib/load.js").Loaded<Api<"TeamPlace"> | null>} */
export const useInvitation = (token) =>
  useLoad(async () => (token ? send("POST", "invitation-lookups", { token }) : null), [token]);

/** Where a new member goes first. @param {Api<"TeamPlace">} place */
export const homeOf = ({ role }) => (role === "launcher" ? "catalog" : "teams");

/** @param {{id: string}} props */
export function Invitation({ id: token }) {
  const join = async () => {
    /** @type {Api<"TeamPlace">} */
    const place = await post("invitation-acceptances", { token });
    await loadAccount();
    notify(`You are in the team ${place.team}`);
    redirect(homeOf(place));
  };
  return html`<${Heading} title="Invitation" />
    ${whenLoaded(
      useInvitation(token),
      (place) => html`<div class="narrow"><${Card} title="Join ${place?.team}?">
        <${Form} submit="Join team" onSubmit=${join}>
          <p>You join as <b>${state.user?.username}</b>. ${ROLES.find(([role]) => role === place?.role)?.[1]}.</p>
        <//>
      <//></div>`,
    )}`;
}

/** A team's invitations, for its operators. @param {{team: Api<"Team">}} props */
export function Invitations({ team }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"Invitation">[]>} */
  const loaded = useList("invitations", { all: "true" });
  const [made, setMade] = useState(/** @type {Api<"NewInvitation"> | null} */ (null));
  /** @param {Values} values */
  const create = async ({ name, role, uses, days }) => {
    const request = {
      name: name || null,
      role,
      uses: Number(uses),
      expiresAt: new Date(Date.now() + Number(days) * DAY),
    };
    setMade(await send("POST", "invitations", request, { "runnel-team": team.id }));
    loaded.reload();
  };
  const rows = loaded.data?.filter(({ owner }) => owner === team.id) ?? [];
  const invite = html`<${FormButton} label="Invite" icon="plus" title="Invite people to ${team.name}" submit="Make link" onSubmit=${create}>
    <${Field} label="Role" name="role" options=${ROLES} initial="launcher" />
    <${Field} label="How many people it lets in" name="uses" type="number" min="1" max="10000" initial="1" required />
    <${Field} label="Days until it expires" name="days" type="number" min="1" max="90" initial="7" required />
    <${NameField} label="Label" required=${false} hint="A reminder of whom it is for." />
  <//>`;
  return html`
    ${rows.some(({ id }) => id === made?.id) && html`<${Banner} tone="ok" title="Copy the link now: it is shown only this once"><${Copyable} text=${made?.url} /><//>`}
    <${Card} title="Invitations to ${team.name}" note="Whoever has a link can join the team." actions=${invite}>
      ${
        rows.length > 0 &&
        table(rows, {
          Label: ({ name }) => html`<b>${name}</b>`,
          Role: ({ role }) => capital(role),
          "Uses left": ({ usesLeft }) => usesLeft,
          Expires: ({ expiresAt }) =>
            Date.parse(expiresAt) < Date.now()
              ? html`<${Badge} status="expired" />`
              : html`<${Time} at=${expiresAt} />`,
          ">": ({ id, name }) =>
            html`<${DeleteButton} label="Revoke" path="invitations/${id}" name="the invitation ${name}" onDone=${loaded.reload}>The link stops working. Those who have used it stay in the team.<//>`,
        })
      }
    <//>`;
}

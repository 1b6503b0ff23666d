/** @file API tokens. */

import { send } from "../../lib/api.js";
import { html, useState } from "../../lib/html.js";
import { state } from "../../lib/state.js";
import { DeleteButton, FormButton } from "../../ui/dialog.js";
import { Field, NameField } from "../../ui/fields.js";
import { Copyable } from "../../ui/page.js";
import { Badge, Banner, Time } from "../../ui/status.js";
import { collection, useList } from "../collection.js";

const DAY = 86400000;
const ACCESS = [
  ["write", "Read and write"],
  ["plan", "Plan only: it also checks for drift, and changes no cloud"],
  ["read", "Read only: it changes nothing and sees no secret"],
];

export function Tokens() {
  /** @type {import("../../lib/load.js").Loaded<Api<"ApiToken">[]>} */
  const loaded = useList("api-tokens", {});
  const [made, setMade] = useState(/** @type {Api<"NewApiToken"> | null} */ (null));
  /** @param {Values} values */
  const create = async ({ name, days, access, provision, team }) => {
    const request = {
      name,
      readOnly: access === "read",
      planOnly: access === "plan",
      provision: provision || null,
      expiresAt: new Date(Date.now() + Number(days) * DAY),
    };
    setMade(await send("POST", "api-tokens", request, team ? { "runnel-team": team } : {}));
    loaded.reload();
  };
  /** @param {string} id */
  const forget = (id) => {
    if (id === made?.id) setMade(null);
    loaded.reload();
  };
  const page = {
    title: "API tokens",
    about: "Named tokens that act as you, for scripts and CI.",
    icon: "lock",
    none: "No API tokens yet",
    help: "The command line reads one from RUNNEL_TOKEN.",
    notice:
      made &&
      html`<${Banner} tone="ok" title="Copy ${made.name} now: it is shown only this once"><${Copyable} text=${made.token} /><//>`,
    actions: html`<${FormButton} label="Create token" look="primary" icon="plus" title="Create an API token" submit="Create" onSubmit=${create}>
      <${NameField} />
      <${Field} label="Days until it expires" name="days" type="number" min="1" max="3650" initial="90" required />
      <${Field} label="Access" name="access" options=${ACCESS} />
      <${Field} label="Only this provision" name="provision" placeholder="Any" hint="Its name. It need not exist yet." />
      ${state.teams.length > 0 && html`<${Field} label="Whose provision" name="team" initial=${state.workspace} options=${[["", "Yours"], ...state.teams.map(({ id, name }) => [id, `Team ${name}`])]} />`}
    <//>`,
  };
  return collection(loaded, page, {
    Name: ({ name }) => html`<b>${name}</b>`,
    Access: ({ readOnly, planOnly }) => (readOnly ? "Read only" : planOnly ? "Plan only" : "Read and write"),
    Provision: ({ provision, provisionOwner }) => {
      const team = state.teams.find(({ id }) => id === provisionOwner);
      return provision ? `${provision}${team ? ` of team ${team.name}` : ""}` : "Any";
    },
    Expires: ({ expiresAt }) =>
      Date.parse(expiresAt) < Date.now() ? html`<${Badge} status="expired" />` : html`<${Time} at=${expiresAt} />`,
    ">": ({ id, name }) =>
      html`<${DeleteButton} path="api-tokens/${id}" name=${name} onDone=${() => forget(id)}>Whatever uses it stops working at once.<//>`,
  });
}

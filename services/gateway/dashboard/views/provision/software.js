/** @file A provision's standing deployments, and how each stands on each machine. */

import { get, post, remove } from "../../lib/api.js";
import { capital, words } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { mayAct } from "../../lib/session.js";
import { notify } from "../../lib/state.js";
import { ActionButton, FormButton } from "../../ui/dialog.js";
import { Card, table } from "../../ui/page.js";
import { Badge, whenLoaded } from "../../ui/status.js";

/** @typedef {import("./provision.js").Props} Props */

/** How many machines a row names for each state. */
const NAMED = 6;

/**
 * Assessing the software is costly, so it is read again only when the provision or one of its deployments has changed.
 * @param {Pick<Props, "provision" | "deployments">} props
 * @returns {import("../../lib/load.js").Loaded<Api<"StandingDeployment">[]>}
 */
export function useSoftware({ provision, deployments }) {
  const changes = [provision.updatedAt, provision.conditions, deployments.map(({ id, state }) => [id, state])];
  return useLoad(async () => (await get(`provisions/${provision.id}/software`)).items, changes);
}

/** Runs whatever is failed, stale or missing. @param {{provisionId: string, label: string, onDone: () => void}} props */
export function UpdateSoftwareButton({ provisionId, label, onDone }) {
  const run = async () => {
    if (!(await post(`provisions/${provisionId}/software`))) notify("Every machine has its software");
    onDone();
  };
  return html`<${ActionButton} run=${run}>${label}<//>`;
}

/** @param {Api<"StandingDeployment">} standing */
function forNewMachines({ id, passedOnId }) {
  if (!id || passedOnId === id) return "Get it too";
  return passedOnId
    ? html`<a href="#/deployments/${passedOnId}">Get the version before</a>`
    : "Get it once it has succeeded";
}

/** @param {Api<"StandingDeployment">} standing */
const byState = ({ machines }) =>
  html`<div>${[...Map.groupBy(machines, ({ state }) => state)].map(([state, all]) => {
    const names = all.slice(0, NAMED).map(({ machine }) => machine);
    return html`<p><${Badge} status=${state} /> ${names.join(", ")}${all.length > NAMED && ` and ${all.length - NAMED} more`}</p>`;
  })}</div>`;

/** @param {Pick<Props, "provision" | "deployments" | "reload">} props */
export function StandingDeployments({ provision, deployments, reload }) {
  const loaded = useSoftware({ provision, deployments });
  /** @param {string} id */
  const withdraw = (id) => remove(`deployments/${id}/standing`).then(reload).then(loaded.reload);
  if (loaded.data?.length === 0) return null;
  return html`<${Card} title="Standing deployments" note="What the machines should have, in the order that a new one gets it.">${whenLoaded(
    loaded,
    (all) =>
      table(all, {
        Name: ({ id, name }) =>
          id ? html`<a class="name" href="#/deployments/${id}">${name}</a>` : html`<b>${name}</b>`,
        Kind: ({ kind }) => capital(kind),
        Machines: byState,
        "New machines": forNewMachines,
        ">": ({ id, name }) =>
          id &&
          mayAct(provision.owner) &&
          html`<${FormButton} label="Remove" look="quiet danger" title="Remove ${name}?" submit="Remove" danger onSubmit=${() => withdraw(id)}>
          <p>No machine gets it from now on. Its results stay, and nothing is undone on any machine.</p>
        <//>`,
      }),
  )}<//>`;
}

/** What one machine lacks, or that it lacks nothing. @param {string} name @param {Api<"StandingDeployment">[]} all */
export function softwareOn(name, all) {
  const own = all.flatMap((standing) =>
    standing.machines.filter(({ machine }) => machine === name).map(({ state }) => ({ title: standing.name, state })),
  );
  const behind = own.filter(({ state }) => state !== "current");
  if (!behind.length) return own.length ? html`<${Badge} status="current" />` : "–";
  return html`<div>${behind.map(({ title, state }) => html`<p><${Badge} status=${state} label="${title}: ${words(state)}" /></p>`)}</div>`;
}

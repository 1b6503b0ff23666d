/** @file One offering, for its operators: what it fixes, and everyone's launches. */

import { get, post, send } from "../../lib/api.js";
import { asText, capital, placed } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { IDLE, useLoad } from "../../lib/load.js";
import { redirect } from "../../lib/route.js";
import { useWorkspaceOf } from "../../lib/session.js";
import { ActionButton, DeleteButton, FormButton } from "../../ui/dialog.js";
import { Card, facts, Heading } from "../../ui/page.js";
import { Badge, Empty, Warnings, whenLoaded } from "../../ui/status.js";
import { siteSettingsLink } from "../clouds/site.js";
import { LaunchButton } from "./catalog.js";
import { launchesTable, useLaunches } from "./launches.js";
import { LimitFields, limitsOf } from "./limits.js";
import { lifetimeOf, priceOf } from "./terms.js";

/** @param {{id: string}} props */
export function Offering({ id }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"Offering">>} */
  const loaded = useLoad(
    () => get(`offerings/${id}`),
    [id],
    () => IDLE,
  );
  useWorkspaceOf(loaded.data?.owner);
  /** @param {unknown} change */
  const update = (change) => send("PATCH", `offerings/${id}`, change).then(loaded.reload);
  return whenLoaded(loaded, (offering) => {
    const { name, description, version, open, limits, questions, cost, setup } = offering;
    const warnings = setup?.warnings.map(placed) ?? [];
    return html`
      <${Heading} title=${name} parent=${["Catalog", "catalog"]} about=${description} badge=${!open && html`<${Badge} status="closed" />`}>
        ${
          setup &&
          html`<a class="button" href="#/offerings/new?replace=${id}">New version</a>
            <${FormButton} label="Limits" title="The limits of ${name}" submit="Save" onSubmit=${(values) => update({ limits: limitsOf(values) })}><${LimitFields} limits=${limits} /><//>
            <${ActionButton} run=${() => update({ open: !open })}>${open ? "Close to new launches" : "Open"}<//>
            <${DeleteButton} path="offerings/${id}" name=${name} look="danger" onDone=${() => redirect("catalog")} />`
        }
        <${LaunchButton} offering=${offering} />
      <//>
      <${Warnings} warnings=${warnings} actions=${setup && siteSettingsLink(setup.cloudId, warnings)} />
      <${Card} title="Terms"><div class="padded">${facts({
        Version: version,
        Cost: priceOf(cost),
        Lifetime: lifetimeOf(limits),
        Limit: `${limits.perPerson} for each person${limits.total ? `, ${limits.total} in all` : ""}`,
        "Asks for": questions.map((question) => question.name).join(", "),
        Fixed: Object.entries(setup?.parameters ?? {})
          .map(([key, value]) => `${key}: ${asText(value) || "(empty)"}`)
          .join(", "),
        Deployments: setup?.deployments.join(", "),
        Reveals: setup?.reveal.join(", "),
      })}</div><//>
      <${AllLaunches} offering=${offering} />`;
  });
}

/** @param {{offering: Api<"Offering">}} props */
function AllLaunches({ offering: { id, name, setup } }) {
  const loaded = useLaunches({ offeringId: id });
  const [refusals, setRefusals] = useState(/** @type {string[]} */ ([]));
  /** @param {string} action */
  const all = async (action) => {
    /** @type {{items: Api<"BulkResult">[]}} */
    const { items } = await post(`offerings/${id}/launches`, { action });
    setRefusals(items.flatMap((item) => (item.error ? `${item.name}: ${item.error}` : [])));
    loaded.reload();
  };
  const people = new Set(loaded.data?.map(({ username }) => username));
  /** @param {string} action */
  const interrupt = (action) =>
    html`<${FormButton} label="${capital(action)} all" title="${capital(action)} every launch of ${name}?" submit=${capital(action)} onSubmit=${() => all(action)}>
      <p>Whatever people are running there ends. Their disks stay.</p>
    <//>`;
  const actions =
    setup &&
    Boolean(loaded.data?.length) &&
    html`<a class="button quiet" href="#/usage?by=user">Usage by person</a>
      <${ActionButton} run=${() => all("start")}>Start all<//>
      ${interrupt("stop")}${interrupt("shelve")}
      <${FormButton} label="Destroy all" look="danger" title="Destroy every launch of ${name}?" submit="Destroy" danger confirm=${name} onSubmit=${() => all("destroy")}>
        <p>This deletes the machines of ${[...people].join(", ")}, with all that is on them.</p>
      <//>`;
  return html`<${Warnings} warnings=${refusals} />
    <${Card} title="Launches" actions=${actions}>
      ${whenLoaded(loaded, (rows) => (rows.length ? launchesTable(rows) : html`<${Empty} icon="server" title="Nobody has launched it yet" />`))}
    <//>`;
}

/** @file One offering, for its operators: what it fixes, and everyone's launches. */

import { get, post, remove, send } from "../../lib/api.js";
import { asText, capital, messageOf, placed } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { IDLE, useLoad } from "../../lib/load.js";
import { redirect } from "../../lib/route.js";
import { useWorkspaceOf } from "../../lib/session.js";
import { ActionButton, DeleteButton, DialogButton, FormButton } from "../../ui/dialog.js";
import { Form } from "../../ui/form.js";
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

/** @typedef {{name: string, error?: string | null}} Outcome What came of a request for one launch. */

/** @param {{offering: Api<"Offering">}} props */
function AllLaunches({ offering: { id, name, setup } }) {
  const loaded = useLaunches({ offeringId: id });
  const [refusals, setRefusals] = useState(/** @type {string[]} */ ([]));
  /** @param {Outcome[]} outcomes */
  const report = (outcomes) => {
    setRefusals(outcomes.flatMap((item) => (item.error ? `${item.name}: ${item.error}` : [])));
    loaded.reload();
  };
  /** @param {string} action */
  const all = async (action) => {
    /** @type {{items: Api<"BulkResult">[]}} */
    const { items } = await post(`offerings/${id}/launches`, { action });
    report(items);
  };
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
      <${DialogButton} label="Destroy all" look="danger" title="Destroy every launch of ${name}?">
        ${(close) => html`<${DestroyAll} offering=${name} launches=${loaded.data} report=${report} close=${close} />`}
      <//>`;
  return html`<${Warnings} warnings=${refusals} />
    <${Card} title="Launches" actions=${actions}>
      ${whenLoaded(loaded, (rows) => (rows.length ? launchesTable(rows) : html`<${Empty} icon="server" title="Nobody has launched it yet" />`))}
    <//>`;
}

/**
 * Destroys the launches that there were when it opened, and none that is made while it is being confirmed.
 * @param {{offering: string, launches: Api<"Launch">[], report: (outcomes: Outcome[]) => void, close: () => void}} props
 */
function DestroyAll({ offering, launches, report, close }) {
  const [shown] = useState(launches);
  const people = new Set(shown.map(({ username }) => username));
  /** @param {Api<"Launch">} launch @returns {Promise<Outcome>} */
  const destroy = ({ id, name }) =>
    remove(`launches/${id}`).then(
      () => ({ name }),
      (error) => ({ name, error: messageOf(error) }),
    );
  const destroyAll = () => Promise.all(shown.map(destroy)).then(report).then(close);
  return html`<${Form} submit="Destroy" danger confirm=${offering} onCancel=${close} onSubmit=${destroyAll}>
    <p>This deletes the machines of ${[...people].join(", ")}, with all that is on them.</p>
  <//>`;
}

/** @file Launches: the list, and how to reach one. */

import { get, isMissing, list, post, remove } from "../../lib/api.js";
import { asText, capital, sentence } from "../../lib/format.js";
import { html, useEffect, useRef, useState } from "../../lib/html.js";
import { BUSY, IDLE, useLoad } from "../../lib/load.js";
import { redirect } from "../../lib/route.js";
import { notify } from "../../lib/state.js";
import { ActionButton, FormButton } from "../../ui/dialog.js";
import { Check, FileField } from "../../ui/fields.js";
import { Card, Copyable, facts, Heading, table } from "../../ui/page.js";
import { Badge, Banner, Empty, Time, whenLoaded } from "../../ui/status.js";
import { answersOf, fateOf, priceOf, publicKeyOf, Questions } from "./terms.js";

/** @param {Api<"Launch">} launch */
const isBusy = ({ state }) => ["launching", "changing", "destroying"].includes(state);

/** @param {Api<"Launch">} launch */
const badge = (launch) =>
  html`<${Badge} status=${isBusy(launch) ? "working" : launch.state} label=${capital(launch.state)} />`;

/** @param {Record<string, string>} query @returns {import("../../lib/load.js").Loaded<Api<"Launch">[]>} */
export const useLaunches = (query) =>
  useLoad(
    () => list("launches", query),
    [query],
    (all) => (all.some(isBusy) ? 2 * BUSY : IDLE),
  );

/** @param {Api<"Launch">[]} launches */
export const launchesTable = (launches) =>
  table(launches, {
    Name: ({ id, name }) => html`<a class="name" href="#/launches/${id}">${name}</a>`,
    Person: ({ username }) => username,
    State: badge,
    Version: ({ version, outdated }) => `${version}${outdated ? " (outdated)" : ""}`,
    Cost: ({ cost }) => priceOf(cost),
    Expires: ({ expiresAt }) => (expiresAt ? html`<${Time} at=${expiresAt} />` : "Never"),
  });

export function Launches() {
  const browse = html`<a class="button" href="#/catalog">Open the catalog</a>`;
  return html`<${Heading} title="Launches" about="Yours, and all those of the teams whose objects you can read." />
    <${Card}>${whenLoaded(useLaunches({ all: "true" }), (all) => (all.length ? launchesTable(all) : html`<${Empty} icon="server" title="No launches" action=${browse} />`))}<//>`;
}

/** @param {{id: string}} props */
export function Launch({ id }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"Launch">>} */
  const loaded = useLoad(
    () => get(`launches/${id}`),
    [id],
    (launch) => (isBusy(launch) ? BUSY : IDLE),
  );
  const name = useRef("");
  name.current = loaded.data?.name ?? name.current;
  const hasGone = Boolean(name.current) && isMissing(loaded.error);
  useEffect(() => {
    if (!hasGone) return;
    notify(`${name.current} is gone`);
    redirect("launches");
  }, [hasGone]);
  return whenLoaded(loaded, (launch) => {
    const { offering, version, username, cost, expiresAt, then, parameters, provisionId } = launch;
    return html`
      <${Heading} title=${launch.name} parent=${["Launches", "launches"]} badge=${badge(launch)}>
        ${launch.mayChange && html`<${Actions} launch=${launch} onChange=${loaded.reload} />`}
      <//>
      <${Situation} launch=${launch} />
      ${launch.machines.length > 0 && launch.state !== "launching" && html`<${Access} launch=${launch} />`}
      <${Card} title="Details"><div class="padded">${facts({
        Offering: `${offering}, version ${version}`,
        Person: username,
        Cost: priceOf(cost),
        Expires: expiresAt ? html`<${Time} at=${expiresAt} />, and is then ${fateOf(then)}` : "Never",
        Answers: Object.entries(parameters)
          .map(([key, value]) => `${key}: ${asText(value)}`)
          .join(", "),
        Provision: provisionId && html`<a href="#/provisions/${provisionId}">Open it</a>`,
      })}</div><//>`;
  });
}

/** @param {{launch: Api<"Launch">}} props */
function Situation({ launch }) {
  const { state, message, outdated, operationId } = launch;
  const text = message && `${capital(sentence(message))}.`;
  const open = operationId && html`<a class="button" href="#/operations/${operationId}">Open the operation</a>`;
  if (isBusy(launch)) return html`<${Banner} tone="busy" title=${capital(state)}>${text} You can leave this page.<//>`;
  if (message)
    return html`<${Banner} tone="bad" title=${state === "failed" ? "It has failed" : "The last change was not made"} actions=${open}>${text} ${!open && "The team's operators can see more."}<//>`;
  if (state === "expired")
    return html`<${Banner} tone="warn" title="Its lifetime has ended">Its data is kept. Once it is extended, it can be started again.<//>`;
  return (
    outdated && html`<${Banner} tone="idle" title="There is a newer version">It keeps this one until you update it.<//>`
  );
}

/** @param {{launch: Api<"Launch">}} props */
function Access({ launch: { id, machines, outputs, secrets, mayChange } }) {
  const [revealed, setRevealed] = useState(/** @type {Record<string, unknown> | null} */ (null));
  const shown = Object.entries({ ...outputs, ...revealed }).map(([name, value]) => ({ name, text: asText(value) }));
  const reveal =
    mayChange &&
    secrets.length > 0 &&
    !revealed &&
    html`<${ActionButton} run=${() => get(`launches/${id}/secrets`).then(setRevealed)}>Show secrets<//>`;
  return html`
    <${Card} title="How to reach it" note="With the SSH key that it was launched with.">${table(machines, {
      Machine: ({ name }) => html`<b>${name}</b>`,
      "To log in": ({ ssh, address }) => (ssh ? html`<${Copyable} text=${ssh} />` : (address ?? "It has no address")),
    })}<//>
    ${
      shown.length > 0 &&
      html`<${Card} title="Outputs" actions=${reveal}>${table(shown, {
        Name: ({ name }) => html`<b>${name}</b>`,
        Value: ({ text }) =>
          /^https?:\/\/\S+$/.test(text)
            ? html`<a href=${text} target="_blank" rel="noopener noreferrer">${text}</a>`
            : html`<${Copyable} text=${text} />`,
      })}<//>`
    }`;
}

/** @param {{launch: Api<"Launch">, onChange: () => void}} props */
function Actions({ launch, onChange }) {
  const { id, name, state, offeringId, expiresAt, extendableUntil } = launch;
  /** @type {Api<"Offering"> | undefined} */
  const offering = useLoad(() => get(`offerings/${offeringId}`), [offeringId, launch.outdated]).data;
  /** @param {string} path @param {unknown} body */
  const change = (path, body) => post(`launches/${id}/${path}`, body).then(onChange);
  /** @param {string} action */
  const power = (action) =>
    html`<${ActionButton} key=${action} run=${() => change("power", { action })}>${capital(action)}<//>`;
  /** @param {Values} values */
  const update = async (values) =>
    change("update", {
      parameters: answersOf(values),
      publicKey: publicKeyOf(values.publicKey) || null,
      allowDataLoss: Boolean(values.allowDataLoss),
    });
  const isUp = state === "ready" || state === "failed";
  const hasRoom = expiresAt && Math.max(Date.parse(expiresAt), Date.now()) + 1000 <= Date.parse(extendableUntil);
  return html`
    ${isUp && launch.machines.length > 0 && ["reboot", "stop", "shelve"].map(power)}
    ${(state === "stopped" || (state === "failed" && launch.machines.length > 0)) && power("start")}
    ${hasRoom && !isBusy(launch) && html`<${ActionButton} run=${() => change("extend", {}).then(() => notify("Extended"))}>Extend<//>`}
    ${
      isUp &&
      offering &&
      html`<${FormButton} label="Update" title="Update ${name} to version ${offering.version}" submit="Update" onSubmit=${update}>
        <${Questions} questions=${offering.questions} answers=${launch.parameters} />
        <${FileField} label="Another public SSH key" name="publicKey" rows="2" placeholder="Unchanged" />
        <${Check} label="Go ahead even if machines or volumes lose their data" name="allowDataLoss" />
      <//>`
    }
    ${
      state !== "destroying" &&
      html`<${FormButton} label="Destroy" look="danger" title="Destroy ${name}?" submit="Destroy" danger onSubmit=${() => remove(`launches/${id}`).then(onChange)}>
        <p>Its machines are deleted with all that is on them. Only a volume that the offering retains stays, for your next launch.</p>
      <//>`
    }`;
}

/** @file When a provision expires, and the hours that it keeps. */

import { remove, send } from "../../lib/api.js";
import { capital } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { mayAct } from "../../lib/session.js";
import { ActionButton, FormButton } from "../../ui/dialog.js";
import { Check, Field } from "../../ui/fields.js";
import { Card } from "../../ui/page.js";
import { Banner, Time } from "../../ui/status.js";

/** @typedef {Pick<import("./provision.js").Props, "provision" | "reload">} Props */

const DAY = 86400;
const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const ENDS = [
  ["shelve", "Shelve its machines"],
  ["destroy", "Destroy it, with its data"],
];
const RESTS = [
  ["shelved", "Shelved"],
  ["stopped", "Stopped"],
];

/** @param {Api<"Expiry">} expiry @param {Api<"ProvisionResponse">} provision */
function describeExpiry({ at, then, expired }, provision) {
  const time = html`<${Time} at=${at} />`;
  if (expired) return html`It expired ${time}.`;
  if (then !== "destroy") return html`It will be shelved ${time}.`;
  const reason = provision.protected ? "it is protected" : provision.readBy?.length && "others read its outputs";
  return reason
    ? html`It will be shelved ${time}, and not destroyed, as ${reason}.`
    : html`It will be destroyed ${time}.`;
}

/** @param {Props} props */
function ExpiryButton({ provision, reload }) {
  const { id, name, expiry } = provision;
  // The days count from now, so fewer than are left would bring the end nearer.
  const left = expiry ? Math.max(Math.ceil((Date.parse(expiry.at) - Date.now()) / 1000 / DAY), 0) : 0;
  const [end, setEnd] = useState(expiry?.then ?? "shelve");
  /** @param {Values} values */
  const save = ({ days, ...end }) =>
    send("PUT", `provisions/${id}/expiry`, { inSeconds: Math.round(Number(days) * DAY), ...end }).then(reload);
  return html`<${FormButton} label=${expiry ? "Extend" : "Set expiry"} title="Expiry of ${name}" submit="Save" onSubmit=${save}
      danger=${end === "destroy"} confirm=${end === "destroy" ? name : undefined}>
    <${Field} label="Days from now" name="days" type="number" min="0.001" max="3650" step="any" initial=${Math.min(left + 7, 3650)} required
      hint=${expiry && html`At present: ${describeExpiry(expiry, provision)}`} />
    <${Field} label="Then" name="then" options=${ENDS} initial=${end} onInput=${(event) => setEnd(event.target.value)} />
  <//>`;
}

/** Warns of an expiry that has come, or is less than three days away. @param {Props} props */
export function ExpiryBanner(props) {
  const { expiry, owner } = props.provision;
  if (!expiry || Date.parse(expiry.at) - Date.now() > 3 * DAY * 1000) return null;
  return html`<${Banner} tone="warn" title=${expiry.expired ? "Expired" : "Expires soon"}
    actions=${mayAct(owner) && html`<${ExpiryButton} ...${props} />`}><p>${describeExpiry(expiry, props.provision)}</p><//>`;
}

/** @param {Props} props */
function HoursButton({ provision: { id, name, hours }, reload }) {
  /** @param {Values} values @param {FormData} data */
  const save = (values, data) =>
    send("PUT", `provisions/${id}/hours`, { ...values, days: data.getAll("days") }).then(reload);
  const days = hours?.days ?? DAYS.slice(0, 5);
  return html`<${FormButton} label=${hours ? "Change hours" : "Set hours"} title="Hours of ${name}" submit="Save" onSubmit=${save}>
    <div class="beside" role="group" aria-label="Days">
      ${DAYS.map((day) => html`<${Check} name="days" value=${day} label=${capital(day)} initial=${days.includes(day)} />`)}
    </div>
    <div class="fields small">
      <${Field} label="From" name="from" type="time" required initial=${hours?.from ?? "08:00"} />
      <${Field} label="To" name="to" type="time" required initial=${hours?.to ?? "18:00"} />
      <${Field} label="Time zone" name="timeZone" required initial=${hours?.timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone} />
      <${Field} label="At other times" name="otherwise" options=${RESTS} initial=${hours?.otherwise} />
    </div>
  <//>`;
}

/** @param {Props} props */
export function Timers(props) {
  const { id, expiry, hours, hoursChangeAt } = props.provision;
  /** @param {string} timer @param {string} label */
  const clear = (timer, label) =>
    html`<${ActionButton} run=${() => remove(`provisions/${id}/${timer}`).then(props.reload)}>${label}<//>`;
  const kept =
    hours &&
    html`It runs from ${hours.from} to ${hours.to} (${hours.timeZone}) on ${hours.days.map(capital).join(", ")}, and is otherwise ${hours.otherwise}.
      ${hoursChangeAt && html` The next change is <${Time} at=${hoursChangeAt} />.`}`;
  return html`
    <${Card} title="Expiry" actions=${html`${expiry && clear("expiry", "Never expire")}<${ExpiryButton} ...${props} />`}>
      <p class="padded">${expiry ? describeExpiry(expiry, props.provision) : "It does not expire."}</p>
    <//>
    <${Card} title="Hours" actions=${html`${hours && clear("hours", "Keep no hours")}<${HoursButton} ...${props} />`}>
      <p class="padded">${kept ?? "It keeps no hours. A machine that is shelved or stopped stays so until you start it."}</p>
    <//>`;
}

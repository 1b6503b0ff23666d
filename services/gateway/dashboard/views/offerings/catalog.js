/** @file What the user's teams offer, and the form that launches it. */

import { post } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { go } from "../../lib/route.js";
import { mayAct } from "../../lib/session.js";
import { state } from "../../lib/state.js";
import { FormButton } from "../../ui/dialog.js";
import { FileField } from "../../ui/fields.js";
import { Icon } from "../../ui/icon.js";
import { Card, facts, Heading } from "../../ui/page.js";
import { Empty, whenLoaded } from "../../ui/status.js";
import { useList } from "../collection.js";
import { answersOf, lifetimeOf, priceOf, publicKeyOf, Questions } from "./terms.js";

export function Catalog() {
  /** @type {import("../../lib/load.js").Loaded<Api<"Offering">[]>} */
  const loaded = useList("offerings", { all: "true" });
  const none = html`<${Card}><${Empty} icon="box" title="Nothing is offered yet">A team's operators publish offerings from its workspace.<//><//>`;
  return html`
    <${Heading} title="Catalog" about="What your teams offer. You need only an SSH key.">
      ${state.workspace && mayAct() && html`<a class="button primary" href="#/offerings/new"><${Icon} name="plus" />New offering</a>`}
    <//>
    ${whenLoaded(loaded, (all) => (all.length ? html`<div class="columns">${all.map(card)}</div>` : none))}`;
}

/** @param {Api<"Offering">} offering */
function card(offering) {
  const { id, name, team, description, cost, limits, setup, yourLaunches } = offering;
  const actions = html`${setup && html`<a class="button quiet" href="#/offerings/${id}">Manage</a>`}<${LaunchButton} offering=${offering} />`;
  const obstacle = obstacleOf(offering);
  return html`<${Card} key=${id} title=${name} note=${team ? `Team ${team}` : "Personal"} actions=${actions}>
    <div class="padded stack">${description && html`<p>${description}</p>`}${facts({
      Cost: priceOf(cost),
      Lifetime: lifetimeOf(limits),
      Yours: yourLaunches
        ? html`<a href="#/launches">${yourLaunches} of ${limits.perPerson}</a>`
        : `0 of ${limits.perPerson}`,
      "Not available": obstacle,
    })}</div>
  <//>`;
}

/** Why it cannot be launched now, if it cannot. @param {Api<"Offering">} offering */
function obstacleOf({ open, mayLaunch, launches, yourLaunches, limits: { perPerson = 1, total } }) {
  if (!mayLaunch) return "Your role does not launch";
  if (!open) return "It is closed";
  if (yourLaunches >= perPerson) return "You have your share";
  return total && launches >= total ? `All ${total} are taken` : "";
}

/** @param {{offering: Api<"Offering">}} props */
export function LaunchButton({ offering }) {
  const { id, name, questions, limits, cost } = offering;
  // A public key is no secret, and people launch with the same one each time.
  const remembered = `runnel.public-key.${state.user?.id}`;
  /** @param {Values} values */
  const launch = async (values) => {
    const publicKey = publicKeyOf(values.publicKey);
    const made = await post("launches", { offeringId: id, publicKey, parameters: answersOf(values) });
    localStorage.setItem(remembered, publicKey);
    go(`launches/${made.id}`);
  };
  return html`<${FormButton} label="Launch" look="primary" title="Launch ${name}" submit="Launch" disabled=${Boolean(obstacleOf(offering))} onSubmit=${launch}>
    <${Questions} questions=${questions} />
    <${FileField} label="Your public SSH key" name="publicKey" rows="3" required initial=${localStorage.getItem(remembered)}
      hint=${html`The file <code>~/.ssh/id_ed25519.pub</code>. If you have none, <code>ssh-keygen</code> makes it.`} />
    <p class="muted">${priceOf(cost)}${cost && questions.length > 0 && " with the default answers"}. Lifetime: ${lifetimeOf(limits)}.</p>
  <//>`;
}

/** @file Every plan that is kept. */

import { amountOf, unitOf } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { mayAct } from "../../lib/session.js";
import { DeleteButton } from "../../ui/dialog.js";
import { Time } from "../../ui/status.js";
import { collection, useList, usePages } from "../collection.js";

export function Plans() {
  const loaded = usePages("plans");
  /** @type {Api<"ToscaRepresentation">[]} */
  const templates = useList("templates").data ?? [];
  const page = {
    title: "Plans",
    about: "Each review makes a plan, which keeps its stored template from being deleted. Unapplied ones go in time.",
    icon: "network",
    none: "No plans",
    help: "Each review of a template makes one.",
    actions: loaded.buttons,
  };
  return collection(/** @type {import("../../lib/load.js").Loaded<Plan[]>} */ (loaded), page, {
    "Plan for": ({ id, name }) => html`<a class="name" href="#/plans/${id}">${name}</a>`,
    Template: ({ templateId }) => templates.find(({ id }) => id === templateId)?.name ?? "–",
    Cloud: ({ cloud }) => cloud,
    ">Cost an hour": ({ cost }) => `${amountOf(cost)} ${unitOf(cost)}`,
    ">Planned": ({ createdAt }) => html`<${Time} at=${createdAt} />`,
    ">": ({ id, name, owner }) =>
      mayAct(owner) &&
      html`<${DeleteButton} path="plans/${id}" name="this plan for ${name}" onDone=${loaded.reload}>
        Nothing in the cloud changes. A plan in a provision's history stays until that is destroyed.
      <//>`,
  });
}

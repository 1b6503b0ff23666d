/** @file Asking for a plan, for a new provision or for one that exists. */

import { get, getPlan, list, post } from "../../lib/api.js";
import { optionalNumber } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { go, idIn } from "../../lib/route.js";
import { Check, Field, Form, NameField } from "../../ui/form.js";
import { Card, Heading } from "../../ui/page.js";
import { Empty, whenLoaded } from "../../ui/status.js";
import { Examples } from "../templates/list.js";
import { Parameters, parametersOf } from "./parameters.js";

/** The choices that are no object's id. */
const CURRENT = "current";
const CHEAPEST = "cheapest";

/** Holds a plan against the cloud, and opens the review. @param {string} planId */
export async function review(planId) {
  const preview = await post("previews", { planId });
  go(`plans/${planId}?preview=${preview.id}`);
}

/** @param {URLSearchParams} query */
async function load(query) {
  const id = idIn(query, "provision");
  /** @type {[Api<"CloudCredentials">[], Api<"ToscaRepresentation">[], Api<"ProvisionResponse"> | undefined]} */
  const [clouds, templates, provision] = await Promise.all([
    list("credentials"),
    list("templates"),
    id && get(`provisions/${id}`),
  ]);
  return { clouds, templates, provision, base: provision?.planId ? await getPlan(provision.planId) : undefined };
}

/** @param {{query: URLSearchParams}} props */
export function NewPlan({ query }) {
  /** @param {string} icon @param {string} noun @param {string} text */
  const lacking = (icon, noun, text) => html`<${Heading} title="New provision" parent=${["Overview", ""]} />
    <${Card}><${Empty} icon=${icon} title="You need a ${noun} first" action=${html`<a class="button primary" href="#/${noun}s/new">Add a ${noun}</a>`}>${text}<//><//>`;
  return whenLoaded(
    useLoad(() => load(query), []),
    (data) => {
      if (!data.clouds.length)
        return lacking("cloud", "cloud", "A plan is made from the flavors, images and prices of a cloud.");
      if (!data.templates.length && !data.base)
        return html`${lacking("file", "template", "It says what to build.")}<${Examples} />`;
      return html`<${Request} ...${data} query=${query} />`;
    },
  );
}

/** @param {Awaited<ReturnType<typeof load>> & {query: URLSearchParams}} props */
function Request({ clouds, templates, provision, base, query }) {
  const asked = templates.find(({ id }) => id === query.get("template"));
  const [choice, setChoice] = useState(asked?.id ?? (base ? CURRENT : templates[0].id));
  const keeps = choice === CURRENT;
  const template = templates.find(({ id }) => id === (keeps ? base?.templateId : choice));
  /** @param {Values} values */
  const plan = async (values) => {
    // The API would plan an update, with every parameter that is left empty back at its default.
    if (!provision && (await list("provisions", { name: values.name })).length) {
      throw new Error("a provision of this name exists: choose another name, or use Update on its page");
    }
    const minutes = optionalNumber(values.deadline);
    const { id } = await post("plans", {
      name: provision?.name ?? values.name,
      ...(keeps ? { basePlanId: base?.id } : { templateId: choice }),
      ...(values.cloud === CHEAPEST ? { clouds: clouds.map(({ id }) => id) } : { cloud: values.cloud }),
      parameters: parametersOf(values),
      deadlineSeconds: minutes && minutes * 60,
      budget: optionalNumber(values.budget),
      maxMachines: optionalNumber(values.maxMachines),
      reoptimise: Boolean(values.reoptimise),
      refreshImages: Boolean(values.refreshImages),
    });
    await review(id);
  };
  const sources = [
    ...(base ? [[CURRENT, "As it was last applied"]] : []),
    ...templates.map(({ id, name }) => [id, name]),
  ];
  const places = [
    ...clouds.map(({ id, name }) => [id, name]),
    ...(clouds.length > 1 ? [[CHEAPEST, "The cheapest that fits"]] : []),
  ];
  return html`<div class="narrow stack">
    <${Heading} title=${provision ? `Update ${provision.name}` : "New provision"} about="Planning changes nothing in the cloud."
      parent=${provision ? [provision.name, `provisions/${provision.id}`] : ["Overview", ""]} />
    <${Card}>
      <${Form} submit="Review plan" onSubmit=${plan}>
        ${!provision && html`<${NameField} label="Provision name" initial=${asked?.name} />`}
        <div class="fields">
          <${Field} label="Template" options=${sources} initial=${choice} onChange=${(event) => setChoice(event.target.value)} />
          ${!provision && html`<${Field} label="Cloud" name="cloud" options=${places} initial=${query.get("cloud")} />`}
        </div>
        <${Parameters} key=${choice} parameters=${template?.parameters ?? []} keeps=${keeps} />
        <details open=${template?.dialect === "workflow"}>
          <summary>Limits and options</summary>
          <div class="stack">
            <div class="fields small">
              <${Field} label="Deadline (minutes)" name="deadline" type="number" min="0" step="any" />
              <${Field} label="Budget" name="budget" type="number" min="0" step="any" hint="For an hour, or one scheduled run." />
              <${Field} label="Most machines" name="maxMachines" type="number" min="1" />
            </div>
            ${
              provision &&
              html`<${Check} name="reoptimise" label="Choose flavors and placement afresh" />
                <${Check} name="refreshImages" label="Choose images afresh; a machine whose image changes loses its disk" />`
            }
          </div>
        </details>
      <//>
    <//>
  </div>`;
}

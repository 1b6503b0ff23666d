/** @file Asking for a plan, for a new provision or for one that exists. */

import { ApiError, get, getPlan, list, post, withQuery } from "../../lib/api.js";
import { useDraft } from "../../lib/drafts.js";
import { optionalNumber } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { go, idIn } from "../../lib/route.js";
import { mayAct, useWorkspaceOf } from "../../lib/session.js";
import { state } from "../../lib/state.js";
import { Check, Field, FieldError, NameField } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { Card, Heading } from "../../ui/page.js";
import { Empty, whenLoaded } from "../../ui/status.js";
import { siteSettingsLink } from "../clouds/site.js";
import { ForOperators } from "../collection.js";
import { Examples } from "../templates/list.js";
import { Parameters, parametersOf } from "./parameters.js";
import { Logins, loginsOf } from "./surgery.js";

const USUAL_MARGIN = 25;

/** The choices that are no object's id. */
const CURRENT = "current";
const CHEAPEST = "cheapest";

/** Holds a plan against the cloud, and opens the review. @param {string} planId @param {Record<string, string>} [query] @param {Partial<Api<"PreviewRequest">>} [request] */
export async function review(planId, query, request) {
  const preview = await post("previews", { planId, ...request });
  go(withQuery(`plans/${planId}`, { preview: preview.id, ...query }));
}

/** An owner's provision of this name. @param {{owner: string, name: string}} plan @returns {Promise<Api<"ProvisionResponse"> | undefined>} */
export const provisionOf = async ({ owner, name }) =>
  (await list("provisions", { name, all: "true" })).find((provision) => provision.owner === owner);

/** The provision to update and the plan to start from, as far as the address names either. @param {URLSearchParams} query */
async function loadStart(query) {
  const id = idIn(query, "provision");
  /** @type {Api<"ProvisionResponse"> | undefined} */
  const named = id && (await get(`provisions/${id}`));
  const baseId = idIn(query, "base") ?? named?.planId;
  const base = baseId ? await getPlan(baseId) : undefined;
  /** @type {Api<"PlanInputs"> | undefined} */
  const inputs = base && mayAct(base.owner) ? await get(`plans/${base.id}/inputs`) : undefined;
  return { base, inputs, provision: named ?? (base && (await provisionOf(base))) };
}

/** @typedef {Awaited<ReturnType<typeof loadStart>> & {query: URLSearchParams}} Start */

/** With `?provision`, it updates that. With `?base`, it starts from what that plan was given. @param {{query: URLSearchParams}} props */
export function NewPlan({ query }) {
  const loaded = useLoad(() => loadStart(query), []);
  useWorkspaceOf(loaded.data?.base?.owner);
  return whenLoaded(
    loaded,
    (start) => html`<${ForOperators} title=${titleOf(start)}><${Prerequisites} ...${start} query=${query} /><//>`,
  );
}

/** @param {{provision?: Api<"ProvisionResponse">}} start */
const titleOf = ({ provision }) => (provision ? `Update ${provision.name}` : "New provision");

/** @param {Start} start */
function Prerequisites(start) {
  /** @param {string} icon @param {string} noun @param {string} text */
  const lacking = (icon, noun, text) => html`<${Heading} title="New provision" parent=${["Overview", ""]} />
    <${Card}><${Empty} icon=${icon} title="You need a ${noun} first" action=${html`<a class="button primary" href="#/${noun}s/new">Add a ${noun}</a>`}>${text}<//><//>`;
  const loaded = useLoad(() => Promise.all([list("credentials"), list("templates")]), [state.workspace]);
  return whenLoaded(loaded, ([clouds, templates]) => {
    if (!clouds.length)
      return lacking("cloud", "cloud", "A plan is made from the flavors, images and prices of a cloud.");
    if (!templates.length && !start.base)
      return html`${lacking("file", "template", "It says what to build.")}<${Examples} />`;
    return html`<${Request} ...${start} clouds=${clouds} templates=${templates} />`;
  });
}

/** @param {Start & {clouds: Api<"CloudCredentials">[], templates: Api<"ToscaRepresentation">[]}} props */
function Request({ clouds, templates, provision, base, inputs, query }) {
  const draft = useDraft("plan");
  const asked = templates.find(({ id }) => id === query.get("template"));
  const [choice, setChoice] = useState(draft.get("source") ?? asked?.id ?? (base ? CURRENT : templates[0].id));
  const [cloudId, setCloudId] = useState(draft.get("cloud") ?? base?.cloudId ?? query.get("cloud") ?? clouds[0].id);
  const template = templates.find(({ id }) => id === choice);
  const declared = /** @type {import("./parameters.js").Parameter[]} */ ((template ?? inputs)?.parameters ?? []);
  /** @param {Values} values */
  const plan = async (values) => {
    // The API would plan an update, with every parameter that is left empty back at its default.
    const [namesake] = provision ? [] : await list("provisions", { name: values.name });
    if (namesake) throw new NameInUse(namesake);
    const minutes = optionalNumber(values.deadlineMinutes);
    const { id } = await post("plans", {
      name: provision?.name ?? values.name,
      basePlanId: base?.id,
      templateId: template?.id,
      ...(values.cloud === CHEAPEST ? { clouds: clouds.map(({ id }) => id) } : { cloud: values.cloud }),
      ...parametersOf(values, declared, inputs),
      deadlineSeconds: minutes && minutes * 60,
      budget: optionalNumber(values.budget),
      maxMachines: optionalNumber(values.maxMachines),
      fallbackMargin: optionalNumber(values.fallbackMargin) ?? (base && USUAL_MARGIN),
      logins: loginsOf(values, base?.logins),
      reoptimise: Boolean(values.reoptimise),
      refreshImages: Boolean(values.refreshImages),
    });
    await review(id);
  };
  /** @param {unknown} error */
  const remedy = (error) =>
    error instanceof NameInUse
      ? html`<a class="button" href="#/plans/new?provision=${error.provision.id}&template=${choice}">Update ${error.provision.name}</a>`
      : html`${cloudId !== CHEAPEST && error instanceof ApiError && siteSettingsLink(cloudId, [JSON.stringify(error.problem)])}
        ${template && html`<a class="button" href="#/templates/${template.id}">Edit the template</a>`}`;
  const sources = [
    ...(base ? [[CURRENT, base.id === provision?.planId ? "As it was last applied" : "As it was planned"]] : []),
    ...templates.map(({ id, name }) => [id, name]),
  ];
  const places = [
    ...clouds.map(({ id, name }) => [id, name]),
    ...(clouds.length > 1 ? [[CHEAPEST, "The cheapest that fits"]] : []),
  ];
  const hasLimits = [inputs?.deadlineSeconds, inputs?.budget, inputs?.maxMachines].some((limit) => limit != null);
  const keepsLimits = ["deadlineMinutes", "budget", "maxMachines"].some((name) => draft.get(name));
  return html`<div class="narrow stack">
    <${Heading} title=${titleOf({ provision })} about="Planning changes nothing in the cloud."
      parent=${provision ? [provision.name, `provisions/${provision.id}`] : ["Overview", ""]} />
    <${Card}>
      <${Form} submit="Review plan" draft=${draft} remedy=${remedy} onSubmit=${plan}>
        ${!provision && html`<${NameField} label="Provision name" initial=${base?.name ?? asked?.name} />`}
        <div class="fields">
          <${Field} label="Template" name="source" options=${sources} initial=${choice} onInput=${(event) => setChoice(event.target.value)} />
          ${!provision && html`<${Field} label="Cloud" name="cloud" options=${places} initial=${cloudId} onInput=${(event) => setCloudId(event.target.value)} />`}
        </div>
        <${Parameters} key=${choice} parameters=${declared} base=${inputs} />
        <details open=${template?.dialect === "workflow" || hasLimits || keepsLimits}>
          <summary>Limits and options</summary>
          <div class="stack">
            <div class="fields small">
              <${Field} label="Deadline (minutes)" name="deadlineMinutes" type="number" min="0" step="any"
                initial=${inputs?.deadlineSeconds && inputs.deadlineSeconds / 60} hint="Overrides the template's own, and any parameter for it." />
              <${Field} label="Budget" name="budget" type="number" min="0" step="any" initial=${inputs?.budget} hint="For an hour, or one scheduled run." />
              <${Field} label="Most machines" name="maxMachines" type="number" min="1" initial=${inputs?.maxMachines} />
              <${Field} label="Stand-in margin (%)" name="fallbackMargin" type="number" min="0" step="any" placeholder=${USUAL_MARGIN} initial=${base?.fallbackMargin}
                hint="How much dearer a flavor may be when the chosen one has no host." />
            </div>
            <${Logins} logins=${base?.logins} />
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

class NameInUse extends FieldError {
  /** @param {Api<"ProvisionResponse">} provision */
  constructor(provision) {
    super("name", "a provision of this name exists: choose another name, or update that one");
    this.provision = provision;
  }
}

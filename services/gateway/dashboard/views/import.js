/** @file Takes a live stack over from Heat: first a preview, and then the import. */

import { list, post } from "../lib/api.js";
import { useDraft } from "../lib/drafts.js";
import { count } from "../lib/format.js";
import { html, useState } from "../lib/html.js";
import { useLoad } from "../lib/load.js";
import { go } from "../lib/route.js";
import { Changes } from "../ui/changes.js";
import { Check, Field, NameField } from "../ui/fields.js";
import { Form } from "../ui/form.js";
import { Card, Heading } from "../ui/page.js";
import { Banner, Empty, Warnings, whenLoaded } from "../ui/status.js";
import { ForOperators } from "./collection.js";

const TITLE = "Import a Heat stack";

/** With `?cloud`, `?stack` and `?name`, it releases a stack that has been imported. @param {{query: URLSearchParams}} props */
export function ImportStack({ query }) {
  const loaded = useLoad(() => list("credentials"), []);
  const add = html`<a class="button" href="#/clouds/new">Add a cloud</a>`;
  const lacking = html`<${Empty} icon="cloud" title="It takes a cloud" action=${add}>Add the one whose Heat has the stack.<//>`;
  return html`<${ForOperators} title=${TITLE}>
    <${Heading} title=${TITLE} parent=${["Overview", ""]} about="Its resources become a provision, and stay as they are." />
    <div class="narrow"><${Card}>${whenLoaded(loaded, (clouds) => (clouds.length ? html`<${Fields} clouds=${clouds} query=${query} />` : lacking))}<//></div>
  <//>`;
}

/** @param {Api<"ImportPreview">} found */
const isClear = ({ obstacles, missingParameters }) => obstacles.length + missingParameters.length === 0;

/** @param {{found: Api<"ImportPreview">, releases: boolean}} props */
function Findings({ found: { obstacles, warnings, preview, nestedStacks }, releases }) {
  const each = obstacles.map((obstacle) => html`<li>${obstacle}</li>`);
  const nested = count(nestedStacks.length, "nested stack");
  return html`
    ${each.length > 0 && html`<${Banner} tone="bad" title="It cannot be imported as it is"><ul>${each}</ul><//>`}
    <${Warnings} warnings=${warnings} />
    ${preview && html`<div><${Changes} changes=${preview.changes} /></div>`}
    ${releases && nestedStacks.length > 0 && html`<${Banner} tone="warn">Heat may keep ${nested}. Deleting one there deletes its resources.<//>`}`;
}

/** @param {{clouds: Api<"CloudCredentials">[], query: URLSearchParams}} props */
function Fields({ clouds, query }) {
  const draft = useDraft("import");
  const [shown, setShown] = useState(/** @type {{found: Api<"ImportPreview">, releases: boolean} | null} */ (null));
  const [hidden, setHidden] = useState({ of: "", names: /** @type {string[]} */ ([]) });
  const isReady = shown !== null && isClear(shown.found);

  /** @param {Values} values */
  const send = async (values) => {
    const of = `${values.cloud} ${values.stack}`;
    // One stack's hidden values are not sent for another.
    const names = hidden.of === of ? hidden.names : [];
    const request = {
      name: values.name,
      cloud: values.cloud,
      stack: values.stack,
      parameters: Object.fromEntries(names.map((name) => [name, values[`parameter:${name}`]])),
      allowChanges: Boolean(values.allowChanges),
      release: Boolean(values.release),
    };
    if (isReady) {
      const { id } = await post("imports", { ...request, previewId: shown.found.preview?.id });
      go(`operations/${id}`);
      return;
    }
    /** @type {Api<"ImportPreview">} */
    const found = await post("import-previews", request);
    setHidden({ of, names: [...names, ...found.missingParameters] });
    setShown({ found, releases: request.release });
  };

  /** @param {string} name */
  const parameter = (name) =>
    html`<${Field} key=${name} label=${name} name="parameter:${name}" type="password" hint="Heat hides this parameter, so give its value." />`;
  const submit = !isReady ? "Preview" : shown.releases ? "Import and release" : "Import";
  return html`<${Form} submit=${submit} draft=${draft} onSubmit=${send} onInput=${() => setShown(null)}>
    <div class="fields">
      <${Field} label="Cloud" name="cloud" options=${clouds.map(({ id, name }) => [id, name])} initial=${query.get("cloud")} />
      <${Field} label="Stack" name="stack" required placeholder="Its name or id" initial=${query.get("stack")} />
      <${NameField} label="Provision name" initial=${query.get("name")} />
    </div>
    ${hidden.names.map(parameter)}
    <${Check} label="Change what differs from the template, where that loses no data" name="allowChanges" />
    <${Check} label="Then make Heat let go; until it has, the provision refuses changes" name="release" initial=${query.has("stack")} />
    ${shown && html`<${Findings} ...${shown} />`}
  <//>`;
}

/** @file The stored clouds, and adding one. */

import { post } from "../../lib/api.js";
import { useDraft } from "../../lib/drafts.js";
import { html } from "../../lib/html.js";
import { go } from "../../lib/route.js";
import { mayAct } from "../../lib/session.js";
import { NameField } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { Icon } from "../../ui/icon.js";
import { Card, Heading } from "../../ui/page.js";
import { collection, ForOperators, useList } from "../collection.js";
import { useCredentials } from "./credentials.js";
import { SiteFields, siteOf } from "./site.js";

export function Clouds() {
  /** @type {import("../../lib/load.js").Loaded<Api<"CloudCredentials">[]>} */
  const loaded = useList("credentials");
  const page = {
    title: "Clouds",
    about: "The OpenStack projects that Runnel may build in.",
    icon: "cloud",
    none: "No clouds yet",
    help: "Add one from its clouds.yaml or openrc.",
    actions: mayAct() && html`<a class="button primary" href="#/clouds/new"><${Icon} name="plus" />Add cloud</a>`,
  };
  return collection(loaded, page, {
    Name: ({ id, name }) => html`<a class="name" href="#/clouds/${id}">${name}</a>`,
    Project: ({ projectName }) => projectName,
    User: ({ username }) => username,
    Region: ({ region }) => region || "–",
    Address: ({ authUrl }) => html`<code>${authUrl}</code>`,
  });
}

export function NewCloud() {
  const credentials = useCredentials();
  const draft = useDraft("cloud");
  /** @param {Values} values */
  const add = (values) =>
    credentials.submit(values, async (file) => {
      const { id } = await post("credentials", { name: values.name, file, site: siteOf(values) });
      draft.clear();
      go(`clouds/${id}`);
    });
  return html`<${ForOperators} title="Add a cloud"><div class="narrow stack">
    <${Heading} title="Add a cloud" parent=${["Clouds", "clouds"]} />
    <${Card}>
      <${Form} submit="Add cloud" draft=${draft} onSubmit=${add}>
        <${NameField} />
        ${credentials.fields}
        <details><summary>Site settings</summary><${SiteFields} /></details>
      <//>
    <//>
  </div><//>`;
}

/** @file Letting a command line log in. */

import { post } from "../../lib/api.js";
import { html, useState } from "../../lib/html.js";
import { state } from "../../lib/state.js";
import { Field } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { Card, Heading } from "../../ui/page.js";
import { Banner, Empty } from "../../ui/status.js";

/** @param {{query: URLSearchParams}} props */
export function Device({ query }) {
  const [isDone, setDone] = useState(false);
  const form = html`<${Form} submit="Log it in" onSubmit=${(values) => post("device-approvals", values).then(() => setDone(true))}>
    <${Banner} tone="warn">
      <p>Go on only if your own terminal shows this code. Whoever has that terminal can then do all that <b>${state.user?.username}</b> can.</p>
    <//>
    <${Field} label="Code" name="userCode" initial=${query.get("code")} required />
  <//>`;
  return html`<${Heading} title="Log a command line in" />
    <div class="narrow"><${Card}>${isDone ? html`<${Empty} icon="check" title="It is logged in">You can go back to the terminal.<//>` : form}<//></div>`;
}

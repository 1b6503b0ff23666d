/** @file Making a provision of machines that exist already. */

import { list, post } from "../../lib/api.js";
import { optionalNumber } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { go } from "../../lib/route.js";
import { DialogButton } from "../../ui/dialog.js";
import { Field, NameField } from "../../ui/fields.js";
import { Form } from "../../ui/form.js";
import { Rows, rowsOf } from "../../ui/rows.js";
import { Empty, whenLoaded } from "../../ui/status.js";

const MACHINE = {
  name: { label: "Machine" },
  address: { label: "Address" },
  user: { label: "User" },
  port: { label: "Port", type: "number", min: 1, max: 65535, placeholder: "22" },
  role: { label: "Role" },
};

export const RegisterButton = () => html`
  <${DialogButton} label="Register machines" title="Register existing machines" wide>${(close) => html`<${Register} close=${close} />`}<//>`;

/** @param {Values} values */
async function register(values) {
  const machines = rowsOf(values, "machines").map(({ name = "", address = "", user = "", port, role }) => ({
    name,
    address,
    user,
    role,
    port: optionalNumber(port),
    keyPair: values.keyPair,
  }));
  go(`provisions/${(await post("registrations", { name: values.name, machines })).id}`);
}

/** @param {{close: () => void}} props */
function Register({ close }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"KeyPair">[]>} */
  const loaded = useLoad(() => list("key-pairs"), []);
  return whenLoaded(loaded, (all) => {
    const keys = all.filter(({ hasPrivateKey }) => hasPrivateKey).map(({ name }) => [name, name]);
    const add = html`<a class="button primary" href="#/key-pairs">Add a key pair</a>`;
    if (!keys.length)
      return html`<${Empty} icon="key" title="You need a key first" action=${add}>Runnel logs in with its private half.<//>`;
    return html`<${Form} submit="Register" onSubmit=${register} onCancel=${close}>
      <p>You can then deploy to them. Destroying the provision only forgets them.</p>
      <div class="fields"><${NameField} label="Provision name" /><${Field} label="Key" name="keyPair" options=${keys} /></div>
      <${Rows} title="Machines" name="machines" add="Add a machine" columns=${MACHINE} initial=${[{}]} />
    <//>`;
  });
}

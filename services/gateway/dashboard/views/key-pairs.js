/** @file Stored SSH key pairs. */

import { get, post } from "../lib/api.js";
import { download } from "../lib/files.js";
import { html } from "../lib/html.js";
import { mayAct } from "../lib/session.js";
import { ActionButton, DeleteButton, FormButton } from "../ui/dialog.js";
import { FileField, NameField } from "../ui/fields.js";
import { Time } from "../ui/status.js";
import { collection, useList } from "./collection.js";

export function KeyPairs() {
  /** @type {import("../lib/load.js").Loaded<Api<"KeyPair">[]>} */
  const loaded = useList("key-pairs");
  /** @param {Values} values */
  const create = async ({ name, key }) => {
    const half = key.includes("PRIVATE KEY") ? "privateKey" : "publicKey";
    await post("key-pairs", { name, [half]: key.trim() || undefined });
    loaded.reload();
  };
  const page = {
    title: "Key pairs",
    about: "SSH keys to install on machines, or to pass a jump host with.",
    icon: "key",
    none: "No key pairs yet",
    help: "Each provision has a key of its own. Add yours to log in with that too.",
    actions:
      mayAct() &&
      html`<${FormButton} label="Add key pair" look="primary" icon="plus" title="Add a key pair" submit="Add" onSubmit=${create}>
        <${NameField} />
        <${FileField} label="Public or private key" name="key" rows="4" hint="Leave this empty to generate an Ed25519 pair." />
      <//>`,
  };
  return collection(loaded, page, {
    Name: ({ name }) => html`<b>${name}</b>`,
    Fingerprint: ({ fingerprint }) => html`<code>${fingerprint}</code>`,
    Added: ({ createdAt }) => html`<${Time} at=${createdAt} />`,
    ">": ({ id, name, owner, publicKey, hasPrivateKey }) => html`<div class="actions">
      <button type="button" class="quiet" onClick=${() => download(`${name}.pub`, `${publicKey.key}\n`)}>Public key</button>
      ${
        mayAct(owner) &&
        html`${hasPrivateKey && html`<${ActionButton} look="quiet" run=${async () => download(name, (await get(`key-pairs/${id}/private-key`)).key)}>Private key<//>`}
          <${DeleteButton} path="key-pairs/${id}" name=${name} onDone=${loaded.reload} />`
      }
    </div>`,
  });
}

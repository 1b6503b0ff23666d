/** @file What a plan does beside following its template: replacing, moving, adopting, and other ways to log in. */

import { post } from "../../lib/api.js";
import { optionalNumber } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { ActionButton, FormButton } from "../../ui/dialog.js";
import { Check, FieldError } from "../../ui/fields.js";
import { Rows, rowsOf } from "../../ui/rows.js";
import { Banner } from "../../ui/status.js";
import { review } from "./new.js";

/** Plans again with some paths renamed, which keeps what the planner had chosen for them. @param {Plan} plan @param {Record<string, string>} moves @returns {Promise<string>} */
const planWithMoves = async ({ id, name }, moves) => (await post("plans", { name, basePlanId: id, moves })).id;

/** @param {{plan: Plan, moves?: Record<string, string>}} props */
export function SuggestedMoves({ plan, moves = {} }) {
  const pairs = Object.entries(moves);
  const move = async () => review(await planWithMoves(plan, moves));
  return (
    pairs.length > 0 &&
    html`<${Banner} tone="warn" title="Was something renamed?" actions=${html`<${ActionButton} run=${move}>Move instead<//>`}>
      <p>${pairs.map(([from, to]) => `${from} → ${to}`).join(", ")}</p>
    <//>`
  );
}

/** @param {{plan: Plan, isUpdate: boolean}} props */
export function SurgeryButton({ plan, isUpdate }) {
  const managed = (plan.resources ?? []).filter(({ presence }) => presence === "managed");
  const resource = { label: "Resource", options: [["", "None"], ...managed.map(({ path }) => [path, path])] };
  /** @param {Values} values */
  const preview = async (values) => {
    const [replaced, moved, adopted] = ["replace", "move", "adopt"].map((name) => rowsOf(values, name));
    if (
      moved.some(({ from, path }) => !from || !path) ||
      adopted.some(({ path, id, secret }) => !path || !(id || secret))
    ) {
      throw new FieldError("", "a row is only half filled in");
    }
    /** @param {string} key */
    const byPath = (key) => Object.fromEntries(adopted.flatMap((row) => (row[key] ? [[row.path, row[key]]] : [])));
    const moves = Object.fromEntries(moved.map(({ from, path }) => [from, path]));
    await review(moved.length ? await planWithMoves(plan, moves) : plan.id, undefined, {
      replace: replaced.map(({ path }) => path),
      adopt: byPath("id"),
      adoptSecrets: byPath("secret"),
      takeOver: Boolean(values.takeOver),
    });
  };
  const label = isUpdate ? "Replace, move or adopt" : "Adopt";
  return html`<${FormButton} label=${label} title=${label} submit="Preview" wide onSubmit=${preview}>
    ${
      isUpdate &&
      html`<${Rows} title="Replace" name="replace" add="Replace a resource" hint="It is made anew, although it is as declared." columns=${{ path: resource }} />
        <${Rows} title="Move" name="move" add="Move a resource" hint="The template has renamed it, or its group or nested template."
          columns=${{ from: { label: "Old path" }, path: { label: "New path" } }} />`
    }
    <${Rows} title="Adopt" name="adopt" add="Adopt a resource" hint="It exists already. Only a random string or a generated key needs its value."
      columns=${{ path: resource, id: { label: "Id in the cloud" }, secret: { label: "Value or private key", rows: 1, secret: true } }} />
    <${Check} name="takeOver" label="Also adopt what another installation of Runnel has marked" />
  <//>`;
}

const LOGIN = {
  machine: { label: "Machine or node", placeholder: "All" },
  user: { label: "User" },
  keyPair: { label: "Stored key" },
  address: { label: "Address" },
  port: { label: "Port", type: "number", min: 1, max: 65535 },
  role: { label: "Role" },
};

/** @param {{logins?: Plan["logins"]}} props */
export const Logins = ({ logins = {} }) => html`
  <${Rows} title="Logins" name="login" add="Add a login" hint="How Runnel reaches machines, where the template or the image does not say."
    columns=${LOGIN} initial=${Object.entries(logins).map(([machine, login]) => ({ machine: machine === "*" ? "" : machine, ...login }))} />`;

/** An empty entry drops a login that the provision has. @param {Values} values @param {Plan["logins"]} kept */
export const loginsOf = (values, kept = {}) =>
  Object.fromEntries([
    ...Object.keys(kept).map((machine) => [machine, {}]),
    ...rowsOf(values, "login").map(({ machine = "*", port, ...login }) => [
      machine,
      { ...login, port: optionalNumber(port) },
    ]),
  ]);

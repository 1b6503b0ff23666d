/** @file The fields for a clouds.yaml or an openrc. The server says what the file lacks, and the form then asks for it. */

import { ApiError } from "../../lib/api.js";
import { html, useState } from "../../lib/html.js";
import { Field, FileField } from "../../ui/fields.js";

/** @type {Record<string, string>} */
const CERTIFICATES = {
  caCertificate: "CA certificate",
  clientCertificate: "Client certificate",
  clientKey: "Client key",
};

export function useCredentials() {
  const [asked, setAsked] = useState(/** @type {Record<string, string[]>} */ ({}));
  const fields = html`
    <${FileField} label="clouds.yaml or openrc" name="text" required onInput=${() => setAsked({})}
      hint="OpenStack's own dashboard offers it under API Access. It is tried first, and stored encrypted." />
    ${asked.entry && html`<${Field} label="Entry" name="entry" required options=${[["", "Choose…"], ...asked.entry.map((name) => [name, name])]} hint="The file has several clouds. Choose one, and send the form again." />`}
    ${asked.password && html`<${Field} label="Password or secret" name="password" type="password" required hint="The file holds none. Give it, and send the form again." />`}
    ${asked.passcode && html`<${Field} label="One-time passcode" name="passcode" secret autocomplete="one-time-code" required hint="The cloud asks for one. Give it, and send the form again." />`}
    ${Object.entries(CERTIFICATES).map(
      ([name, label]) =>
        asked[name] &&
        html`<${FileField} label=${label} name=${name} rows="4" required hint="The file names this one. Add it, and send the form again." />`,
    )}
    <${Field} label="Region" name="region" placeholder="As in the file" />`;

  /**
   * Hands the file to `store`, and says whether that took it.
   * @param {Values} values @param {(file: Api<"CredentialsFile">) => Promise<unknown>} store
   */
  const submit = async (values, store) => {
    const given = ["region", ...Object.keys(asked)].filter((name) => values[name]);
    try {
      await store({ text: values.text, ...Object.fromEntries(given.map((name) => [name, values[name]])) });
      return true;
    } catch (error) {
      if (!(error instanceof ApiError) || !error.problem.missing) throw error;
      setAsked({ ...asked, [error.problem.missing]: error.problem.entries ?? [] });
      return false;
    }
  };
  return { fields, submit };
}

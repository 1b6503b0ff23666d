/** @file What will and will not work on a cloud. */

import { get } from "../../lib/api.js";
import { capital, sentence, words } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { Card, table } from "../../ui/page.js";
import { Badge, whenLoaded } from "../../ui/status.js";

/** @param {{cloud: Api<"CloudCredentials">}} props */
export function CloudCheck({ cloud }) {
  /** @type {import("../../lib/load.js").Loaded<Api<"CloudCheck">>} */
  const loaded = useLoad(() => get(`credentials/${cloud.id}/check`), [cloud.id]);
  const settings = html`<a class="button quiet" href="#/clouds/${cloud.id}/settings">Site settings</a>`;
  return whenLoaded(
    loaded,
    ({ usable, findings }) => html`
      <${Card} title=${usable ? "Machines can be made here" : "No machine can be made here yet"} note="The check changes nothing in the cloud."
          actions=${html`<button type="button" onClick=${loaded.reload}>Check again</button>`}>
        ${table(findings, {
          Topic: ({ topic }) => html`<b>${capital(words(topic))}</b>`,
          Status: ({ status }) => html`<${Badge} status=${status} label=${status === "ok" ? "Fine" : undefined} />`,
          Finding: ({ message }) => capital(sentence(message)),
          ">": ({ setting, status }) => setting && status !== "ok" && settings,
        })}
      <//>`,
  );
}

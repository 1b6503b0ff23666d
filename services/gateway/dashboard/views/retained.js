/** @file What provisions have let go of and left in the cloud. */

import { words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { mayAct } from "../lib/session.js";
import { DeleteButton } from "../ui/dialog.js";
import { Copyable } from "../ui/page.js";
import { Time } from "../ui/status.js";
import { collection, useList } from "./collection.js";

export function Retained() {
  /** @type {import("../lib/load.js").Loaded<Api<"RetainedObject">[]>} */
  const loaded = useList("retained");
  const page = {
    title: "Retained",
    about: "Objects that a provision has let go of. They stay in the cloud, and count against its quota.",
    icon: "disk",
    none: "Nothing is retained",
    help: "What a template says to retain is listed here once it is out of service.",
  };
  return collection(loaded, page, {
    Resource: ({ path, kind }) => html`<span><b>${path}</b> <span class="muted">${words(kind)}</span></span>`,
    Provision: ({ name }) => name,
    "Id in the cloud": ({ resourceId }) => html`<${Copyable} text=${resourceId} />`,
    Since: ({ createdAt }) => html`<${Time} at=${createdAt} />`,
    ">": ({ id, owner, path }) =>
      mayAct(owner) &&
      html`<${DeleteButton} label="Delete record" path="retained/${id}" name="the record of ${path}" onDone=${loaded.reload}>
        Runnel no longer lists it. The object itself stays in the cloud.
      <//>`,
  });
}

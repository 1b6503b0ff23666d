/** @file The files that a playbook has fetched from its machines. */

import { get } from "../../lib/api.js";
import { download } from "../../lib/files.js";
import { count } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { mayAct } from "../../lib/session.js";
import { ActionButton } from "../../ui/dialog.js";
import { Card, table } from "../../ui/page.js";

/** @param {{deployment: Api<"DeployResponse">}} props */
export function FetchedFiles({ deployment: { id, owner, files = [] } }) {
  /** @param {Api<"FetchedFile">} file */
  const save = async ({ number, path }) =>
    download(path.replace(/.*\//, ""), await get(`deployments/${id}/files/${number}`));
  return (
    files.length > 0 &&
    html`<${Card} title="Fetched files" note="Secrets in them are not masked, and each download is logged.">${table(
      files,
      {
        Path: ({ path }) => html`<code>${path}</code>`,
        Size: ({ sizeBytes }) => count(sizeBytes, "byte"),
        ">": (file) => mayAct(owner) && html`<${ActionButton} look="quiet" run=${() => save(file)}>Download<//>`,
      },
    )}<//>`
  );
}

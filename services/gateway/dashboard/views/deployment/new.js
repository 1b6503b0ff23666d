/** @file Starting a deployment. */

import { getExamples, list, post } from "../../lib/api.js";
import { split } from "../../lib/format.js";
import { html, useState } from "../../lib/html.js";
import { useLoad } from "../../lib/load.js";
import { go } from "../../lib/route.js";
import { FormButton } from "../../ui/dialog.js";
import { Check, Field, FileField } from "../../ui/fields.js";
import { whenLoaded } from "../../ui/status.js";
import { ClusterOptions, clusterOptionsOf } from "./cluster-options.js";

/** For each kind: its label, what its file is called, and the field of the request that takes the file's text. */
const KINDS = {
  playbook: ["An Ansible playbook", "Playbook", "contents"],
  script: ["A script", "Script", "contents"],
  swarm: ["A Docker Swarm", "Compose file", "compose"],
  kubernetes: ["A Kubernetes cluster", "Manifest", "manifest"],
  lifecycle: ["The template's own software"],
};

/** @typedef {keyof typeof KINDS} Kind */

/** Lines of `NAME=value`. @param {string} label @param {string} text */
function variablesOf(label, text) {
  const pairs = text.split("\n").flatMap((line, index) => {
    const [, name, value] = line.match(/^\s*([^=\s]+)=(.*)$/) ?? [];
    if (!name && line.trim()) throw new Error(`line ${index + 1} of the ${label} is not NAME=value`);
    return name ? [[name, value]] : [];
  });
  return Object.fromEntries(pairs);
}

/** A field that the form did not have stays out of the request. @param {Values} values */
function requestOf(values) {
  const {
    kind,
    name,
    stored,
    text,
    machines,
    variables,
    secrets,
    once,
    newMachinesOnly,
    limit,
    vaultPassword,
    minutes,
  } = values;
  const run = {
    ...clusterOptionsOf(values),
    ...Object.fromEntries(
      ["tags", "skipTags"].flatMap((field) => (values[field] ? [[field, split(values[field])]] : [])),
    ),
    ...(limit && { limit }),
    ...(vaultPassword && { vaultPassword }),
    ...(stored && { [`${kind}Id`]: stored }),
    ...(text && { [KINDS[/** @type {Kind} */ (kind)][2]]: text }),
    ...(variables && { variables: variablesOf("variables", variables) }),
    ...(secrets && { secretVariables: variablesOf("secret variables", secrets) }),
    ...Object.fromEntries(
      ["become", "check", "offline", "force", "clusterOnly"].flatMap((flag) => (values[flag] ? [[flag, true]] : [])),
    ),
  };
  return {
    name: name || undefined,
    machines: split(machines ?? ""),
    timeoutSeconds: minutes ? Math.round(Number(minutes) * 60) : undefined,
    once: Boolean(once),
    newMachinesOnly: Boolean(newMachinesOnly),
    [kind]: run,
  };
}

/** @param {import("../provision/provision.js").Props} props */
export function DeployButton({ provision }) {
  /** @param {Values} values */
  const deploy = async (values) => {
    const operation = await post("deployments", { provisionId: provision.id, ...requestOf(values) });
    go(`deployments/${operation.subjectId}`);
  };
  return html`<${FormButton} label="Deploy" look="primary" title="Deploy to ${provision.name}" submit="Deploy" wide
    disabled=${provision.state !== "ready"} onSubmit=${deploy}><${Choices} /><//>`;
}

function Choices() {
  const [kind, setKind] = useState(/** @type {Kind} */ ("playbook"));
  return html`
    <${Field} label="What to deploy" name="kind" initial=${kind} onChange=${(event) => setKind(event.target.value)}
      options=${Object.entries(KINDS).map(([value, [label]]) => [value, label])} />
    ${
      kind === "lifecycle"
        ? html`<${Check} name="force" label="Also run the operations that have run already" />`
        : html`<${Source} key="source ${kind}" kind=${kind} /><${Options} key=${kind} kind=${kind} />`
    }`;
}

/** @param {{kind: Kind}} props */
function Source({ kind }) {
  const canBeStored = kind === "playbook" || kind === "script";
  const loaded = useLoad(() => Promise.all([canBeStored ? list(`${kind}s`) : [], getExamples()]), [kind]);
  const [choice, setChoice] = useState("");
  return whenLoaded(loaded, ([stored, all]) => {
    /** @type {Api<"Example">[]} */
    const examples = all.filter(({ software }) => software?.kind === kind);
    const options = [
      ["", "A file, or text"],
      ...stored.map(({ id, name }) => [id, `Stored: ${name}`]),
      ...examples.map(({ name, title }) => [name, `Example: ${title}`]),
    ];
    return html`
      ${options.length > 1 && html`<${Field} label="From" options=${options} onChange=${(event) => setChoice(event.target.value)} />`}
      ${
        stored.some(({ id }) => id === choice)
          ? html`<input type="hidden" name="stored" value=${choice} />`
          : html`<${FileField} key=${choice} label=${KINDS[kind][1]} name="text" required=${canBeStored}
              initial=${examples.find(({ name }) => name === choice)?.software?.contents}
              hint=${!canBeStored && "Without one, the template's containers are deployed, if it has any."} />`
      }`;
  });
}

/** @param {{kind: Kind}} props */
function Options({ kind }) {
  const isCluster = kind === "swarm" || kind === "kubernetes";
  return html`<details>
    <summary>Options</summary>
    <div class="stack">
      <div class="fields">
        <${Field} label="Name" name="name" hint="New machines get the latest deployment of each name." />
        ${!isCluster && html`<${Field} label="Machines" name="machines" placeholder="All" hint="By name, node or role." />`}
        ${
          kind !== "kubernetes" &&
          html`<${Field} label="Variables" name="variables" rows="2" placeholder="NAME=value" />
            <${Field} label="Secret variables" name="secrets" rows="2" placeholder="NAME=value" hint="Masked wherever they would be shown." />`
        }
        <${Field} label="Time limit (minutes)" name="minutes" type="number" min="1" placeholder=${isCluster ? "10 for each step" : "60"} />
        ${
          kind === "playbook" &&
          html`<${Field} label="Host pattern" name="limit" placeholder="all" />
            <${Field} label="Only these tags" name="tags" /><${Field} label="Skip these tags" name="skipTags" />
            <${Field} label="Vault password" name="vaultPassword" type="password" />`
        }
      </div>
      ${
        isCluster
          ? html`<${ClusterOptions} kind=${kind} />`
          : html`<${Check} name="become" label="Run as root" /><${Check} name="once" label="Only this once: not on machines that come later" />`
      }
      ${
        kind === "playbook" &&
        html`<${Check} name="check" label="Only report what would change" />
        <${Check} name="newMachinesOnly" label="Once on each machine: not again when others come or go" />`
      }
    </div>
  </details>`;
}

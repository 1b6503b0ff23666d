/** @file The finer options of a Swarm or a Kubernetes cluster. */

import { html } from "../../lib/html.js";
import { Check, Field, FileField } from "../../ui/fields.js";
import { Rows, rowsOf } from "../../ui/rows.js";

const TEXTS = [
  "advertise",
  "registryMirror",
  "addressPool",
  "version",
  "podNetwork",
  "podCidr",
  "kubeadmConfig",
  "podNetworkManifest",
];

const REGISTRY = {
  server: { label: "Registry" },
  username: { label: "User" },
  password: { label: "Password", type: "password" },
};
const FILE = { path: { label: "Path" }, text: { label: "Text", rows: 2, secret: true } };
const POD_NETWORKS = [
  ["", "Default"],
  ["flannel", "Flannel"],
  ["routes", "Static routes"],
];

const Advertise = () => html`
  <${Field} label="Address between nodes" name="advertise" placeholder="fixed" hint="fixed, floating, or a range that holds it." />`;

const Swarm = () => html`
  <div class="fields">
    <${Advertise} />
    <${Field} label="Docker Hub mirror" name="registryMirror" type="url" />
    <${Field} label="Range for overlay networks" name="addressPool" />
  </div>
  <${Rows} title="Registry logins" name="registries" add="Add a registry login" columns=${REGISTRY} />
  <${Rows} title="Files" name="files" add="Add a file" hint="Those that the Compose file names." columns=${FILE} />`;

const Kubernetes = () => html`
  <div class="fields">
    <${Advertise} />
    <${Field} label="Version" name="version" hint="A minor version, for machines with no kubeadm." />
    <${Field} label="Pod network" name="podNetwork" options=${POD_NETWORKS} />
    <${Field} label="Range for pods" name="podCidr" />
  </div>
  <${FileField} label="kubeadm configuration" name="kubeadmConfig" rows="3" />
  <${FileField} label="Manifest of another pod network" name="podNetworkManifest" rows="3" />`;

/** @param {{kind: string}} props */
export const ClusterOptions = ({ kind }) => html`
  <${kind === "swarm" ? Swarm : Kubernetes} />
  <${Check} name="offline" label="Offline: the programs and images are on the machines already" />
  <${Check} name="clusterOnly" label="Only form the cluster, and leave the template's containers as they are" />`;

/** Those that were filled in, as the request has them. @param {Values} values */
export function clusterOptionsOf(values) {
  const registries = rowsOf(values, "registries").map((login) => ({
    server: "",
    username: "",
    password: "",
    ...login,
  }));
  const files = rowsOf(values, "files").map(({ path = "", text = "" }) => [path, text]);
  return {
    ...Object.fromEntries(TEXTS.flatMap((name) => (values[name] ? [[name, values[name]]] : []))),
    ...(registries.length > 0 && { registries }),
    ...(files.length > 0 && { files: Object.fromEntries(files) }),
  };
}

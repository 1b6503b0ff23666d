/** @file A cloud's site settings. */

import { optionalNumber, split } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { SITE_LABELS } from "../../lib/site.js";
import { Check, Field, FieldError } from "../../ui/fields.js";
import { Rows, rowsOf } from "../../ui/rows.js";

const FLOATING = [
  ["", "Default"],
  ["all", "Every machine"],
  ["one", "One machine"],
  ["none", "None"],
];

const SYSTEM = {
  name: { label: "System", placeholder: "debian 12" },
  image: { label: "Image" },
  user: { label: "Login user" },
};
const ALIAS = { name: { label: "Size", placeholder: "t2.small" }, flavor: { label: "Flavor" } };
const GPUS = {
  name: { label: "Flavors", placeholder: "g1.*" },
  count: { label: "GPUs", type: "number", min: 0 },
  vendor: { label: "Vendor" },
  model: { label: "Model" },
};

/** @param {Record<string, object>} [map] */
const asRows = (map = {}) => Object.entries(map).map(([name, value]) => ({ name, ...value }));

/** @param {{site?: Api<"SiteSettings">}} props */
export const SiteFields = ({ site }) => html`<div class="fields">
  <${Field} label="Existing network" name="network" initial=${site?.network} hint="Without one, each provision gets its own." />
  <${Field} label=${SITE_LABELS.cidr} name="cidr" initial=${site?.cidr} hint="Of a provision's own network." />
  <${Field} label=${SITE_LABELS.externalNetwork} name="externalNetwork" initial=${site?.externalNetwork} hint="Needed where the cloud has several." />
  <${Field} label="Floating addresses" name="floatingIps" initial=${site?.floatingIps ?? ""} options=${FLOATING} />
  <${Field} label="Availability zone" name="zone" initial=${site?.zone} />
  <${Field} label=${SITE_LABELS.dnsServers} name="dnsServers" initial=${site?.dnsServers?.join(", ")} />
  <${Field} label=${SITE_LABELS.sshSources} name="sshSources" initial=${site?.sshSources?.join(", ")} hint="Address ranges; everywhere when empty." />
  <${Field} label="Flavors to leave out" name="excludedFlavors" initial=${site?.excludedFlavors?.join(", ")} hint="With commas between; * stands for any text." />
</div>
<details><summary>More site settings</summary><div class="stack">
  <${Rows} title=${SITE_LABELS.systems} name="systems" add="Add a system" hint="The image that a template's operating system means here." columns=${SYSTEM} initial=${asRows(site?.systems)} />
  <${Rows} title=${SITE_LABELS.flavorAliases} name="flavorAliases" add="Add an alias" hint="The flavor that another cloud's size means here." columns=${ALIAS}
    initial=${Object.entries(site?.flavorAliases ?? {}).map(([name, flavor]) => ({ name, flavor }))} />
  <${Rows} title=${SITE_LABELS.gpuFlavors} name="gpuFlavors" add="Add GPU flavors" hint="For flavors whose extra specs are hidden or misleading." columns=${GPUS} initial=${asRows(site?.gpuFlavors)} />
  <div class="fields">
    <${Field} label=${SITE_LABELS.jumpHost} name="jumpAddress" initial=${site?.jumpHost?.address} hint="SSH to machines goes through it." />
    <${Field} label="Jump host's port" name="jumpPort" type="number" min="1" max="65535" placeholder="22" initial=${site?.jumpHost?.port} />
    <${Field} label="Jump host's user" name="jumpUser" initial=${site?.jumpHost?.user} />
    <${Field} label="Jump host's stored key" name="jumpKey" initial=${site?.jumpHost?.keyPair} />
    <${Field} label="Proxy" name="proxy" secret initial=${site?.proxy} hint="An http, https or socks5 URL for calls to the cloud." />
  </div>
  <${Check} name="heatKeystoneTokens" initial=${site?.heatKeystoneTokens}
    label="Let any member of the project use Heat's API here with their Keystone token, acting with these credentials" />
</div></details>`;

/** Rows by their names. @param {Values} values @param {string} setting @param {(row: Values) => unknown} read */
function byName(values, setting, read) {
  const rows = rowsOf(values, setting);
  if (rows.some(({ name }) => !name)) throw new FieldError("", "a row of the site settings lacks its first field");
  return Object.fromEntries(rows.map((row) => [row.name, read(row)]));
}

/** The settings that those fields hold. @param {Values} values */
export const siteOf = (values) => ({
  ...Object.fromEntries(
    ["network", "cidr", "externalNetwork", "floatingIps", "zone", "proxy"].map((name) => [
      name,
      values[name].trim() || null,
    ]),
  ),
  dnsServers: split(values.dnsServers),
  sshSources: split(values.sshSources),
  // A flavor's name can hold a space.
  excludedFlavors: values.excludedFlavors
    .split(",")
    .map((name) => name.trim())
    .filter(Boolean),
  systems: byName(values, "systems", ({ image = null, user = null }) => ({ image, user })),
  flavorAliases: byName(values, "flavorAliases", ({ flavor = "" }) => flavor),
  gpuFlavors: byName(values, "gpuFlavors", ({ count = "1", vendor = null, model = null }) => ({
    count: Number(count),
    vendor,
    model,
  })),
  jumpHost: values.jumpAddress
    ? {
        address: values.jumpAddress,
        port: optionalNumber(values.jumpPort) ?? null,
        user: values.jumpUser,
        keyPair: values.jumpKey,
      }
    : null,
  heatKeystoneTokens: Boolean(values.heatKeystoneTokens),
});

/** The same as a merge patch, in which an entry that is to go is null. @param {Values} values @param {Api<"SiteSettings">} stored */
export function sitePatch(values, stored) {
  const site = siteOf(values);
  for (const setting of /** @type {const} */ (["systems", "flavorAliases", "gpuFlavors"])) {
    for (const name of Object.keys(stored[setting] ?? {})) site[setting][name] ??= null;
  }
  return site;
}

/** The way to a cloud's site settings, if one of these messages speaks of them. @param {string} cloudId @param {string[]} messages */
export const siteSettingsLink = (cloudId, messages) =>
  messages.some((message) => message.includes("site setting")) &&
  html`<a class="button" href="#/clouds/${cloudId}/settings">Open the site settings</a>`;

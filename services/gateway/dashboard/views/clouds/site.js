/** @file The site settings that most clouds need. The rest are left as they are. */

import { split } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { Field } from "../../ui/fields.js";

const FLOATING = [
  ["", "Default"],
  ["all", "Every machine"],
  ["one", "One machine"],
  ["none", "None"],
];

/** @param {{site?: Api<"SiteSettings">}} props */
export const SiteFields = ({ site }) => html`<div class="fields">
  <${Field} label="Existing network" name="network" initial=${site?.network} hint="Without one, each provision gets its own." />
  <${Field} label="Address range" name="cidr" initial=${site?.cidr} hint="Of a provision's own network." />
  <${Field} label="External network" name="externalNetwork" initial=${site?.externalNetwork} hint="Needed where the cloud has several." />
  <${Field} label="Floating addresses" name="floatingIps" initial=${site?.floatingIps ?? ""} options=${FLOATING} />
  <${Field} label="Availability zone" name="zone" initial=${site?.zone} />
  <${Field} label="Name servers" name="dnsServers" initial=${site?.dnsServers?.join(", ")} />
  <${Field} label="SSH allowed from" name="sshSources" initial=${site?.sshSources?.join(", ")} hint="Address ranges; everywhere when empty." />
  <${Field} label="Flavors to leave out" name="excludedFlavors" initial=${site?.excludedFlavors?.join(", ")} hint="With commas between; * stands for any text." />
</div>`;

/** The settings that those fields hold. @param {Values} values */
export const siteOf = (values) => ({
  ...Object.fromEntries(
    ["network", "cidr", "externalNetwork", "floatingIps", "zone"].map((name) => [name, values[name].trim() || null]),
  ),
  dnsServers: split(values.dnsServers),
  sshSources: split(values.sshSources),
  // A flavor's name can hold a space.
  excludedFlavors: values.excludedFlavors
    .split(",")
    .map((name) => name.trim())
    .filter(Boolean),
});

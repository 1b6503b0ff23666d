/** @file What the page calls the site settings that the server's messages name. */

/** @type {Record<string, string>} */
export const SITE_LABELS = {
  cidr: "Address range",
  dnsServers: "Name servers",
  externalNetwork: "External network",
  flavorAliases: "Flavor aliases",
  gpuFlavors: "GPU flavors",
  jumpHost: "Jump host",
  sshSources: "SSH allowed from",
  systems: "Systems",
};

/** @param {string} message */
export const withSiteLabels = (message) =>
  message.replace(/(?<=site setting )`(\w+)`/g, (named, name) =>
    SITE_LABELS[name] ? `“${SITE_LABELS[name]}”` : named,
  );

/** @file A template's files, and which of an upload's files is the one to start from. */

/** @typedef {import("../../lib/files.js").Contents} Contents */
/** @typedef {Contents & {entry: string, environments: string[], addOns?: string[]}} Bundle */

const TEMPLATE =
  /(heat_template_version|tosca_definitions_version|AWSTemplateFormatVersion|HeatTemplateFormatVersion)["']?\s*:|^\s*"?Resources"?\s*:/m;
const ENVIRONMENT = /^\uFEFF?(parameters|parameter_defaults|resource_registry)\s*:/m;

/** @param {Contents} contents */
export const pathsOf = ({ files, binaryFiles }) => [...Object.keys(files), ...Object.keys(binaryFiles)];

/** @param {Bundle} bundle @param {string} path @returns {Bundle} */
export function without(bundle, path) {
  /** @param {Record<string, string>} files */
  const others = (files) => Object.fromEntries(Object.entries(files).filter(([name]) => name !== path));
  const environments = bundle.environments.filter((name) => name !== path);
  const addOns = bundle.addOns?.filter((name) => name !== path);
  return {
    entry: bundle.entry,
    files: others(bundle.files),
    binaryFiles: others(bundle.binaryFiles),
    environments,
    addOns,
  };
}

/** @param {string} path @param {string} text */
const isEnvironment = (path, text = "") =>
  /\.(ya?ml|env)$/.test(path) && ENVIRONMENT.test(text) && !TEMPLATE.test(text);

/** The file that is most likely the main one. @param {Contents} contents */
function likeliestEntry(contents) {
  const { files } = contents;
  const code = Object.entries(files).filter(([path, text]) => TEMPLATE.test(text) || isEnvironment(path, text));
  /** What speaks for a file, the weightiest first. @type {((path: string) => boolean)[]} */
  const signs = [
    (path) => /\.(ya?ml|json|template|hot|csar|zip|dax)$/.test(path) && !isEnvironment(path, files[path]),
    (path) => TEMPLATE.test(files[path] ?? ""),
    (path) => !path.includes("/"),
    (path) => /^(template|main|service)\.\w+$/.test(path),
    // A template that another file names is nested in it.
    (path) => !code.some(([other, text]) => other !== path && text.includes(path)),
  ];
  const narrowed = signs.reduce((paths, sign) => (paths.some(sign) ? paths.filter(sign) : paths), pathsOf(contents));
  return narrowed[0];
}

/**
 * Adds files. An empty main file gives way to the likeliest of them, and then takes their Heat environment if they
 * have just one.
 * @param {Bundle} bundle @param {Contents} added @returns {Bundle}
 */
export function including(bundle, added) {
  const paths = pathsOf(added);
  const isBlank = bundle.files[bundle.entry]?.trim() === "" && paths.length > 0;
  const entry = isBlank ? likeliestEntry(added) : bundle.entry;
  const found = paths.filter((path) => path !== entry && isEnvironment(path, added.files[path]));
  const kept = [...paths, ...(isBlank ? [bundle.entry] : [])].reduce(without, bundle);
  return {
    entry,
    environments: isBlank && found.length === 1 ? found : bundle.environments,
    addOns: bundle.addOns,
    files: { ...kept.files, ...added.files },
    binaryFiles: { ...kept.binaryFiles, ...added.binaryFiles },
  };
}

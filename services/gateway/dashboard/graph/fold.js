/** @file Folds resources that are alike into groups, so that a graph of any size has few enough nodes to read. */

import { naturally, words } from "../lib/format.js";

/** @typedef {{path: string, kind: string, dependsOn: string[], status: string}} Resource */
/** @typedef {{id: string, label: string, kind: string, members: Resource[], isGroup: boolean}} Node */

/** A graph of up to this many resources is drawn whole. */
const SMALL = 24;
/** Folding gets coarser until no more than this many nodes are left. */
const READABLE = 48;
const SMALLEST_GROUP = 3;
/** So many of a group's failed members are drawn by themselves. */
const FAILURES_SHOWN = 3;

/** Ways to name a resource's group, from the finest to the coarsest. @type {((resource: Resource) => string)[]} */
const LABELS = [
  ({ path }) => path.replace(/\d+/g, "*"),
  ({ path }) => (path.includes("/") ? `${path.split("/")[0].replace(/\d+/g, "*")}/*` : "*"),
  () => "*",
];

/** @param {Resource} resource @returns {Node} */
const single = (resource) => ({
  id: resource.path,
  label: resource.path,
  kind: resource.kind,
  members: [resource],
  isGroup: false,
});

/** @param {Resource[]} resources @param {(resource: Resource) => string} labelOf @returns {Node[]} */
function groupBy(resources, labelOf) {
  const groups = Map.groupBy(resources, (resource) => `group\n${resource.kind}\n${labelOf(resource)}`);
  return [...groups].flatMap(([id, members]) => {
    if (members.length < SMALLEST_GROUP) return members.map(single);
    const [label, { kind }] = [labelOf(members[0]), members[0]];
    return [{ id, label: label === "*" ? `${words(kind)}s` : label, kind, members, isGroup: true }];
  });
}

/**
 * The nodes to draw.
 * @param {Resource[]} resources
 * @param {Set<string>} unfolded The paths that are to be drawn by themselves.
 */
export function fold(resources, unfolded) {
  const sorted = resources.toSorted((a, b) => naturally(a.path, b.path));
  if (sorted.length <= SMALL) return sorted.map(single);
  /** @type {Node[]} */
  let nodes = [];
  for (const labelOf of LABELS) {
    nodes = groupBy(sorted, labelOf);
    if (nodes.length <= READABLE) break;
  }
  return nodes.flatMap((node) => {
    if (!node.isGroup) return [node];
    const failed = node.members.filter(({ status }) => status === "failed").slice(0, FAILURES_SHOWN);
    const apart = new Set(node.members.filter((member) => unfolded.has(member.path) || failed.includes(member)));
    const members = node.members.filter((member) => !apart.has(member));
    return [...[...apart].map(single), ...(members.length > 1 ? [{ ...node, members }] : members.map(single))];
  });
}

/**
 * The edges between nodes, from what is needed to what needs it, without those that a longer way implies.
 * @param {Node[]} nodes @returns {[string, string][]}
 */
export function edgesOf(nodes) {
  const homes = new Map(nodes.flatMap((node) => node.members.map(({ path }) => [path, node.id])));
  /** @param {Node} node */
  const needsOf = (node) =>
    node.members
      .flatMap(({ dependsOn }) => dependsOn.flatMap((path) => homes.get(path) ?? []))
      .filter((id) => id !== node.id);
  const needs = new Map(nodes.map((node) => [node.id, new Set(needsOf(node))]));
  for (const direct of needs.values()) {
    // One at a time, because groups can need each other, and two edges could then each excuse the other.
    for (const id of [...direct]) {
      direct.delete(id);
      const reached = new Set(direct);
      for (const near of reached) for (const far of needs.get(near) ?? []) reached.add(far);
      if (!reached.has(id)) direct.add(id);
    }
  }
  return [...needs].flatMap(([to, direct]) => [...direct].map((from) => /** @type {[string, string]} */ ([from, to])));
}

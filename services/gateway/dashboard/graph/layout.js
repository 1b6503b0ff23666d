/** @file Places a graph's nodes in columns, each to the right of what it needs. */

import { Graph, layout } from "../vendor/dagre.js";

export const NODE = { width: 204, height: 48 };
const COLUMN_GAP = 60;
const MARGIN = 20;

/** @typedef {{x: number, y: number}} Point */

/** A line that leaves and meets each point level. @param {Point[]} points */
function curve([first, ...rest]) {
  const bends = rest.map((to, index) => {
    const from = rest[index - 1] ?? first;
    const middle = (from.x + to.x) / 2;
    return `C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}`;
  });
  return `M${first.x} ${first.y}${bends.join("")}`;
}

/** @param {string[]} ids @param {[string, string][]} edges */
export function place(ids, edges) {
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 16, edgesep: 12, ranksep: COLUMN_GAP, marginx: MARGIN, marginy: MARGIN });
  // By number, because the library keys plain objects with these, and a resource may be called `constructor`.
  const keys = new Map(ids.map((id, index) => [id, String(index)]));
  /** @param {string} id */
  const key = (id) => keys.get(id) ?? "";
  for (const id of ids) graph.setNode(key(id), { ...NODE });
  for (const [from, to] of edges) graph.setEdge(key(from), key(to), {});
  layout(graph);

  const half = NODE.width / 2;
  /** @type {Map<string, Point>} */
  const centres = new Map(ids.map((id) => [id, graph.node(key(id))]));
  const columns = new Set([...centres.values()].map(({ x }) => Math.round(x)));
  const lines = edges.map(([from, to]) => {
    const [start, end] = [graph.node(key(from)), graph.node(key(to))];
    /** @type {Point[]} */
    const bends = graph.edge(key(from), key(to)).points.slice(1, -1);
    const reach = start.x < end.x ? half : -half;
    // It crosses a column level, in the gap that the layout has left for it.
    const crossings = bends
      .filter(({ x }) => columns.has(Math.round(x)))
      .flatMap(({ x, y }) => [
        { x: x - reach, y },
        { x: x + reach, y },
      ]);
    return {
      from,
      to,
      path: curve([{ x: start.x + reach, y: start.y }, ...crossings, { x: end.x - reach, y: end.y }]),
    };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { centres, lines, width, height };
}

/** @file Places a graph's nodes in ranks, each after what it needs: in columns from the left, or in rows from the top. */

import { Graph, layout } from "../vendor/dagre.js";

export const NODE = { width: 204, height: 48 };
const MARGIN = 20;

/** @typedef {{x: number, y: number}} Point */

/**
 * A graph is always laid out from left to right; one that goes down is then mirrored along its diagonal.
 * @typedef {{node: {width: number, height: number}, gap: number, turn: (point: Point) => Point}} Direction
 */

/** @type {Direction} */
export const ACROSS = { node: NODE, gap: 60, turn: ({ x, y }) => ({ x, y }) };
/** @type {Direction} */
export const DOWN = { node: { width: NODE.height, height: NODE.width }, gap: 36, turn: ({ x, y }) => ({ x: y, y: x }) };

/** A line that leaves and meets each point squarely. @param {Point[]} points @param {Direction} direction */
function curve([first, ...rest], { turn }) {
  /** @param {Point} point */
  const at = (point) => `${turn(point).x} ${turn(point).y}`;
  const bends = rest.map((to, index) => {
    const from = rest[index - 1] ?? first;
    const x = (from.x + to.x) / 2;
    return `C${at({ x, y: from.y })} ${at({ x, y: to.y })} ${at(to)}`;
  });
  return `M${at(first)}${bends.join("")}`;
}

/** @param {string[]} ids @param {[string, string][]} edges @param {Direction} direction */
export function place(ids, edges, direction) {
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 16, edgesep: 12, ranksep: direction.gap, marginx: MARGIN, marginy: MARGIN });
  // By number, because the library keys plain objects with these, and a resource may be called `constructor`.
  const keys = new Map(ids.map((id, index) => [id, String(index)]));
  /** @param {string} id */
  const key = (id) => keys.get(id) ?? "";
  for (const id of ids) graph.setNode(key(id), { ...direction.node });
  for (const [from, to] of edges) graph.setEdge(key(from), key(to), {});
  layout(graph);

  const half = direction.node.width / 2;
  /** @param {string} id @returns {Point} */
  const centre = (id) => graph.node(key(id));
  const ranks = new Set(ids.map((id) => Math.round(centre(id).x)));
  const lines = edges.map(([from, to]) => {
    const [start, end] = [centre(from), centre(to)];
    /** @type {Point[]} */
    const bends = graph.edge(key(from), key(to)).points.slice(1, -1);
    const reach = start.x < end.x ? half : -half;
    // It crosses a rank straight, in the gap that the layout has left for it.
    const crossings = bends
      .filter(({ x }) => ranks.has(Math.round(x)))
      .flatMap(({ x, y }) => [
        { x: x - reach, y },
        { x: x + reach, y },
      ]);
    const points = [{ x: start.x + reach, y: start.y }, ...crossings, { x: end.x - reach, y: end.y }];
    return { from, to, path: curve(points, direction) };
  });
  // The Tab key follows this order, so it goes through each rank in turn.
  const ordered = ids.toSorted((a, b) => centre(a).x - centre(b).x || centre(a).y - centre(b).y);
  const { x: width, y: height } = direction.turn({ x: graph.graph().width ?? 0, y: graph.graph().height ?? 0 });
  return { centres: new Map(ordered.map((id) => [id, direction.turn(centre(id))])), lines, width, height };
}

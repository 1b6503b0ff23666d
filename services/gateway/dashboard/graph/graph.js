/** @file The topology as a picture, with a panel for whatever is selected or searched for. */

import { count, words } from "../lib/format.js";
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../lib/html.js";
import { Icon } from "../ui/icon.js";
import { Card, Some } from "../ui/page.js";
import { Badge, Empty, toneOf } from "../ui/status.js";
import { edgesOf, fold } from "./fold.js";
import { ACROSS, DOWN, place } from "./layout.js";
import { GraphNode, tally, URGENCY } from "./node.js";

/** @typedef {import("./fold.js").Resource} Resource */

const SCROLLBAR = 16;
/** How many of a group's members one click unfolds. */
const UNFOLD_STEP = 12;
/** A graph that would have to shrink below this scale is laid out downwards, if that makes it narrower. */
const COMFORTABLE_FIT = 0.85;
/** Below this scale the labels are too small to read, so the graph scrolls instead. */
const SMALLEST_FIT = 0.6;
/** The most height that the stylesheet leaves a graph. */
const TALLEST = 676;
/** The statuses of a review, which say what is yet to be done. */
const ACTIONS = ["create", "update", "replace", "delete", "adopt", "move", "retain"];

/** @param {{resources: Resource[], describe: (path: string) => Children}} props */
export function Topology({ resources, describe }) {
  const [unfolded, setUnfolded] = useState(/** @type {Set<string>} */ (new Set()));
  const [selected, setSelected] = useState("");
  const [search, setSearch] = useState("");
  const [zoom, setZoom] = useState(1);
  const nodes = useMemo(() => fold(resources, unfolded), [resources, unfolded]);
  if (!resources.length)
    return html`<${Card} title="Topology"><${Empty} icon="network" title="No cloud resources" /><//>`;

  /** @param {Resource[]} some */
  const unfold = (some) => setUnfolded(new Set([...unfolded, ...some.map(({ path }) => path)]));
  /** @param {string} id */
  const select = (id) => {
    setSelected(id);
    setSearch("");
  };
  /** @param {Resource} resource */
  const pick = (resource) => {
    if (!nodes.some(({ id }) => id === resource.path)) unfold([resource]);
    select(resource.path);
  };
  /** @param {string} title @param {Children} content */
  const panel = (title, content) => html`<aside class="inspector" aria-label="Details" aria-live="polite">
    <header>
      <h3>${title}</h3>
      <button type="button" class="quiet" aria-label="Close details" onClick=${() => select("")}><${Icon} name="close" /></button>
    </header>
    ${content}
  </aside>`;
  const inspector = () => {
    if (search) {
      const found = resources.filter(({ path, kind }) =>
        `${path} ${words(kind)}`.toLowerCase().includes(search.toLowerCase()),
      );
      return panel(`${count(found.length, "resource")} found`, html`<${Members} members=${found} onPick=${pick} />`);
    }
    const node = nodes.find(({ id }) => id === selected);
    if (!node) return null;
    if (!node.isGroup)
      return panel(node.label, html`<div><${Badge} status=${node.members[0].status} /></div>${describe(node.id)}`);
    const next = node.members.slice(0, UNFOLD_STEP);
    return panel(
      count(node.members.length, words(node.kind)),
      html`<button type="button" onClick=${() => unfold(next)}>Unfold ${next.length < node.members.length ? next.length : "all"}</button>
        <${Members} members=${node.members} onPick=${pick} />`,
    );
  };

  const legend = tally(resources).map(
    ({ status, tone, amount }) =>
      html`<span class="key ${tone}">${amount} ${ACTIONS.includes(status) && "to "}${words(status)}</span>`,
  );
  const tools = html`
    ${unfolded.size > 0 && html`<button type="button" onClick=${() => setUnfolded(new Set())}>Fold groups</button>`}
    <input type="search" aria-label="Find a resource" placeholder="Find a resource" value=${search} onInput=${(event) => setSearch(event.target.value)} />
    <button type="button" class="quiet" aria-label="Zoom out" disabled=${zoom < 0.5} onClick=${() => setZoom(zoom / 1.25)}><${Icon} name="minus" /></button>
    <button type="button" class="quiet" aria-label="Zoom in" disabled=${zoom > 1.9} onClick=${() => setZoom(zoom * 1.25)}><${Icon} name="plus" /></button>`;
  return html`<${Card} title="Topology" note=${legend} actions=${tools}>
    <div class="topology" onKeyDown=${(event) => event.key === "Escape" && select("")}>
      <${Canvas} nodes=${nodes} zoom=${zoom} selected=${selected} onSelect=${select} />
      ${inspector()}
    </div>
  <//>`;
}

/** @param {{members: Resource[], onPick: (resource: Resource) => void}} props */
function Members({ members, onPick }) {
  /** @param {Resource} resource */
  const urgency = ({ status }) => URGENCY.indexOf(toneOf(status));
  /** @param {Resource} member */
  const row = (member) => html`<li key=${member.path}>
    <button type="button" class="quiet" onClick=${() => onPick(member)}><span>${member.path}</span><${Badge} status=${member.status} /></button>
  </li>`;
  const ordered = members.toSorted((a, b) => urgency(a) - urgency(b));
  return html`<${Some} items=${ordered}>${(shown) => html`<ul class="members">${shown.map(row)}</ul>`}<//>`;
}

/** @param {{nodes: import("./fold.js").Node[], zoom: number, selected: string, onSelect: (id: string) => void}} props */
function Canvas({ nodes, zoom, selected, onSelect }) {
  const frame = useRef(/** @type {HTMLElement | null} */ (null));
  const [room, setRoom] = useState(0);
  useLayoutEffect(() => {
    // The panel's room counts too, so that opening it moves nothing.
    const whole = frame.current?.parentElement;
    const measure = () => setRoom((whole?.clientWidth ?? 0) - SCROLLBAR);
    const observer = new ResizeObserver(measure);
    if (whole) observer.observe(whole);
    measure();
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    frame.current?.querySelector("[aria-pressed=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [selected, room]);

  const ids = nodes.map(({ id }) => id);
  const edges = useMemo(() => edgesOf(nodes), [nodes]);
  // A change of colour alone must not move anything, nor cost a layout.
  const [across, down] = useMemo(
    () => [ACROSS, DOWN].map((direction) => place(ids, edges, direction)),
    [JSON.stringify([ids, edges])],
  );
  const goesDown =
    room < across.width * COMFORTABLE_FIT && down.width < across.width && room >= down.width * SMALLEST_FIT;
  const { centres, lines, width, height } = goesDown ? down : across;
  const fits = room >= width * SMALLEST_FIT;
  const shortened = height * SMALLEST_FIT <= TALLEST ? TALLEST / height : 1;
  const scale = zoom * (fits ? Math.min(1, room / width, shortened) : COMFORTABLE_FIT);
  // A graph that has to scroll starts at its machines, or else at its right end.
  useEffect(() => {
    const machine = centres.get(nodes.find(({ kind }) => kind === "server")?.id ?? "");
    if (!fits) frame.current?.scrollTo({ left: (machine?.x ?? width) * scale - room / 2 });
  }, [fits, room > 0]);
  const byId = new Map(nodes.map((node) => [node.id, node]));
  return html`<div class="canvas" ref=${frame}>
    <div class="canvas-size" style=${{ width: `${width * scale}px`, height: `${height * scale}px` }}>
      <div class="canvas-scale" style=${{ transform: `scale(${scale})` }}>
        <svg width=${width} height=${height} aria-hidden="true">
          ${lines.map(({ from, to, path }) => html`<path class="edge ${from === selected || to === selected ? "near" : ""}" d=${path} />`)}
        </svg>
        ${[...centres].map(
          ([
            id,
            centre,
          ]) => html`<${GraphNode} key=${id} node=${byId.get(id)} centre=${centre} isSelected=${id === selected}
            onSelect=${() => onSelect(id === selected ? "" : id)} />`,
        )}
      </div>
    </div>
  </div>`;
}

// Puts groups, reroute dots and the links that end on a dot as they were saved.

import { type LGraph, LiteGraph, type Pair, type SavedReroute } from "../comfy.js";
import { edgeBoxesOf, type Piece, type PieceKind, savedDot } from "../graph/furniture.js";
import { copyJson } from "../graph/json.js";
import type { LinkFact } from "../graph/links.js";

/** Without `saved`, the piece goes. A group that comes back takes its `index` in the order of drawing. */
type Put = (graph: LGraph, id: number, saved?: Piece, index?: number) => void;

export const PUT: Record<PieceKind, Put> = {
  edge(graph, side, saved) {
    const edge = edgeBoxesOf(graph)[side];
    if (edge && saved) edge.pos = copyJson(saved.pos) as Pair;
  },
  group(graph, id, saved, index) {
    const present = graph.groups.find((group) => group.id === id);
    if (!saved) return present && graph.remove(present);
    const group = present ?? new LiteGraph.LGraphGroup();
    group.configure(copyJson(saved));
    if (present) return;
    graph.add(group);
    if (index !== undefined) graph.groups.splice(index, 0, ...graph.groups.splice(-1));
  },
  dot(graph, id, saved) {
    if (!saved) return graph.removeReroute(id);
    graph.setReroute({
      linkIds: linksThrough(graph, id),
      ...(copyJson(saved) as unknown as SavedReroute),
    });
  },
  loose_link(graph, id, saved) {
    const present = graph.floatingLinks.get(id);
    if (present) graph.removeFloatingLink(present);
    if (saved) graph.addFloatingLink(LiteGraph.LLink.create(copyJson(saved)));
  },
};

function linksThrough(graph: LGraph, dot: number): number[] {
  return [...(graph.getReroute(dot)?.linkIds ?? [])];
}

/** A dot goes with its last link. These links are taken off for a moment only, so theirs come back. */
export function keepingDots(graph: LGraph, links: LinkFact[], takeOff: () => void): void {
  const dots = links.some(({ via }) => via !== undefined) ? [...graph.reroutes.values()] : [];
  const saved = dots.map((dot) => [dot.id, copyJson(savedDot(dot)) as Piece] as const);
  takeOff();
  for (const [id, dot] of saved) if (!graph.getReroute(id)) PUT.dot(graph, id, dot);
}

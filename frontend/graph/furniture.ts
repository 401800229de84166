// What a graph holds beside nodes and links: groups, reroute dots, links that end on a dot, and
// the places of a subgraph's edges.

import type { LGraph, LReroute, Pair } from "../comfy.js";
import type { JsonValue } from "../wire.js";
import { copyJson } from "./json.js";
import { pointOf } from "./properties.js";
import { asSubgraph } from "./vertex.js";

export type PieceKind = "group" | "dot" | "loose_link" | "edge";
/** As it is saved. */
export type Piece = Record<string, JsonValue>;

export function piecesOf(graph: LGraph): [PieceKind, number, Piece][] {
  const entry = (kind: PieceKind, id: number, saved: object): [PieceKind, number, Piece] => {
    return [kind, id, copyJson(saved) as Piece];
  };
  return [
    ...graph.groups.map((group) => entry("group", group.id, group.serialize())),
    ...[...graph.reroutes.values()].map((dot) => entry("dot", dot.id, savedDot(dot))),
    ...[...graph.floatingLinks.values()].map((it) =>
      entry("loose_link", it.id, it.asSerialisable()),
    ),
    ...edgeBoxesOf(graph).map(({ pos }, side) => entry("edge", side, { pos: pointOf(pos) })),
  ];
}

export function edgeBoxesOf(graph: LGraph): { pos: Pair }[] {
  const subgraph = asSubgraph(graph);
  return subgraph ? [subgraph.inputNode, subgraph.outputNode] : [];
}

export function savedDot({ id, parentId, pos, floating }: LReroute): object {
  return { id, parentId, pos: pointOf(pos), floating };
}

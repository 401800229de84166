// What a graph holds beside nodes and links: groups, reroute dots, and links that end on a dot.

import type { LGraph, LReroute } from "../comfy.js";
import type { JsonValue } from "../wire.js";
import { copyJson } from "./json.js";
import { pointOf } from "./properties.js";

export type PieceKind = "group" | "dot" | "loose_link";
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
  ];
}

export function savedDot({ id, parentId, pos, floating }: LReroute): object {
  return { id, parentId, pos: pointOf(pos), floating };
}

// What the steps of an import need of a loaded workflow, beside what the server can read.

import type { LGraph, LGraphNode, LLink, Subgraph } from "../comfy.js";
import { saveNode } from "../edit/saved.js";
import { copyJson, toJson } from "../graph/json.js";
import { lookOf } from "../graph/link-look.js";
import { pointOf } from "../graph/properties.js";
import { socketFact } from "../graph/sockets.js";
import { asSubgraph, isScripted, originId } from "../graph/vertex.js";
import { PRIMITIVE } from "../graph/widgets.js";
import type { Dot, Form, JsonValue, Wire } from "../wire.js";

export function formOf(graph: LGraph, node: LGraphNode): Form {
  const hasOwnShape = isScripted(node) || node.subgraph || node.last_serialization;
  const sockets = { inputs: node.inputs.map(socketFact), outputs: node.outputs.map(socketFact) };
  const loose = [...graph.floatingLinks.values()].flatMap((link) => {
    const is_from_node = String(link.origin_id) === String(node.id);
    if (!is_from_node && String(link.target_id) !== String(node.id)) return [];
    const slot = is_from_node ? link.origin_slot : link.target_slot;
    return { is_from_node, slot, wire: wireOf(graph, link) };
  });
  return {
    saved: saveNode(node) as unknown as JsonValue,
    sockets: hasOwnShape ? null : (toJson(sockets) ?? null),
    loose_links: loose.filter(({ slot, wire }) => slot >= 0 && wire.dots.length > 0),
  };
}

export function wireOf(graph: LGraph, link: LLink): Wire {
  const isFromEdge = originId(graph, link.origin_id) === "in";
  const slot = isFromEdge ? asSubgraph(graph)?.inputs[link.origin_slot] : undefined;
  const isFromPrimitive = graph.getNodeById(link.origin_id)?.type === PRIMITIVE;
  return {
    type: link.type ?? null,
    look: toJson(lookOf(graph, link)) ?? null,
    dots: dotsOf(graph, link),
    rank: Math.max(slot?.linkIds.indexOf(link.id) ?? (isFromPrimitive ? link.id : 0), 0),
  };
}

function dotsOf(graph: LGraph, link: LLink): Dot[] {
  const dots = new Map<number, Dot>();
  // A damaged file may chain dots in a loop.
  for (let id = link.parentId; id != null && !dots.has(id); ) {
    const dot = graph.getReroute(id);
    if (!dot) break;
    const floating = toJson(dot.floating) ?? null;
    dots.set(id, { name: `dot ${graph.id} ${id}`, pos: pointOf(dot.pos), floating });
    id = dot.parentId;
  }
  return [...dots.values()].reverse();
}

/** A subgraph with its slots and groups. Steps make its nodes and links. */
export function emptied(subgraph: Subgraph): JsonValue {
  const saved = copyJson(subgraph.asSerialisable()) as unknown as Record<string, JsonValue>;
  const { reroutes: _dots, floatingLinks: _loose, ...rest } = saved;
  const unlinked = (slots: JsonValue | undefined) =>
    (slots as object[]).map((slot) => ({ ...slot, linkIds: [] }));
  return {
    ...rest,
    state: { lastGroupId: 0, lastNodeId: 0, lastLinkId: 0, lastRerouteId: 0 },
    inputs: unlinked(saved.inputs),
    outputs: unlinked(saved.outputs),
    nodes: [],
    links: [],
  };
}

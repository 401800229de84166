// From a node's path, such as `12:5`, to the node.

import { app, type LGraph } from "../comfy.js";
import type { NodeId } from "../wire.js";
import { graphKey, keyOf, type Vertex, vertexAt } from "./vertex.js";

/** The ids of a path, with each `+N` replaced by the id of that step's node once there is one. */
export function idsOf(path: NodeId, made: Record<string, string>): string[] {
  return path.split(":").map((id) => (id.startsWith("+") ? (made[id] ?? id) : id));
}

export interface Trail {
  /** The vertices along a path, as far as they exist. */
  found: Vertex[];
  /** The first that does not. */
  missing?: { id: string; key: string };
}

export function follow(ids: string[]): Trail {
  const found: Vertex[] = [];
  let graph: LGraph | undefined = app.rootGraph;
  for (const id of ids) {
    const vertex: Vertex | undefined = graph && vertexAt(graph, id);
    if (!vertex) return { found, missing: { id, key: graph ? keyOf(graphKey(graph), id) : "" } };
    found.push(vertex);
    graph = vertex.node?.subgraph;
  }
  return { found };
}

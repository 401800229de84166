// What an op has at hand while its step is applied.

import { app, type LGraph, type LGraphNode } from "../comfy.js";
import {
  graphKey,
  keyOf,
  type NodeVertex,
  type Vertex,
  vertexAt,
  vertexOf,
} from "../graph/vertex.js";
import { birthAt } from "../hooks/births.js";
import { Journal } from "../journal/journal.js";
import type { Applied, NodeId, Op } from "../wire.js";
import { StepFailure, stale } from "./failure.js";

export type OpOf<Name extends Op["op"]> = Extract<Op, { op: Name }>;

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

export class Step {
  readonly journal = new Journal();
  readonly result: Applied;
  /** The nodes that the step put on the canvas. */
  readonly nodes: LGraphNode[] = [];
  readonly #made: Record<string, string>;

  constructor(index: number, made: Record<string, string>) {
    this.result = { index, adjusted: [] };
    this.#made = made;
  }

  /** The subgraph nodes on the way are watched too, since they mirror what is inside. */
  vertex(path: NodeId): Vertex {
    const ids = idsOf(path, this.#made);
    const { found, missing } = follow(ids);
    const vertex = found.at(-1);
    if (missing || !vertex) throw stale(`Node #${ids.join(":")} was deleted`);
    for (const each of found) this.journal.watch(each);
    return vertex;
  }

  node(path: NodeId): NodeVertex {
    const { graph, node } = this.vertex(path);
    if (node) return vertexOf(graph, node);
    throw new StepFailure("unknown_node", `#${path} is the edge of a subgraph, not a node.`);
  }

  /** The graph that a node with this path would be in. */
  graphOf(path: NodeId): LGraph {
    const parent = path.split(":").slice(0, -1).join(":");
    const graph = parent ? this.node(parent).node.subgraph : app.rootGraph;
    if (graph) return graph;
    throw new StepFailure("unknown_node", `Node #${parent} is not a subgraph node.`);
  }

  /** Nodes that must share a graph. */
  siblings(paths: NodeId[]): { graph: LGraph; members: NodeVertex[] } {
    const members = paths.map((path) => this.node(path));
    const graph = members[0]?.graph ?? app.rootGraph;
    if (members.every((member) => member.graph === graph)) return { graph, members };
    throw new StepFailure("invalid_step", "The nodes are not all in the same graph.");
  }

  /** Gives the `+N` at the end of `path` its meaning. */
  made(path: NodeId, { id, key, node }: NodeVertex): void {
    this.#made[path.slice(path.lastIndexOf(":") + 1)] = id;
    this.result.node = { id: idsOf(path, this.#made).join(":"), birth: birthAt(key) };
    this.nodes.push(node);
  }
}

// A vertex is where a link can start or end: a node, or one of a subgraph's two edges.

import {
  app,
  type LGraph,
  type LGraphNode,
  type LocalId,
  type NodeClass,
  type Subgraph,
} from "../comfy.js";
import type { NodeId, NodeLabel } from "../wire.js";

export interface Vertex {
  graph: LGraph;
  /** The id within its graph. A subgraph's edges are `in` and `out`. */
  id: string;
  /** Names it in its workflow. Instances of one subgraph share the keys of what is inside. */
  key: string;
  /** Absent on an edge. */
  node?: LGraphNode;
}

export type NodeVertex = Required<Vertex>;

export function asSubgraph(graph: LGraph): Subgraph | undefined {
  return "inputNode" in graph ? (graph as Subgraph) : undefined;
}

/** Empty for the root graph. */
export function graphKey(graph: LGraph): string {
  return asSubgraph(graph)?.id ?? "";
}

export function graphAt(key: string): LGraph | undefined {
  return key ? app.rootGraph.subgraphs.get(key) : app.rootGraph;
}

export function keyOf(graph: string, id: string): string {
  return `${graph}/${id}`;
}

export function vertexOf(graph: LGraph, node: LGraphNode): NodeVertex {
  const id = String(node.id);
  return { graph, id, key: keyOf(graphKey(graph), id), node };
}

export function vertexAt(graph: LGraph, id: string): Vertex | undefined {
  if (asSubgraph(graph) && (id === "in" || id === "out")) {
    return { graph, id, key: keyOf(graph.id, id) };
  }
  const node = graph.getNodeById(id);
  return node ? vertexOf(graph, node) : undefined;
}

export function edgesOf(graph: LGraph): Vertex[] {
  return asSubgraph(graph) ? ["in", "out"].flatMap((id) => vertexAt(graph, id) ?? []) : [];
}

/** The vertex id that a link's `origin_id` stands for. */
export function originId(graph: LGraph, id: LocalId): string {
  return String(id) === String(asSubgraph(graph)?.inputNode.id) ? "in" : String(id);
}

export function typeOf({ id, node }: Vertex): string {
  if (node) return node.type || (node.last_serialization?.type ?? "");
  return id === "in" ? "SubgraphInput" : "SubgraphOutput";
}

export function titleOf(vertex: Vertex): string {
  return String(vertex.node?.title || typeOf(vertex));
}

/** The subgraph nodes through which `graph` is first reached from the root. */
export function hostsOf(graph: LGraph): NodeVertex[] | undefined {
  const searched = new Set<LGraph>();
  const search = (from: LGraph): NodeVertex[] | undefined => {
    if (from === graph) return [];
    if (searched.has(from)) return undefined;
    searched.add(from);
    for (const node of from.nodes) {
      const rest = node.subgraph && search(node.subgraph);
      if (rest) return [vertexOf(from, node), ...rest];
    }
    return undefined;
  };
  return search(app.rootGraph);
}

export function pathOf(graph: LGraph, id: string): NodeId {
  return [...(hostsOf(graph) ?? []).map((host) => host.id), id].join(":");
}

export function labelOf(vertex: Vertex): NodeLabel {
  return { id: pathOf(vertex.graph, vertex.id), title: titleOf(vertex), type: typeOf(vertex) };
}

/** How a sentence names a node: `KSampler #3`. */
export function nameOf(vertex: Vertex): string {
  return `${titleOf(vertex)} #${pathOf(vertex.graph, vertex.id)}`;
}

const FRONTEND_TYPES = new Set(["Note", "MarkdownNote", "Reroute", "PrimitiveNode"]);

/** Whether a pack supplies the node, so that its script may do anything. */
export function isScripted(node: LGraphNode | undefined): boolean {
  if (!node || node.subgraph || node.last_serialization || FRONTEND_TYPES.has(node.type))
    return false;
  return !isStock(node.constructor);
}

/** Whether ComfyUI's own backend supplies the type. */
export function isStock(type: NodeClass | undefined): boolean {
  return type?.nodeData?.python_module?.startsWith("custom_nodes") === false;
}

/** A pack's node that is fed, gives nothing and shows nothing hands what it is fed to open inputs. */
export function isBroadcaster(node: LGraphNode): boolean {
  const isSilent = node.outputs.length === 0 && !node.constructor.nodeData?.output_node;
  return isSilent && node.inputs.length > 0 && isScripted(node);
}

// A node as plain data, and back again.

import {
  type LGraph,
  type LGraphNode,
  LiteGraph,
  type SavedNode,
  type SavedSubgraph,
  type Subgraph,
} from "../comfy.js";
import { copyJson } from "../graph/json.js";

export function saveNode(node: LGraphNode): SavedNode {
  return copyJson(node.serialize());
}

/** Adds a node as loading a workflow does, but without its links. Without `id` it gets a new one. */
export function addSavedNode(graph: LGraph, original: SavedNode, id?: string): LGraphNode {
  const saved = copyJson(original);
  for (const input of saved.inputs ?? []) input.link = null;
  for (const output of saved.outputs ?? []) output.links = null;
  // A stand-in is saved just as it was loaded, links and all.
  const node = LiteGraph.createNode(saved.type) ?? standInFor(copyJson(id ? original : saved));
  if (id !== undefined) node.id = id;
  graph.add(node);
  node.configure({ ...saved, id: node.id });
  return node;
}

function standInFor(saved: SavedNode): LGraphNode {
  const node = new LiteGraph.LGraphNode("", saved.type);
  node.last_serialization = saved;
  node.has_errors = true;
  return node;
}

/** The subgraphs that a node stands for, innermost first. They go when their last node does. */
export function saveDefinitions(node: LGraphNode): SavedSubgraph[] {
  const seen = new Set<Subgraph>();
  const visit = ({ subgraph }: LGraphNode): SavedSubgraph[] => {
    if (!subgraph || seen.has(subgraph)) return [];
    seen.add(subgraph);
    return [...subgraph.nodes.flatMap(visit), copyJson(subgraph.asSerialisable())];
  };
  return visit(node);
}

export function addMissingDefinitions(root: LGraph, definitions: SavedSubgraph[]): void {
  const missing = copyJson(definitions.filter(({ id }) => !root.subgraphs.has(id)));
  if (root.createSubgraphs) root.createSubgraphs(missing);
  else for (const saved of missing) root.createSubgraph(saved).configure(saved);
  const inner = missing.flatMap(({ id }) => root.subgraphs.get(id)?.nodes ?? []);
  for (const node of inner) node.onGraphConfigured?.();
  for (const node of inner) node.onAfterGraphConfigured?.();
}

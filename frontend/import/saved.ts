// A workflow file before it is loaded.

import { LiteGraph, type SavedNode } from "../comfy.js";

/** A plan holds no more steps than this, and loading more would freeze the page. */
const MOST_NODES = 5000;

export interface SavedWorkflow {
  id?: string;
  nodes?: { type: string }[];
  definitions?: { subgraphs?: SavedWorkflow[] };
  /** Legacy group nodes are defined here, by name. */
  extra?: { groupNodes?: Record<string, { nodes?: SavedNode[] }> };
}

/** The workflow, then every subgraph that it defines. */
function graphsOf(saved: SavedWorkflow): SavedWorkflow[] {
  return [saved, ...(saved.definitions?.subgraphs ?? []).flatMap(graphsOf)];
}

/** The frontend keys its stores and node types by these ids, and an open workflow may have the same. */
export function withOwnIds(saved: SavedWorkflow): SavedWorkflow {
  const [, ...subgraphs] = graphsOf(saved);
  checkSize(saved, new Map(subgraphs.map((subgraph) => [subgraph.id, subgraph])));
  const ids = new Map(subgraphs.map(({ id }) => [id, LiteGraph.uuidv4()]));
  for (const graph of [saved, ...subgraphs]) {
    graph.id = (graph !== saved && ids.get(graph.id)) || LiteGraph.uuidv4();
    for (const node of graph.nodes ?? []) node.type = ids.get(node.type) ?? node.type;
  }
  return saved;
}

export function nodeTypesOf(saved: SavedWorkflow): string[] {
  const graphs = graphsOf(saved);
  const own = new Set(graphs.map(({ id }) => id));
  const holders = [...graphs, ...Object.values(saved.extra?.groupNodes ?? {})];
  const types = holders.flatMap(({ nodes = [] }) => nodes.map(({ type }) => type));
  return types.filter((type) => !own.has(type));
}

/** Counts each instance's insides, so a subgraph that holds itself runs into the limit too. */
function checkSize(root: SavedWorkflow, subgraphs: Map<unknown, SavedWorkflow>): void {
  const graphs = [root];
  let count = 0;
  for (const { nodes = [] } of graphs) {
    count += nodes.length;
    if (count > MOST_NODES) {
      throw new Error(`with its subgraphs opened it has over ${MOST_NODES} nodes, the limit`);
    }
    for (const { type } of nodes) {
      const subgraph = subgraphs.get(type);
      if (subgraph) graphs.push(subgraph);
    }
  }
}

// Records what an edit does to the whole workflow, with all that scripts do in answer.
//
// A sweep of the ledger misses nothing, but costs as much as the workflow is large. So the journal
// also notes which nodes were reached for, and between sweeps looks at those alone.

import { app, type LGraph, type LGraphNode, LiteGraph } from "../comfy.js";
import { saveDefinitions, saveNode } from "../edit/saved.js";
import { feedsOf, sourcesOf } from "../graph/links.js";
import { isScripted, type NodeVertex, type Vertex, vertexAt, vertexOf } from "../graph/vertex.js";
import { drawUnseen } from "../hooks/first-draw.js";
import { intercept } from "../hooks/intercept.js";
import { finishTimers } from "../hooks/timers.js";
import type { Changes } from "./changes.js";
import { glance, remains, sweep } from "./ledger.js";
import { keepPlaceholdersSaved } from "./placeholders.js";

let open: Journal | undefined;

export function isRecording(): boolean {
  return open !== undefined;
}

export class Journal {
  readonly #suspects = new Map<string, Vertex>();
  readonly #furnished = new Set<LGraph>();
  /** The nodes of packs that were reached for since scripts last settled. */
  readonly #stirred = new Set<LGraphNode>();

  /** While `work` runs, litegraph tells the journal what it links, unlinks, adds and removes. */
  async during<T>(work: () => Promise<T>): Promise<T> {
    const outer = open;
    open = this;
    try {
      return await work();
    } finally {
      open = outer;
    }
  }

  get hasStirredScripts(): boolean {
    return this.#stirred.size > 0;
  }

  watch(vertex: Vertex): void {
    this.#suspects.set(vertex.key, vertex);
    if (vertex.node && isScripted(vertex.node)) this.#stirred.add(vertex.node);
  }

  watchSources(vertex: Vertex): void {
    for (const source of [vertex, ...sourcesOf(vertex)]) this.watch(source);
  }

  watchTargets(vertex: Vertex): void {
    for (const target of [vertex, ...feedsOf(vertex).map(({ to }) => to)]) this.watch(target);
  }

  watchFurniture(graph: LGraph): void {
    this.#furnished.add(graph);
  }

  /** Call before taking a node apart. */
  preserve(vertex: NodeVertex): void {
    const { graph, key, node } = vertex;
    this.watchSources(vertex);
    this.watchTargets(vertex);
    // Nodes are revived in the opposite order, each into its place.
    this.#suspects.delete(key);
    this.#suspects.set(key, vertex);
    const known = remains.get(node) ?? {
      saved: saveNode(node),
      definitions: saveDefinitions(node),
    };
    remains.set(node, { ...known, index: graph.nodes.indexOf(node) });
  }

  /** Lets scripts finish what they have put off, or would do when a node is drawn. */
  async settle(): Promise<void> {
    await finishTimers();
    const stirred = [...this.#stirred].filter((node) => node.graph);
    for (const node of stirred) drawUnseen(node);
    if (stirred.length > 0) await finishTimers();
    for (const node of stirred) if (node.graph) this.watch(vertexOf(node.graph, node));
    this.#stirred.clear();
  }

  /** What has changed about all that was reached for. */
  glance(): Changes {
    const changes = glance([...this.#suspects.values()], [...this.#furnished]);
    this.#suspects.clear();
    this.#furnished.clear();
    keepPlaceholdersSaved(changes);
    return changes;
  }

  /** All that has changed. */
  sweep(): Changes {
    const [near, far] = [this.glance(), sweep()];
    keepPlaceholdersSaved(far);
    return {
      nodes: [...near.nodes, ...far.nodes],
      links: [...near.links, ...far.links],
      pieces: [...near.pieces, ...far.pieces],
    };
  }
}

/** Scripts also wire up nodes that are in no graph, or in a scratch one. */
function whileOpen(node: LGraphNode, note: (journal: Journal, vertex: NodeVertex) => void): void {
  const { graph } = node;
  if (!open || graph?.rootGraph !== app.rootGraph || graph.getNodeById(node.id) !== node) return;
  if (graph.reroutes.size > 0) open.watchFurniture(graph);
  note(open, vertexOf(graph, node));
}

/** Also the node that feeds the input, which hears when its link goes. */
function watchInput(journal: Journal, vertex: NodeVertex, input: unknown): void {
  const link = typeof input === "number" && Node.prototype.getInputLink.call(vertex.node, input);
  const source = link && vertexAt(vertex.graph, String(link.origin_id));
  for (const end of [vertex, source]) if (end) journal.watch(end);
}

const { LGraph: Graph, LGraphNode: Node } = LiteGraph;

intercept(Node.prototype, "connectSlots", (connect, from, _output, to, input) => {
  whileOpen(from, (journal, vertex) => journal.watch(vertex));
  whileOpen(to, (journal, vertex) => watchInput(journal, vertex, to.inputs.indexOf(input)));
  return connect();
});

intercept(Node.prototype, "disconnectInput", (disconnect, node, input) => {
  whileOpen(node, (journal, vertex) => watchInput(journal, vertex, input));
  return disconnect();
});

intercept(Node.prototype, "disconnectOutput", (disconnect, node) => {
  whileOpen(node, (journal, vertex) => journal.watchTargets(vertex));
  return disconnect();
});

intercept(Graph.prototype, "remove", (remove, graph, item) => {
  if (item instanceof Node) whileOpen(item, (journal, vertex) => journal.preserve(vertex));
  else open?.watchFurniture(graph);
  return remove();
});

intercept(Graph.prototype, "add", (add, graph, item) => {
  try {
    return add();
  } finally {
    if (item instanceof Node) whileOpen(item, (journal, vertex) => journal.watch(vertex));
    else open?.watchFurniture(graph);
  }
});

// Records what one step does, side effects included, by reading each node before and after.

import { app, type LGraph, type LGraphGroup, type LGraphNode, LiteGraph } from "../comfy.js";
import { saveDefinitions, saveNode } from "../edit/saved.js";
import { sameJson } from "../graph/json.js";
import { feedsOf, sourcesOf } from "../graph/links.js";
import {
  edgesOf,
  graphKey,
  type NodeVertex,
  titleOf,
  typeOf,
  type Vertex,
  vertexAt,
  vertexOf,
} from "../graph/vertex.js";
import { birthAt } from "../hooks/births.js";
import { intercept } from "../hooks/intercept.js";
import { runClock } from "../hooks/seeds.js";
import type { Changes, GroupChange, NodeChange, Remains } from "./changes.js";
import { type Facts, factsOf } from "./facts.js";

interface Entry {
  vertex: Vertex;
  graph: string;
  /** Absent on what the step makes. */
  before?: Facts;
  remains?: Remains;
  owns?: string;
}

let open: Journal | undefined;

export class Journal {
  readonly #entries = new Map<string, Entry>();
  readonly #groups: [LGraph, LGraphGroup][] = [];

  /** While `edit` runs, nodes that litegraph links, unlinks, adds or removes are watched unasked. */
  record(edit: () => void): void {
    open = this;
    try {
      edit();
    } finally {
      open = undefined;
    }
  }

  /** Call before changing anything about `vertex`. */
  watch(vertex: Vertex): void {
    if (!this.#entries.has(vertex.key)) this.#enter(vertex, factsOf(vertex));
  }

  /** A primitive loses its widget with its last link, and a reroute its type. */
  watchInputs(vertex: Vertex): void {
    this.watch(vertex);
    for (const source of sourcesOf(vertex)) if (source.node?.isVirtualNode) this.watch(source);
  }

  watchOutputs(vertex: Vertex): void {
    this.watch(vertex);
    for (const { to } of feedsOf(vertex)) this.watch(to);
  }

  /** Call before taking a node apart. */
  preserve(vertex: NodeVertex): void {
    this.watchInputs(vertex);
    this.watchOutputs(vertex);
    const { graph, key, node } = vertex;
    const entry = this.#entries.get(key);
    if (!entry) return;
    entry.remains ??= { saved: saveNode(node), definitions: saveDefinitions(node), index: 0 };
    entry.remains.index = graph.nodes.indexOf(node);
    this.#entries.delete(key);
    this.#entries.set(key, entry);
  }

  added(vertex: Vertex): void {
    if (!this.#entries.has(vertex.key)) this.#enter(vertex, undefined);
  }

  addedGroup(graph: LGraph, group: LGraphGroup): void {
    this.#groups.push([graph, group]);
  }

  folded(members: Vertex[], into: NodeVertex): void {
    for (const { key } of members) {
      const remains = this.#entries.get(key)?.remains;
      if (remains) remains.into = into.id;
    }
    const [host, subgraph] = [this.#entries.get(into.key), into.node.subgraph];
    if (!host || !subgraph) return;
    host.owns = subgraph.id;
    for (const { key } of [
      ...edgesOf(subgraph),
      ...subgraph.nodes.map((node) => vertexOf(subgraph, node)),
    ]) {
      this.#entries.delete(key);
    }
    for (const edge of edgesOf(subgraph)) this.added(edge);
    for (const node of subgraph.nodes) this.added(vertexOf(subgraph, node));
  }

  changes(): Changes {
    const groups = this.#groups.map(([graph, { id, title, color }]): GroupChange => {
      return { graph: graphKey(graph), id, title, color };
    });
    return { nodes: [...this.#entries.values()].flatMap((entry) => changeOf(entry) ?? []), groups };
  }

  #enter(vertex: Vertex, before: Facts | undefined): void {
    this.#entries.set(vertex.key, { vertex, graph: graphKey(vertex.graph), before });
  }
}

function changeOf({ vertex, graph, before, remains, owns }: Entry): NodeChange | undefined {
  const present = vertexAt(vertex.graph, vertex.id)?.node === vertex.node;
  if (!present && !(before && remains)) return undefined;
  const after = present ? factsOf(vertex) : undefined;
  const differing = [...new Set([...(before?.keys() ?? []), ...(after?.keys() ?? [])])].filter(
    (key) => !sameJson(before?.get(key), after?.get(key)),
  );
  if (before && after && differing.length === 0) return undefined;
  return {
    graph,
    id: vertex.id,
    birth: birthAt(vertex.key),
    type: typeOf(vertex),
    title: titleOf(vertex),
    facts: Object.fromEntries(
      differing.map((key) => [key, { old: before?.get(key), new: after?.get(key) }]),
    ),
    ...(!before && { made: true }),
    ...(owns && { owns }),
    ...(!present && { removed: remains }),
    clock: runClock(),
  };
}

/** Scripts also wire up nodes that are in no graph, or in a scratch one. */
function onCanvas(node: LGraphNode): NodeVertex | undefined {
  const { graph } = node;
  const placed = graph?.rootGraph === app.rootGraph && graph.getNodeById(node.id) === node;
  return placed ? vertexOf(graph, node) : undefined;
}

function whileOpen(node: LGraphNode, note: (journal: Journal, vertex: NodeVertex) => void): void {
  const vertex = open && onCanvas(node);
  if (open && vertex) note(open, vertex);
}

const { LGraph: Graph, LGraphNode: Node } = LiteGraph;

intercept(Node.prototype, "connectSlots", (connect, from, _output, to) => {
  whileOpen(from, (journal, vertex) => journal.watch(vertex));
  whileOpen(to, (journal, vertex) => journal.watchInputs(vertex));
  return connect();
});

intercept(Node.prototype, "disconnectInput", (disconnect, node) => {
  whileOpen(node, (journal, vertex) => journal.watchInputs(vertex));
  return disconnect();
});

intercept(Node.prototype, "disconnectOutput", (disconnect, node) => {
  whileOpen(node, (journal, vertex) => journal.watchOutputs(vertex));
  return disconnect();
});

intercept(Graph.prototype, "remove", (remove, _graph, item) => {
  if (item instanceof Node) whileOpen(item, (journal, vertex) => journal.preserve(vertex));
  return remove();
});

intercept(Graph.prototype, "add", (add, graph, item) => {
  try {
    return add();
  } finally {
    if (item instanceof Node) whileOpen(item, (journal, vertex) => journal.added(vertex));
    else if (graph.groups.includes(item)) open?.addedGroup(graph, item);
  }
});

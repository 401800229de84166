// What an op has at hand while its step is applied.

import { app, type LGraph, type LGraphNode, type SavedNode } from "../comfy.js";
import { saveNode } from "../edit/saved.js";
import { follow, idsOf } from "../graph/paths.js";
import { isScripted, type NodeVertex, type Vertex, vertexOf } from "../graph/vertex.js";
import { birthAt } from "../hooks/births.js";
import type { NetChanges } from "../journal/changes.js";
import type { Journal } from "../journal/journal.js";
import type { Applied, NodeId, Op } from "../wire.js";
import type { PlanSoFar } from "./expectations.js";
import { StepFailure, stale } from "./failure.js";
import { Shown } from "./shown.js";

export type OpOf<Name extends Op["op"]> = Extract<Op, { op: Name }>;

export class Step {
  readonly journal: Journal;
  readonly result: Applied;
  /** What the ops were asked to change. */
  readonly shown = new Shown();
  /** The nodes that the step put on the canvas. */
  readonly nodes: LGraphNode[] = [];
  /** The scripted nodes that the step works on, by key, as they were saved before it. */
  readonly saved = new Map<string, { vertex: NodeVertex; saved: SavedNode }>();
  /** Run once scripts have settled, with whether the workflow is as it was. Each may throw. */
  readonly checks: ((isUnchanged: boolean) => void)[] = [];
  /** The subgraph that the step made, with the nodes that went into it. */
  fold?: { host: NodeVertex; members: Vertex[] };
  /** A script may go on working for a moment, where nothing can hurry it. */
  mayGoOn = false;
  /** It was tried a moment ago, and found a script's node out of date. */
  readonly isRetry: boolean;
  /** What the plan's earlier steps have changed. */
  readonly earlier: NetChanges;
  readonly #made: Record<string, string>;

  constructor(index: number, { made, net }: PlanSoFar, journal: Journal, isRetry: boolean) {
    this.result = { index, adjusted: [], unplanned: [] };
    this.#made = made;
    this.earlier = net;
    this.journal = journal;
    this.isRetry = isRetry;
  }

  /** The subgraph nodes on the way are watched too, since they mirror what is inside. */
  vertex(path: NodeId): Vertex {
    const ids = idsOf(path, this.#made);
    const { found, missing } = follow(ids);
    const vertex = found.at(-1);
    if (missing || !vertex) throw stale(`Node #${ids.join(":")} was deleted`);
    for (const each of found) this.journal.watch(each);
    const { key, node } = vertex;
    if (node && isScripted(node) && !this.saved.has(key) && !this.shown.nodes.has(key)) {
      this.saved.set(key, { vertex: { ...vertex, node }, saved: saveNode(node) });
    }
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

  /** Notes that a node is still being loaded, and so are the subgraph nodes around it. */
  noteLoading(path: NodeId): void {
    for (const { key } of follow(idsOf(path, this.#made)).found) this.shown.loading.add(key);
  }

  /** The id of something that an earlier step of the plan made. */
  recall(name: string): string | undefined {
    return this.#made[name];
  }

  remember(name: string, id: string): void {
    this.#made[name] = id;
  }

  /** Gives the `+N` at the end of `path` its meaning. */
  made(path: NodeId, { id, key, node }: NodeVertex): void {
    this.#made[path.slice(path.lastIndexOf(":") + 1)] = id;
    this.result.node = { id: idsOf(path, this.#made).join(":"), birth: birthAt(key) };
    this.shown.nodes.add(key);
    this.nodes.push(node);
  }

  /** The same for a `+N.id`, of which one step has many. */
  unpacked(path: NodeId, { id, key }: NodeVertex): void {
    const name = path.slice(path.lastIndexOf(":") + 1);
    this.#made[name] = id;
    this.result.unpacked ??= [];
    this.result.unpacked.push([
      name,
      { id: idsOf(path, this.#made).join(":"), birth: birthAt(key) },
    ]);
    this.shown.nodes.add(key);
  }

  madeGroup(name: string, id: number): void {
    this.#made[`group ${name}`] = String(id);
  }

  groupId(name: string): string {
    return this.#made[`group ${name}`] ?? name;
  }
}

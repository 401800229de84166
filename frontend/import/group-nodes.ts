// Legacy group nodes. The frontend's own extension turns them into subgraphs as a workflow loads.

import {
  app,
  type LGraph,
  type LGraphNode,
  LiteGraph,
  type SavedNode,
  storeCalled,
} from "../comfy.js";
import { shadowed } from "../hooks/shadow.js";
import type { SavedWorkflow } from "./saved.js";

const PREFIX = /^workflow[>/]/;

function extension() {
  return app.extensions.find(({ name }) => name === "Comfy.GroupNode");
}

/** Runs `load` while the types of the workflow's group nodes exist. */
export async function withGroupTypes<T>(saved: SavedWorkflow, load: () => T): Promise<T> {
  if (!saved.nodes?.some(({ type }) => PREFIX.test(type))) return load();
  const types = LiteGraph.registered_node_types;
  const names = Object.keys(saved.extra?.groupNodes ?? {}).map((name) => `workflow>${name}`);
  const earlier = new Map(names.map((name) => [name, types[name]]));
  try {
    await extension()?.beforeConfigureGraph?.(saved, []);
    return load();
  } finally {
    const library = storeCalled<{ removeNodeDef?(name: string): void }>("nodeDef");
    for (const [name, type] of earlier) {
      if (type) types[name] = type;
      else if (delete types[name]) library?.removeNodeDef?.(name);
    }
  }
}

/** `graph` must stand in for the app's. */
export function convertGroupNodes(graph: LGraph): void {
  const isGroup = (node: LGraphNode) => PREFIX.test(node.type) && !node.last_serialization;
  if (!graph.nodes.some(isGroup)) return;
  const known = new Set(graph.nodes);
  // The extension pastes a group's nodes onto the canvas, and finds them in its selection.
  const pasteboard = {
    graph,
    graph_mouse: [0, 0],
    selected_nodes: {},
    emitBeforeChange() {},
    emitAfterChange() {},
    selectNodes(nodes: LGraphNode[]) {
      pasteboard.selected_nodes = Object.fromEntries(nodes.map((node) => [node.id, node]));
    },
  };
  const canvas = new Proxy(app.canvas, {
    get: (real, name) => Reflect.get(name in pasteboard ? pasteboard : real, name),
  });
  shadowed(app, { canvas }, () => extension()?.afterConfigureGraph?.([]));
  if (graph.nodes.some(isGroup)) {
    throw new Error("it has group nodes, which this frontend does not convert to subgraphs");
  }
  // The frontend promotes a new subgraph's widgets when the canvas tells of it.
  for (const subgraphNode of graph.nodes.filter((node) => node.subgraph && !known.has(node))) {
    app.canvas.canvas.dispatchEvent(
      new CustomEvent("subgraph-converted", { detail: { subgraphNode } }),
    );
  }
}

/** The nodes of the group nodes in use whose types are not installed. */
export function lackingInGroups({ nodes = [], extra }: SavedWorkflow): SavedNode[] {
  const used = new Set(
    nodes.flatMap(({ type }) => (PREFIX.test(type) ? type.replace(PREFIX, "") : [])),
  );
  const groups = Object.entries(extra?.groupNodes ?? {}).filter(([name]) => used.has(name));
  const inner = groups.flatMap(([, group]) => group.nodes ?? []);
  return inner.filter(({ type }) => !Object.hasOwn(LiteGraph.registered_node_types, type));
}

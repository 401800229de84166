// The canvas as the server is told it.

import {
  app,
  type LGraph,
  type LGraphNode,
  LiteGraph,
  type LWidget,
  type Subgraph,
} from "../comfy.js";
import { birthAt } from "../hooks/births.js";
import type { Canvas, Group, Node, NodeId, Reading, Rect } from "../wire.js";
import { inputsOf, outputsOf, sourcesOf } from "./links.js";
import { pointOf, propertiesOf } from "./properties.js";
import { readingOf } from "./reading.js";
import { findSecrets } from "./secrets.js";
import { edgesOf, originId, pathOf, titleOf, typeOf, type Vertex, vertexOf } from "./vertex.js";
import { viewOf } from "./view.js";
import { widgetsOf } from "./widgets.js";

type WidgetReader = (widget: LWidget) => Reading;

export function readCanvas(around: NodeId[] | null): Canvas {
  const { mode, batchCount } = app.extensionManager.queueSettings;
  const runsByItself = mode === "change" || mode === "instant-running" || app.ui.autoQueueEnabled;
  const selected = selectedPaths();
  return {
    ...(around
      ? readAround(app.rootGraph, selected.length === 1 ? [...around, ...selected] : around)
      : readGraph(app.rootGraph)),
    selected,
    view: viewOf(),
    auto_queue: runsByItself ? Math.max(1, Math.trunc(batchCount) || 1) : null,
    vue_nodes: Boolean(LiteGraph.vueNodesMode),
    page_types: Object.entries(LiteGraph.registered_node_types)
      .filter(([, type]) => !type.nodeData)
      .map(([name]) => name),
  };
}

/** Reads any root graph, on the canvas or not. */
export function readGraph(
  root: LGraph,
  readWidget: WidgetReader = secretKeeper(root),
): { nodes: Node[]; groups: Group[] } {
  const nodes: Node[] = [];
  const visit = (graph: LGraph, prefix: string, around: LGraph[]) => {
    for (const edge of edgesOf(graph)) nodes.push(readVertex(edge, prefix, readWidget));
    for (const node of graph.nodes) {
      nodes.push(readVertex(vertexOf(graph, node), prefix, readWidget));
      if (node.subgraph && !around.includes(node.subgraph)) {
        visit(node.subgraph, `${prefix}${node.id}:`, [...around, node.subgraph]);
      }
    }
  };
  visit(root, "", []);
  return { nodes, groups: readGroups(root) };
}

function readAround(root: LGraph, ids: NodeId[]): { nodes: Node[]; groups: Group[] } {
  const wanted = new Set(ids);
  const named = root.nodes
    .filter(({ id }) => wanted.has(String(id)))
    .map((node) => vertexOf(root, node));
  const near = new Map([...named, ...named.flatMap(sourcesOf)].map((it) => [it.id, it]));
  const readWidget = secretKeeper(root);
  return { nodes: [...near.values()].map((it) => readVertex(it, "", readWidget)), groups: [] };
}

export function readGroups(graph: LGraph): Group[] {
  return graph.groups.map((group) => ({
    title: String(group.title ?? ""),
    area: { pos: pointOf(group.pos), size: pointOf(group.size) },
    color: group.color || undefined,
  }));
}

function secretKeeper(root: LGraph): WidgetReader {
  const isSecret = findSecrets(root);
  return (widget) => readingOf(widget.value, isSecret(widget));
}

function readVertex(vertex: Vertex, prefix: string, readWidget: WidgetReader): Node {
  const { graph, node } = vertex;
  const properties = node && propertiesOf(node);
  return {
    id: prefix + vertex.id,
    birth: birthAt(vertex.key),
    type: typeOf(vertex),
    title: titleOf(vertex),
    area: properties ? { pos: properties.pos, size: properties.size } : edgeArea(vertex),
    mode: properties?.mode ?? "active",
    collapsed: properties?.collapsed ?? false,
    color: properties?.color ?? undefined,
    bgcolor: properties?.bgcolor ?? undefined,
    subgraph: node?.subgraph?.id,
    widgets: [...widgetsOf(node)].map(([name, widget]) => ({
      name,
      type: String(widget.type ?? ""),
      reading: readWidget(widget),
    })),
    inputs: inputsOf(vertex).map(({ name, slot, link }) => ({
      name,
      type: String(slot.type),
      link: link
        ? { node: prefix + originId(graph, link.origin_id), output: Number(link.origin_slot) }
        : null,
    })),
    outputs: outputsOf(vertex).map(({ name, type }) => ({
      name: String(name ?? ""),
      type: String(type),
    })),
  };
}

function edgeArea({ graph, id }: Vertex): Rect {
  const { inputNode, outputNode } = graph as Subgraph;
  const { pos, size } = id === "in" ? inputNode : outputNode;
  return { pos: pointOf(pos), size: pointOf(size) };
}

function selectedPaths(): string[] {
  const { graph, selectedItems } = app.canvas;
  const prefix = graph ? pathOf(graph, "") : "";
  return [...selectedItems]
    .filter((item): item is LGraphNode => item instanceof LiteGraph.LGraphNode)
    .map((node) => prefix + node.id);
}

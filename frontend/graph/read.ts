// The canvas as the server is told it.

import {
  app,
  type Box,
  type LGraph,
  type LGraphNode,
  LiteGraph,
  type LWidget,
  type Subgraph,
} from "../comfy.js";
import { birthAt } from "../hooks/births.js";
import { anyTypeHasChanged, isOutdated } from "../types/versions.js";
import type { Canvas, Group, Node, Reading, Rect } from "../wire.js";
import { inputsOf, outputsOf } from "./links.js";
import { pointOf, propertiesOf } from "./properties.js";
import { readingOf } from "./reading.js";
import { secretsIn } from "./secrets.js";
import {
  edgesOf,
  isScripted,
  originId,
  pathOf,
  titleOf,
  typeOf,
  type Vertex,
  vertexOf,
} from "./vertex.js";
import { viewOf } from "./view.js";
import { buttonsOf, widgetsOf } from "./widgets.js";

export interface Reader {
  widget(widget: LWidget): Reading;
  setting(name: string, value: unknown): Reading;
}

/** Properties that say where a node came from, which one with a type says for itself. */
const BOOKKEEPING = ["Node name for S&R", "cnr_id", "aux_id", "ver"];

const MODEL_FILE = /^[^\n:]{1,250}\.(safetensors|sft|gguf|ckpt|pt|pth|bin|onnx)$/;

export function secretKeeper(isSecret: (widget: LWidget) => boolean): Reader {
  return {
    widget: (widget) => readingOf(widget.value, isSecret(widget)),
    setting: (name, value) => readingOf(value, secretsIn(name, value).length > 0),
  };
}

/** All but the nodes. */
export function readSurroundings(): Omit<Canvas, "nodes"> {
  const { mode, batchCount } = app.extensionManager.queueSettings;
  const runsByItself = mode === "change" || mode === "instant-running" || app.ui.autoQueueEnabled;
  return {
    groups: readAllGroups(app.rootGraph),
    selected: selectedPaths(),
    view: viewOf(),
    auto_queue: runsByItself ? Math.max(1, Math.trunc(batchCount) || 1) : null,
    vue_nodes: Boolean(LiteGraph.vueNodesMode),
    page_types: pageTypes(),
    outdated: outdatedPaths(),
  };
}

function outdatedPaths(): string[] {
  const paths: string[] = [];
  if (anyTypeHasChanged()) {
    walk(
      app.rootGraph,
      ({ id, node }, prefix) => node && isOutdated(node) && paths.push(prefix + id),
    );
  }
  return paths;
}

/** The types that ComfyUI's catalog lacks. */
export function pageTypes(): string[] {
  const types = LiteGraph.registered_node_types;
  return Object.keys(types).filter((name) => !types[name]?.nodeData);
}

/** Calls `visit` for each vertex of a root graph and, under each instance, of its subgraphs. */
export function walk(root: LGraph, visit: (vertex: Vertex, prefix: string) => void): void {
  const enter = (graph: LGraph, prefix: string, around: LGraph[]) => {
    for (const edge of edgesOf(graph)) visit(edge, prefix);
    for (const node of graph.nodes) {
      visit(vertexOf(graph, node), prefix);
      if (node.subgraph && !around.includes(node.subgraph)) {
        enter(node.subgraph, `${prefix}${node.id}:`, [...around, node.subgraph]);
      }
    }
  };
  enter(root, "", []);
}

export function readAllGroups(graph: LGraph, parent?: string, around: LGraph[] = []): Group[] {
  const inner = graph.nodes.flatMap(({ id, subgraph }) =>
    subgraph && !around.includes(subgraph)
      ? readAllGroups(subgraph, parent ? `${parent}:${id}` : String(id), [...around, subgraph])
      : [],
  );
  return [...readGroups(graph).map((group) => ({ ...group, parent })), ...inner];
}

export function readGroups(graph: LGraph): Group[] {
  return graph.groups.map((group) => ({
    id: group.id | 0,
    pinned: Boolean(group.pinned),
    title: String(group.title ?? ""),
    area: { pos: pointOf(group.pos), size: pointOf(group.size) },
    color: group.color || undefined,
  }));
}

export function readVertex(vertex: Vertex, prefix: string, reader: Reader): Node {
  const { graph, node } = vertex;
  const properties = node && propertiesOf(node);
  const isPlaceholder = !!node?.last_serialization;
  // The label of an input of ComfyUI's is its name in the person's language.
  const hasSocket = (widget: LWidget) =>
    !isScripted(node) || node?.inputs.some(({ name }) => name === widget.name);
  return {
    id: prefix + vertex.id,
    birth: birthAt(vertex.key),
    type: typeOf(vertex),
    title: titleOf(vertex),
    area: properties ? { pos: properties.pos, size: properties.size } : edgeArea(vertex),
    bounds: node ? oddBounds(node) : edgeArea(vertex),
    pinned: Boolean(node?.flags.pinned),
    mode: properties?.mode ?? "active",
    collapsed: properties?.collapsed ?? false,
    color: properties?.color ?? undefined,
    bgcolor: properties?.bgcolor ?? undefined,
    subgraph: node?.subgraph?.id,
    widgets: [...widgetsOf(node)].map(([name, widget]) => ({
      name,
      type: String(widget.type ?? ""),
      reading: reader.widget(widget),
      label:
        widget.label && widget.label !== name && !hasSocket(widget)
          ? String(widget.label)
          : undefined,
    })),
    buttons: [...buttonsOf(node).keys()],
    settings: Object.entries(node?.properties ?? {})
      .filter(
        ([name, value]) => value !== undefined && (isPlaceholder || !BOOKKEEPING.includes(name)),
      )
      .map(([name, value]) => [name, reader.setting(name, value)]),
    is_virtual: !!node?.isVirtualNode,
    is_placeholder: isPlaceholder,
    saved_models: modelsIn(node?.last_serialization?.widgets_values),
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

function oddBounds(node: LGraphNode): Rect | undefined {
  if (!node.flags.collapsed && !node.title_mode && !LiteGraph.vueNodesMode) return undefined;
  const box: Box = [0, 0, 0, 0];
  node.measure(box, app.canvas.ctx);
  return { pos: pointOf([box[0], box[1]]), size: pointOf([box[2], box[3]]) };
}

/** A row of a LoRA stack that is switched off needs no file. */
function modelsIn(value: unknown): string[] {
  if (typeof value === "string") return MODEL_FILE.test(value) ? [value] : [];
  if (typeof value !== "object" || !value || Reflect.get(value, "on") === false) return [];
  return Object.values(value).flatMap(modelsIn);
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

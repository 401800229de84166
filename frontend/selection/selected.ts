// The selection as it is, with whole values. This never leaves the page: see `snapshot.ts`.

import {
  app,
  type LGraph,
  type LGraphNode,
  LiteGraph,
  type LLink,
  type LWidget,
} from "../comfy.js";
import { toJson } from "../graph/json.js";
import { feedsOf, inputsOf, outputsOf } from "../graph/links.js";
import { type NodeVertex, originId, pathOf, titleOf, typeOf, vertexOf } from "../graph/vertex.js";
import { widgetsOf } from "../graph/widgets.js";
import { birthAt } from "../hooks/births.js";
import type { JsonValue, Workflow } from "../wire.js";

export type LinkRow = {
  link_id: string;
  origin_id: string;
  origin_slot: number;
  target_id: string;
  target_slot: number;
  type: string;
};

export interface NodeDetail {
  comfyClass: string | null;
  type: string;
  mode: number;
  /** A value that JSON cannot hold is `undefined`. */
  widgets: { name: string; type: string; value: JsonValue | undefined }[];
  inputs: { name: string; type: string; link: LinkRow | null }[];
  outputs: { name: string; type: string; links: LinkRow[] }[];
}

/** Two of these are equal exactly when nothing has changed that an agent could be acting on. */
export interface Selected {
  workflow: Workflow & { id: string };
  nodes: { id: string; birth: number; title: string }[];
  /** Present when there is just one node. */
  detail?: NodeDetail;
}

/** Groups and reroute dots can be selected too, and are no nodes. */
export function selectedNodes(): NodeVertex[] {
  const { graph, selectedItems } = app.canvas;
  if (!graph) return [];
  return [...selectedItems]
    .filter((item): item is LGraphNode => item instanceof LiteGraph.LGraphNode && !!item.graph)
    .map((node) => vertexOf(graph, node));
}

export function readSelected(workflow: Workflow, vertices: NodeVertex[]): Selected {
  const [first] = vertices;
  const prefix = first ? pathOf(first.graph, "") : "";
  return {
    workflow: { ...workflow, id: app.rootGraph.id },
    nodes: vertices.map((vertex) => ({
      id: prefix + vertex.id,
      birth: birthAt(vertex.key),
      title: titleOf(vertex),
    })),
    detail: first && vertices.length === 1 ? detailOf(first, prefix) : undefined,
  };
}

function detailOf(vertex: NodeVertex, prefix: string): NodeDetail {
  const { graph, node } = vertex;
  const feeds = feedsOf(vertex);
  return {
    comfyClass: node.comfyClass ?? null,
    type: typeOf(vertex),
    mode: node.mode,
    widgets: [...widgetsOf(node)].map(([name, widget]) => ({
      name,
      type: String(widget.type ?? ""),
      value: jsonIn(widget),
    })),
    inputs: inputsOf(vertex).map(({ name, slot, link }) => ({
      name,
      type: String(slot.type),
      link: link ? rowOf(link, graph, prefix, vertex.id) : null,
    })),
    outputs: outputsOf(vertex).map(({ name, type }, index) => ({
      name: String(name ?? ""),
      type: String(type),
      links: feeds
        .filter(({ link }) => Number(link.origin_slot) === index)
        .map(({ link, to }) => rowOf(link, graph, prefix, to.id)),
    })),
  };
}

function rowOf(link: LLink, graph: LGraph, prefix: string, target: string): LinkRow {
  return {
    link_id: String(link.id),
    origin_id: prefix + originId(graph, link.origin_id),
    origin_slot: Number(link.origin_slot),
    target_id: prefix + target,
    target_slot: Number(link.target_slot),
    type: String(link.type),
  };
}

/** A custom widget may hold anything. JSON would pass an element or a map off as `{}`. */
function jsonIn({ value }: LWidget): JsonValue | undefined {
  const isObject = typeof value === "object" && value !== null && !Array.isArray(value);
  const isForeign = isObject && Object.prototype.toString.call(value) !== "[object Object]";
  return isForeign ? undefined : toJson(value);
}

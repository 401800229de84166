// A node as plain data, and back again.

import {
  app,
  type LGraph,
  type LGraphNode,
  LiteGraph,
  type LWidget,
  type SavedNode,
  type SavedSubgraph,
  type Subgraph,
} from "../comfy.js";
import { copyJson } from "../graph/json.js";
import { type LinkFact, linksInto, linksOutOf } from "../graph/links.js";
import { isScripted, type NodeVertex } from "../graph/vertex.js";
import { unnumbered } from "../graph/widgets.js";
import { withoutBirths } from "../hooks/births.js";
import { shadowed } from "../hooks/shadow.js";
import { createAsSaved } from "../types/versions.js";
import { keepingDots } from "./furniture.js";
import { cut, tie } from "./links.js";

export function saveNode(node: LGraphNode): SavedNode {
  return copyJson(node.serialize());
}

/** As Ctrl+C saves it: a script may leave out what must not be there twice. */
export function saveCopy(node: LGraphNode): SavedNode {
  return saveNode((isScripted(node) && node.clone()) || node);
}

/** Adds a node as Ctrl+V does, without its links. Its script may make it differ from its original. */
export function pasteNode(graph: LGraph, saved: SavedNode): LGraphNode {
  const node = addBlank(graph, unlinked(saved));
  node.configure({ ...unlinked(saved), id: node.id });
  return node;
}

/** Adds a node as loading a workflow does, but without its links. Without `id` it gets a new one. */
export function loadNode(graph: LGraph, saved: SavedNode, id?: string): LGraphNode {
  const node = addBlank(graph, saved, id);
  configureAsLoading(node, saved);
  announceLoaded(node);
  return node;
}

/** The node must have no links. */
export function configureAsLoading(node: LGraphNode, saved: SavedNode): void {
  shadowed(app, { configuringGraph: true }, () => {
    node.configure({ ...unlinked(saved), id: node.id });
    if (!followsLinks(node)) node.onGraphConfigured?.();
  });
}

/** The frontend's own Primitive and Reroute take their shape from their links. */
export function followsLinks(node: LGraphNode | undefined): boolean {
  return !!node?.isVirtualNode && !node.subgraph && !isScripted(node);
}

/** A saved subgraph node, with the nodes inside called by `ids`. One that it lacks is not there. */
export function withInnerIds(original: SavedNode, ids: Map<string, string>): SavedNode {
  const saved = copyJson(original);
  const properties = (saved.properties ?? {}) as Record<string, unknown>;
  // The subgraph node itself goes by -1.
  const now = (id: unknown) => (String(id) === "-1" ? "-1" : ids.get(String(id)));
  const translate = <T>(name: string, entry: (old: T) => T | undefined) => {
    const list = properties[name];
    if (Array.isArray(list)) properties[name] = list.map(entry).filter(Boolean);
  };
  const pair = ([id, ...rest]: unknown[]) => (now(id) ? [now(id), ...rest] : undefined);
  translate("proxyWidgets", pair);
  translate<{ sourceNodeId: unknown }>("previewExposures", (it) =>
    now(it.sourceNodeId) ? { ...it, sourceNodeId: now(it.sourceNodeId) } : undefined,
  );
  // These are kept for the very reason that they name nothing.
  translate<{ originalEntry: unknown[] }>("proxyWidgetErrorQuarantine", (it) => ({
    ...it,
    originalEntry: pair(it.originalEntry) ?? it.originalEntry,
  }));
  return saved;
}

/** One extension's fault does not keep ComfyUI from loading a node. */
export function announceLoaded(node: LGraphNode): void {
  for (const extension of app.extensions) {
    try {
      extension.loadedGraphNode?.(node, app);
    } catch (error) {
      console.error(`Duddy: ${extension.name} failed on a loaded node.`, error);
    }
  }
}

/** Puts a node back where it was among the others, which is the order of drawing and of saving. */
export function reviveNode(graph: LGraph, saved: SavedNode, id: string, index: number): LGraphNode {
  const node = withoutBirths(() => loadNode(graph, saved, id));
  renumberWidgets(node, Object.keys(saved.widgets_values_named ?? {}));
  const { nodes } = graph;
  nodes.splice(index, 0, ...nodes.splice(nodes.lastIndexOf(node), 1));
  return node;
}

function renumberWidgets({ widgets = [] }: LGraphNode, names: string[]): void {
  for (const name of names.filter((name) => widgets.every((it) => it.name !== name))) {
    const isHeir = (it: LWidget) =>
      !names.includes(it.name) && unnumbered(it.name) === unnumbered(name);
    const heir = widgets.find(isHeir);
    if (heir) heir.name = name;
  }
}

/** Replaces a node by one loaded from `saved`, with the same id and links, each as `moved` has it. */
export function rebuild(
  vertex: NodeVertex,
  saved: SavedNode,
  moved = (link: LinkFact) => link,
): void {
  const { graph, id, node } = vertex;
  const links = [...linksInto(vertex), ...linksOutOf(vertex)];
  const [index, wasSelected] = [graph.nodes.indexOf(node), app.canvas.selectedItems.has(node)];
  keepingDots(graph, links, () => {
    for (const link of links) cut(graph, link, "quietly");
    graph.remove(node);
  });
  const heir = reviveNode(graph, saved, id, index);
  for (const link of links) tie(graph, moved(link), "quietly");
  if (wasSelected) app.canvas.select(heir);
}

function unlinked(original: SavedNode): SavedNode {
  const saved = copyJson(original);
  for (const input of saved.inputs ?? []) input.link = null;
  for (const output of saved.outputs ?? []) output.links = null;
  return saved;
}

function addBlank(graph: LGraph, saved: SavedNode, id?: string): LGraphNode {
  // A stand-in is saved just as it was loaded, links and all.
  const blank = id === undefined ? LiteGraph.createNode(saved.type) : createAsSaved(saved);
  const node = blank ?? standInFor(copyJson(saved));
  if (id !== undefined) node.id = id;
  graph.add(node);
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

/** The fields that litegraph itself saves. */
const COMMON_FIELDS =
  /^(id|type|pos|size|flags|order|mode|inputs|outputs|title|properties|widgets_values(_named)?|(bg|box)?color|shape|showAdvanced)$/;

/** What a node's script adds to its saved form. */
export function ownStateOf(saved: SavedNode): unknown {
  return copyJson(
    Object.fromEntries(Object.entries(saved).filter(([name]) => !COMMON_FIELDS.test(name))),
  );
}

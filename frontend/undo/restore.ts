// Carries out a verdict, as a list of small edits between which the page may draw.

import type { LGraph, LGraphNode } from "../comfy.js";
import { PUT } from "../edit/furniture.js";
import { cut, type Manner, tie } from "../edit/links.js";
import { setProperty } from "../edit/properties.js";
import { addMissingDefinitions, rebuild, reviveNode } from "../edit/saved.js";
import { reshape } from "../edit/sockets.js";
import { writeWidget } from "../edit/widgets.js";
import { copyJson, sameJson, toJson } from "../graph/json.js";
import { inputsOf } from "../graph/links.js";
import { type Properties, type PropertyName, propertiesOf } from "../graph/properties.js";
import {
  asSubgraph,
  hostsOf,
  isScripted,
  type NodeVertex,
  type Vertex,
  vertexAt,
} from "../graph/vertex.js";
import { leaveSubgraphOf } from "../graph/view.js";
import { isPreview, widgetsOf } from "../graph/widgets.js";
import { withoutBirths } from "../hooks/births.js";
import { settled } from "../hooks/settle.js";
import type { NodeChange } from "../journal/changes.js";
import { parseKey, socketsIn } from "../journal/facts.js";
import type { Reset, Verdict } from "./judge.js";

export type Edit = () => void;
type Wanted = Reset["wanted"];

/** A node's shape comes before its links, since it decides which sockets there are. */
export function editsFor(
  verdict: Verdict,
  manner: Manner,
  watch: (vertex: Vertex) => void,
): Edit[] {
  const { graph, remove, revive, resets, pieces } = verdict;
  const onEach = (act: (vertex: NodeVertex, reset: Reset) => void) =>
    resets.map((reset) => () => {
      const vertex = vertexAt(graph, reset.change.id);
      if (vertex) watch(vertex);
      if (vertex?.node) act({ ...vertex, node: vertex.node }, reset);
    });
  const put = (kind: string, comesBack: boolean) =>
    pieces
      .filter((piece) => piece.kind === kind && !!piece.old === comesBack)
      .map(
        ({ kind, id, old, index }) =>
          () =>
            PUT[kind](graph, id, old, index),
      );

  return [
    // From the last socket up, so that closing a gap moves none of the others.
    ...verdict.cut
      .toSorted((a, b) => b.to.index - a.to.index)
      .map((link) => () => cut(graph, link, manner)),
    ...remove.toReversed().map((vertex) => () => removeNode(vertex)),
    ...revive.toReversed().map((change) => () => bringBack(graph, change)),
    ...onEach((vertex, reset) => reset.needsMould && loadAgain(vertex, reset)),
    ...onEach(({ node }, { wanted }) => restoreSettings(node, wanted, manner)),
    ...onEach(({ node }, { wanted }) => restoreValues(node, wanted, manner)),
    ...(manner === "quietly" ? onEach(restoreWidgetList) : []),
    ...onEach((vertex, { wanted }) => restoreSockets(vertex, wanted)),
    ...put("loose_link", false),
    ...put("dot", true),
    ...verdict.tie
      .toSorted((a, b) => a.to.index - b.to.index)
      .map((link) => () => tie(graph, link, manner)),
    ...put("loose_link", true),
    ...put("dot", false),
    // A Primitive has its widgets only now.
    ...onEach(({ node }, { wanted }) => restoreValues(node, wanted, manner)),
    ...onEach(removePreviews),
    ...onEach(({ node }, { wanted }) => restoreLooks(node, wanted)),
    ...resets.map((reset) => () => removeAddedSlots(graph, reset)),
    ...put("group", false),
    ...put("group", true).reverse(),
    ...put("edge", true),
  ];
}

/** A script that throws spoils one edit at most, and the next look tells which. */
export function attempt(edit: Edit): void {
  try {
    settled(edit);
  } catch (error) {
    console.error("Duddy: a script failed during undo.", error);
  }
}

function removeNode({ graph, node }: NodeVertex): void {
  attempt(() => leaveSubgraphOf(node));
  attempt(() => graph.remove(node));
  if (graph.getNodeById(node.id) !== node) return;
  Object.assign(node, {
    onRemoved: undefined,
    onConnectionsChange: undefined,
    ignore_remove: false,
  });
  graph.remove(node);
}

function bringBack(graph: LGraph, { id, removed, saved }: NodeChange): void {
  if (!removed) return;
  withoutBirths(() => addMissingDefinitions(graph.rootGraph, removed.definitions));
  reviveNode(graph, saved?.old ?? removed.saved, id, removed.index);
}

function restoreSettings(node: LGraphNode, wanted: Wanted, manner: Manner): void {
  for (const [key, value] of wanted) {
    const { kind, name } = parseKey(key);
    if (kind !== "setting" || !node.properties || sameJson(toJson(node.properties[name]), value))
      continue;
    if (value === undefined) delete node.properties[name];
    else if (manner === "aloud") attempt(() => node.setProperty(name, copyJson(value)));
    else node.properties[name] = copyJson(value);
  }
}

function restoreValues(node: LGraphNode, wanted: Wanted, manner: Manner): void {
  // A choice puts its children after itself, so the list is read anew after each write.
  let widgets = [...widgetsOf(node)];
  for (let index = 0; index < widgets.length; index += 1) {
    const [name, widget] = widgets[index] ?? [];
    const value = wanted.get(`widget:${name}`);
    if (!widget) continue;
    if (value !== undefined && !sameJson(toJson(widget.value), value)) {
      const assign = () => Object.assign(widget, { value: copyJson(value) });
      attempt(manner === "aloud" ? () => writeWidget(node, widget, copyJson(value)) : assign);
      widgets = [...widgetsOf(node)];
    }
    if (widget.value === null && wanted.get(`unset:${name}`)) widget.value = undefined;
  }
}

/** For the widgets that the node's script did not add or remove by itself. */
function restoreWidgetList(vertex: NodeVertex, reset: Reset): void {
  const { wanted, mould } = reset;
  const { node } = vertex;
  const widgets = widgetsOf(node);
  const named = [...wanted].filter(([key]) => key.startsWith("widget:"));
  const lacksOne = named.some(
    ([key, value]) => value !== undefined && !widgets.has(parseKey(key).name),
  );
  if (mould && lacksOne) {
    loadAgain(vertex, reset);
  } else if (isScripted(node) || !node.isVirtualNode) {
    for (const [key, value] of named) {
      const widget = widgets.get(parseKey(key).name);
      if (widget && value === undefined) node.removeWidget(widget);
    }
  }
}

/** What the person has changed on it since is put right by the next round. */
function loadAgain(vertex: NodeVertex, { change, mould }: Reset): void {
  delete change.saved;
  if (mould) rebuild(vertex, mould);
}

function restoreSockets(vertex: NodeVertex, wanted: Wanted): void {
  for (const side of ["inputs", "outputs"] as const) {
    const sockets = wanted.get(`sockets:${side}`);
    if (sockets) reshape(vertex, side, socketsIn(sockets));
  }
}

/** A node cannot be smaller than its preview wants, even one that is empty or about to change. */
function removePreviews({ node }: NodeVertex, { wanted }: Reset): void {
  const hasChosen = [...wanted.keys()].some((key) => key.startsWith("widget:"));
  for (const preview of node.widgets?.filter(isPreview) ?? []) {
    const isNew = wanted.has(`preview:${preview.name}`) && !wanted.get(`preview:${preview.name}`);
    if (!isNew && !(hasChosen && wanted.has("property:size"))) continue;
    node.removeWidget(preview);
    Object.assign(node, { imgs: undefined, videoContainer: undefined });
    // The frontend then shows anew what the node has to show.
    if (!isNew) Object.assign(node, { images: undefined });
  }
}

function restoreLooks(node: LGraphNode, wanted: Wanted): void {
  for (const [name, now] of Object.entries(propertiesOf(node)) as [PropertyName, unknown][]) {
    let value = wanted.get(`property:${name}`) as Properties[PropertyName] | undefined;
    if (name === "title" && value === null) value = node.constructor.title;
    if (value !== undefined && !sameJson(now, value)) attempt(() => setProperty(node, name, value));
  }
  for (const [key, value] of wanted) {
    const { kind, name } = parseKey(key);
    if (kind === "flag" && value === undefined) delete node.flags[name];
    else if (kind === "flag") node.flags[name] = value;
  }
}

/** A subgraph's input or output goes again if nothing uses it, inside or out. */
function removeAddedSlots(graph: LGraph, { change: { id }, wanted }: Reset): void {
  const subgraph = asSubgraph(graph);
  if (!subgraph || (id !== "in" && id !== "out")) return;
  const host = hostsOf(graph)?.at(-1);
  for (const [index, slot] of [
    ...(id === "in" ? subgraph.inputs : subgraph.outputs).entries(),
  ].reverse()) {
    if (!wanted.has(`slot:${slot.name}`)) continue;
    const outside =
      id === "in" ? host && inputsOf(host)[index]?.link : host?.node.getOutputNodes(index)?.length;
    if (outside || slot.linkIds.length > 0) continue;
    attempt(() => (id === "in" ? subgraph.removeInput(slot) : subgraph.removeOutput(slot)));
  }
}

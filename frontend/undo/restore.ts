// Carries out a verdict.

import type { LGraph, LGraphNode } from "../comfy.js";
import { fitRows, keepingGaps } from "../edit/autogrow.js";
import { addMissingDefinitions, addSavedNode } from "../edit/saved.js";
import { copyJson, sameJson, toJson } from "../graph/json.js";
import { inputsOf } from "../graph/links.js";
import {
  type Properties,
  type PropertyName,
  propertiesOf,
  setProperty,
} from "../graph/properties.js";
import { asSubgraph, hostsOf, type NodeVertex, type Vertex } from "../graph/vertex.js";
import { leaveSubgraphOf } from "../graph/view.js";
import { widgetsOf, writeWidget } from "../graph/widgets.js";
import { withoutBirths } from "../hooks/births.js";
import { settled } from "../hooks/settle.js";
import type { NodeChange } from "../journal/changes.js";
import type { Facts } from "../journal/facts.js";
import { attempt, each } from "./attempt.js";
import type { Reset, Verdict } from "./judge.js";
import { relinkAll } from "./relink.js";

/** The nodes, groups and links of one graph. */
export function restoreStructure({ graph, remove, revive, resets, groups }: Verdict): void {
  for (const group of groups) attempt(() => graph.remove(group));
  keepingGaps(nodesOf(graph, resets), () => remove.toReversed().forEach(removeNode));
  for (const change of revive.toReversed()) reviveNode(graph, change);
  restoreWiring(graph, resets);
  each(graph, resets, removeAddedSlots);
}

export function restoreWiring(graph: LGraph, resets: Reset[]): void {
  // Options come first, since they decide which sockets there are.
  each(graph, resets, (vertex, { wanted }) => restoreWidgets(vertex.node, wanted, writeWidget));
  each(graph, resets, restoreSocketOrder);
  keepingGaps(nodesOf(graph, resets), () => relinkAll(graph, resets));
  each(graph, resets, (vertex, { wanted }) => attempt(() => fitRows(vertex, socketsOf(wanted))));
}

function nodesOf(graph: LGraph, resets: Reset[]): LGraphNode[] {
  return resets.flatMap(({ change }) => graph.getNodeById(change.id) ?? []);
}

function socketsOf(facts: Facts): string[] {
  return (facts.get("order:inputs") ?? []) as string[];
}

/** Values and looks, once links in every graph have given the nodes their widgets back. */
export function restoreDetails({ graph, resets }: Verdict): void {
  each(graph, resets, (vertex, { wanted }) => restoreWidgets(vertex.node, wanted, writeWidget));
  each(graph, resets, ({ node }, { wanted }) => {
    // A callback may have rounded its own value, or overwritten another.
    restoreWidgets(node, wanted, (_node, widget, value) => {
      widget.value = value;
    });
    for (const [name, widget] of widgetsOf(node)) {
      if (widget.value === null && wanted.get(`unset:${name}`))
        attempt(() => Object.assign(widget, { value: undefined }));
    }
    if (node) restoreProperties(node, wanted);
  });
}

function removeNode({ graph, node }: NodeVertex): void {
  attempt(() => leaveSubgraphOf(node));
  attempt(() => settled(() => graph.remove(node)));
  if (graph.getNodeById(node.id) !== node) return;
  Object.assign(node, {
    onRemoved: undefined,
    onConnectionsChange: undefined,
    ignore_remove: false,
  });
  attempt(() => settled(() => graph.remove(node)));
}

function reviveNode(graph: LGraph, { id, removed }: NodeChange): void {
  if (!removed) return;
  attempt(() =>
    withoutBirths(() => {
      addMissingDefinitions(graph.rootGraph, removed.definitions);
      addSavedNode(graph, removed.saved, id);
    }),
  );
  const { nodes } = graph;
  const place = nodes.findLastIndex((node) => String(node.id) === id);
  if (place >= 0) nodes.splice(removed.index, 0, ...nodes.splice(place, 1));
}

function restoreWidgets(
  node: LGraphNode | undefined,
  wanted: Facts,
  write: typeof writeWidget,
): void {
  if (!node) return;
  // A dynamic combo puts its children after itself, so the list is read anew after each write.
  let widgets = [...widgetsOf(node)];
  for (let index = 0; index < widgets.length; index += 1) {
    const [name, widget] = widgets[index] ?? [];
    const value = wanted.get(`widget:${name}`);
    if (!widget || value === undefined || sameJson(toJson(widget.value), value)) continue;
    attempt(() => settled(() => write(node, widget, copyJson(value))));
    widgets = [...widgetsOf(node)];
  }
}

function restoreProperties(node: LGraphNode, wanted: Facts): void {
  for (const [name, now] of Object.entries(propertiesOf(node)) as [PropertyName, unknown][]) {
    const value = wanted.get(`property:${name}`) as Properties[PropertyName] | undefined;
    if (value !== undefined && !sameJson(now, value)) attempt(() => setProperty(node, name, value));
  }
}

/** Links know their socket by its index, so only empty sockets may move. */
function restoreSocketOrder(vertex: Vertex, { wanted }: Reset): void {
  const order = socketsOf(wanted);
  const inputs = inputsOf(vertex);
  const sorted = order.flatMap((name) => inputs.filter((input) => input.name === name));
  const moved = sorted.filter((input, place) => input.index !== place);
  if (sorted.length !== inputs.length || moved.length === 0 || moved.some(({ link }) => link))
    return;
  if (!vertex.node?.subgraph)
    vertex.node?.inputs.splice(0, inputs.length, ...sorted.map(({ slot }) => slot));
}

/** A subgraph's input or output goes again if nothing uses it, inside or out. */
function removeAddedSlots({ graph, id, node }: Vertex, { keys }: Reset): void {
  const subgraph = asSubgraph(graph);
  if (node || !subgraph) return;
  const host = hostsOf(graph)?.at(-1);
  for (const [index, slot] of [
    ...(id === "in" ? subgraph.inputs : subgraph.outputs).entries(),
  ].reverse()) {
    if (!keys.includes(`slot:${slot.name}`)) continue;
    const outside =
      id === "in" ? host && inputsOf(host)[index]?.link : host?.node.getOutputNodes(index)?.length;
    if (outside || slot.linkIds.length > 0) continue;
    attempt(() =>
      settled(() => (id === "in" ? subgraph.removeInput(slot) : subgraph.removeOutput(slot))),
    );
  }
}

// Making and cutting links: as a person does, or without the nodes' scripts hearing of it.

import { type LGraph, type LGraphNode, LiteGraph } from "../comfy.js";
import { setLook } from "../graph/link-look.js";
import { type End, inputsOf, type LinkFact, outputsOf, type Socket } from "../graph/links.js";
import { locate } from "../graph/sockets.js";
import { asSubgraph, originId, type Vertex, vertexAt } from "../graph/vertex.js";
import { settled } from "../hooks/settle.js";
import { shadowed } from "../hooks/shadow.js";
import { growRows } from "./autogrow.js";

/** Whether the scripts of the nodes at a link's ends are told. */
export type Manner = "aloud" | "quietly";

const DEAF = {
  onConnectInput: undefined,
  onConnectOutput: undefined,
  onConnectionsChange: undefined,
};

/** Asks litegraph for a link. Whether there is one afterwards is for the caller to read back. */
export function join(from: Vertex, output: number, to: Vertex, input: Socket, via?: number): void {
  const subgraph = asSubgraph(from.graph);
  const slot = from.node?.outputs[output];
  if (from.node && to.node) from.node.connect(output, to.node, input.index, via);
  else if (to.node) subgraph?.inputs[output]?.connect(input.slot, to.node, via);
  else if (from.node && slot) subgraph?.outputs[input.index]?.connect(slot, from.node, via);
}

export function sever(to: Vertex, input: Socket): void {
  if (to.node) to.node.disconnectInput(input.index);
  else asSubgraph(to.graph)?.outputs[input.index]?.disconnect();
}

/** Loading a workflow checks no types, so a graph holds links that could not be made by hand. */
export function whateverTheTypes(edit: () => void): void {
  shadowed(LiteGraph, { isValidConnection: () => true }, edit);
}

export function inManner(
  manner: Manner,
  nodes: (LGraphNode | undefined)[],
  edit: () => void,
): void {
  // A subgraph node and a Primitive are nothing but their answers to links.
  const deafened = nodes.filter((node) => manner === "quietly" && node && !mirrors(node));
  const run = deafened.reduce<() => void>(
    (inner, node) => () => shadowed(node ?? {}, DEAF, inner),
    edit,
  );
  settled(run);
}

function mirrors(node: LGraphNode): boolean {
  return !!node.subgraph || node.type === "PrimitiveNode";
}

/** Cuts the link of this id, in whichever socket it is by now. */
export function cut(graph: LGraph, { id, from, to }: LinkFact, manner: Manner): void {
  const target = vertexAt(graph, to.id);
  const input = target && inputsOf(target).find(({ link }) => link?.id === id);
  if (!target || !input) return;
  inManner(manner, [vertexAt(graph, from.id)?.node, target.node], () => sever(target, input));
}

/** Puts a link back with its id, its reroute dots and its look. It never replaces another. */
export function tie(graph: LGraph, link: LinkFact, manner: Manner): void {
  const [from, to] = [vertexAt(graph, link.from.id), vertexAt(graph, link.to.id)];
  if (!from || !to) return;
  growRows(to, link.to.name);
  const inputs = inputsOf(to);
  const input =
    inputs[
      socketFor(
        inputs.map(({ slot }) => slot),
        link.to,
      )
    ];
  const outputs = outputsOf(from);
  // What an output is called says less than where it is, but for the sorted slots of an edge.
  const output =
    from.node && outputs[link.from.index] ? link.from.index : locate(outputs, link.from);
  if (!input || input.link || output < 0) return;

  const { state } = graph;
  const { lastLinkId } = state;
  if (!graph.getLink(link.id)) state.lastLinkId = link.id - 1;
  try {
    const make = () => join(from, output, to, input, usableDot(graph, link));
    inManner(manner, [from.node, to.node], () => whateverTheTypes(make));
  } finally {
    state.lastLinkId = Math.max(state.lastLinkId, lastLinkId);
  }
  const made = inputsOf(to)[input.index]?.link;
  if (!made) return;
  made.type = link.type;
  if (link.look) setLook(graph, made, link.look);
}

/** The index of the input that a link ended on. Where none has its name, the socket was renamed. */
export function socketFor(inputs: readonly { name: string; widget?: unknown }[], end: End): number {
  const found = locate(inputs, end);
  const heir = inputs[end.index];
  // A child of a dynamic combo and a widget's socket go with their names.
  const mayBeRenamed = heir && !heir.widget && !end.name.includes(".");
  return found < 0 && mayBeRenamed ? end.index : found;
}

/** The last dot on the link's way, unless the person has put it to other use. */
function usableDot(graph: LGraph, { from, via }: LinkFact): number | undefined {
  const dot = via === undefined ? undefined : graph.getReroute(via);
  const origin = dot?.origin_id ?? -1;
  return String(origin) === "-1" || originId(graph, origin) === from.id ? dot?.id : undefined;
}

// The links and the last touches that make an import's nodes what loading would have made.

import { app, type LGraph, LiteGraph, type LLink, type SavedNode } from "../../comfy.js";
import { join } from "../../edit/links.js";
import { configureAsLoading, followsLinks, withInnerIds } from "../../edit/saved.js";
import { reshape, type Side } from "../../edit/sockets.js";
import { sameJson } from "../../graph/json.js";
import { type LinkLook, setLook } from "../../graph/link-look.js";
import { inputsOf, type Socket } from "../../graph/links.js";
import { sameProperty } from "../../graph/properties.js";
import { type SocketFact, socketFact } from "../../graph/sockets.js";
import { asSubgraph, isScripted, type NodeVertex, type Vertex } from "../../graph/vertex.js";
import { settled } from "../../hooks/settle.js";
import { shadowed } from "../../hooks/shadow.js";
import type { Dot, LooseLink, Wire } from "../../wire.js";
import type { OpOf, Step } from "../step.js";

const NO_VETO = {
  onConnectInput: undefined,
  onConnectOutput: undefined,
  matchesWidget: () => true,
};

/** A node that matches types may retype a link when another is made. */
const savedTypes = new WeakMap<LLink, LLink["type"]>();

/** Loading asks nobody whether a link may be made. */
export function joinAsSaved(
  from: Vertex,
  output: number,
  to: Vertex,
  input: Socket,
  wire: Wire,
  step: Step,
): void {
  const via = lastDot(to.graph, wire.dots, step);
  const source = from.node ?? asSubgraph(from.graph)?.inputs[output];
  // These learn of their links as a person makes them. The others were saved with what they learn.
  const isAloud = [from.node, to.node].some((node) => isScripted(node) || followsLinks(node));
  shadowed(app, { configuringGraph: !isAloud }, () =>
    shadowed(source ?? {}, NO_VETO, () =>
      shadowed(to.node ?? {}, NO_VETO, () => join(from, output, to, input, via)),
    ),
  );
}

export function dressLink(graph: LGraph, link: LLink, { type, look }: Wire): void {
  if (type !== null) link.type = type as LLink["type"];
  savedTypes.set(link, link.type);
  if (look) setLook(graph, link, look as LinkLook);
}

/** Makes those of the dots that no earlier link has. */
function lastDot(graph: LGraph, dots: Dot[], step: Step): number | undefined {
  let parentId: number | undefined;
  for (const { name, pos, floating } of dots) {
    const known = graph.getReroute(Number(step.recall(name)));
    const saved = { parentId, pos, floating: (floating ?? undefined) as object | undefined };
    parentId = (known ?? graph.setReroute({ ...saved, linkIds: [] }))?.id;
    step.remember(name, String(parentId));
    step.journal.watchFurniture(graph);
  }
  return parentId;
}

export function enclose({ node: path, saved, ids }: OpOf<"enclose">, step: Step): void {
  const { node } = step.node(path);
  const made = ids.flatMap(([old, name]): [string, string][] => {
    const id = step.recall(name);
    return id === undefined ? [] : [[old, id]];
  });
  const mould = withInnerIds(saved as unknown as SavedNode, new Map(made));
  step.noteLoading(path);
  settled(() => configureAsLoading(node, { ...mould, pos: [...node.pos] }));
}

export function finish(
  { node: path, sockets, size, loose_links }: OpOf<"finish">,
  step: Step,
): void {
  const vertex = step.node(path);
  const { node } = vertex;
  step.noteLoading(path);
  for (const [side, wanted] of Object.entries(sockets ?? {}) as [Side, SocketFact[]][]) {
    if (sameJson(node[side].map(socketFact), wanted)) continue;
    reshape(vertex, side, wanted, { inTodaysLanguage: true });
  }
  for (const { link } of inputsOf(vertex)) if (link) link.type = savedTypes.get(link) ?? link.type;
  if (size && !isScripted(node) && !sameProperty(size, node.size)) node.setSize([...size]);
  for (const link of loose_links) hang(vertex, link, step);
}

function hang({ graph, node }: NodeVertex, loose: LooseLink, step: Step): void {
  const { is_from_node, slot, wire } = loose;
  const parentId = lastDot(graph, wire.dots, step);
  const [own, none] = [
    { id: node.id, slot },
    { id: -1, slot: -1 },
  ];
  const [from, to] = is_from_node ? [own, none] : [none, own];
  const ends = {
    origin_id: from.id,
    origin_slot: from.slot,
    target_id: to.id,
    target_slot: to.slot,
  };
  graph.addFloatingLink(LiteGraph.LLink.create({ id: -1, type: wire.type, parentId, ...ends }));
}

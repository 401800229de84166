// Sockets and links, alike for nodes and for the edges of a subgraph.

import { type LGraph, type LInput, LiteGraph, type LLink, type LOutput } from "../comfy.js";
import { birthAt } from "../hooks/births.js";
import { type LinkLook, lookOf } from "./link-look.js";
import { byUniqueName } from "./names.js";
import {
  asSubgraph,
  graphKey,
  keyOf,
  originId,
  type Vertex,
  vertexAt,
  vertexOf,
} from "./vertex.js";

export interface Socket {
  name: string;
  index: number;
  slot: LInput;
  link: LLink | undefined;
}

export interface Feed {
  to: Vertex;
  input: Socket;
  link: LLink;
}

export function inputsOf({ graph, id, node }: Vertex): Socket[] {
  const edge = id === "out" ? asSubgraph(graph)?.outputs : undefined;
  const linkAt = (index: number) => {
    // A subgraph node overrides this method to mean something else.
    if (node) return LiteGraph.LGraphNode.prototype.getInputLink.call(node, index) ?? undefined;
    return edge?.[index]?.linkIds.map((link) => graph.getLink(link))[0];
  };
  const slots: LInput[] = node?.inputs ?? edge ?? [];
  return [...byUniqueName(slots)].map(([name, slot], index) => {
    return { name, index, slot, link: linkAt(index) };
  });
}

/** The links into each node, by slot. */
export type LinkIndex = Map<LLink["target_id"], LLink[]>;

/** From frontend 1.57 on, asking each input for its link takes longer than all else about a node. */
export function indexLinks(graph: LGraph): LinkIndex {
  const index: LinkIndex = new Map();
  for (const link of graph.links.values()) {
    const { target_id } = link;
    const slots = index.get(target_id) ?? [];
    slots[link.target_slot] = link;
    index.set(target_id, slots);
  }
  return index;
}

export function inputOf(vertex: Vertex, name: string): Socket | undefined {
  return inputsOf(vertex).find((input) => input.name === name);
}

export function outputsOf({ graph, id, node }: Vertex): LOutput[] {
  return node?.outputs ?? (id === "in" ? asSubgraph(graph)?.inputs : undefined) ?? [];
}

/** The index of an output that is given by index or by name; -1 if there is none. */
export function outputIndex(vertex: Vertex, slot: number | string): number {
  const names = [...byUniqueName(outputsOf(vertex)).keys()];
  return names.findIndex((name, index) => slot === name || slot === index);
}

export function sourceOf({ graph }: Vertex, link: LLink): Vertex | undefined {
  return vertexAt(graph, originId(graph, link.origin_id));
}

export function sourcesOf(vertex: Vertex): Vertex[] {
  return inputsOf(vertex).flatMap(({ link }) => (link && sourceOf(vertex, link)) ?? []);
}

/** Every link that starts at `vertex`. */
export function feedsOf(vertex: Vertex): Feed[] {
  return candidatesFedBy(vertex).flatMap((to) =>
    inputsOf(to).flatMap((input) => {
      const { link } = input;
      return link && originId(to.graph, link.origin_id) === vertex.id ? [{ to, input, link }] : [];
    }),
  );
}

function candidatesFedBy(vertex: Vertex): Vertex[] {
  const { graph, node } = vertex;
  const fed = node
    ? outputsOf(vertex).flatMap((_, index) => node.getOutputNodes(index) ?? [])
    : graph.nodes;
  const edge = asSubgraph(graph) && vertexAt(graph, "out");
  return [...[...new Set(fed)].map((target) => vertexOf(graph, target)), ...(edge ? [edge] : [])];
}

/** One end of a link. Scripts rename sockets and move them, so each of the two is a hint at the other. */
export interface End {
  id: string;
  birth: number;
  index: number;
  name: string;
}

/** A link as plain data. */
export interface LinkFact {
  id: number;
  type: LLink["type"];
  from: End;
  to: End;
  look?: LinkLook;
  /** The last reroute dot on its way. */
  via?: number;
}

export function linkFact(to: Vertex, input: Socket, link: LLink): LinkFact {
  const { graph } = to;
  const id = originId(graph, link.origin_id);
  const source = vertexAt(graph, id);
  const index = Number(link.origin_slot);
  const name = String((source && outputsOf(source)[index]?.name) ?? "");
  const look = lookOf(graph, link);
  return {
    id: link.id,
    type: link.type,
    from: { id, birth: birthAt(keyOf(graphKey(graph), id)), index, name },
    to: {
      id: to.id,
      birth: birthAt(to.key),
      index: input.index,
      name: String(input.slot.name ?? ""),
    },
    ...(look && { look }),
    ...(link.parentId != null && { via: link.parentId }),
  };
}

export function linksInto(vertex: Vertex): LinkFact[] {
  return inputsOf(vertex).flatMap((input) =>
    input.link ? [linkFact(vertex, input, input.link)] : [],
  );
}

export function linksOutOf(vertex: Vertex): LinkFact[] {
  return feedsOf(vertex).map(({ to, input, link }) => linkFact(to, input, link));
}

export function sameNode(a: End, b: End): boolean {
  return a.id === b.id && a.birth === b.birth;
}

/** Frontend 1.62 keeps sorting the slots on the edge of a subgraph. */
export function sameSource({ from: a }: LinkFact, { from: b }: LinkFact): boolean {
  return sameNode(a, b) && (a.id === "in" ? a.name === b.name : a.index === b.index);
}

/** Whether both carry the same data to the same socket, as a person would see it. */
export function sameEnds(a: LinkFact, b: LinkFact): boolean {
  const sameSocket = a.to.index === b.to.index || a.to.name === b.to.name;
  return sameSource(a, b) && sameNode(a.to, b.to) && sameSocket;
}

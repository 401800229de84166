// All that a plan can change about a node, as plain data that can be compared fact by fact.

import type { LLink, SavedReroute } from "../comfy.js";
import { sameJson, toJson } from "../graph/json.js";
import { type LinkLook, lookOf } from "../graph/link-look.js";
import { inputsOf, outputsOf } from "../graph/links.js";
import { type PropertyName, pointOf, propertiesOf, sameProperty } from "../graph/properties.js";
import { asSubgraph, graphKey, keyOf, originId, type Vertex } from "../graph/vertex.js";
import { widgetsOf } from "../graph/widgets.js";
import { birthAt } from "../hooks/births.js";
import type { JsonValue } from "../wire.js";

/**
 * A `slot` is one that the edge of a subgraph has. `order` is that of a node's sockets. An `unset`
 * widget has no value at all: JSON would make that a `null`, which a run sends.
 */
export type FactKind = "widget" | "input" | "property" | "slot" | "order" | "unset";
export type FactKey = `${Exclude<FactKind, "property">}:${string}` | `property:${PropertyName}`;

export interface LinkFact {
  from: string;
  birth: number;
  /** By name on the edge of a subgraph, whose slots frontend 1.62 keeps sorting. */
  output: number | string;
  id: number;
  type: LLink["type"];
  look?: LinkLook;
  /** The reroutes on its way, from the source on. */
  via?: SavedReroute[];
}

/** `undefined` where the node has no such widget or socket. */
export type Fact = JsonValue | LinkFact | undefined;
export type Facts = Map<FactKey, Fact>;

export function parseKey(key: FactKey): { kind: FactKind; name: string } {
  const colon = key.indexOf(":");
  return { kind: key.slice(0, colon) as FactKind, name: key.slice(colon + 1) };
}

export function factsOf(vertex: Vertex): Facts {
  const facts: Facts = new Map();
  for (const [name, widget] of widgetsOf(vertex.node)) {
    facts.set(`widget:${name}`, toJson(widget.value));
    if (widget.value === undefined) facts.set(`unset:${name}`, true);
  }
  const inputs = inputsOf(vertex);
  for (const { name, link } of inputs) {
    facts.set(`input:${name}`, link ? linkFact(vertex, link) : null);
  }
  const names = inputs.map(({ name }) => name);
  // A dynamic combo rebuilds its children's sockets in another place.
  if (names.some((name) => name.includes("."))) facts.set("order:inputs", names);
  if (vertex.node) {
    for (const [name, value] of Object.entries(propertiesOf(vertex.node))) {
      facts.set(`property:${name as PropertyName}`, value);
    }
  } else {
    for (const { name } of [...inputs, ...outputsOf(vertex)]) facts.set(`slot:${name}`, true);
  }
  return facts;
}

export function linkFact({ graph }: Vertex, link: LLink): LinkFact {
  const from = originId(graph, link.origin_id);
  const birth = birthAt(keyOf(graphKey(graph), from));
  const via: SavedReroute[] = [];
  for (let id = link.parentId; id !== undefined; ) {
    const reroute = graph.getReroute(id);
    if (!reroute || via.some((known) => known.id === reroute.id)) break;
    via.unshift({ id, parentId: reroute.parentId, pos: pointOf(reroute.pos) });
    id = reroute.parentId;
  }
  const { id, type, origin_slot } = link;
  const edgeSlot = from === "in" ? asSubgraph(graph)?.inputs[origin_slot] : undefined;
  const output = edgeSlot?.name ?? origin_slot;
  const look = lookOf(graph, link);
  return { from, birth, output, id, type, ...(look && { look }), ...(via.length > 0 && { via }) };
}

export function asLink(fact: Fact): LinkFact | undefined {
  return (fact ?? undefined) as LinkFact | undefined;
}

export function sameSource(a: LinkFact | undefined, b: LinkFact | undefined): boolean {
  return a?.from === b?.from && a?.birth === b?.birth && a?.output === b?.output;
}

/** Equal as a person would see it: a link is its source, and a missing socket is an empty one. */
export function sameFact(key: FactKey, a: Fact, b: Fact): boolean {
  if (key === "order:inputs" || key.startsWith("unset:")) return true;
  if (key.startsWith("input:")) return sameSource(asLink(a), asLink(b));
  return key.startsWith("property:") ? sameProperty(a, b) : sameJson(a, b);
}

// All that can change about a node, as plain data that can be compared fact by fact.

import type { LGraphNode } from "../comfy.js";
import { isRecord, sameJson, toJson, unproxied } from "../graph/json.js";
import { inputsOf, outputsOf } from "../graph/links.js";
import { type PropertyName, propertiesOf, sameProperty } from "../graph/properties.js";
import { type SocketFact, socketFact } from "../graph/sockets.js";
import type { Vertex } from "../graph/vertex.js";
import { isPanel, isPreview, widgetsOf } from "../graph/widgets.js";
import type { JsonValue } from "../wire.js";

/**
 * A `setting` is one of what litegraph calls `properties`. A `slot` is one that the edge of a
 * subgraph has. An `unset` widget has no value at all: JSON would make that a `null`, which a run sends.
 */
export type FactKind =
  "widget" | "unset" | "property" | "setting" | "flag" | "sockets" | "slot" | "preview";
export type FactKey =
  | `${Exclude<FactKind, "property" | "sockets">}:${string}`
  | `property:${PropertyName}`
  | `sockets:${"inputs" | "outputs"}`;

/** `undefined` where the node has no such thing. */
export type Fact = JsonValue | SocketFact[] | undefined;
export type Facts = Map<FactKey, Fact>;

const keys: Partial<Record<FactKind, Map<string, FactKey>>> = {};

export function parseKey(key: FactKey): { kind: FactKind; name: string } {
  const colon = key.indexOf(":");
  return { kind: key.slice(0, colon) as FactKind, name: key.slice(colon + 1) };
}

export function factsOf(vertex: Vertex): Facts {
  const { node } = vertex;
  const facts: Facts = new Map();
  if (!node) {
    for (const { name } of [...inputsOf(vertex), ...outputsOf(vertex)])
      facts.set(`slot:${name}`, true);
    return facts;
  }
  if (!isPanel(node)) {
    widgetsOf(node).forEach(({ value }, name) => {
      facts.set(factKey("widget", name), toJson(value) ?? null);
      if (value === undefined) facts.set(factKey("unset", name), true);
    });
  }
  for (const { name } of node.widgets?.filter(isPreview) ?? []) facts.set(`preview:${name}`, true);
  addFields(facts, "setting", node.properties);
  addFields(facts, "flag", node.flags);
  const properties = propertyFacts(node);
  for (const name of Object.keys(properties) as PropertyName[]) {
    facts.set(factKey("property", name), properties[name]);
  }
  // The sockets of a subgraph node follow the edges inside.
  if (!node.subgraph) {
    facts.set("sockets:inputs", node.inputs.map(socketFact));
    facts.set("sockets:outputs", node.outputs.map(socketFact));
  }
  return facts;
}

function addFields(facts: Facts, kind: FactKind, fields: object | undefined): void {
  const plain = unproxied(fields ?? {}) as Record<string, unknown>;
  for (const name of Object.keys(plain)) {
    const value = plain[name];
    if (value !== undefined) facts.set(factKey(kind, name), toJson(value) ?? null);
  }
}

/** A key that is put together anew is hashed anew, at each of its many uses. */
function factKey(kind: FactKind, name: string): FactKey {
  keys[kind] ??= new Map();
  const known = keys[kind].get(name);
  if (known) return known;
  const key = `${kind}:${name}` as FactKey;
  keys[kind].set(name, key);
  return key;
}

/** The title is `null` while it is that of the node's type, which follows ComfyUI's language. */
export function propertyFacts(node: LGraphNode): Record<PropertyName, JsonValue> {
  const properties = propertiesOf(node);
  const isUntitled = !node.subgraph && properties.title === node.constructor.title;
  return isUntitled ? Object.assign(properties, { title: null }) : properties;
}

/** Sockets and previews follow from a node's links and values. */
export function isConsequence(key: FactKey): boolean {
  return /^(sockets|preview):/.test(key);
}

export function socketsIn(fact: Fact): SocketFact[] {
  return (fact ?? []) as SocketFact[];
}

/** Equal as a person would see it. */
export function sameFact(key: FactKey, a: Fact, b: Fact): boolean {
  switch (parseKey(key).kind) {
    case "unset":
      return true;
    case "flag":
      return key === "flag:collapsed" || sameJson(a, b);
    case "property":
      return sameProperty(a, b);
    case "sockets":
      return sameJson(
        ...([a, b].map((it) => socketsIn(it).map(({ name }) => name)) as [Fact, Fact]),
      );
    default:
      return sameJson(filled(a), filled(b));
  }
}

/** Scripts add empty fields to a value when they draw it. */
function filled(fact: Fact): unknown {
  return isRecord(fact)
    ? Object.fromEntries(Object.entries(fact).filter(([, it]) => it !== null))
    : fact;
}

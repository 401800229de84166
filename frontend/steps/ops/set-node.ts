import { PUT } from "../../edit/furniture.js";
import { setProperty } from "../../edit/properties.js";
import { copyJson, sameJson, toJson } from "../../graph/json.js";
import {
  type Properties,
  type PropertyName,
  propertiesOf,
  sameProperty,
} from "../../graph/properties.js";
import { type NodeVertex, nameOf } from "../../graph/vertex.js";
import type { JsonValue } from "../../wire.js";
import { noEffect } from "../failure.js";
import type { OpOf, Step } from "../step.js";

export function move({ node, pos }: OpOf<"move">, step: Step): void {
  const { graph, id, node: real } = step.vertex(node);
  if (real) set(step.node(node), "pos", pos, step);
  else {
    step.journal.watchFurniture(graph);
    PUT.edge(graph, id === "in" ? 0 : 1, { pos });
  }
}

export function setNode({ node, properties, settings }: OpOf<"set_node">, step: Step): void {
  const vertex = step.node(node);
  for (const { name, value } of properties) set(vertex, name, value, step);
  for (const [name, value] of settings) setSetting(vertex, name, value, step);
}

/** As the properties panel sets one. */
export function setSetting(vertex: NodeVertex, name: string, value: JsonValue, step: Step): void {
  const { node } = vertex;
  if (name === "__proto__") return;
  node.properties ??= {};
  const { properties } = node;
  const old = toJson(properties[name]);
  step.shown.fact(vertex, `setting:${name}`, value);
  if (name in properties && sameJson(old, value)) return;
  node.setProperty(name, copyJson(value));
  step.checks.push(() => {
    const [stored, what] = [
      toJson(node.properties?.[name]),
      `The property ${name} of ${nameOf(vertex)}`,
    ];
    if (sameJson(stored, value)) return;
    if (sameJson(stored, old)) throw noEffect(`${what} did not take the value`);
    step.result.adjusted.push(`${what} was adjusted by the page. Read the node for its value.`);
  });
}

function set<N extends PropertyName>(
  vertex: NodeVertex,
  name: N,
  value: Properties[N],
  step: Step,
) {
  step.shown.fact(vertex, `property:${name}`);
  setProperty(vertex.node, name, value);
  const stored = propertiesOf(vertex.node)[name];
  if (sameProperty(stored, value)) return;
  if (name !== "size") throw noEffect(`The ${name} of ${nameOf(vertex)} did not change`);
  step.result.adjusted.push(`The size of ${nameOf(vertex)} is ${stored}, not ${value}.`);
}

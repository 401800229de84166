// Tells that a node is as it was, at a small part of the cost of reading it.
//
// A trace is a flat list of all that the node's facts and links are made of. Checking one allocates
// nothing and serializes nothing, so a whole workflow can be checked around each slice of steps.

import { LiteGraph, type LLink } from "../comfy.js";
import { lookOf } from "../graph/link-look.js";
import { inputsOf, type LinkIndex, outputsOf } from "../graph/links.js";
import { eachField } from "../graph/sockets.js";
import type { Vertex } from "../graph/vertex.js";

export type Trace = unknown[];
type Note = (item: unknown) => void;

/** A script may keep a whole scene in a value, or a loop. */
const DEEPEST = 8;

export function traceOf(vertex: Vertex): Trace {
  const trace: Trace = [];
  walk(vertex, (item) => trace.push(item));
  return trace;
}

let expected: Trace = [];
let position = 0;
let same = true;

function compare(item: unknown): void {
  if (!Object.is(item, expected[position++])) same = false;
}

export function matches(vertex: Vertex, trace: Trace, links?: LinkIndex): boolean {
  expected = trace;
  position = 0;
  same = true;
  walk(vertex, compare, links);
  return same && position === trace.length;
}

function walk(vertex: Vertex, note: Note, links?: LinkIndex): void {
  const { node } = vertex;
  if (!node) {
    for (const { name, type } of outputsOf(vertex)) walkValue([name, type], note);
    for (const { name, link } of inputsOf(vertex)) {
      note(name);
      walkLink(vertex, link, note);
    }
    return;
  }
  const { pos, size } = node;
  note(node.title);
  note(node.mode);
  note(node.color);
  note(node.bgcolor);
  note(pos[0]);
  note(pos[1]);
  note(size[0]);
  note(size[1]);
  walkValue(node.flags, note);
  walkValue(node.properties, note);
  for (const widget of unproxied(node.widgets ?? [])) {
    note(widget.name);
    note(widget.type);
    note(widget.label);
    walkValue(widget.value, note);
  }
  const { getInputLink } = LiteGraph.LGraphNode.prototype;
  const [inputs, outputs] = [unproxied(node.inputs), unproxied(node.outputs)];
  const indexed = links?.get(node.id);
  note(inputs.length);
  for (const [index, input] of inputs.entries()) {
    const plain = unproxied(input);
    eachField(plain, note);
    const link = indexed?.[index];
    // Where an input holds its link's id itself, a script may have written to it.
    const mustAsk = !links || (Object.hasOwn(plain, "link") && plain.link !== (link?.id ?? null));
    walkLink(vertex, mustAsk ? getInputLink.call(node, index) : link, note);
  }
  for (const output of outputs) eachField(unproxied(output), note);
}

function walkLink({ graph }: Vertex, link: LLink | null | undefined, note: Note): void {
  note(link?.id);
  if (!link) return;
  note(link.origin_id);
  note(link.origin_slot);
  note(link.type);
  note(link.parentId);
  walkValue(lookOf(graph, link), note);
}

function walkValue(value: unknown, note: Note, path?: object[]): void {
  if (typeof value !== "object" || value === null) {
    note(value);
    return;
  }
  const plain = unproxied(value) as Record<string, unknown>;
  const around = path ?? [];
  // Only data is followed: a node or an element in a value would lead to the whole page.
  const isData = Array.isArray(plain) || Object.getPrototypeOf(plain) === Object.prototype;
  if (!isData || around.length >= DEEPEST || around.includes(plain)) {
    note(plain);
    return;
  }
  around.push(plain);
  for (const name in plain) {
    note(name);
    walkValue(plain[name], note, around);
  }
  around.pop();
  note(walkValue);
}

/** Reading through one of Vue's proxies takes ten times as long. */
function unproxied<T extends object>(value: T): T {
  return (value as { __v_raw?: T }).__v_raw ?? value;
}

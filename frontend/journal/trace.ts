// Tells that a node is as it was, at a small part of the cost of reading it.
//
// A trace is a flat list of all that the node's facts and links are made of. Checking one
// serializes nothing, so a whole workflow can be checked around each slice of steps.

import { type LGraphNode, LiteGraph, type LLink, type LWidget } from "../comfy.js";
import { unproxied } from "../graph/json.js";
import { lookOf } from "../graph/link-look.js";
import { inputsOf, type LinkIndex, outputsOf } from "../graph/links.js";
import { eachField } from "../graph/sockets.js";
import { isScripted, type Vertex } from "../graph/vertex.js";

export type Trace = readonly unknown[];

/** A script may keep a whole scene in a value, or a loop. */
const DEEPEST = 8;

let known: Trace = [];
/** How much of `known` has been found again. */
let agreed = 0;
/** Begun at the first difference. */
let fresh: unknown[] | undefined;

/** The vertex's trace, which is `earlier` itself if nothing has changed. */
export function retrace(vertex: Vertex, earlier: Trace = [], links?: LinkIndex): Trace {
  known = earlier;
  agreed = 0;
  fresh = undefined;
  if (vertex.node) walkNode(vertex, vertex.node, links);
  else walkEdge(vertex);
  return fresh ?? (agreed === earlier.length ? earlier : earlier.slice(0, agreed));
}

function note(item: unknown): void {
  if (!fresh && agreed < known.length && Object.is(item, known[agreed])) {
    agreed += 1;
    return;
  }
  fresh ??= known.slice(0, agreed);
  fresh.push(item);
}

function walkEdge(vertex: Vertex): void {
  for (const { name, type } of outputsOf(vertex)) walkValue([name, type]);
  for (const { name, link } of inputsOf(vertex)) {
    note(name);
    walkLink(vertex, link);
  }
}

function walkNode(vertex: Vertex, node: LGraphNode, links?: LinkIndex): void {
  walkLooks(node);
  for (const widget of unproxied(node.widgets ?? [])) walkWidget(widget);
  const { getInputLink } = LiteGraph.LGraphNode.prototype;
  const inputs = unproxied(node.inputs);
  const indexed = inputs.length > 0 ? links?.get(node.id) : undefined;
  note(inputs.length);
  let index = 0;
  for (const input of inputs) {
    const plain = unproxied(input);
    eachField(plain, note);
    const link = indexed?.[index];
    // Where an input holds its link's id itself, a script may have written to it.
    const mustAsk = !links || (Object.hasOwn(plain, "link") && plain.link !== (link?.id ?? null));
    walkLink(vertex, mustAsk ? getInputLink.call(node, index) : link);
    index += 1;
  }
  for (const output of unproxied(node.outputs)) eachField(unproxied(output), note);
}

function walkLooks(node: LGraphNode): void {
  note(node.title);
  note(node.mode);
  note(node.color);
  note(node.bgcolor);
  walkBox(node);
  walkValue(node.flags);
  walkValue(node.properties);
}

/** `pos` and `size` are slow proxies of `_posSize`, unless a pack has put its own in their place. */
function walkBox(node: LGraphNode): void {
  // This read also brings `_posSize` up to date.
  note(node.pos[0]);
  const box = isScripted(node) ? undefined : node._posSize;
  note(box ? box[1] : node.pos[1]);
  note(box ? box[2] : node.size[0]);
  note(box ? box[3] : node.size[1]);
}

function walkWidget(widget: LWidget): void {
  note(widget.name);
  note(widget.type);
  note(widget.label);
  walkValue(widget.value);
}

function walkLink({ graph }: Vertex, link: LLink | null | undefined): void {
  note(link?.id);
  if (!link) return;
  note(link.origin_id);
  note(link.origin_slot);
  note(link.type);
  note(link.parentId);
  walkValue(lookOf(graph, link));
}

function walkValue(value: unknown, path?: object[]): void {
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
    walkValue(plain[name], around);
  }
  around.pop();
  note(walkValue);
}

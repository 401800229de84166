// Gives a node the sockets that it had, without its script hearing of it.

import type { LGraphNode, LInput, LOutput } from "../comfy.js";
import { type LinkFact, linksInto, linksOutOf } from "../graph/links.js";
import { fieldOf, SOCKET_FIELDS, type SocketFact } from "../graph/sockets.js";
import { isScripted, type NodeVertex } from "../graph/vertex.js";
import { growRows } from "./autogrow.js";
import { keepingDots } from "./furniture.js";
import { cut, inManner, tie } from "./links.js";

export type Side = "inputs" | "outputs";
type Slot = LInput | LOutput;

/**
 * For each of `wanted`, the index of the socket that is to become it: its namesake, or else one in
 * its place that has none. -1 where it has to be made.
 */
export function pairUp(
  present: readonly { name: string }[],
  wanted: readonly { name: string }[],
): number[] {
  const free = new Set(present.keys());
  const take = (index: number) => (free.delete(index) ? index : -1);
  const unmoved = wanted.map(({ name }, at) => (present[at]?.name === name ? take(at) : -1));
  const named = wanted.map(({ name }, at) => {
    const namesake = () => [...free].find((index) => present[index]?.name === name) ?? -1;
    return unmoved[at] === -1 ? take(namesake()) : at;
  });
  return named.map((index, at) =>
    index < 0 && canBeRenamed(present[at], wanted[at]) ? take(at) : index,
  );
}

function canBeRenamed(...sockets: ({ name: string; widget?: unknown } | undefined)[]): boolean {
  return sockets.every((socket) => socket && !socket.widget && !socket.name.includes("."));
}

/** Links stay on their sockets. A socket that holds one is never removed. */
export function reshape(
  vertex: NodeVertex,
  side: Side,
  wanted: SocketFact[],
  { inTodaysLanguage = false } = {},
): void {
  const { graph, node } = vertex;
  if (side === "inputs") for (const { name } of wanted) growRows(vertex, name);
  const slots = (): Slot[] => [...node[side]];
  const end = (link: LinkFact) => (side === "inputs" ? link.to : link.from);
  const links = side === "inputs" ? linksInto(vertex) : linksOutOf(vertex);

  const order = pairUp(slots(), wanted);
  if (links.some((link) => !order.includes(end(link).index))) return;
  const moving = links.filter((link) => order[end(link).index] !== end(link).index);
  keepingDots(graph, moving, () => {
    for (const link of moving) cut(graph, link, "quietly");
  });
  inManner("quietly", [node], () => {
    const present = slots();
    const sorted = wanted.map((socket, at) => present[order[at] ?? -1] ?? add(node, side, socket));
    const surplus = present.filter((slot) => !sorted.includes(slot));
    const all = [...sorted, ...surplus];
    if (slots().some((slot, at) => slot !== all[at])) node[side].splice(0, all.length, ...all);
    for (let index = all.length - 1; index >= sorted.length; index -= 1) {
      if (side === "inputs") node.removeInput(index);
      else node.removeOutput(index);
    }
  });
  wanted.forEach((socket, at) => {
    dress(node[side][at], socket, !inTodaysLanguage && !isScripted(node));
  });
  for (const link of moving) {
    const index = order.indexOf(end(link).index);
    const moved = { ...end(link), index, name: wanted[index]?.name ?? "" };
    tie(graph, { ...link, [side === "inputs" ? "to" : "from"]: moved }, "quietly");
  }
}

function add(node: LGraphNode, side: Side, { name, type = "*", widget }: SocketFact): Slot {
  if (side === "outputs") node.addOutput(name, String(type));
  else node.addInput(name, String(type), widget ? { widget: { name: widget } } : {});
  return node[side].at(-1) as Slot;
}

function dress(slot: Slot | undefined, socket: SocketFact, keepsTranslation: boolean): void {
  // An older record knows sockets by name alone.
  if (!slot || socket.type === undefined) return;
  // The frontend makes a reroute stand for the widget that it leads to.
  if (!socket.widget && "widget" in slot && slot.widget) slot.widget = undefined;
  // The frontend's own translation is the right one: ComfyUI's language may have changed since.
  const isTranslated =
    keepsTranslation &&
    slot.name === socket.name &&
    !!fieldOf(slot, "localized_name") &&
    !!socket.localized_name;
  for (const field of SOCKET_FIELDS) {
    if (field === "localized_name" && isTranslated) continue;
    // Some files spell out an empty field as `null`, which a fact leaves out.
    const held = fieldOf(slot, field) ?? undefined;
    if (held !== socket[field]) Reflect.set(slot, field, socket[field]);
  }
}

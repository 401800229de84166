// What every node has: its title, looks, mode and place.

import type { LGraphNode, Pair } from "../comfy.js";
import type { Mode, Property } from "../wire.js";

export type Properties = { [P in Property as P["name"]]: P["value"] } & { pos: Pair };
export type PropertyName = keyof Properties;

export const MODES: Record<Mode, number> = { active: 0, muted: 2, bypassed: 4 };

export function propertiesOf(node: LGraphNode): Properties {
  return {
    title: String(node.title ?? ""),
    color: node.color || null,
    bgcolor: node.bgcolor || null,
    collapsed: Boolean(node.flags.collapsed),
    mode:
      node.mode === MODES.muted ? "muted" : node.mode === MODES.bypassed ? "bypassed" : "active",
    pos: pointOf(node.pos),
    size: pointOf(node.size),
  };
}

/** A script may leave a coordinate that JSON cannot carry. */
export function pointOf(pair: Pair): Pair {
  const finite = (value: number) => (Number.isFinite(value) ? value : 0);
  return [finite(pair[0]), finite(pair[1])];
}

/** Points pass through single precision in places, so they are equal if no eye could tell. */
export function sameProperty(a: unknown, b: unknown): boolean {
  if (!Array.isArray(a) || !Array.isArray(b)) return a === b;
  return a.every((value, axis) => Math.abs(value - b[axis]) < 0.5);
}

// A node's sockets as plain data.

import type { LInput, LOutput } from "../comfy.js";
import type { JsonValue } from "../wire.js";
import { toJson } from "./json.js";

/** What is saved of a socket, but for where it is drawn. */
export const SOCKET_FIELDS = [
  "name",
  "type",
  "label",
  "localized_name",
  "shape",
  "color_on",
  "color_off",
  "locked",
  "nameLocked",
  "removable",
] as const;

/** The same fields in the same order, one by one, which is several times as quick as by a variable name. */
export function eachField(slot: LInput | LOutput, note: (value: unknown) => void): void {
  const fields = slot as Partial<Record<Field, unknown>>;
  note(fields.name);
  note(fields.type);
  note(fields.label);
  note(fields.localized_name);
  note(fields.shape);
  note(fields.color_on);
  note(fields.color_off);
  note(fields.locked);
  note(fields.nameLocked);
  note(fields.removable);
}

type Field = (typeof SOCKET_FIELDS)[number];

/** `widget` names the widget that a socket feeds. */
export type SocketFact = Partial<Record<Field | "widget", JsonValue>> & { name: string };

/** Every name that a socket has had. A plan calls it by the one that it had at the proposal. */
const names = new WeakMap<object, Set<string>>();

export function fieldOf(slot: LInput | LOutput, field: Field): unknown {
  return (slot as Partial<Record<Field, unknown>>)[field];
}

export function socketFact(slot: LInput | LOutput): SocketFact {
  const fact: SocketFact = { name: String(slot.name ?? "") };
  let at = 0;
  eachField(slot, (held) => {
    const field = SOCKET_FIELDS[at++];
    const value = held == null ? null : toJson(held);
    if (field && field !== "name" && value != null) fact[field] = value;
  });
  if ("widget" in slot && slot.widget) fact.widget = slot.widget.name;
  alsoCall(slot, fact.name);
  return fact;
}

export function alsoCall(slot: object, name: string): void {
  names.set(slot, (names.get(slot) ?? new Set<string>()).add(name));
}

export function wasCalled(slot: object, name: string): boolean {
  return names.get(slot)?.has(name) ?? false;
}

/** Where a socket is among `sockets`, given where it was and what it was called. -1 if none has its name. */
export function locate(
  sockets: readonly { name: string }[],
  was: { index: number; name: string },
): number {
  if (sockets[was.index]?.name === was.name) return was.index;
  return sockets.findIndex(({ name }) => name === was.name);
}

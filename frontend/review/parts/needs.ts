// Follows what parts need of each other. The server does the same, and has the last word.

import type { Part } from "../../wire.js";

function reach(start: Iterable<number>, next: (part: number) => number[]): Set<number> {
  const found = new Set(start);
  for (const part of found) for (const other of next(part)) found.add(other);
  return found;
}

export function withNeeds(parts: Part[], start: Iterable<number>): Set<number> {
  return reach(start, (part) => parts[part]?.needs ?? []);
}

export function withDependents(parts: Part[], start: Iterable<number>): Set<number> {
  const dependents = parts.map((): number[] => []);
  for (const [index, { needs }] of parts.entries()) {
    for (const needed of needs) dependents[needed]?.push(index);
  }
  return reach(start, (part) => dependents[part] ?? []);
}

/** The parts that have one of these steps. */
export function partsWith(parts: Part[], steps: Iterable<number>): Set<number> {
  const wanted = new Set(steps);
  return new Set(
    parts.flatMap((part, index) => (part.steps.some((step) => wanted.has(step)) ? index : [])),
  );
}

export function stepsOf(parts: Part[], indexes: Iterable<number>): number[] {
  return [...indexes].flatMap((index) => parts[index]?.steps ?? []);
}

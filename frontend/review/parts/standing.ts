// Where each part of a waiting plan stands under the person's choice.

import type { Conflict, Review } from "../../wire.js";
import type { Draft } from "./draft.js";
import { type Item, itemsOf } from "./items.js";
import { partsWith, withDependents } from "./needs.js";

export class Standing {
  /** A part that is in reads as the choice leaves it, and any other as it was proposed. */
  readonly items = new Map<Item["key"], Item>();
  /** The parts that the person has unticked. */
  readonly declined: Set<number>;
  /** Those, and all that go with them. */
  readonly off: Set<number>;
  readonly conflicts: Map<number, Conflict>;
  /** The parts that are in, and no longer change anything. */
  readonly moot = new Set<number>();
  readonly #accepted: string[];

  constructor(review: Review, draft: Draft) {
    const { parts } = review;
    const { choice, chosen } = draft;
    const leftOut = partsWith(parts, chosen?.declined ?? []);
    this.#accepted = choice.accepted;
    this.conflicts = new Map(chosen?.conflicts.map((conflict) => [conflict.part, conflict]));
    this.declined = partsWith(parts, choice.declined);
    this.off = withDependents(parts, [...this.declined, ...(draft.isSettled ? leftOut : [])]);

    const [proposed, shown] = [itemsOf(review), itemsOf(draft.shown(review))];
    for (const [key, item] of proposed) {
      if (typeof key !== "number") continue;
      this.items.set(key, item);
      if (!shown.has(key) && !leftOut.has(key)) this.moot.add(key);
    }
    for (const [key, item] of shown) this.items.set(key, item);
    // A part that changed nothing when it was proposed has no row until it is in the way.
    for (const key of [...this.conflicts.keys(), ...this.declined]) {
      if (!this.items.has(key)) this.items.set(key, { key, entries: [] });
    }
  }

  /** The parts that have a row. */
  get parts(): number[] {
    return [...this.items.keys()].filter((key) => typeof key === "number");
  }

  /** Whether a conflict of this part waits for the person's decision. */
  isOpen(part: number): boolean {
    const conflict = this.conflicts.get(part);
    return !!conflict && !this.off.has(part) && !this.#accepted.includes(conflict.seal);
  }
}

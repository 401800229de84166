// The list of a plan that was approved. Once it has ended, each part can be undone on its own.

import { entangled } from "../../undo/entangled.js";
import type { Review } from "../../wire.js";
import type { Fittings, Handling } from "../changes/list.js";
import { el, iconButton } from "../dom.js";
import { applied, isShown, type Plan, type Plans } from "../plans.js";
import { words } from "../words/index.js";
import { type Item, itemsOf, nameOf } from "./items.js";
import { partsWith, stepsOf, withDependents } from "./needs.js";

export class Undoer implements Handling {
  readonly #plan: Plan;
  readonly #plans: Plans;
  #undone = new Set<number>();

  constructor(plan: Plan, plans: Plans) {
    this.#plan = plan;
    this.#plans = plans;
  }

  get review(): Review {
    return applied(this.#plan);
  }

  get items(): Item[] {
    return [...itemsOf(this.review).values()];
  }

  isOff({ key }: Item): boolean {
    return typeof key === "number" && this.#undone.has(key);
  }

  update(): void {
    this.#undone = partsWith(this.#plan.review.parts, this.#plan.progress.undone);
  }

  forPart(part: number): Fittings {
    const say = words().parts;
    const undo = iconButton("undo", "", () => this.#undo(part));
    const below = el("p", "duddy-part-note", say.undone);
    let name = "";
    // Finding what goes with a part reads the whole plan, so only the row at hand is told it.
    const label = (isAtHand = undo.matches(":hover, :focus")) => {
      const others = isAtHand ? this.#goingWith(part).filter((it) => it !== part).length : 0;
      undo.title = undo.ariaLabel = others > 0 ? say.undoWith(name, others) : say.undo(name);
    };
    undo.onpointerenter = undo.onfocus = () => label(true);
    const update = (item: Item) => {
      const { review, progress } = this.#plan;
      const stands = progress.can_undo && progress.state !== "rolled_back" && !this.isOff(item);
      undo.hidden = !stands || !review.parts[part]?.can_undo || itemsOf(this.review).size < 2;
      // Unlike `disabled`, this keeps the keyboard focus while the undo is under way.
      undo.ariaDisabled = String(!this.#mayUndo());
      name = nameOf(item);
      label();
      below.hidden = !this.isOff(item);
    };
    return { after: undo, below, update };
  }

  #mayUndo(): boolean {
    return this.#plans.canUndo(this.#plan) && isShown(this.#plan);
  }

  #undo(part: number): void {
    if (!this.#mayUndo()) return;
    this.#plans.undoParts(this.#plan, stepsOf(this.#plan.review.parts, this.#goingWith(part)));
  }

  /** The part, those that need it, and those that have changed the same things since. */
  #goingWith(part: number): number[] {
    const { plan_id, parts } = this.#plan.review;
    let going = new Set([part]);
    for (let size = 0; size < going.size; ) {
      size = going.size;
      going = withDependents(parts, partsWith(parts, entangled(plan_id, stepsOf(parts, going))));
    }
    return [...going].filter((index) => parts[index]?.can_undo && !this.#undone.has(index));
  }
}

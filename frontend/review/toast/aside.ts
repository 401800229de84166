// One line above the toast's plan, for another that moves or ends meanwhile.

import { el, fill, foreign } from "../dom.js";
import { briefCause, stateIcon, stateText, stepText } from "../outcome.js";
import { isMoving, isProposed, isUnfinished, type Plan, type Plans } from "../plans.js";
import { words } from "../words/index.js";
import { action } from "./card.js";

export class Aside {
  readonly element: HTMLElement;
  readonly #plans: Plans;
  readonly #text = el("span", "duddy-state");
  readonly #reason = el("p", "duddy-muted");
  readonly #stop = action(words().stop, () => this.#plan && this.#plans.stop(this.#plan));
  readonly #undo = action(words().undo, () => this.#plan && this.#plans.undo(this.#plan));
  #plan: Plan | undefined;

  constructor(plans: Plans) {
    this.#plans = plans;
    this.element = el("div", "duddy-aside", this.#text, this.#stop, this.#undo, this.#reason);
  }

  show(plan: Plan | undefined, front: Plan | undefined): void {
    this.#plan = plan;
    this.element.hidden = !plan;
    if (!plan || !front) return;
    const state = isMoving(plan) ? stepText(plan) : stateText(plan);
    const title = foreign(plan.review.title, "duddy-muted");
    fill(this.#text, stateIcon(plan), el("span", "", state, " ", title));
    fill(this.#reason, ...briefCause(plan));
    // An approved plan in front has a Stop of its own, and two would be one too many.
    this.#stop.hidden = !isUnfinished(plan) || !isProposed(front);
    this.#undo.hidden = isUnfinished(plan) || !plan.progress.can_undo;
    this.#undo.disabled = !this.#plans.canUndo(plan);
  }
}

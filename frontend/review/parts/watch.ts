// Notices what changes under the plan in the toast. No event tells of every edit, least of all of a
// script's, so the canvas is looked over for as long as a plan waits in sight.

import { exclusively } from "../../hooks/exclusive.js";
import { isDragging } from "../../hooks/person.js";
import { ownTimeout } from "../../hooks/timers.js";
import { shownWorkflow } from "../../hooks/workflow.js";
import { catchUp, ledgerRevision } from "../../journal/ledger.js";
import { isChoosable, isShown, type Plan, type Plans } from "../plans.js";

const LOOK_EVERY_MS = 400;

export class Watch {
  readonly #plans: Plans;
  #plan: Plan | undefined;
  #timer: number | undefined;
  /** The ledger's revision at the last check. */
  #checked: number | undefined;

  constructor(plans: Plans) {
    this.#plans = plans;
    // The person may be back from an editor, where they changed a file.
    addEventListener("focus", () => {
      this.#checked = undefined;
    });
  }

  keepOn(candidate: Plan | undefined): void {
    const plan = candidate && isChoosable(candidate) && isShown(candidate) ? candidate : undefined;
    if (plan === this.#plan) return;
    this.#plan = plan;
    this.#checked = undefined;
    clearTimeout(this.#timer);
    if (plan) this.#lookSoon(plan);
  }

  #lookSoon(plan: Plan): void {
    clearTimeout(this.#timer);
    this.#timer = ownTimeout(async () => {
      if (!document.hidden && !isDragging()) await exclusively(() => this.#look(plan));
      if (plan === this.#plan) this.#lookSoon(plan);
    }, LOOK_EVERY_MS);
  }

  #look(plan: Plan): void {
    if (plan !== this.#plan || !shownWorkflow()) return;
    if (plan.review.workflow) catchUp();
    const revision = plan.review.workflow ? ledgerRevision() : 0;
    if (revision !== this.#checked) this.#plans.recheck(plan);
    this.#checked = revision;
  }
}

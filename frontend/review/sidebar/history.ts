// This workflow's plans, newest first, each with its changes, its outcome and its Undo.

import type { PlanId } from "../../wire.js";
import { tallyText } from "../changes/digest.js";
import { changeList } from "../changes/list.js";
import { button, el, fill, folded, foreign } from "../dom.js";
import { offerUndo, outcome, stateIcon, stateText } from "../outcome.js";
import type { Plan, Plans } from "../plans.js";
import { words } from "../words/index.js";

export class History {
  readonly element: HTMLElement;
  readonly #plans: Plans;
  readonly #list = el("ul", "");
  readonly #empty = el("p", "duddy-muted", words().noPlans);
  readonly #items = new Map<PlanId, Item>();

  constructor(plans: Plans) {
    this.#plans = plans;
    const title = el("h2", "", words().plans);
    this.element = el("section", "duddy-history", title, this.#empty, this.#list);
  }

  replace(plans: Plan[]): void {
    const before = new Map(this.#items);
    this.#items.clear();
    for (const plan of plans) {
      const known = before.get(plan.review.plan_id);
      const item = known?.plan === plan ? known : new Item(plan, this.#plans);
      item.update();
      this.#items.set(plan.review.plan_id, item);
    }
    fill(this.#list, ...[...this.#items.values()].map(({ element }) => element));
    this.#empty.hidden = plans.length > 0;
  }

  /** `isNew` adds the plan at the top; otherwise only a plan that is listed changes. */
  update(plan: Plan, isNew: boolean): void {
    const listed = [...this.#items.values()].map((item) => item.plan);
    const others = listed.filter(({ review }) => review.plan_id !== plan.review.plan_id);
    if (isNew) this.replace([plan, ...others.filter((other) => this.#plans.has(other))]);
    else this.#items.get(plan.review.plan_id)?.update();
  }
}

class Item {
  readonly plan: Plan;
  readonly element: HTMLElement;
  readonly #plans: Plans;
  readonly #state = el("span", "duddy-item-state");
  readonly #outcome = el("div", "duddy-outcome");
  readonly #undo: HTMLButtonElement;
  readonly #undoBack: HTMLButtonElement;

  constructor(plan: Plan, plans: Plans) {
    const { review } = plan;
    this.plan = plan;
    this.#plans = plans;
    this.#undo = button(words().undo, () => plans.undo(plan));
    this.#undoBack = button("", () => plans.undo(plan, true), "duddy-undo-back");
    const title = foreign(review.title, "duddy-name");
    const counts = el("span", "duddy-muted", tallyText(review));
    const summary = el("span", "duddy-item-summary", title, counts, this.#state);
    const details = folded([summary], () => {
      const changes = el("div", "", changeList(plan.review));
      if (plan.review.details === "on_request") {
        void plans.fetchDetails(plan).then(() => fill(changes, changeList(plan.review)));
      }
      return [changes];
    });
    this.element = el("li", "duddy-item", details, this.#undo, this.#outcome, this.#undoBack);
  }

  update(): void {
    const { plan } = this;
    const time = el("span", "duddy-muted", when(new Date(plan.review.proposed_at)));
    fill(this.#state, stateIcon(plan), " ", stateText(plan), " ", time);
    fill(this.#outcome, ...outcome(plan));
    offerUndo(plan, this.#plans, this.#undo, this.#undoBack);
  }
}

function when(time: Date): string {
  const today = time.toDateString() === new Date().toDateString();
  const day = today ? {} : ({ month: "short", day: "numeric" } as const);
  return time.toLocaleString(words().language, { ...day, hour: "numeric", minute: "2-digit" });
}

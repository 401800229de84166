// This workflow's plans, newest first, each with its changes, its outcome and its Undo.

import type { PlanId, Review } from "../../wire.js";
import { tallyText } from "../changes/digest.js";
import { ChangeList } from "../changes/list.js";
import { button, el, fill, folded, foreign } from "../dom.js";
import { offerUndo, outcome, stateIcon, stateText } from "../outcome.js";
import { Undoer } from "../parts/undoer.js";
import { applied, type Plan, type Plans } from "../plans.js";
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
  readonly #counts = el("span", "duddy-muted");
  readonly #changes = el("div", "");
  readonly #outcome = el("div", "duddy-outcome");
  readonly #undo: HTMLButtonElement;
  readonly #undoBack: HTMLButtonElement;
  /** Absent until it is unfolded. */
  #list: { list: ChangeList; of: Review } | undefined;

  constructor(plan: Plan, plans: Plans) {
    const { review } = plan;
    this.plan = plan;
    this.#plans = plans;
    this.#undo = button(words().undo, () => plans.undo(plan));
    this.#undoBack = button("", () => plans.undo(plan, true), "duddy-undo-back");
    const title = foreign(review.title, "duddy-name");
    const summary = el("span", "duddy-item-summary", title, this.#counts, this.#state);
    const details = folded([summary], () => {
      this.#listChanges();
      void plans.fetchDetails(plan).then(() => this.update());
      return [this.#changes];
    });
    this.element = el("li", "duddy-item", details, this.#undo, this.#outcome, this.#undoBack);
  }

  update(): void {
    const { plan } = this;
    const time = el("span", "duddy-muted", when(new Date(plan.review.proposed_at)));
    fill(this.#state, stateIcon(plan), " ", stateText(plan), " ", time);
    fill(this.#outcome, ...outcome(plan));
    offerUndo(plan, this.#plans, this.#undo, this.#undoBack);
    fill(this.#counts, tallyText(applied(plan)));
    if (this.#list?.of === plan.review) this.#list.list.update();
    else if (this.#list) this.#listChanges();
  }

  #listChanges(): void {
    const list = new ChangeList(new Undoer(this.plan, this.#plans));
    this.#list = { list, of: this.plan.review };
    fill(this.#changes, list.element);
  }
}

function when(time: Date): string {
  const today = time.toDateString() === new Date().toDateString();
  const day = today ? {} : ({ month: "short", day: "numeric" } as const);
  return time.toLocaleString(words().language, { ...day, hour: "numeric", minute: "2-digit" });
}

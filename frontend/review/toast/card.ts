// One plan in the toast. Its elements last as long as it is shown, so no click falls between two.

import { shownWorkflow, showWorkflow } from "../../hooks/workflow.js";
import type { Review } from "../../wire.js";
import { tally, tallyText } from "../changes/digest.js";
import { transferText } from "../changes/fetching.js";
import { caption, changeList, type Pointer } from "../changes/list.js";
import { button, el, fill, folded, foreign, reveal } from "../dom.js";
import { offerUndo, outcome, stepText } from "../outcome.js";
import { isProposed, isUnfinished, type Plan, type Plans } from "../plans.js";
import { words } from "../words/index.js";
import type { Guard } from "./guard.js";

type Act = "reject" | "approve" | "stop" | "next" | "undo" | "undoBack";

/** A button that the second half of a double click cannot press: it may have just appeared. */
export function action(label: string, act: (click: MouseEvent) => void, look?: string) {
  return button(label, (click) => click.detail < 2 && act(click), look);
}

export class Card {
  readonly plan: Plan;
  /** The one that it was built from. */
  readonly review: Review;
  readonly element: HTMLElement;
  readonly #plans: Plans;
  readonly #guard: Guard;
  readonly #pointer: Pointer;
  readonly #tally = el("ul", "duddy-tally");
  readonly #body = el("div", { className: "duddy-body", tabIndex: 0, role: "group" });
  readonly #elsewhere: HTMLElement;
  readonly #bar = el("progress", "");
  readonly #step = el("p", "duddy-step");
  readonly #outcome = el("div", { className: "duddy-outcome", tabIndex: 0, role: "group" });
  readonly #reason = el("input", { type: "text", maxLength: 500 });
  readonly #buttons: Record<Act, HTMLButtonElement>;
  readonly #allow: HTMLButtonElement;
  readonly #footer: HTMLElement;
  #bodyIsOpen: boolean | undefined;

  constructor(plan: Plan, plans: Plans, guard: Guard, pointer: Pointer) {
    const say = words();
    this.plan = plan;
    this.review = plan.review;
    this.#plans = plans;
    this.#guard = guard;
    this.#pointer = pointer;
    this.#elsewhere = elsewhere(plan);
    this.#body.ariaLabel = say.whatChanges;
    this.#reason.placeholder = say.reason;
    this.#reason.ariaLabel = say.reasonLabel;
    this.#reason.onkeydown = ({ key, isComposing, repeat }) => {
      if (key === "Enter" && !isComposing && !repeat) this.reject();
    };
    const approve = (click: MouseEvent) => guard.admits(click) && plans.approve(plan);
    this.#buttons = {
      reject: action(say.reject, () => this.reject()),
      approve: action(say.approve, approve, "duddy-primary"),
      stop: action(say.stop, () => plans.stop(plan)),
      next: button(say.next, () => plans.next(plan), "duddy-primary"),
      undo: action(say.undoPlan, () => plans.undo(plan)),
      undoBack: action("", () => plans.undo(plan, true)),
    };
    this.#buttons.approve.onpointerdown = () => guard.pressed();
    const allow = (click: MouseEvent) => guard.admits(click) && plans.approve(plan, true);
    this.#allow = action(say.allowPack, allow, "duddy-allow");
    this.#allow.title = say.allowPackHelp(reveal(plan.review.pack ?? ""));
    this.#allow.onpointerdown = () => guard.pressed();
    this.#footer = el("div", "duddy-footer", this.#reason, ...Object.values(this.#buttons));
    this.element = el(
      "div",
      "duddy-card",
      el("h2", "", el("q", "", foreign(plan.review.title))),
      this.#elsewhere,
      this.#tally,
      this.#outcome,
      this.#body,
      this.#step,
      this.#bar,
      this.#footer,
      this.#allow,
    );
  }

  reject(): void {
    this.#plans.reject(this.plan, this.#reason.value);
  }

  update(): void {
    const { plan } = this;
    const { review, progress } = plan;
    const proposed = isProposed(plan);
    const underWay = isUnfinished(plan) && !proposed;

    const shown = shownWorkflow();
    const away = shown && review.workflow && shown.handle !== review.workflow.handle;
    this.#elsewhere.hidden = !away || !(isUnfinished(plan) || progress.can_undo);

    if (this.#bodyIsOpen !== proposed) this.#fillBody(proposed);
    fill(this.#outcome, ...outcome(plan));

    this.#bar.hidden = !underWay;
    this.#step.hidden = !underWay;
    if (underWay) {
      const step = review.steps[progress.cursor];
      const { within_step: within } = progress;
      const part = within?.total ? within.done / within.total : 0;
      Object.assign(this.#bar, { max: review.step_count, value: progress.cursor + part });
      this.#bar.ariaLabel = stepText(plan);
      fill(
        this.#step,
        el("span", "duddy-name", stepText(plan)),
        " ",
        transferText(within) ?? (step && caption(step)),
      );
    }

    const { reject, approve, stop, next, undo, undoBack } = this.#buttons;
    for (const control of [this.#reason, reject, approve]) control.hidden = !proposed;
    approve.disabled = !this.#guard.isOpen || !this.#plans.canApprove(plan);
    this.#allow.hidden = !proposed || review.pack === null;
    this.#allow.disabled = approve.disabled;
    stop.hidden = !underWay;
    next.hidden = !underWay || review.pace !== "step";
    // Unlike `disabled`, this keeps the keyboard focus on the button from step to step.
    next.ariaDisabled = String(progress.waiting !== "next");
    offerUndo(plan, this.#plans, undo, undoBack);
    this.#footer.hidden = !isUnfinished(plan) && !progress.can_undo;
  }

  /** Once laid out: if some change is out of sight, the tally sums them all up at the top. */
  tallyIfLong(): void {
    if (!this.#bodyIsOpen || !this.#tally.hidden) return;
    const last = [...this.#body.querySelectorAll("[data-topic]")].at(-1);
    const end = this.#body.getBoundingClientRect().bottom;
    const cutOff = last !== undefined && last.getBoundingClientRect().bottom > end;
    this.#tally.hidden = !cutOff || this.#tally.childElementCount < 2;
  }

  /** While the plan waits its changes are open. Afterwards they fold away behind their tally. */
  #fillBody(open: boolean): void {
    const { review } = this.plan;
    this.#bodyIsOpen = open;
    this.#body.classList.toggle("duddy-open", open);
    this.#tally.hidden = true;
    if (!open) {
      const summary = el("span", "duddy-muted", tallyText(review));
      fill(
        this.#body,
        folded([summary], () => [changeList(review)]),
      );
      return;
    }
    fill(this.#body, changeList(review, this.#pointer));
    const chips = tally(review).map(({ text, tone, topic }) => {
      const scroll = () => this.#body.querySelector(`[data-topic="${topic}"]`)?.scrollIntoView();
      return el("li", "", button(text, scroll, `duddy-chip duddy-${tone}`));
    });
    fill(this.#tally, ...chips);
  }
}

function elsewhere({ review: { workflow } }: Plan): HTMLElement {
  const say = words();
  const notice = el("div", "duddy-elsewhere");
  if (!workflow) return notice;
  const go = button(say.goThere, async () => {
    if (!(await showWorkflow(workflow.handle))) go.replaceWith(say.workflowClosed);
  });
  fill(notice, el("span", "", say.forWorkflow, foreign(workflow.name, "duddy-name")), go);
  return notice;
}

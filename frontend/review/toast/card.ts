// One plan in the toast. Its elements last as long as it is shown, so no click falls between two.

import { showWorkflow } from "../../hooks/workflow.js";
import type { Change, Review } from "../../wire.js";
import { tally, tallyText } from "../changes/digest.js";
import { transferText } from "../changes/fetching.js";
import { ChangeList, caption, type Pointer } from "../changes/list.js";
import { button, type Child, el, fill, folded, foreign, Memo, reveal } from "../dom.js";
import { offerUndo, outcome, stepCounts, stepText } from "../outcome.js";
import { Chooser } from "../parts/chooser.js";
import { subjectsOf } from "../parts/items.js";
import { Undoer } from "../parts/undoer.js";
import {
  applied,
  asChosen,
  isChoosable,
  isProposed,
  isShown,
  isUnfinished,
  type Plan,
  type Plans,
} from "../plans.js";
import { words } from "../words/index.js";
import type { Guard } from "./guard.js";

type Act = "reject" | "approve" | "stop" | "next" | "undo" | "undoBack";

/** A button that the second half of a double click cannot press: it may have just appeared. */
export function action(label: string, act: (click: MouseEvent) => void, look?: string) {
  return button(label, (click) => click.detail < 2 && act(click), look);
}

export class Card {
  readonly plan: Plan;
  readonly element: HTMLElement;
  readonly #plans: Plans;
  readonly #guard: Guard;
  readonly #pointer: Pointer;
  readonly #tally = new Memo(el("ul", "duddy-tally"));
  readonly #counts = el("span", "duddy-muted");
  readonly #choice = el("div", "");
  readonly #body = el("div", { className: "duddy-body", tabIndex: 0, role: "group" });
  readonly #elsewhere = new Memo(el("div", "duddy-elsewhere"));
  readonly #bar = el("progress", "");
  readonly #step = el("p", "duddy-step");
  readonly #outcome = el("div", { className: "duddy-outcome", tabIndex: 0, role: "group" });
  readonly #reason = el("input", { type: "text", maxLength: 500 });
  readonly #buttons: Record<Act, HTMLButtonElement>;
  readonly #allow: HTMLButtonElement;
  readonly #footer: HTMLElement;
  #review: Review | undefined;
  #bodyIsOpen: boolean | undefined;
  #list: ChangeList | undefined;

  constructor(plan: Plan, plans: Plans, guard: Guard, pointer: Pointer) {
    const say = words();
    this.plan = plan;
    this.#plans = plans;
    this.#guard = guard;
    this.#pointer = pointer;
    this.#body.ariaLabel = say.whatChanges;
    this.#reason.placeholder = say.reason;
    this.#reason.ariaLabel = say.reasonLabel;
    this.#reason.value = plan.draft.reason;
    this.#reason.oninput = () => {
      plan.draft.reason = this.#reason.value;
    };
    this.#reason.onkeydown = (event) => {
      if (event.key !== "Enter" || event.isComposing || event.repeat) return;
      event.preventDefault();
      // After a choice, the reason is for that and not for a rejection.
      if (plan.draft.isWhole) plans.reject(plan);
      else this.#buttons.approve.focus();
    };
    const undo = (click: MouseEvent) =>
      (!followsNext(plan) || guard.admits(click)) && plans.undo(plan);
    const approve = (click: MouseEvent) => guard.admits(click) && plans.approve(plan);
    this.#buttons = {
      reject: action(say.reject, () => plans.reject(plan)),
      approve: action(say.approve, approve, "duddy-primary"),
      stop: action(say.stop, () => plans.stop(plan)),
      next: button(say.next, () => plans.next(plan), "duddy-primary"),
      undo: action(say.undoPlan, undo),
      undoBack: action("", () => plans.undo(plan, true)),
    };
    this.#buttons.approve.onpointerdown = () => guard.pressed();
    this.#buttons.undo.onpointerdown = () => guard.pressed();
    const allow = (click: MouseEvent) => guard.admits(click) && plans.approve(plan, true);
    this.#allow = action(say.allowPack, allow, "duddy-allow");
    this.#allow.onpointerdown = () => guard.pressed();
    this.#footer = el("div", "duddy-footer", this.#reason, ...Object.values(this.#buttons));
    this.element = el(
      "div",
      "duddy-card",
      el("h2", "", el("q", "", foreign(plan.review.title))),
      this.#elsewhere.element,
      this.#tally.element,
      this.#outcome,
      this.#body,
      this.#choice,
      this.#step,
      this.#bar,
      this.#footer,
      this.#allow,
    );
  }

  /** Whether it has yet to show the plan's review, which is replaced when the details come. */
  get isBehind(): boolean {
    return this.#review !== this.plan.review;
  }

  update(): void {
    const { plan } = this;
    const { review, progress } = plan;
    const proposed = isProposed(plan);
    const underWay = isUnfinished(plan) && !proposed;

    const away = !isShown(plan) && (isUnfinished(plan) || progress.can_undo);
    const isClosed = proposed && progress.waiting === "workflow";
    this.#elsewhere.element.hidden = !away;
    this.#elsewhere.show([away, isClosed], () => elsewhere(review, isClosed));

    if (this.isBehind || this.#bodyIsOpen !== proposed) this.#fillBody(proposed);
    else this.#list?.update();
    if (proposed) this.#showTally();
    else fill(this.#counts, tallyText(applied(plan)));
    this.#choice.hidden = !this.#choice.querySelector(":scope > :not([hidden])");
    fill(this.#outcome, ...outcome(plan));

    this.#bar.hidden = !underWay;
    this.#step.hidden = !underWay;
    if (underWay) {
      const [done, total] = stepCounts(plan);
      const { within_step: within } = progress;
      const part = within?.total ? within.done / within.total : 0;
      Object.assign(this.#bar, { max: total, value: done + part });
      this.#bar.ariaLabel = stepText(plan);
      const transfer = transferText(within);
      const about = transfer ? [transfer] : nextStep(plan);
      fill(this.#step, el("span", "duddy-name", stepText(plan)), " ", ...about);
    }

    const { reject, approve, stop, next, undo, undoBack } = this.#buttons;
    for (const control of [this.#reason, reject, approve]) control.hidden = !proposed;
    approve.disabled = !this.#guard.isOpen || !this.#plans.canApprove(plan);
    this.#allow.hidden = !proposed || review.pack === null || !touchesPack(asChosen(plan));
    this.#allow.disabled = approve.disabled;
    stop.hidden = !underWay;
    next.hidden = !underWay || review.pace !== "step";
    // Unlike `disabled`, this keeps the keyboard focus on the button from step to step.
    next.ariaDisabled = String(progress.waiting !== "next");
    offerUndo(plan, this.#plans, undo, undoBack);
    undo.disabled ||= followsNext(plan) && !this.#guard.isOpen;
    this.#footer.hidden = !isUnfinished(plan) && !progress.can_undo;
  }

  /** Once laid out: if some change is out of sight, the tally sums them all up at the top. */
  tallyIfLong(): void {
    const { element } = this.#tally;
    if (!this.#bodyIsOpen || !element.hidden) return;
    const last = [...this.#body.querySelectorAll("section[data-topic]")].at(-1);
    const end = this.#body.getBoundingClientRect().bottom;
    const cutOff = last !== undefined && last.getBoundingClientRect().bottom > end;
    const isFolded = this.#body.querySelector(".duddy-shelf > details:not([open])") !== null;
    element.hidden = !(cutOff || isFolded) || element.childElementCount < 2;
  }

  #showTally(): void {
    const counts = tally(asChosen(this.plan));
    this.#tally.show(counts, () =>
      counts.map(({ text, tone, topic }) => {
        const scroll = () => {
          const section = this.#body.querySelector(`[data-topic="${topic}"]`);
          section?.querySelector(":scope > details")?.setAttribute("open", "");
          section?.scrollIntoView();
        };
        return el("li", "", button(text, scroll, `duddy-chip duddy-${tone}`));
      }),
    );
  }

  /** While the plan waits its changes are open. Afterwards they fold away behind their tally. */
  #fillBody(open: boolean): void {
    const { plan } = this;
    const chooser = isChoosable(plan) ? new Chooser(plan, this.#plans) : undefined;
    const list = () => {
      const handling = chooser ?? new Undoer(plan, this.#plans);
      this.#list = new ChangeList(handling, open ? this.#pointer : undefined);
      return [this.#list.element];
    };
    this.#review = plan.review;
    this.#allow.title = words().allowPackHelp(reveal(plan.review.pack ?? ""));
    this.#bodyIsOpen = open;
    this.#list = undefined;
    this.#body.classList.toggle("duddy-open", open);
    this.#tally.element.hidden = true;
    fill(this.#choice, chooser?.summary);
    fill(this.#body, ...(open ? list() : [folded([this.#counts], list)]));
  }
}

/** Undo takes the place of Next, so one click too many would land on it. */
export function followsNext({ review, progress: { state } }: Plan): boolean {
  return review.pace === "step" && (state === "done" || state === "failed");
}

function touchesPack({ effects }: Review): boolean {
  return effects.includes("file") || effects.includes("code");
}

/** The nodes that it is about, and then the agent's words for it. */
function nextStep({ review, progress: { cursor } }: Plan): Child[] {
  const step = review.steps[cursor];
  const isIts = (it: Change) => it.step === cursor || it.earlier_steps?.includes(cursor);
  const subjects = subjectsOf(review.changes.filter(isIts)).join(" · ");
  return [subjects && foreign(subjects, "duddy-name"), " ", step && caption(step)];
}

function elsewhere({ workflow }: Review, isClosed: boolean): Child[] {
  const say = words();
  if (!workflow) return [];
  const go = button(say.goThere, async () => {
    if (!(await showWorkflow(workflow.handle))) go.replaceWith(say.workflowClosed);
  });
  const name = el("span", "", say.forWorkflow, foreign(workflow.name, "duddy-name"));
  return [name, isClosed ? say.workflowClosed : go];
}

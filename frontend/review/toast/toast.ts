// The toast: a dialog that never takes the focus, holding one plan or one notice.

import { ownTimeout } from "../../hooks/timers.js";
import { onWorkflowShown } from "../../hooks/workflow.js";
import type { Link } from "../../link.js";
import type { Elsewhere, Review } from "../../wire.js";
import { tallyText } from "../changes/digest.js";
import { el, fill, foreign, icon, iconButton, reveal } from "../dom.js";
import { standing, stateIcon, stateText } from "../outcome.js";
import { Watch } from "../parts/watch.js";
import { isMoving, isProposed, isUnfinished, type Plan, type Plans } from "../plans.js";
import { Preview } from "../preview/preview.js";
import { onLanguageChange, words } from "../words/index.js";
import { Aside } from "./aside.js";
import { action, Card, followsNext } from "./card.js";
import { Dock } from "./dock.js";
import { Guard } from "./guard.js";
import { elsewhereNotice, type Notice, noticeFor } from "./notice.js";
import { Queue } from "./queue.js";

/** How long an outcome that needs no reading stays. */
const BRIEF_MS = 8000;

export class Toast {
  readonly #link: Link;
  readonly #plans: Plans;
  readonly #queue: Queue;
  readonly #watch: Watch;
  readonly #element = el("div", { className: "duddy duddy-toast", role: "dialog", tabIndex: -1 });
  readonly #announcer = el("div", { className: "duddy-spoken", role: "status" });
  readonly #dock = new Dock(this.#element);
  readonly #guard = new Guard(() => this.#render());
  readonly #preview = new Preview(() => this.#dock.clearViews());
  readonly #state = el("span", "duddy-state");
  readonly #place = el("span", "");
  readonly #content = el("div", "duddy-content");
  #controls: Controls;
  #aside: Aside;
  #card: Card | undefined;
  #notice: Notice | undefined;
  /** Of plans that wait in other tabs. It gives way to any plan of this one. */
  #elsewhere: { plans: Elsewhere[]; notice: Notice | undefined } | undefined;
  #collapsed = false;
  #fading: number | undefined;
  #frame: number | undefined;

  constructor(link: Link, plans: Plans) {
    this.#link = link;
    this.#plans = plans;
    this.#queue = new Queue(plans);
    this.#watch = new Watch(plans);
    this.#aside = new Aside(plans);
    this.#controls = this.#build();
    this.#element.dataset.duddy = "";
    document.body.append(this.#announcer);

    plans.onChange((plan, was) => {
      this.#queue.changed(plan, was);
      const isOutcome = plan === this.#queue.front && !isUnfinished(plan);
      if (plan.progress.state !== was || isOutcome) this.#announce(plan);
      if (isOutcome && plan.progress.state !== was && followsNext(plan)) this.#guard.close();
      if (isProposed(plan) || !isUnfinished(plan)) this.#render();
      else this.#renderSoon();
    });
    plans.onShift((plan) => plan === this.#queue.front && this.#guard.close());
    link.on("elsewhere", (frame) => this.#showElsewhere(frame.plans));
    let noticed = "";
    const notify = () => {
      const { state, message } = link.status;
      if (state !== "connected") this.#elsewhere = undefined;
      // Between tries the link is `connecting`, which is no reason to repeat a dismissed notice.
      if (state !== "connecting" && noticed !== `${state} ${message}`) {
        noticed = `${state} ${message}`;
        this.showNotice();
      } else this.#render();
    };
    link.onStatus(notify);
    notify();
    onWorkflowShown(() => this.#render());
    new ResizeObserver(() => this.#card?.tallyIfLong()).observe(document.body);
    onLanguageChange(() => {
      this.#aside = new Aside(plans);
      this.#controls = this.#build();
      this.#card = undefined;
      this.#notice &&= noticeFor(link.status, link);
      this.#showElsewhere(this.#elsewhere?.plans ?? []);
    });
  }

  /** Shows what the link's status asks of the person, and says whether it asks anything. */
  showNotice(): boolean {
    this.#notice = noticeFor(this.#link.status, this.#link);
    if (this.#notice) this.#announcer.textContent = `Duddy: ${this.#notice.title}`;
    this.#render();
    return this.#notice !== undefined;
  }

  /** Only a plan that is in sight can be approved, so a collapsed toast opens instead. */
  approve(): void {
    if (this.#collapsed) this.#collapse(false);
    else if (this.#card && this.#guard.isOpen) this.#plans.approve(this.#card.plan);
  }

  reject(): void {
    const plan = this.#card?.plan;
    if (plan && isProposed(plan) && this.#guard.isOpen) this.#plans.reject(plan);
  }

  stop(): void {
    const approved = this.#plans.unfinished().filter((plan) => !isProposed(plan));
    const plan = approved.find(isMoving) ?? approved.find((one) => one === this.#queue.front);
    if (plan) this.#plans.stop(plan);
  }

  focus(): void {
    this.#collapse(false);
    this.#element.focus();
  }

  #build() {
    const say = words();
    const leaf = (by: 1 | -1) => () => {
      this.#queue.leaf(by);
      this.#render();
    };
    const controls = {
      pager: el(
        "span",
        "duddy-pager",
        iconButton("chevron-left", say.earlier, leaf(-1)),
        this.#place,
        iconButton("chevron-right", say.later, leaf(1)),
      ),
      undo: action(say.undoPlan, () => this.#card && this.#plans.undo(this.#card.plan)),
      fit: iconButton("expand", say.showAll, () => this.#fit()),
      collapse: iconButton("chevron-down", say.collapse, () => this.#collapse(!this.#collapsed)),
      dismiss: iconButton("times", say.dismiss, () => this.#dismiss()),
    };
    const header = el("div", "duddy-header", this.#state, ...Object.values(controls));
    fill(this.#element, this.#aside.element, header, this.#content);
    this.#element.lang = say.language;
    this.#element.onkeydown = ({ key }) => key !== "Escape" || this.#escape();
    return controls;
  }

  #showElsewhere(plans: Elsewhere[]): void {
    const notice = elsewhereNotice(plans, this.#link);
    const { front } = this.#queue;
    this.#elsewhere = { plans, notice };
    if (notice && front && !isUnfinished(front)) this.#queue.dismiss(front);
    if (notice) this.#announcer.textContent = `Duddy: ${notice.title}`;
    this.#render();
  }

  #fit(): void {
    if (this.#dock.hidesCanvas) this.#collapse(true);
    this.#preview.goTo();
  }

  #escape(): void {
    if (this.#controls.dismiss.hidden) this.#collapse(true);
    else this.#dismiss();
  }

  #collapse(collapsed: boolean): void {
    if (this.#collapsed && !collapsed) this.#guard.close();
    this.#collapsed = collapsed;
    this.#render();
  }

  #dismiss(): void {
    if (this.#notice) this.#notice = undefined;
    else if (this.#queue.front) this.#queue.dismiss(this.#queue.front);
    else this.#elsewhere = undefined;
    this.#render();
  }

  #announce(plan: Plan): void {
    const counts = isProposed(plan) ? tallyText(plan.review) : "";
    this.#announcer.textContent = `Duddy: ${stateText(plan)}. ${counts}`;
  }

  /** A plan under way changes many times between two frames. */
  #renderSoon(): void {
    this.#frame ??= requestAnimationFrame(() => this.#render());
  }

  #render(): void {
    if (this.#frame !== undefined) cancelAnimationFrame(this.#frame);
    this.#frame = undefined;
    const hadFocus = this.#element.contains(document.activeElement);
    const plan = this.#notice ? undefined : this.#queue.front;
    if (plan !== this.#card?.plan) this.#change(plan);
    if (this.#card?.isBehind) this.#present(this.#card.plan);
    this.#preview.show(plan);
    this.#watch.keepOn(plan);
    this.#fadeIfBrief(plan);
    this.#aside.show(plan && this.#queue.aside, plan);

    const notice = this.#notice ?? (plan ? undefined : this.#elsewhere?.notice);
    if (notice) this.#renderNotice(notice);
    else if (this.#card) this.#renderPlan(this.#card);
    else this.#dock.hide();

    // A button that has done its job disappears; the keyboard stays in the toast.
    const focused = document.activeElement;
    const lostFocus = !this.#element.contains(focused) || focused?.matches("[hidden], :disabled");
    if (hadFocus && lostFocus) this.#element.focus();
  }

  #change(plan: Plan | undefined): void {
    this.#card = plan && new Card(plan, this.#plans, this.#guard, this.#preview);
    fill(this.#content, this.#card?.element);
  }

  #present(plan: Plan): void {
    void this.#plans.fetchDetails(plan);
    if (!isProposed(plan)) return;
    this.#collapsed = false;
    this.#guard.close();
  }

  #renderNotice({ icon: name, title, element }: Notice): void {
    this.#element.ariaLabel = `Duddy: ${title}`;
    fill(this.#state, icon(name), el("span", "duddy-brand", "Duddy"), title);
    if (!element.isConnected) fill(this.#content, element);
    for (const control of Object.values(this.#controls)) control.hidden = true;
    this.#controls.dismiss.hidden = false;
    this.#content.hidden = false;
    this.#dock.show(false);
  }

  #renderPlan(card: Card): void {
    const say = words();
    const { plan } = card;
    const { pager, undo, fit, collapse, dismiss } = this.#controls;
    const quiet = isQuiet(plan);
    card.update();
    this.#element.ariaLabel = `Duddy: ${reveal(plan.review.title)}`;
    this.#content.hidden = quiet || this.#collapsed;
    const brand = el("span", "duddy-brand", "Duddy");
    fill(this.#state, stateIcon(plan), brand, quiet ? editedText(plan.review) : stateText(plan));

    const { waiting } = this.#queue;
    pager.hidden = waiting.length < 2;
    this.#place.textContent = say.place(waiting.indexOf(plan) + 1, waiting.length);
    undo.hidden = !quiet || !plan.progress.can_undo;
    undo.disabled = !this.#plans.canUndo(plan);
    fit.hidden = !this.#preview.isShown;
    collapse.hidden = quiet;
    collapse.ariaExpanded = String(!this.#collapsed);
    collapse.title = this.#collapsed ? say.expand : say.collapse;
    collapse.ariaLabel = collapse.title;
    dismiss.hidden = isUnfinished(plan);
    this.#dock.show(hasDiff(plan.review));
    card.tallyIfLong();
  }

  /** The wait starts over for as long as the pointer or the focus is in the toast. */
  #fadeIfBrief(plan: Plan | undefined): void {
    clearTimeout(this.#fading);
    if (!plan || !isBrief(plan)) return;
    this.#fading = ownTimeout(() => {
      if (this.#element.matches(":hover, :has(:focus-visible)")) this.#fadeIfBrief(plan);
      else this.#dismiss();
    }, BRIEF_MS);
  }
}

type Controls = Record<"pager" | "fit" | "collapse" | "dismiss", HTMLElement> & {
  undo: HTMLButtonElement;
};

function isQuiet({ review, progress, refusal }: Plan): boolean {
  const isPlain = standing(progress) === "done" && !progress.rollback && !refusal;
  return review.quiet && !review.gated && isPlain;
}

function isBrief(plan: Plan): boolean {
  const { review, progress } = plan;
  const now = standing(progress);
  const isOver = now === "rolled_back" || (review.quiet && now === "gone");
  return isQuiet(plan) || (isOver && !progress.rollback?.kept.length);
}

function editedText({ changes }: Review): HTMLElement {
  const what = changes[0]?.what;
  const node = what?.kind === "set_value" && foreign(what.node.title, "duddy-muted");
  return el("span", "", words().textChanged, " ", node);
}

function hasDiff({ effects, changes }: Review): boolean {
  if (effects.includes("file") || effects.includes("git")) return true;
  return effects.includes("code") && changes.some(({ what }) => "writes" in what && what.writes[0]);
}

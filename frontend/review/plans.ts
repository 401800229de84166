// The plans that this page knows of, and what the person can do to them.

import { activeHandle, onWorkflowClosed, onWorkflowShown } from "../hooks/workflow.js";
import type { Link } from "../link.js";
import { unlock } from "../steps/gate.js";
import { haltPlan, UNFINISHED } from "../steps/index.js";
import type { PlanId, PlanState, Progress, Review } from "../wire.js";
import { whatIsAsked } from "./asking.js";
import { Draft, draftOf, dropDraft } from "./parts/draft.js";
import type { Refusal } from "./told.js";

export interface Plan {
  /** A large one comes without its details; see `Plans.fetchDetails`. */
  review: Review;
  progress: Progress;
  /** The server's answer to a click that it refused. */
  refusal?: Refusal | undefined;
  draft: Draft;
  /** A click is on its way, and another would only repeat it. */
  busy: boolean;
}

/** `was` is the plan's state before the change, and absent when the plan is new to this page. */
type Listener = (plan: Plan, was: PlanState | undefined) => void;

const FINISHED_KEPT = 50;

export function isUnfinished({ progress }: Plan): boolean {
  return UNFINISHED.includes(progress.state);
}

export function isProposed({ progress }: Plan): boolean {
  return progress.state === "proposed";
}

/** Approved, and not held up by anything. */
export function isMoving(plan: Plan): boolean {
  return isUnfinished(plan) && !isProposed(plan) && !plan.progress.waiting;
}

/** Whether the person can leave parts of it out. */
export function isChoosable(plan: Plan): boolean {
  return isProposed(plan) && plan.progress.cursor === 0 && plan.review.parts.length > 0;
}

/** Whether its workflow is on the canvas, if it has one. */
export function isShown({ review: { workflow } }: Plan): boolean {
  return !workflow || workflow.handle === activeHandle();
}

/** What Approve would apply, or is being applied. */
export function asChosen(plan: Plan): Review {
  return isProposed(plan) ? plan.draft.shown(plan.review) : plan.review;
}

const cutShort = new WeakMap<Review, { cursor: number; review: Review }>();

/** Of a plan that was stopped on its way, only what it got to. */
export function applied(plan: Plan): Review {
  const { review } = plan;
  const { cursor, failure } = plan.progress;
  if (isUnfinished(plan) || failure || cursor === 0 || cursor === review.step_count) return review;
  const changes = () => review.changes.filter(({ step }) => step < cursor);
  const known = cutShort.get(review);
  const cut =
    known?.cursor === cursor ? known : { cursor, review: { ...review, changes: changes() } };
  cutShort.set(review, cut);
  return cut.review;
}

function newPlan(review: Review, progress: Progress): Plan {
  const draft = progress.state === "proposed" ? draftOf(review.plan_id) : new Draft();
  return { review, progress, draft, busy: false };
}

export class Plans {
  readonly #link: Link;
  readonly #plans = new Map<PlanId, Plan>();
  readonly #tokens = new WeakMap<Plan, string>();
  readonly #awaited = new Map<PlanId, (() => void)[]>();
  readonly #listeners: Listener[] = [];
  readonly #shiftListeners: ((plan: Plan) => void)[] = [];
  /** The plans that were unfinished when the link broke, until the server has told of them. */
  readonly #lost = new Set<PlanId>();

  constructor(link: Link) {
    this.#link = link;
    link.on("review", ({ review, progress }) => this.#introduce(review, progress));
    link.on("details", ({ review }) => this.#detailed(review));
    link.on("progress", ({ progress }) => this.#update(progress.plan_id, { progress }));
    link.on("unplanned", ({ plan_id, changes }) => {
      const plan = this.#plans.get(plan_id);
      if (plan) plan.review.unplanned = changes;
    });
    link.on("error", ({ plan_id, kind, error: message }) => {
      const plan = plan_id ? this.#plans.get(plan_id) : undefined;
      if (!plan) return;
      const isNews = plan.draft.refuse() || plan.busy;
      if (isNews) this.#update(plan.review.plan_id, { refusal: { kind, message } });
      this.#ask(plan);
    });
    link.on("chosen", ({ plan_id, chosen }) => {
      const plan = this.#plans.get(plan_id);
      if (!plan) return;
      const hasShifted = plan.draft.answer(chosen ?? undefined);
      if (hasShifted) for (const listener of this.#shiftListeners) listener(plan);
      this.#ask(plan);
      this.#tell(plan, plan.progress.state);
    });
    link.on("moved", ({ plan_id }) => {
      const plan = this.#plans.get(plan_id);
      this.#plans.delete(plan_id);
      if (plan) this.#tell(plan, plan.progress.state);
    });
    onWorkflowClosed((workflow) => {
      const isMeant = ({ review }: Plan) => review.workflow?.handle === workflow;
      if (this.unfinished().some(isMeant)) link.send({ type: "closed", workflow });
    });
    onWorkflowShown(() => {
      // Most refusals are for being on another workflow.
      const refused = [...this.#plans.values()].filter(({ refusal }) => refusal);
      for (const { review } of refused) this.#update(review.plan_id, {});
    });
    link.on("duddy.plan.proposed", ({ data }) => {
      const { plan, token } = data as { plan: { plan_id: PlanId }; token?: string };
      const known = this.#plans.get(plan.plan_id);
      if (!known || !token) return;
      this.#tokens.set(known, token);
      known.draft.reconnect();
      this.#ask(known);
      this.#update(plan.plan_id, {});
    });
    link.onStatus(({ state }) => {
      if (state !== "connected") this.#forgetUnfinished();
      else if (this.#lost.size > 0) link.send({ type: "ask_after", plan_ids: [...this.#lost] });
    });
  }

  /** Oldest first. */
  unfinished(): Plan[] {
    return [...this.#plans.values()].filter(isUnfinished);
  }

  has(plan: Plan): boolean {
    return this.#plans.get(plan.review.plan_id) === plan;
  }

  /** A plan from the history, which is no news and so tells no listener. */
  recall(review: Review, progress: Progress): Plan {
    const plan = this.#plans.get(review.plan_id) ?? newPlan(review, progress);
    if (isUnfinished(plan)) return plan;
    plan.progress = progress;
    this.#plans.set(review.plan_id, plan);
    return plan;
  }

  onChange(listener: Listener): void {
    this.#listeners.push(listener);
  }

  /** Calls `listener` when a waiting plan comes to read otherwise by no choice of the person's. */
  onShift(listener: (plan: Plan) => void): void {
    this.#shiftListeners.push(listener);
  }

  canApprove(plan: Plan): boolean {
    const isInSight = plan.review.details === "whole" && plan.progress.waiting !== "workflow";
    const isReady = !plan.busy && this.#tokens.has(plan) && plan.draft.mayBeApproved;
    return isProposed(plan) && isInSight && isReady;
  }

  /** Call after changing the plan's draft. */
  choose(plan: Plan): void {
    plan.refusal = undefined;
    this.#ask(plan);
    this.#tell(plan, plan.progress.state);
  }

  /** Has the server try the plan again, on the canvas and the disk as they are now. */
  recheck(plan: Plan): void {
    plan.draft.outdate();
    this.#ask(plan);
  }

  /** Resolves once `plan.review` has all that the server knows. */
  async fetchDetails({ review: { plan_id, details } }: Plan): Promise<void> {
    if (details !== "on_request") return;
    const waiting = this.#awaited.get(plan_id) ?? [];
    if (waiting.length === 0) this.#link.send({ type: "show_plan", plan_id });
    await new Promise<void>((resume) => this.#awaited.set(plan_id, [...waiting, resume]));
  }

  approve(plan: Plan, allow_pack = false): void {
    const token = this.#tokens.get(plan);
    if (!token || !this.canApprove(plan)) return;
    const { plan_id } = plan.review;
    const [seal, reason] = [plan.draft.chosen?.seal ?? null, plan.draft.reason.trim() || null];
    unlock(plan_id);
    this.#link.send({ type: "approve", plan_id, token, allow_pack, seal, reason });
    this.#update(plan_id, { busy: true });
  }

  reject({ review: { plan_id }, draft }: Plan): void {
    this.#link.send({ type: "reject", plan_id, reason: draft.reason.trim() || null });
  }

  stop({ review }: Plan): void {
    haltPlan(review.plan_id);
    this.#link.send({ type: "stop", plan_id: review.plan_id });
  }

  next({ review, progress }: Plan): void {
    if (progress.waiting === "next") this.#link.send({ type: "next", plan_id: review.plan_id });
  }

  canUndo(plan: Plan): boolean {
    return !plan.busy && this.#link.status.state === "connected";
  }

  /** `backToHere` undoes the later plans that are in its way first. */
  undo({ review, progress }: Plan, backToHere = false): void {
    const later = backToHere ? progress.in_the_way.map(({ plan_id }) => plan_id) : [];
    this.#link.send({ type: "undo", plan_id: review.plan_id, with: later });
    this.#update(review.plan_id, { busy: true });
  }

  undoParts({ review: { plan_id } }: Plan, steps: number[]): void {
    this.#link.send({ type: "undo_parts", plan_id, steps });
    this.#update(plan_id, { busy: true });
  }

  #ask(plan: Plan): void {
    const token = this.#tokens.get(plan);
    const choice =
      token && isProposed(plan) && isShown(plan) && !plan.busy && plan.draft.question();
    if (choice) this.#link.send({ type: "choose", plan_id: plan.review.plan_id, token, choice });
  }

  #introduce(review: Review, introduced: Progress): void {
    this.#lost.delete(review.plan_id);
    // A plan that needs no approval is proposed for an instant, which is not worth a flash.
    const passing = introduced.state === "proposed" && !review.gated;
    const progress: Progress = passing ? { ...introduced, state: "approved" } : introduced;
    if (this.#plans.has(review.plan_id)) {
      this.#update(review.plan_id, { progress });
      return;
    }
    const finished = [...this.#plans.values()].filter((plan) => !isUnfinished(plan));
    for (const old of finished.slice(0, -FINISHED_KEPT)) this.#plans.delete(old.review.plan_id);
    const plan = newPlan(review, progress);
    this.#plans.set(review.plan_id, plan);
    this.#tell(plan, undefined);
  }

  #detailed(review: Review): void {
    const plan = this.#plans.get(review.plan_id);
    if (plan) {
      plan.review = review;
      this.#tell(plan, plan.progress.state);
    }
    for (const resume of this.#awaited.get(review.plan_id) ?? []) resume();
    this.#awaited.delete(review.plan_id);
  }

  #update(id: PlanId, change: Partial<Plan>): void {
    const plan = this.#plans.get(id);
    if (!plan) return;
    const was = plan.progress.state;
    Object.assign(plan, { refusal: undefined, busy: false }, change);
    if (was === "proposed" && !isProposed(plan)) {
      dropDraft(id);
      plan.draft = plan.draft.spent();
    }
    this.#tell(plan, was);
  }

  /** The server introduces them again, with new tokens, once the link is back. */
  #forgetUnfinished(): void {
    // One that restarts ComfyUI stays in sight, where it can be stopped.
    const lost = this.unfinished().filter(({ progress }) => progress.waiting !== "restart");
    for (const { review } of this.unfinished()) this.#lost.add(review.plan_id);
    this.#awaited.clear();
    for (const { review } of lost) this.#plans.delete(review.plan_id);
    for (const plan of this.#plans.values()) plan.busy = false;
    for (const plan of lost) this.#tell(plan, plan.progress.state);
  }

  #tell(plan: Plan, was: PlanState | undefined): void {
    plan.review = whatIsAsked(plan);
    for (const listener of this.#listeners) listener(plan, was);
  }
}

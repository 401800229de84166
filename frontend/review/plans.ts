// The plans that this page knows of, and what the person can do to them.

import type { Link } from "../link.js";
import { unlock } from "../steps/gate.js";
import { haltPlan, UNFINISHED } from "../steps/index.js";
import type { PlanId, PlanState, Progress, Review } from "../wire.js";
import { whatIsAsked } from "./asking.js";

export interface Plan {
  /** A large one comes without its details; see `Plans.fetchDetails`. */
  review: Review;
  progress: Progress;
  /** The server's answer to a click that it refused. */
  refusal?: string | undefined;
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

export class Plans {
  readonly #link: Link;
  readonly #plans = new Map<PlanId, Plan>();
  readonly #tokens = new WeakMap<Plan, string>();
  readonly #awaited = new Map<PlanId, (() => void)[]>();
  readonly #listeners: Listener[] = [];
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
    link.on("error", ({ plan_id, error }) => plan_id && this.#update(plan_id, { refusal: error }));
    link.on("duddy.plan.proposed", ({ data }) => {
      const { plan, token } = data as { plan: { plan_id: PlanId }; token?: string };
      const known = this.#plans.get(plan.plan_id);
      if (!known || !token) return;
      this.#tokens.set(known, token);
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
    const plan = this.#plans.get(review.plan_id) ?? { review, progress, busy: false };
    if (isUnfinished(plan)) return plan;
    plan.progress = progress;
    this.#plans.set(review.plan_id, plan);
    return plan;
  }

  onChange(listener: Listener): void {
    this.#listeners.push(listener);
  }

  canApprove(plan: Plan): boolean {
    const isInSight = plan.review.details === "whole";
    return isProposed(plan) && isInSight && !plan.busy && this.#tokens.has(plan);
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
    unlock(plan.review.plan_id);
    this.#link.send({ type: "approve", plan_id: plan.review.plan_id, token, allow_pack });
    this.#update(plan.review.plan_id, { busy: true });
  }

  reject({ review }: Plan, reason: string): void {
    this.#link.send({ type: "reject", plan_id: review.plan_id, reason: reason.trim() || null });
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
    const plan = { review, progress, busy: false };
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

// The page's own check on approval: it applies a gated plan only if the person approved it here,
// or its own token came back.

import { findRecord, openRecord } from "../journal/records.js";
import type { Link } from "../link.js";
import type { PlanId } from "../wire.js";

/** The click is proof enough: the server's `unlock` may be lost with the socket. */
export function unlock(plan: PlanId): void {
  openRecord(plan).unlocked = true;
}

export class Gate {
  /** The token last offered for each gated plan, if any was yet. */
  readonly #gated = new Map<PlanId, string | undefined>();

  constructor(link: Link) {
    link.on("review", ({ review: { plan_id, gated } }) => {
      if (gated && !this.#gated.has(plan_id)) this.#gated.set(plan_id, undefined);
    });
    link.on("duddy.plan.proposed", ({ data }) => {
      const { plan, token } = data as { plan: { plan_id: PlanId }; token?: string };
      if (!token) return;
      this.#gated.set(plan.plan_id, token);
      // It is offered again, so an earlier click never arrived.
      delete findRecord(plan.plan_id)?.unlocked;
    });
    link.on("unlock", ({ plan_id, token }) => {
      if (this.#gated.get(plan_id) === token) unlock(plan_id);
    });
  }

  isOpen(plan: PlanId): boolean {
    return !this.#gated.has(plan) || findRecord(plan)?.unlocked === true;
  }
}

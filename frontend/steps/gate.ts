// The page's own check on approval: it applies a gated plan only if its own token came back.

import { findRecord, openRecord } from "../journal/records.js";
import type { Link } from "../link.js";
import type { PlanId } from "../wire.js";

export class Gate {
  /** The token last offered for each gated plan, if any was yet. */
  readonly #gated = new Map<PlanId, string | undefined>();

  constructor(link: Link) {
    link.on("review", ({ review: { plan_id, gated } }) => {
      if (gated && !this.#gated.has(plan_id)) this.#gated.set(plan_id, undefined);
    });
    link.on("duddy.plan.proposed", ({ data }) => {
      const { plan, token } = data as { plan: { plan_id: PlanId }; token?: string };
      if (token) this.#gated.set(plan.plan_id, token);
    });
    link.on("unlock", ({ plan_id, token }) => {
      if (this.#gated.get(plan_id) === token) openRecord(plan_id).unlocked = true;
    });
  }

  isOpen(plan: PlanId): boolean {
    return !this.#gated.has(plan) || findRecord(plan)?.unlocked === true;
  }
}

// What the person has made of a waiting plan so far, and what the server says that comes to.
//
// One question is out at a time. Whatever is chosen meanwhile goes with the next.

import { sameJson } from "../../graph/json.js";
import { remember } from "../../hooks/memory.js";
import type { Choice, Chosen, JsonValue, PlanId, Review } from "../../wire.js";

const WHOLE: Choice = { declined: [], amended: [], accepted: [] };
const MOST_KEPT = 64;

type Kept = [PlanId, { reason: string; choice: Choice }];

/** They outlast a lost connection and a reload. */
const drafts = new Map<PlanId, Draft>();
const remembered = new Map(
  remember<Kept[]>("drafts", {
    save(room) {
      const all = [...drafts].map(([id, { reason, choice }]): Kept => [id, { reason, choice }]);
      return JSON.stringify(all).length < room / 10 ? all.slice(-MOST_KEPT) : [];
    },
  }),
);

export function draftOf(plan: PlanId): Draft {
  const draft = drafts.get(plan) ?? recall(plan);
  drafts.set(plan, draft);
  return draft;
}

/** A plan that stands as it was proposed needs no word from the server. */
function recall(plan: PlanId): Draft {
  const draft = Object.assign(new Draft(), remembered.get(plan));
  if (sameJson(draft.choice, WHOLE)) draft.choice = WHOLE;
  return draft;
}

export function dropDraft(plan: PlanId): void {
  drafts.delete(plan);
  remembered.delete(plan);
}

export class Draft {
  reason = "";
  /** It is replaced, never altered. */
  choice = WHOLE;
  /** Absent while the plan stands as it was proposed. */
  chosen: Chosen | undefined;
  /** The fields that hold something which is no value for their widget. */
  readonly faults = new Set<object>();
  #answered = WHOLE;
  #asked: Choice | undefined;
  #isOutdated = false;
  #shown: { from: Review; chosen: Chosen; review: Review } | undefined;

  get isWhole(): boolean {
    return this.choice.declined.length + this.choice.amended.length === 0;
  }

  /** Whether `chosen` is of the present choice. */
  get isSettled(): boolean {
    return this.choice === this.#answered;
  }

  get mayBeApproved(): boolean {
    return this.isSettled && this.faults.size === 0 && this.chosen?.seal !== null;
  }

  /** The plan as the choice leaves it. */
  shown(from: Review): Review {
    const { chosen } = this;
    if (!chosen) return from;
    if (this.#shown?.from !== from || this.#shown.chosen !== chosen) {
      const { changes, effects, warnings, declined } = chosen;
      const decision = { ...from.decision, declined };
      this.#shown = { from, chosen, review: { ...from, changes, effects, warnings, decision } };
    }
    return this.#shown.review;
  }

  decline(declined: Iterable<number>): void {
    this.choice = { ...this.choice, declined: [...declined] };
  }

  amendment(step: number, widget: string): JsonValue | undefined {
    return this.choice.amended.find((it) => it.step === step && it.widget === widget)?.value;
  }

  /** Without a value, the proposed one is back. */
  amend(step: number, widget: string, value: JsonValue | undefined): void {
    const others = this.choice.amended.filter((it) => it.step !== step || it.widget !== widget);
    const amended = value === undefined ? others : [...others, { step, widget, value }];
    this.choice = { ...this.choice, amended };
  }

  accept(seal: string): void {
    const standing = this.chosen?.conflicts.map((conflict) => conflict.seal);
    const accepted = this.choice.accepted.filter((old) => standing?.includes(old));
    this.choice = { ...this.choice, accepted: [...accepted, seal] };
  }

  reset(): void {
    this.choice = { ...WHOLE };
    this.faults.clear();
  }

  /** For a plan that no longer waits. The answer to a question that is out is of no interest. */
  spent(): Draft {
    const draft = new Draft();
    draft.#asked = this.#asked && WHOLE;
    return draft;
  }

  /** The canvas or the disk may have changed. */
  outdate(): void {
    this.#isOutdated = true;
  }

  /** The server has forgotten the question that was out, and perhaps its last answer. */
  reconnect(): void {
    this.#asked = undefined;
    this.choice = this.isWhole && !this.chosen ? this.choice : { ...this.choice };
  }

  /** What to ask the server now, if anything. */
  question(): Choice | undefined {
    if (this.#asked || (this.isSettled && !this.#isOutdated)) return undefined;
    this.#isOutdated = false;
    this.#asked = this.choice;
    return this.choice;
  }

  /** Says whether the plan now reads otherwise, though the person has chosen nothing new. */
  answer(chosen: Chosen | undefined): boolean {
    const isUnasked = this.#asked === this.#answered;
    const isSame = sameJson(chosen ?? null, this.chosen ?? null);
    if (!isSame) this.chosen = chosen;
    this.#answered = this.#asked ?? this.#answered;
    this.#asked = undefined;
    return isUnasked && !isSame;
  }

  /** Goes back to the last choice that the server took. Says whether the person must hear of it. */
  refuse(): boolean {
    const asked = this.#asked;
    this.#asked = undefined;
    if (!asked) return true;
    if (asked === this.#answered || asked !== this.choice) return false;
    this.choice = this.#answered;
    return true;
  }
}

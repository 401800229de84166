// Where a plan stands, in words. The toast and the sidebar say the same.

import type { Kept, PlanState, Progress } from "../wire.js";
import { asksAgain } from "./asking.js";
import { abridged } from "./changes/diff.js";
import type { Tone } from "./changes/digest.js";
import { unplannedList } from "./changes/list.js";
import { type Child, el, foreign, icon, paged } from "./dom.js";
import { isUnfinished, type Plan, type Plans } from "./plans.js";
import { results } from "./results/gallery.js";
import { words } from "./words/index.js";

/** A plan's state, or what has become of it since it ended. */
type Standing = PlanState | "partly_undone" | "partly_there" | "gone" | "back";

const LOOKS: Record<Standing, [icon: string, tone: Tone | "accent"]> = {
  proposed: ["list-check", "accent"],
  approved: ["play-circle", "accent"],
  applying: ["play-circle", "accent"],
  done: ["check-circle", "add"],
  rejected: ["ban", "neutral"],
  expired: ["clock", "neutral"],
  failed: ["times-circle", "danger"],
  aborted: ["stop-circle", "change"],
  rolled_back: ["undo", "neutral"],
  partly_undone: ["undo", "change"],
  partly_there: ["check-circle", "change"],
  gone: ["minus-circle", "neutral"],
  back: ["check-circle", "add"],
};

export function standing({ state, cursor, on_canvas, can_undo, rollback }: Progress): Standing {
  if (state === "rolled_back") {
    if (rollback?.kept.length) return can_undo || on_canvas !== "none" ? "partly_undone" : state;
    return can_undo && on_canvas !== "none" ? "back" : state;
  }
  if (state !== "done" && (state !== "aborted" || cursor === 0)) return state;
  if (on_canvas === "none") return "gone";
  return on_canvas === "part" ? "partly_there" : state;
}

export function stateIcon({ progress }: Plan): HTMLElement {
  const [name, tone] = LOOKS[standing(progress)];
  const mark = icon(name);
  mark.classList.add(`duddy-${tone}`);
  return mark;
}

export function stateText({ review, progress }: Plan): string {
  const say = words();
  if (progress.state === "failed" && progress.failed_step !== null) {
    return say.failedAt(progress.failed_step + 1, review.step_count);
  }
  const held = progress.state !== "proposed" && progress.waiting;
  return held ? say.waiting[held] : say.states[standing(progress)];
}

export function stepText({ review, progress }: Plan): string {
  const total = review.step_count;
  return words().stepOf(Math.min(progress.cursor + 1, total), total);
}

/** Shows Undo, and where later plans are in the way the button that undoes them too. */
export function offerUndo(
  plan: Plan,
  plans: Plans,
  undo: HTMLButtonElement,
  undoBack: HTMLButtonElement,
): void {
  const { can_undo, in_the_way } = plan.progress;
  undo.hidden = !can_undo;
  undoBack.hidden = !can_undo || in_the_way.length === 0;
  undoBack.textContent = words().undoBack(in_the_way.length + 1);
  undo.disabled = undoBack.disabled = !plans.canUndo(plan);
}

/** Why a plan ended as it did, and what is left of it. */
export function outcome(plan: Plan): Child[] {
  const say = words();
  const { state, cursor, failure, rollback, reject_reason, waiting_for } = plan.progress;
  const { can_undo, in_the_way, undo_forgotten } = plan.progress;
  const refusal = plan.refusal && el("p", "duddy-danger", foreign(plan.refusal));
  if (isUnfinished(plan)) {
    const other = waiting_for && el("q", "", foreign(waiting_for.title));
    const again = asksAgain(plan.progress) && say.asksAgain(cursor, plan.review.step_count);
    return [
      again && el("p", "duddy-change", again),
      other && el("p", "duddy-muted", say.goesOnAfter, other),
      refusal,
    ];
  }

  const cutShort = !rollback && ["failed", "aborted", "expired"].includes(state);
  const left = cursor > 0 ? say.stepsStay(cursor, plan.review.step_count) : say.nothingApplied;
  const kept = rollback?.kept ?? [];
  const isBack = standing(plan.progress) === "back";
  const tookBack = rollback && !isBack && (rollback.restored > 0 || kept.length === 0);
  const isLeftForLater = kept.length > 0 && can_undo && in_the_way.length === 0;
  return [
    failure && el("p", "duddy-failure", abridged(failure.message)),
    reject_reason && el("p", "duddy-muted", abridged(reject_reason)),
    cutShort && el("p", "duddy-muted", left),
    tookBack && el("p", "duddy-muted", icon("undo"), " ", say.restored(rollback.restored)),
    kept.length > 0 && el("p", "duddy-change", say.kept(kept.length)),
    kept.length > 0 && paged(el("ul", "duddy-details"), kept, 10, keptRow),
    in_the_way.length > 0 && el("p", "duddy-change", say.inTheWay(in_the_way.length)),
    in_the_way.length > 0 &&
      paged(el("ul", "duddy-details"), in_the_way, 10, ({ title }) =>
        el("li", "", el("q", "", foreign(title))),
      ),
    isLeftForLater && el("p", "duddy-muted", say.staysUndoable),
    cursor > 0 && results(plan.review),
    can_undo && unplannedList(plan.review.unplanned),
    undo_forgotten && el("p", "duddy-muted", say.undoForgotten),
    refusal,
  ];
}

function keptRow({ what, why, cause }: Kept): HTMLElement {
  const say = words();
  const isWholeCanvas = cause === "not_shown" || cause === "forgotten";
  const name = foreign(isWholeCanvas ? say.canvasChanges : what, "duddy-name");
  return el("li", "", name, " ", foreign(cause ? say.keptBecause[cause] : why, "duddy-muted"));
}

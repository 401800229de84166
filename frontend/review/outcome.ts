// Where a plan stands, in words. The toast and the sidebar say the same.

import type { PlanState, Progress } from "../wire.js";
import { asksAgain } from "./asking.js";
import { abridged } from "./changes/diff.js";
import type { Tone } from "./changes/digest.js";
import { unplannedList } from "./changes/list.js";
import { type Child, el, foreign, icon, paged } from "./dom.js";
import { partsWith } from "./parts/needs.js";
import { isUnfinished, type Plan, type Plans } from "./plans.js";
import { results } from "./results/gallery.js";
import { failureSentence, failureText, keptText, refusalText } from "./told.js";
import { words } from "./words/index.js";

/** A plan's state, or what has become of it since it ended. */
type Standing = PlanState | "partly_undone" | "partly_there" | "gone" | "back";

/** What the server notes for an agent that gave none. */
const NO_REASON = "Stopped.";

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

/** How many steps were applied, and how many there are. Those that were left out do not count. */
export function stepCounts({ review, progress: { cursor } }: Plan): [done: number, total: number] {
  const { declined } = review.decision;
  const passed = declined.filter((step) => step < cursor).length;
  return [cursor - passed, review.step_count - declined.length];
}

export function stepText(plan: Plan): string {
  const [done, total] = stepCounts(plan);
  return words().stepOf(Math.min(done + 1, total), total);
}

/** Who ended a plan, and with what words. */
function endText({ state, ending, reject_reason }: Progress): Child[] {
  const { endings, agentStopped } = words().told;
  if (ending) return [endings[ending]];
  const reason = reject_reason && reject_reason !== NO_REASON && abridged(reject_reason);
  return state === "aborted" ? [agentStopped, " ", reason] : reason ? [reason] : [];
}

/** Why a plan did not get to its end, for where there is room for one line. */
export function briefCause({ progress }: Plan): Child[] {
  const { failure } = progress;
  if (!failure) return endText(progress);
  const isTold = failure.remark || !["step_failed", "run_refused"].includes(failure.kind);
  return [
    foreign(failureSentence(failure)),
    !isTold && " ",
    !isTold && abridged(failure.message, 160),
  ];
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
  const { state, cursor, failure, rollback, undone, waiting_for } = plan.progress;
  const { can_undo, in_the_way, undo_forgotten } = plan.progress;
  const refusal =
    plan.refusal &&
    el("div", { className: "duddy-danger", role: "alert" }, ...refusalText(plan.refusal));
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
  const left = cursor > 0 ? say.stepsStay(...stepCounts(plan)) : say.nothingApplied;
  const kept = rollback?.kept ?? [];
  // Ctrl+Z has taken back the undo of the plan, or that of its parts.
  const isBack = standing(plan.progress) === "back" || (state === "done" && undone.length === 0);
  const ended = endText(plan.progress);
  const { parts, decision } = plan.review;
  const leftOut = partsWith(parts, decision.declined).size;
  const tookBack = rollback && !isBack && (rollback.restored > 0 || kept.length === 0);
  const leavesCodeLoaded =
    tookBack &&
    state === "rolled_back" &&
    plan.review.changes.some(({ what }) => what.kind === "file" && /\.py$/i.test(what.file.path));
  const isLeftForLater = kept.length > 0 && can_undo && in_the_way.length === 0;
  return [
    failure && el("div", "duddy-failure", ...failureText(failure)),
    ended.length > 0 && el("p", "duddy-muted", ...ended),
    leftOut > 0 && el("p", "duddy-muted", say.parts.leftOut(leftOut)),
    cutShort && el("p", "duddy-muted", left),
    tookBack && el("p", "duddy-muted", icon("undo"), " ", say.restored(rollback.restored)),
    leavesCodeLoaded && el("p", "duddy-change", say.codeStaysLoaded),
    kept.length > 0 && el("p", "duddy-change", say.kept(kept.length)),
    kept.length > 0 &&
      paged(el("ul", "duddy-details"), kept, 10, (it) => el("li", "", ...keptText(it))),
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

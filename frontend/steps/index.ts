// Answers the server's requests about the canvas.

import { app, tracker } from "../comfy.js";
import { blaming } from "../faults.js";
import { hasPaidNode } from "../graph/paid.js";
import { maskPrompt } from "../graph/prompt.js";
import { exclusively } from "../hooks/exclusive.js";
import { claimMemory, saveMemory } from "../hooks/memory.js";
import { watchPerson } from "../hooks/person.js";
import { runClock } from "../hooks/seeds.js";
import { finishTimers } from "../hooks/timers.js";
import { activeHandle, beforeLoad, loadedWorkflow, onWorkflowShown } from "../hooks/workflow.js";
import { isEmpty, sumOf } from "../journal/changes.js";
import { stopAwaiting } from "../journal/late.js";
import { readCanvas } from "../journal/mirror.js";
import {
  dropOldRecords,
  findRecord,
  openRecord,
  type PlanRecord,
  saveRecord,
  stepsFrom,
} from "../journal/records.js";
import type { Link } from "../link.js";
import { reload } from "../types/reload.js";
import { UndoBreaks } from "../undo/breaks.js";
import {
  abandonEntry,
  beginEdits,
  closeEntry,
  commitEdits,
  entriesOf,
  voidEntry,
  yieldHistory,
} from "../undo/history.js";
import { previewUndo } from "../undo/preview.js";
import { Undoable } from "../undo/remainder.js";
import { Stock } from "../undo/stock.js";
import { undo } from "../undo/undo.js";
import type {
  Applied,
  Effect,
  PlanId,
  PlanState,
  ProblemKind,
  Progress,
  Reply,
  WorkflowHandle,
} from "../wire.js";
import { holdAutoQueue, releaseAutoQueue, watchAutoQueue } from "./auto-queue.js";
import { failureOf } from "./failure.js";
import { Gate } from "./gate.js";
import { holdingRuns, othersQueued, queueRuns, watchRuns } from "./queue.js";
import { buildPrompt } from "./rehearsal.js";
import { Run, showEdits } from "./run.js";
import { queueSteered, watchSteeredRuns } from "./steering.js";
import { open, save, showTabs } from "./tabs.js";

export const UNFINISHED: PlanState[] = ["proposed", "approved", "applying"];

const NOT_APPROVED = failed("step_failed", "This page did not approve the plan. Propose it again.");
const NO_RECORD = failed(
  "interrupted",
  "This browser has no record of the plan: it ran in another, or too long ago. " +
    "Use Ctrl+Z, or propose a plan that reverses it.",
);

/** The plans that have begun here and not ended. */
const runs = new Map<PlanId, Run>();
/** What is known of the unfinished plans that were introduced. */
const reviewed = new Map<PlanId, { stepCount: number; clock: number; effects: Effect[] }>();

function failed(kind: ProblemKind, message: string): Reply {
  return { answer: "failed", failure: { kind, message } };
}

/** The person stopped the plan: no further step lands, whatever is already on its way. */
export function haltPlan(plan: PlanId): void {
  openRecord(plan).stopped = true;
}

export function applyPlans(link: Link): void {
  watchPerson();
  watchRuns();
  watchSteeredRuns();
  watchAutoQueue();
  const stock = new Stock(link);
  answerRequests(link, new Gate(link), stock);
  followPlans(link, stock);
  followWorkflows(link);
}

function runOf(plan: PlanId, workflow: WorkflowHandle): Run {
  const run = runs.get(plan) ?? new Run(plan, workflow, reviewed.get(plan)?.clock ?? 0);
  runs.set(plan, run);
  return run;
}

function onWorkflow(handle: WorkflowHandle, act: () => Reply | Promise<Reply>): Promise<Reply> {
  return exclusively(async () =>
    (await loadedWorkflow()).handle === handle ? act() : { answer: "not_shown" },
  );
}

function answerRequests(link: Link, gate: Gate, stock: Stock): void {
  link.answer("read_canvas", async ({ since, for_steps }) => {
    return exclusively(async () => ({
      answer: "canvas",
      workflow: await loadedWorkflow(),
      update: readCanvas(since, for_steps),
    }));
  });

  link.answer("read_prompt", ({ workflow }) =>
    onWorkflow(workflow, async () => ({
      answer: "prompt",
      prompt: maskPrompt(await buildPrompt()),
    })),
  );

  showTabs(link);
  link.answer("open", async ({ plan_id, file }) =>
    gate.isOpen(plan_id) ? exclusively(() => open(file)) : NOT_APPROVED,
  );
  link.answer("save", async ({ plan_id, workflow, file, replaces }) =>
    gate.isOpen(plan_id) ? onWorkflow(workflow, () => save(file, replaces)) : NOT_APPROVED,
  );

  link.answer("apply", async (batch, id) => {
    const { plan_id, workflow, first, steps } = batch;
    if (!gate.isOpen(plan_id)) return NOT_APPROVED;
    const report = (results: Applied[]) => link.send({ type: "results", id, results });
    const reply = await blaming(plan_id, first, () =>
      runOf(plan_id, workflow).apply(batch, report),
    );
    // A failure waits for its rollback, so that the two leave no entry at all.
    const isLast = first + steps.length >= (reviewed.get(plan_id)?.stepCount ?? 0);
    const isAtRest = reply.answer === "finished" ? isLast : reply.answer !== "failed";
    // ComfyUI serializes the whole graph for an entry, and meanwhile the server can end the plan.
    return isAtRest ? { reply, afterwards: commitEdits } : reply;
  });

  link.answer("reload", ({ plan_id, step, is_needed }) =>
    gate.isOpen(plan_id) ? reload(plan_id, step, is_needed) : NOT_APPROVED,
  );

  link.answer("recall", async ({ plan_id }) => {
    runs.get(plan_id)?.halt();
    // A slice under way has yet to write its record.
    await exclusively(() => {});
    const record = findRecord(plan_id);
    const results = record?.steps.map((step) => step.result) ?? [];
    return { answer: "recalled", results, reloaded: !record || !!record.reloaded };
  });

  link.answer("undo", ({ plan_id, workflow, first, only, by }) =>
    onWorkflow(workflow, async () => {
      if (by && !gate.isOpen(by)) return NOT_APPROVED;
      const record = findRecord(plan_id);
      if (!record) return NO_RECORD;
      record.workflow = workflow;
      await finishTimers();
      stopAwaiting();
      stock.take();
      const undone = await undoFrom(
        plan_id,
        record,
        new Undoable(plan_id, record, workflow, only ?? first),
        only ?? first,
      );
      stock.take();
      return undone;
    }),
  );

  link.answer("preview_undo", ({ plan_id, workflow }) =>
    onWorkflow(workflow, () => {
      const record = findRecord(plan_id);
      if (!record) return NO_RECORD;
      stock.take();
      const { net } = new Undoable(plan_id, record, workflow, 0);
      return { answer: "changes", changes: previewUndo(net) };
    }),
  );

  link.answer("queue", async ({ plan_id, workflow, steering, count, paid_types }, id) => {
    if (!gate.isOpen(plan_id)) return NOT_APPROVED;
    await othersQueued();
    return onWorkflow(workflow, async () => {
      if (findRecord(plan_id)?.stopped) return { answer: "halted" };
      const run = runOf(plan_id, workflow);
      run.queued = run.queuedLast = true;
      holdAutoQueue(plan_id, workflow);
      // The seeds that the run advances belong to the plan's entry.
      beginEdits(plan_id);
      const heartbeat = () => link.send({ type: "results", id, results: [] });
      try {
        const queued = steering
          ? await queueSteered({ steering, count, paid_types }, run.soFar, heartbeat)
          : await queueRuns(count);
        return { answer: "queued", ...queued };
      } catch (error) {
        return { answer: "failed", failure: failureOf(error) };
      } finally {
        commitEdits();
      }
    });
  });
}

async function undoFrom(
  plan: PlanId,
  record: PlanRecord,
  undoable: Undoable,
  which: number | number[],
): Promise<Reply> {
  const steps = typeof which === "number" ? stepsFrom(record, which) : [];
  const run = runs.get(plan);
  run?.halt();
  const isWholeEntry = !beginEdits(plan) && run?.stepsInEntry === steps.length && !run.queued;
  const breaks = new UndoBreaks(plan);
  const undone = await holdingRuns(() => undo(undoable.net, { breaks }));
  const { report, in_the_way } = undoable.explain(undone.report);
  const changes = sumOf(undone.made);
  if (!isEmpty(changes)) {
    const isWhole = steps.length === record.steps.length && report.kept.length === 0;
    const parts = Array.isArray(which) && report.kept.length === 0 && { steps: which };
    record.undos.push({ changes, isWhole, ...parts });
    saveRecord(plan);
  }
  if (isWholeEntry && !breaks.wasDisturbed && report.kept.length === 0) voidEntry();
  else closeEntry();
  showEdits();
  if (document.hidden) saveMemory();
  return { answer: "undone", report, in_the_way };
}

function followPlans(link: Link, stock: Stock): void {
  link.on("review", ({ review: { plan_id, step_count, effects }, progress }) => {
    // Nothing was sent yet, so a reload lost nothing.
    if (progress.state === "proposed" || progress.state === "approved") {
      delete findRecord(plan_id)?.reloaded;
    }
    // The person may have stopped it while ComfyUI was down.
    if (progress.state === "applying" && findRecord(plan_id)?.stopped)
      link.send({ type: "stop", plan_id });
    if (!UNFINISHED.includes(progress.state) || reviewed.has(plan_id)) return;
    reviewed.set(plan_id, {
      stepCount: step_count,
      clock: runClock(),
      effects,
    });
  });
  link.on("details", ({ review: { plan_id, effects } }) => {
    Object.assign(reviewed.get(plan_id) ?? {}, { effects });
  });
  link.on("moved", ({ plan_id }) => reviewed.delete(plan_id));
  link.on("halt", ({ plan_id }) => runs.get(plan_id)?.halt());
  const follow = ({ progress: { plan_id, state, waiting } }: { progress: Progress }) => {
    if (UNFINISHED.includes(state)) {
      const run = runs.get(plan_id);
      if (waiting && run) commitEdits();
      if (run) run.entriesAtRest = waiting ? entriesOf(plan_id) : undefined;
      return;
    }
    // Since the plan was judged, auto-queue may have been switched on, or a script woken a paid node.
    const effects = reviewed.get(plan_id)?.effects ?? [];
    const isAffordable = () => effects.includes("spend") || !hasPaidNode(app.rootGraph);
    const mayRun = state === "done" && effects.includes("run") && isAffordable();
    if (runs.has(plan_id)) stock.takeSoon();
    reviewed.delete(plan_id);
    endRun(plan_id, mayRun);
  };
  link.on("progress", follow);
  // A plan may have ended while the link was down.
  link.on("review", follow);
  link.onStatus(({ state, pageId }) => {
    claimMemory(pageId);
    if (state === "connected") return;
    // The server may never come back, and the page must then be as if Duddy were not there.
    commitEdits();
    // Without a record, a plan that is recalled would pass for one lost in a crash.
    for (const plan of reviewed.keys()) openRecord(plan);
    for (const [plan, run] of runs) {
      run.halt();
      releaseAutoQueue(plan, { mayRun: false, ran: run.queuedLast });
    }
  });
  claimMemory(link.status.pageId);
}

function endRun(plan: PlanId, mayRun: boolean): void {
  const run = runs.get(plan);
  if (!run) return;
  run.halt();
  runs.delete(plan);
  closeEntry(plan);
  releaseAutoQueue(plan, { mayRun, ran: run.queuedLast });
  dropOldRecords();
  if (document.hidden) saveMemory();
}

function followWorkflows(link: Link): void {
  let shown = activeHandle();
  onWorkflowShown(({ handle }) => {
    if (handle !== shown) closeEntry();
    shown = handle;
  });
  beforeLoad(() => {
    if (!tracker()?._restoringState) {
      yieldHistory();
      return;
    }
    // Ctrl+Z, from the keyboard or the menu.
    abandonEntry();
    for (const [plan_id, run] of runs) {
      // A plan that is paused stays so while the person takes back their own edits.
      if (run.workflow !== activeHandle() || run.entriesAtRest === entriesOf(plan_id)) continue;
      haltPlan(plan_id);
      link.send({ type: "stop", plan_id });
    }
  });
}

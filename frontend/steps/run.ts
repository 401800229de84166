// One plan's way through this page, from its first step until it ends.

import { app } from "../comfy.js";
import { messageOf } from "../errors.js";
import { graphAt, graphKey } from "../graph/vertex.js";
import { catchUpOrdering, withoutOrdering } from "../hooks/ordering.js";
import { Pacer } from "../hooks/pacer.js";
import { actCount, dragEnd, isDragging } from "../hooks/person.js";
import { loadedWorkflow, shownWorkflow } from "../hooks/workflow.js";
import { NetChanges } from "../journal/changes.js";
import { settleHandiwork } from "../journal/handiwork.js";
import { changesOf, openRecord, type PlanRecord } from "../journal/records.js";
import { beginEdits } from "../undo/history.js";
import { undo } from "../undo/undo.js";
import type { Applied, CanvasStep, PlanId, Reply, Request, WorkflowHandle } from "../wire.js";
import { holdAutoQueue } from "./auto-queue.js";
import { checkExpectations, checkOverwrites, type PlanSoFar } from "./expectations.js";
import { failureOf, quoted, StepFailure } from "./failure.js";
import { Follower } from "./follow.js";
import { learnTypes, typesCreatedBy } from "./ops/create.js";
import { applyOp } from "./ops/index.js";
import { Step } from "./step.js";

type Batch = Extract<Request, { ask: "apply" }>;

/** How often the server hears that the page is alive while the person drags. */
const HEARTBEAT_MS = 1000;

export class Run {
  readonly workflow: WorkflowHandle;
  /** Whether the plan has queued the graph itself. */
  queued = false;
  /** Whether it has done so since its last edit. */
  queuedLast = false;
  /** How many of its steps are in the newest Ctrl+Z entry. */
  stepsInEntry = 0;
  readonly #id: PlanId;
  readonly #record: PlanRecord;
  readonly #soFar: PlanSoFar;
  readonly #acts = actCount();
  readonly #pacer = new Pacer();
  readonly #follower = new Follower();
  /** Rises with each halt and each batch, which ends the batch before. */
  #turn = 0;

  constructor(id: PlanId, workflow: WorkflowHandle, clock: number) {
    this.#id = id;
    this.workflow = workflow;
    this.#record = openRecord(id);
    const net = new NetChanges(changesOf(this.#record.steps));
    this.#soFar = { made: this.#record.made, net, clock };
  }

  halt(): void {
    this.#turn += 1;
  }

  /** Applies a batch in slices, and hands each slice's results to `report`. */
  async apply(batch: Batch, report: (results: Applied[]) => void): Promise<Reply> {
    const turn = ++this.#turn;
    this.#record.reloaded = false;
    const halted = () => turn !== this.#turn || this.#record.stopped;
    const known = new Map(this.#record.steps.map(({ result }) => [result.index, result]));
    const steps = batch.steps.map((step, offset) => ({ ...step, index: batch.first + offset }));
    const repeated = steps.flatMap(({ index }) => known.get(index) ?? []);
    const pending = steps.filter(({ index }) => !known.has(index));
    if (repeated.length > 0) report(repeated);
    await learnTypes(typesCreatedBy(pending));

    let ahead = [...pending.flatMap((step) => step.expects), ...batch.ahead];
    try {
      while (pending.length > 0) {
        if (halted()) return { answer: "halted" };
        const shown = shownWorkflow();
        if (!shown) await loadedWorkflow();
        else if (shown.handle !== this.workflow) return { answer: "not_shown" };
        else if (isDragging()) await dragEnd(HEARTBEAT_MS).then(() => report([]));
        else {
          checkExpectations(ahead, this.#soFar);
          ahead = [];
          this.#applySlice(pending, report);
        }
        if (pending.length > 0) await this.#pacer.pause();
      }
      return { answer: "finished" };
    } catch (error) {
      return { answer: "failed", failure: failureOf(error) };
    } finally {
      catchUpOrdering();
    }
  }

  #applySlice(pending: (CanvasStep & { index: number })[], report: (results: Applied[]) => void) {
    settleHandiwork();
    holdAutoQueue(this.#id, this.workflow);
    if (beginEdits(this.#id)) this.stepsInEntry = 0;
    const done: Step[] = [];
    this.#pacer.startSlice();
    try {
      for (const step of pending) {
        done.push(withoutOrdering(() => this.#applyStep(step, step.index)));
        if (this.#pacer.isSliceOver()) break;
      }
    } finally {
      pending.splice(0, done.length);
      this.stepsInEntry += done.length;
      if (done.length > 0) report(done.map((step) => step.result));
      showEdits();
      this.#follower.show(done.flatMap((step) => step.nodes));
    }
  }

  /** Takes effect whole or not at all. */
  #applyStep({ ops, expects }: CanvasStep, index: number): Step {
    checkExpectations(expects, this.#soFar);
    const step = new Step(index, this.#record.made);
    try {
      step.journal.record(() => {
        for (const op of ops) applyOp(op, step);
      });
      // Until the person acts, only a node's own script can have changed it.
      if (actCount() > this.#acts) checkOverwrites(step.journal.changes(), this.#soFar);
    } catch (error) {
      // A script's error may quote a secret that is about to be taken back, or one that returns.
      const failure = error instanceof StepFailure ? error : new Error(quoted(messageOf(error)));
      if (failure !== error) console.error(`Duddy: step ${index + 1} failed.`, error);
      undo(new NetChanges([step.journal.changes()]));
      throw failure;
    }
    const changes = step.journal.changes();
    if (ops.length > 0) this.queuedLast = false;
    this.#record.steps.push({ result: step.result, changes });
    this.#soFar.net.add(changes);
    return step;
  }
}

/** Redraws, and leads the person out of a subgraph that no longer exists. */
export function showEdits(): void {
  const { canvas, rootGraph } = app;
  if (canvas.graph && graphAt(graphKey(canvas.graph)) !== canvas.graph) canvas.setGraph(rootGraph);
  canvas.setDirty(true, true);
}

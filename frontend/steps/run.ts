// One plan's way through this page, from its first step until it ends.

import { app } from "../comfy.js";
import { graphAt, graphKey } from "../graph/vertex.js";
import { endBatch } from "../hooks/batch.js";
import { exclusively } from "../hooks/exclusive.js";
import { Pacer } from "../hooks/pacer.js";
import { actCount, dragEnd, isDragging } from "../hooks/person.js";
import { finishTimers, ownTimeout, sleep } from "../hooks/timers.js";
import { loadedWorkflow, shownWorkflow } from "../hooks/workflow.js";
import { type Changes, NetChanges, sumOf } from "../journal/changes.js";
import { settleHandiwork } from "../journal/handiwork.js";
import { awaitAnswers } from "../journal/late.js";
import { catchUpSinceRead } from "../journal/mirror.js";
import {
  changesOf,
  openRecord,
  type PlanRecord,
  rewriteRecord,
  saveRecord,
} from "../journal/records.js";
import { beginEdits } from "../undo/history.js";
import type { Applied, Expectation, PlanId, Reply, Request, WorkflowHandle } from "../wire.js";
import { holdAutoQueue } from "./auto-queue.js";
import { checkExpectations, type PlanSoFar } from "./expectations.js";
import { failureOf, NotYet } from "./failure.js";
import { Follower } from "./follow.js";
import { learnTypes, typesCreatedBy } from "./ops/create.js";
import { type Planned, Slice, Unblamed } from "./slice.js";

type Batch = Extract<Request, { ask: "apply" }>;

/** How often the server hears that the page is alive while the person drags. */
const HEARTBEAT_MS = 1000;
/** Scripts that keep a node up to date by the clock do so about twice in this time. */
const RETRY_MS = 1000;

export class Run {
  readonly workflow: WorkflowHandle;
  /** Whether the plan has queued the graph itself. */
  queued = false;
  /** Whether it has done so since its last edit. */
  queuedLast = false;
  /** How many of its steps are in the newest Ctrl+Z entry. */
  stepsInEntry = 0;
  /** While it is paused: how many Ctrl+Z entries it has. */
  entriesAtRest: number | undefined;
  readonly #id: PlanId;
  readonly #record: PlanRecord;
  readonly #soFar: PlanSoFar;
  readonly #acts = actCount();
  readonly #pacer = new Pacer();
  readonly #follower = new Follower();
  /** Rises with each halt and each batch, which ends the batch before. */
  #turn = 0;
  #carefulUntil = -1;
  #mayShareLook = true;
  #retried: number | undefined;

  constructor(id: PlanId, workflow: WorkflowHandle, clock: number) {
    this.#id = id;
    this.workflow = workflow;
    this.#record = Object.assign(openRecord(id), { workflow });
    const net = new NetChanges(changesOf(this.#record.steps));
    this.#soFar = { made: this.#record.made, net, clock };
  }

  get soFar(): PlanSoFar {
    return this.#soFar;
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

    const ahead = [...pending.flatMap((step) => step.expects), ...batch.ahead];
    try {
      while (pending.length > 0) {
        if (halted()) return { answer: "halted" };
        const shown = shownWorkflow();
        if (!shown) await loadedWorkflow();
        else if (shown.handle !== this.workflow) return { answer: "not_shown" };
        else if (isDragging()) await dragEnd(HEARTBEAT_MS).then(() => report([]));
        else {
          const mayGo = () => !halted() && shownWorkflow()?.handle === this.workflow;
          await exclusively<unknown>(
            () => mayGo() && this.#applySlice(pending, ahead.splice(0), report),
          ).catch((error) => this.#recover(error, pending[0]?.index));
        }
        if (pending.length > 0) await this.#pacer.pause();
      }
      return { answer: "finished" };
    } catch (error) {
      return { answer: "failed", failure: failureOf(error) };
    } finally {
      endBatch();
    }
  }

  async #applySlice(
    pending: Planned[],
    ahead: Expectation[],
    report: (results: Applied[]) => void,
  ) {
    // What scripts still have to do from earlier is not the plan's doing.
    await finishTimers();
    settleHandiwork();
    catchUpSinceRead();
    checkExpectations(ahead, this.#soFar);
    holdAutoQueue(this.#id, this.workflow);
    if (beginEdits(this.#id)) this.stepsInEntry = 0;
    this.#pacer.startSlice();
    const slice = new Slice({
      plan: this.#soFar,
      mayBeOverwritten: actCount() > this.#acts,
      carefulUntil: this.#carefulUntil,
      mayShareLook: this.#mayShareLook,
      retried: this.#retried,
      isOver: () => this.#pacer.isSliceOver(),
    });
    try {
      await slice.apply(pending);
    } finally {
      const steps = slice.done.map(({ step }) => step);
      for (const { step, changes } of slice.done) this.#note(step.result, changes);
      if (pending.splice(0, steps.length).some(({ ops }) => ops.length > 0))
        this.queuedLast = false;
      this.stepsInEntry += steps.length;
      if (steps.length > 0) {
        this.#record.at = Date.now();
        report(steps.map((step) => step.result));
        // After the answer to the server. Until then, the tab's memory takes the record on unload.
        ownTimeout(() => {
          saveRecord(this.#id);
          this.#follower.show(steps.flatMap((step) => step.nodes));
        });
      }
      showEdits();
    }
  }

  #note(result: Applied, changes: Changes[]): void {
    const step = { result, changes: sumOf(changes) };
    this.#record.steps.push(step);
    awaitAnswers(step.changes, (late) => {
      step.changes = sumOf([step.changes, late]);
      this.#soFar.net.add(late);
      rewriteRecord(this.#id);
    });
  }

  /** Throws, unless the step that failed deserves another try. */
  async #recover(error: unknown, index: number | undefined): Promise<void> {
    if (error instanceof Unblamed) {
      this.#carefulUntil = error.until;
      this.#mayShareLook = false;
      this.#soFar.net = new NetChanges(changesOf(this.#record.steps));
    } else if (error instanceof NotYet && this.#retried !== index) {
      this.#retried = index;
      await sleep(RETRY_MS);
    } else {
      throw error;
    }
  }
}

/** Redraws, and leads the person out of a subgraph that no longer exists. */
export function showEdits(): void {
  const { canvas, rootGraph } = app;
  if (canvas.graph && graphAt(graphKey(canvas.graph)) !== canvas.graph) canvas.setGraph(rootGraph);
  canvas.setDirty(true, true);
}

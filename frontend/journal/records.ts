// What this tab knows of each plan that it has seen.
//
// The vault takes any size, but not as the page unloads. So the tab's own memory lists its records,
// and holds whole those that the vault has yet to confirm.

import { remember } from "../hooks/memory.js";
import type { Applied, PlanId, WorkflowHandle } from "../wire.js";
import type { Changes } from "./changes.js";
import { migrated } from "./migrate.js";
import { MOST_PLANS, makeRoom, readParts, writeParts } from "./vault.js";

export interface StepRecord {
  result: Applied;
  /** Duddy 0.1.0 dropped them once the step was undone. */
  changes?: Changes;
}

export interface UndoRecord {
  /** What the undo itself changed. */
  changes: Changes;
  /** It left nothing of the plan. */
  isWhole: boolean;
  /** The steps of the parts that it took back, if it was not for the whole plan. */
  steps?: number[];
  /** Ctrl+Z took the undo back, or the workflow was opened as it was before. */
  isReverted?: boolean;
}

/** What matters only to the tab that ran the plan. */
interface Marks {
  /** Duddy 0.1.0 did not note it. */
  workflow?: WorkflowHandle;
  /** The person approved it in this tab. */
  unlocked?: boolean;
  /** The person stopped it. */
  stopped?: boolean;
  /** The tab was loaded anew since the plan last moved. */
  reloaded?: boolean;
}

interface Deeds {
  steps: StepRecord[];
  /** The ids of the nodes that it made, by their `+N` names. */
  made: Record<string, string>;
  undos: UndoRecord[];
  /** When its last step was applied. */
  at: number;
}

export type PlanRecord = Marks & Deeds;

/** The vault's first part of a record. Each later one is some of the steps. */
type Head = Omit<Deeds, "steps"> & { stepCount: number };

/** How much of a record the vault has been given, and how many of those writes it has yet to confirm. */
interface Saved {
  steps: number;
  size: number;
  unconfirmed: number;
}

const records = new Map<PlanId, PlanRecord>();
const saved = new WeakMap<PlanRecord, Saved>();
const dropListeners: (() => void)[] = [];
let dropping = Promise.resolve();
let isDropQueued = false;
/** As the tab's memory had them, until they are restored. */
let remembered = remember("plans", { save: listRecords, forget }) ?? [];

function listRecords(room: number): [PlanId, Marks & Partial<Deeds>][] {
  let left = room;
  const listed = [...records].reverse().map(([plan, record]): (typeof remembered)[number] => {
    const { steps, made, undos, at, ...marks } = record;
    const { steps: count, unconfirmed } = saved.get(record) ?? {};
    const size = count === steps.length && !unconfirmed ? Infinity : JSON.stringify(record).length;
    if (size > left) return [plan, marks];
    left -= size;
    return [plan, record];
  });
  return [...remembered, ...listed.reverse()];
}

function forget(): void {
  records.clear();
  remembered = [];
}

/** Brings back the records that this tab had before it was loaded anew. */
export async function restoreRecords(): Promise<void> {
  const restore = async ([plan, known]: (typeof remembered)[number], order: number) => {
    const record = known.steps
      ? { made: {}, undos: [], at: order, ...known, steps: known.steps }
      : await load(plan, known);
    for (const step of record?.steps ?? []) step.changes &&= migrated(step.changes);
    return record ? [[plan, Object.assign(record, { reloaded: true })] as const] : [];
  };
  const restored = (await Promise.all(remembered.map(restore))).flat();
  remembered = [];
  for (const [plan, record] of restored) {
    records.set(plan, record);
    if (!saved.has(record)) saveRecord(plan);
  }
}

/** Takes over records that another tab made of the same workflow. */
export async function adoptRecords(plans: PlanId[], workflow: WorkflowHandle): Promise<void> {
  for (const plan of plans) {
    const record = records.has(plan) ? undefined : await load(plan, { workflow, reloaded: true });
    if (record) records.set(plan, record);
  }
}

async function load(plan: PlanId, marks: Marks): Promise<PlanRecord | undefined> {
  const [first, ...parts] = await readParts(plan);
  if (!first) return undefined;
  const { stepCount, ...head }: Head = JSON.parse(first);
  const steps = parts.flatMap((part): StepRecord[] => JSON.parse(part));
  // Its start may have been dropped while it grew.
  if (steps.length !== stepCount) return undefined;
  const record = { ...marks, ...head, steps };
  saved.set(record, { steps: stepCount, size: parts.join("").length, unconfirmed: 0 });
  return record;
}

/** Call after adding steps or undos. Only the new steps are written. */
export function saveRecord(plan: PlanId): void {
  const record = records.get(plan);
  if (!record?.steps.length) return;
  const { steps, made, undos, at } = record;
  const state = saved.get(record) ?? { steps: 0, size: 0, unconfirmed: 0 };
  const head = JSON.stringify({ made, undos, at, stepCount: steps.length } satisfies Head);
  const parts: [number, string][] = [[-1, head]];
  if (steps.length > state.steps) {
    const text = JSON.stringify(steps.slice(state.steps));
    parts.push([state.steps, text]);
    Object.assign(state, { steps: steps.length, size: state.size + text.length });
  }
  state.unconfirmed += 1;
  saved.set(record, state);
  void writeParts({ plan, at, size: state.size + head.length }, parts).then((isStored) => {
    state.unconfirmed -= 1;
    if (!isStored) saved.delete(record);
  });
}

/** Call after changing a step that was saved. */
export function rewriteRecord(plan: PlanId): void {
  const record = records.get(plan);
  if (record) saved.delete(record);
  saveRecord(plan);
}

/** Call when a plan has ended. A pass reads the whole list, so passes must not pile up in the vault. */
export function dropOldRecords(): void {
  if (isDropQueued) return;
  isDropQueued = true;
  dropping = dropping.finally(async () => {
    isDropQueued = false;
    const old = [...(await makeRoom()), ...[...records.keys()].slice(0, -2 * MOST_PLANS)];
    if (old.filter((plan) => records.delete(plan)).length === 0) return;
    for (const listener of dropListeners) listener();
  });
}

export function onRecordsDropped(listener: () => void): void {
  dropListeners.push(listener);
}

export function findRecord(plan: PlanId): PlanRecord | undefined {
  return records.get(plan);
}

/** The plan's record, begun if need be. */
export function openRecord(plan: PlanId): PlanRecord {
  const record = records.get(plan) ?? { steps: [], made: {}, undos: [], at: Date.now() };
  records.set(plan, record);
  return record;
}

/** The plans that applied steps to a workflow, or may have, newest first. */
export function recordsOf(workflow: WorkflowHandle): [PlanId, PlanRecord][] {
  const here = [...records].filter(
    ([, record]) => record.steps.length > 0 && (record.workflow ?? workflow) === workflow,
  );
  return here.reverse().sort(([, a], [, b]) => b.at - a.at);
}

export function stepsFrom({ steps }: PlanRecord, first: number): StepRecord[] {
  return steps.filter(({ result }) => result.index >= first);
}

export function undoneSteps({ undos }: PlanRecord): number[] {
  return undos.flatMap(({ steps = [], isReverted }) => (isReverted ? [] : steps));
}

export function changesOf(steps: StepRecord[]): Changes[] {
  return steps.flatMap((step) => step.changes ?? []);
}

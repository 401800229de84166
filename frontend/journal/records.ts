// What this tab knows of each plan that it has seen. It outlasts a reload.

import { remember } from "../hooks/memory.js";
import type { Applied, PlanId, UndoReport } from "../wire.js";
import type { Changes } from "./changes.js";
import { migrated } from "./migrate.js";

export interface StepRecord {
  result: Applied;
  /** Absent once the step has been undone. */
  changes?: Changes;
}

export interface PlanRecord {
  steps: StepRecord[];
  /** The ids of the nodes that it made, by their `+N` names. */
  made: Record<string, string>;
  /** The person approved it in this tab. */
  unlocked?: boolean;
  /** The person stopped it. */
  stopped?: boolean;
  /** The tab was loaded anew since the plan last moved. */
  reloaded?: boolean;
  /** The last undo, should its answer get lost. */
  undone?: { first: number; report: UndoReport };
}

const MOST_PLANS = 200;
const MOST_STEPS = 25_000;

/** Oldest first. */
const records: Map<PlanId, PlanRecord> = new Map(
  remember("plans", { save: newestThatFit, forget: () => records.clear() }),
);
for (const record of records.values()) {
  record.reloaded = true;
  for (const step of record.steps) step.changes &&= migrated(step.changes);
}

function newestThatFit(room: number): [PlanId, PlanRecord][] {
  let left = room;
  const fitting = [...records].reverse().filter((entry) => {
    const size = JSON.stringify(entry).length;
    if (size > left) return false;
    left -= size;
    return true;
  });
  return fitting.reverse();
}

export function findRecord(plan: PlanId): PlanRecord | undefined {
  return records.get(plan);
}

/** The plan's record, begun if need be. The oldest records make room. */
export function openRecord(plan: PlanId): PlanRecord {
  const record = records.get(plan) ?? { steps: [], made: {} };
  records.delete(plan);
  let steps = [...records.values()].reduce((sum, old) => sum + old.steps.length, 0);
  for (const [id, old] of records) {
    if (records.size < MOST_PLANS && steps <= MOST_STEPS) break;
    records.delete(id);
    steps -= old.steps.length;
  }
  records.set(plan, record);
  return record;
}

export function stepsFrom({ steps }: PlanRecord, first: number): StepRecord[] {
  return steps.filter(({ result }) => result.index >= first);
}

export function changesOf(steps: StepRecord[]): Changes[] {
  return steps.flatMap((step) => step.changes ?? []);
}

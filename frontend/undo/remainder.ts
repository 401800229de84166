// What is left of each plan on the workflow that is shown, and which later plans are in its way.
//
// A change waits for every later plan that changed the same thing, even to the same value: that
// plan's own undo expects to find it. All of this needs the ledger to be up to date.

import { graphAt } from "../graph/vertex.js";
import { NetChanges } from "../journal/changes.js";
import {
  changesOf,
  type PlanRecord,
  recordsOf,
  saveRecord,
  stepsFrom,
  type UndoRecord,
  undoneSteps,
} from "../journal/records.js";
import type { Held, Kept, OnCanvas, PlanId, UndoReport, WorkflowHandle } from "../wire.js";
import { fateOf, type Item, itemsOf } from "./items.js";

interface Blocked {
  item: Item;
  by: PlanId[];
  wasThere: boolean;
}

/** A plan's changes with its undos, and how many it had at first. */
const itemsLeft = new WeakMap<PlanRecord, { version: string; items: Item[]; total: number }>();
const undoItems = new WeakMap<UndoRecord, Item[]>();
/** The undos that were last seen to be off the canvas with no Ctrl+Z: the person redid them by hand. */
const overwritten = new WeakSet<UndoRecord>();

/** What undo has yet to take back of the steps from `first` on. */
function netOf(record: PlanRecord, first = 0): NetChanges {
  const undos = record.undos.filter(({ isReverted }) => !isReverted);
  if (undos.some(({ isWhole }) => isWhole)) return new NetChanges();
  return new NetChanges([...changesOf(stepsFrom(record, first)), ...undos.map((it) => it.changes)]);
}

/** The same for some of its steps, whose parts are undone on their own. */
function netOfParts(record: PlanRecord, only: number[]): NetChanges {
  const wanted = new Set(only);
  for (const step of undoneSteps(record)) wanted.delete(step);
  return new NetChanges(changesOf(record.steps.filter(({ result }) => wanted.has(result.index))));
}

function remainderOf(record: PlanRecord) {
  const version = String([record.steps.length, ...record.undos.map((it) => !it.isReverted)]);
  let known = itemsLeft.get(record);
  if (known?.version !== version) {
    const items = itemsOf(netOf(record));
    const whole = record.undos.length > 0 ? itemsOf(netOf({ ...record, undos: [] })) : items;
    known = { version, items, total: whole.filter((it) => !it.isIncidental).length };
    itemsLeft.set(record, known);
  }
  return known;
}

/** The changes of later plans that remain, by the things that they change. */
class Later {
  readonly #plans = new Map<string, Set<PlanId>>();

  blockersOf({ needs }: Item): PlanId[] {
    return needs.flatMap((thing) => [...(this.#plans.get(thing) ?? [])]);
  }

  /** Takes in the next older plan. Gives its changes that remain. */
  add(plan: PlanId, record: PlanRecord) {
    const remaining = remainderOf(record)
      .items.map((item) => ({ item, fate: fateOf(item) }))
      .filter(({ item, fate }) => fate !== "gone" || this.#covers(item));
    for (const thing of record.workflow ? remaining.flatMap(({ item }) => item.changes) : []) {
      this.#plans.set(thing, (this.#plans.get(thing) ?? new Set()).add(plan));
    }
    return remaining;
  }

  /** Whether undoing a later plan may bring it back. */
  #covers({ needs }: Item): boolean {
    return needs.some((thing) => this.#plans.has(thing));
  }
}

function share(there: Item[], total: number): OnCanvas {
  if (there.filter((item) => !item.isIncidental).length >= total) return "all";
  return there.length > 0 ? "part" : "none";
}

/** `wasLoaded` if the graph was loaded anew since the last time, as Ctrl+Z and Ctrl+Y do. */
export function heldOn(workflow: WorkflowHandle, wasLoaded: boolean): Held[] {
  const later = new Later();
  return recordsOf(workflow).map(([plan_id, record]) => {
    if (record.undos.filter((undo) => follow(undo, wasLoaded)).length > 0) saveRecord(plan_id);
    const remaining = later.add(plan_id, record);
    const there = remaining.flatMap(({ item, fate }) => (fate === "there" ? item : []));
    const on_canvas = share(there, remainderOf(record).total);
    const [can_undo, is_placed] = [remaining.length > 0, !!record.workflow];
    return { plan_id, on_canvas, can_undo, is_placed, undone: undoneSteps(record) };
  });
}

/** Notes that a load took an undo back, or brought it again. Says whether it did. */
function follow(undo: UndoRecord, wasLoaded: boolean): boolean {
  const items = undoItems.get(undo) ?? itemsOf(new NetChanges([undo.changes]));
  undoItems.set(undo, items);
  const fates = new Set(items.map(fateOf));
  const [wasReverted, isOff] = [!!undo.isReverted, fates.size === 1 && fates.has("gone")];
  if (wasLoaded && isOff && !overwritten.has(undo)) undo.isReverted = true;
  if (wasLoaded && fates.size === 1 && fates.has("there")) undo.isReverted = false;
  if (isOff && !undo.isReverted) overwritten.add(undo);
  else overwritten.delete(undo);
  return wasReverted !== !!undo.isReverted;
}

/** A plan's remainder, split into what can go back now and what waits for later plans. */
export class Undoable {
  readonly net: NetChanges;
  readonly #blocked: Blocked[];

  /** `steps` is the first to take back, or lists them all. */
  constructor(
    plan: PlanId,
    record: PlanRecord,
    workflow: WorkflowHandle,
    steps: number | number[],
  ) {
    const later = new Later();
    for (const [other, its] of recordsOf(workflow)) {
      if (other === plan) break;
      later.add(other, its);
    }
    this.net = typeof steps === "number" ? netOf(record, steps) : netOfParts(record, steps);
    const all = itemsOf(this.net).map((item) => ({ item, by: later.blockersOf(item) }));
    this.#blocked = all
      .filter(({ by }) => by.length > 0)
      .map((it) => ({ ...it, wasThere: fateOf(it.item) === "there" }));
    for (const { item } of this.#blocked) item.spare?.(this.net);
  }

  /** Adds what waits to the report of the undo. Call before the graph changes again. */
  explain({ restored, kept }: UndoReport): { report: UndoReport; in_the_way: PlanId[] } {
    const waiting = new Map<string, Kept>();
    const plans = new Set<PlanId>();
    for (const { item, by, wasThere } of this.#blocked) {
      const graph = graphAt(item.graph);
      // A new node goes if what later plans did to it has come to nothing.
      if (!graph || (!item.spare && wasThere && fateOf(item) === "gone")) continue;
      const named = item.name(graph);
      waiting.set(named.what, {
        ...named,
        why: "A later plan changed it too.",
        cause: "later_plan",
      });
      for (const plan of by) plans.add(plan);
    }
    const others = kept.filter(({ what }) => !waiting.has(what));
    return { report: { restored, kept: [...waiting.values(), ...others] }, in_the_way: [...plans] };
  }
}

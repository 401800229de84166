// Makes a plan one entry in ComfyUI's Ctrl+Z history.
//
// The tracker's own transactions will not do: while one is open, a tab switch loses the edits so
// far and Save writes the old graph. So the tracker captures when it likes, and the entries that it
// adds during a plan are folded into one afterwards.

import { app, type ChangeTracker, tracker } from "../comfy.js";
import { endBatch } from "../hooks/batch.js";

interface Entry {
  owner: string;
  tracker: ChangeTracker;
  /** The state that Ctrl+Z goes back to. */
  start: object;
  /** The newest entry that is not ours. */
  below: object | undefined;
  /** The top of the history after our last commit. Anything else there is the person's edit. */
  top: object | undefined;
  uncommitted: boolean;
}

let entry: Entry | undefined;
/** Whose edits follow each state in the history. */
const owners = new WeakMap<object, string>();
/** Where the graph stood at our last capture, unless the person has acted since. */
let captured: { tracker: ChangeTracker; version: number } | undefined;

/** A capture serializes the whole graph. */
function capture(history: ChangeTracker): void {
  history.captureCanvasState();
  captured = { tracker: history, version: app.rootGraph._version };
}

/**
 * Call before editing. The edits join `owner`'s entry, unless something else came between.
 * Says whether they start a new one.
 */
export function beginEdits(owner: string): boolean {
  const history = tracker();
  if (!history) return true;
  if (entry?.uncommitted && entry.owner === owner && entry.tracker === history) return false;
  commitEdits();
  if (captured?.tracker !== history || captured.version !== app.rootGraph._version)
    capture(history);
  const top = history.undoQueue.at(-1);
  const goesOn = entry?.owner === owner && entry.tracker === history && entry.top === top;
  if (!entry || !goesOn) {
    entry = {
      owner,
      tracker: history,
      start: history.activeState,
      below: top,
      top,
      uncommitted: true,
    };
  }
  entry.uncommitted = true;
  return !goesOn;
}

/** Puts the edits so far into the history, and marks the workflow as modified. */
export function commitEdits(): void {
  if (!entry?.uncommitted) return;
  const { tracker: history, start, below } = entry;
  entry.uncommitted = false;
  endBatch();
  // A tab that the person left has captured its own graph.
  if (history === tracker()) capture(history);
  const queue = history.undoQueue;
  const ours = queue.splice(below ? queue.lastIndexOf(below) + 1 : 0);
  const plain = ours.length === 1 && ours[0] === start && entry.top === below;
  if (plain || !history.constructor.graphEqual(start, history.activeState)) {
    queue.push(start);
    owners.set(start, entry.owner);
    history.redoQueue.length = 0;
  }
  entry.top = queue.at(-1);
}

/** How many of `owner`'s entries Ctrl+Z has yet to take. */
export function entriesOf(owner: string): number {
  return tracker()?.undoQueue.filter((state) => owners.get(state) === owner).length ?? 0;
}

/** Someone else is about to act, and their edit must not join ours. */
export function yieldHistory(): void {
  commitEdits();
  captured = undefined;
}

/** Ends the open entry, or only `owner`'s. The next edit starts a new one. */
export function closeEntry(owner = entry?.owner): void {
  if (entry?.owner !== owner) return;
  commitEdits();
  entry = undefined;
}

/** The entry's edits were all taken back, though ComfyUI sees a change in the order of its lists. */
export function voidEntry(): void {
  commitEdits();
  if (entry && entry.top === entry.start) entry.tracker.undoQueue.pop();
  entry = undefined;
}

/** Ctrl+Z has already taken its entry, so there is nothing left to fold. */
export function abandonEntry(): void {
  entry = undefined;
  captured = undefined;
}

// What the scripts of node packs have put off: timers, frames and requests to a server.
//
// A script often finishes its answer to an edit a moment later. Running its timers early makes that
// part of the edit, with no wait, in a hidden tab too, and with no room for the person to act between.

import { api } from "../comfy.js";
import { intercept } from "./intercept.js";

interface Timer {
  /** Where it was set. A stack is slow to read, and most are never asked for. */
  origin: Error;
  serial: number;
  due: number;
  repeats: boolean;
  run(): void;
}

/** A longer timer is a time-out, or takes a message away. */
const LONGEST_MS = 2000;
/** One timer can set another, and a script's loop would go on for ever. */
const ROUNDS = 5;
/** How many `await`s in a row a script may take to get from a timer to its work. */
const TICKS = 12;
const REQUEST_PATIENCE_MS = 1000;
/** For reading an answer's body, and acting on it. */
const AFTER_REQUEST_MS = 30;

const MOST_WATCHED = 50;

const timers = new Map<string, Timer>();
const requests = new Set<{ origin: Error; serial: number; answered: Promise<unknown> }>();
let hold: number | undefined;
const heldFrames = new Map<number, (time: number) => void>();
let serial = 0;
/** While they are watched: where the timers and requests come from that have ended. */
let ended: Error[] | undefined;

const { setTimeout, setInterval, clearTimeout, requestAnimationFrame, cancelAnimationFrame } =
  window;

function isFromPack({ stack = "" }: Error): boolean {
  const files = stack.match(/https?:\/\/\S+/g) ?? [];
  const caller = files.find((file) => !file.includes("/duddy/page/"));
  // Packs also serve scripts from routes of their own, so it is ComfyUI's that are known.
  return !!caller && (caller.includes("/extensions/") || !caller.includes("/assets/"));
}

function watched(set: typeof setTimeout, repeats: boolean): typeof setTimeout {
  return (callback, delay = 0, ...args) => {
    if (typeof callback !== "function" || delay > LONGEST_MS) return set(callback, delay, ...args);
    const origin = new Error();
    const run = () => {
      if (!repeats) dropTimer(id);
      noteEnd(origin);
      callback(...args);
    };
    const id = set(run, delay);
    const due = performance.now() + delay;
    timers.set(`timer ${id}`, { origin, serial: ++serial, due, repeats, run });
    return id;
  };
}

window.setTimeout = watched(setTimeout, false);
window.setInterval = watched(setInterval, true);
window.clearTimeout = window.clearInterval = dropTimer;
window.requestAnimationFrame = (callback) => {
  const origin = new Error();
  const run = (time = performance.now()) => {
    dropFrame(id);
    noteEnd(origin);
    callback(time);
  };
  // One that comes after a hold must not overtake those that were held.
  const id = requestAnimationFrame((time) =>
    hold === undefined && heldFrames.size === 0 ? run(time) : heldFrames.set(id, run),
  );
  timers.set(`frame ${id}`, { origin, serial: ++serial, due: 0, repeats: false, run });
  return id;
};
window.cancelAnimationFrame = dropFrame;

// Called directly, since a script may replace what `window` has. A frame left held would stop all others.
function dropFrame(id: number): void {
  timers.delete(`frame ${id}`);
  heldFrames.delete(id);
  cancelAnimationFrame(id);
}

function dropTimer(id: number | undefined): void {
  timers.delete(`timer ${id}`);
  clearTimeout(id);
}

/** Nothing is drawn until `releaseFrames`, or this time is over. A frame comes between any two holds. */
export function holdFrames(milliseconds: number): void {
  if (heldFrames.size === 0) hold ??= setTimeout(releaseFrames, milliseconds);
}

/** Says whether they were still held. */
export function releaseFrames(): boolean {
  if (hold === undefined) return false;
  clearTimeout(hold);
  hold = undefined;
  requestAnimationFrame((time) => {
    if (hold !== undefined) return;
    for (const run of heldFrames.values()) runReporting(() => run(time));
  });
  return true;
}

/** One callback that throws must not end the loops of the others. */
function runReporting(callback: () => void): void {
  try {
    callback();
  } catch (error) {
    reportError(error);
  }
}

function noteRequest(send: () => Promise<Response>): Promise<Response> {
  const response = send();
  const forget = (): void => {
    requests.delete(request);
    noteEnd(request.origin);
  };
  const request = {
    origin: new Error(),
    serial: ++serial,
    answered: response.then(forget, forget),
  };
  requests.add(request);
  return response;
}

intercept(window, "fetch", noteRequest);
intercept(api, "fetchApi", noteRequest);

function noteEnd(origin: Error): void {
  if (ended && ended.push(origin) > MOST_WATCHED) ended = undefined;
}

/** Gives a test, good for one call, of whether a pack's timer or request may have ended since now. */
export function watchPacks(): () => boolean {
  const watched: Error[] = [];
  ended = watched;
  return () => {
    const isWhole = ended === watched;
    ended = undefined;
    return !isWhole || watched.some(isFromPack);
  };
}

/** Marks this moment, for the functions that take `since`. */
export function timerMark(): number {
  return serial;
}

/** Runs the timers that packs have set by now. Says whether there were any. */
function runRound(since: number, withIntervals: boolean): boolean {
  const due = [...timers].filter(([key, timer]) => {
    if (timer.serial <= since || (timer.repeats && !withIntervals)) return false;
    return isFromPack(timer.origin) || !timers.delete(key);
  });
  for (const [key, timer] of due.sort(([, a], [, b]) => a.due - b.due)) {
    try {
      if (timers.has(key)) timer.run();
    } catch (error) {
      console.error("Duddy: a script's timer failed.", error);
    }
  }
  return due.length > 0;
}

/** Without letting anything else run, so a script's `await` stays behind. */
export function hurryTimers(since: number): void {
  for (let round = 0; round < ROUNDS && runRound(since, false); round += 1);
}

/** Runs every pack's timers and what awaits them. No event is handled meanwhile. */
export async function finishTimers(): Promise<void> {
  for (let round = 0; round < ROUNDS; round += 1) {
    for (let tick = 0; tick < TICKS; tick += 1) await undefined;
    if (!runRound(0, round === 0)) return;
  }
  for (let tick = 0; tick < TICKS; tick += 1) await undefined;
}

/** Resolves when what packs have asked of a server is answered. Nothing, if they asked nothing. */
export function answersAwaited(since: number): Promise<unknown> | undefined {
  const open = [...requests].filter((it) => it.serial > since && isFromPack(it.origin));
  if (open.length === 0) return undefined;
  const answers = Promise.all(open.map(({ answered }) => answered));
  return Promise.race([answers.then(() => sleep(AFTER_REQUEST_MS)), sleep(REQUEST_PATIENCE_MS)]);
}

/** A timer of Duddy's own. Set while a pack's script is under way, a watched one would pass for the pack's. */
export function ownTimeout(callback: () => void, milliseconds = 0): number {
  return setTimeout(callback, milliseconds);
}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

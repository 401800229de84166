// Gives way to the person: their edits stay apart from a plan's, and no step lands during a drag.

import { noticeAct, watchHandiwork } from "../journal/handiwork.js";
import { stopAwaiting } from "../journal/late.js";
import { watchResults } from "../journal/results.js";
import { yieldHistory } from "../undo/history.js";
import { ownTimeout } from "./timers.js";

const ACTS = ["pointerdown", "keydown", "beforeinput", "change", "paste", "drop", "beforeunload"];
const RELEASES = ["pointerup", "pointercancel", "contextmenu", "dragend"];

let pressed = false;
let acts = 0;
const actListeners = new Set<() => void>();
const waiting: (() => void)[] = [];

function release(): void {
  pressed = false;
  for (const resolve of waiting.splice(0)) resolve();
}

export function watchPerson(): void {
  const on = (type: string, listener: (event: Event) => void) =>
    addEventListener(type, listener, { capture: true, passive: true });
  watchHandiwork();
  watchResults();
  for (const type of ACTS) {
    on(type, (event) => {
      for (const listener of actListeners) listener();
      acts += 1;
      yieldHistory();
      stopAwaiting();
      noticeAct(event);
    });
  }
  on("pointerdown", () => {
    pressed = true;
  });
  for (const type of RELEASES) on(type, release);
  // The button may have come up where the page could not see it.
  on("pointermove", (event) => pressed && (event as PointerEvent).buttons === 0 && release());
  on("blur", (event) => event.target === window && release());
}

/** While `wait` lasts, calls `listener` just before the person's first act takes effect. */
export async function beforeFirstAct<T>(listener: () => void, wait: Promise<T>): Promise<T> {
  const once = (): void => {
    actListeners.delete(once);
    listener();
  };
  actListeners.add(once);
  return wait.finally(() => actListeners.delete(once));
}

/** Rises with each click and key press. */
export function actCount(): number {
  return acts;
}

export function isDragging(): boolean {
  return pressed;
}

/** Resolves when the drag ends, or after `patience` milliseconds. */
export function dragEnd(patience: number): Promise<void> {
  return new Promise((resolve) => {
    waiting.push(resolve);
    ownTimeout(resolve, patience);
  });
}

// Notices that the selection may have changed. No one hook sees it all, and nothing here polls.

import { api, app, type LGraphNode, type LWidget } from "../comfy.js";
import { intercept } from "../hooks/intercept.js";
import { isDragging } from "../hooks/person.js";
import { sleep } from "../hooks/timers.js";

const SELECTING = ["select", "deselect", "deselectAll", "selectItems", "setGraph"] as const;
const PERSON_ACTS = [
  "pointerdown",
  "pointerup",
  "pointercancel",
  "click",
  "keydown",
  "input",
  "change",
  "drop",
];
const COMFY_EVENTS = ["graphChanged", "promptQueued", "executed"];
/** A run or an animation redraws all the time, and gets a look only this often. */
const REDRAW_LOOK_MS = 200;

type CanvasMethods = Record<(typeof SELECTING)[number] | "setDirty", () => unknown>;

let look = () => {};
/** The one selected node and its widgets. */
let watched = new Set<unknown>();
const wrappers = new WeakSet<object>();

/** Once the running code has finished, and before the page spends time on drawing. */
const lookAtOnce = afterOne(() => Promise.resolve());
/** Once every handler of the present event has run. */
const lookAfterEvent = afterOne(() => sleep(0));
const lookSoon = afterOne(() => sleep(REDRAW_LOOK_MS));

/** Any number of calls during a `wait` come to one look after it. */
function afterOne(wait: () => Promise<unknown>): () => void {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    void wait()
      .then(look)
      .finally(() => {
        waiting = false;
      });
  };
}

/** Calls `listener` after whatever can change the selection or a selected node. */
export function watchCanvas(listener: () => void): void {
  look = listener;
  const methods: CanvasMethods = Object.getPrototypeOf(app.canvas);
  const notice = (method: keyof CanvasMethods, then: () => void) =>
    intercept(methods, method, (proceed) => {
      then();
      return proceed();
    });
  for (const method of SELECTING) notice(method, lookAtOnce);
  // A drag redraws on every frame, and gets one look when it ends.
  notice("setDirty", () => isDragging() || lookSoon());
  for (const type of PERSON_ACTS) {
    addEventListener(type, lookAfterEvent, { capture: true, passive: true });
  }
  for (const type of COMFY_EVENTS) api.addEventListener(type, lookAfterEvent);
}

/** A script may assign to a node with no event and no redraw. */
export function watchNode(node: LGraphNode | undefined): void {
  const widgets = node?.widgets ?? [];
  watched = new Set([node, ...widgets]);
  for (const widget of widgets) {
    watchSetter(widget, "value");
    watchCallback(widget);
  }
  if (node) for (const name of ["title", "mode"]) watchSetter(node, name);
}

/** A dragged number changes with each move of the pointer, and gets one look when it is let go. */
function noticeWrite(target: unknown): void {
  if (watched.has(target) && !isDragging()) lookAtOnce();
}

/** A text area's setter cannot be replaced, but it calls the widget's callback. */
function watchCallback(widget: LWidget): void {
  const original = widget.callback;
  if (original && wrappers.has(original)) return;
  function callback(this: unknown, ...args: [unknown, ...unknown[]]) {
    noticeWrite(widget);
    return original?.apply(this, args);
  }
  wrappers.add(callback);
  Reflect.set(widget, "callback", callback);
}

/** Wraps the setter where it is defined, mostly once for a whole class. */
function watchSetter(object: object | null, name: string): void {
  if (!object) return;
  const property = Object.getOwnPropertyDescriptor(object, name);
  if (!property) {
    watchSetter(Object.getPrototypeOf(object), name);
    return;
  }
  const original = property.set;
  if (!original || !property.configurable || wrappers.has(original)) return;
  function set(this: unknown, value: unknown) {
    original?.call(this, value);
    noticeWrite(this);
  }
  wrappers.add(set);
  Object.defineProperty(object, name, { ...property, set });
}

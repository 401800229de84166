// Keeps ComfyUI's auto-queue ("on change", "instant") from running a half-built graph.

import { api, app } from "../comfy.js";
import { intercept } from "../hooks/intercept.js";
import { activeHandle } from "../hooks/workflow.js";
import type { PlanId, WorkflowHandle } from "../wire.js";

const GRAPH_CHANGED = "autoQueueGraphChanged";

const holds = new Map<PlanId, WorkflowHandle>();
/** What auto-queue would have done: answered a change, or gone on when the queue ran empty. */
let owed: { change?: boolean; next?: () => unknown } = {};

function isHeld(): boolean {
  return holds.size > 0 && [...holds.values()].includes(activeHandle() ?? "");
}

export function watchAutoQueue(): void {
  // Stopped at the event: had ComfyUI heard it, it would wait for a run that never comes.
  intercept(api, "dispatchCustomEvent", (dispatch, _api, type) => {
    if (type !== GRAPH_CHANGED || !isHeld()) return dispatch();
    owed.change = true;
    return true;
  });
  intercept(app, "queuePrompt", async (queue, _app, _position, _count, options) => {
    const source = Array.isArray(options) ? undefined : options?.intent?.trigger_source;
    if (source !== "auto_queue" || !isHeld()) return queue();
    owed.next = queue;
    return false;
  });
}

export function holdAutoQueue(plan: PlanId, workflow: WorkflowHandle): void {
  holds.set(plan, workflow);
}

export function releaseAutoQueue(plan: PlanId, end: { mayRun: boolean; ran: boolean }): void {
  const wasShown = holds.get(plan) === activeHandle();
  if (!holds.delete(plan) || isHeld()) return;
  const { change, next } = owed;
  const settings = app.extensionManager.queueSettings;
  const looping = settings.mode === "instant-running";
  owed = {};
  if (!end.mayRun || !wasShown) {
    // The loop has stopped, and the Run button should say so.
    if (next && looping) settings.mode = "instant-idle";
  } else if (next && (looping || !end.ran)) {
    next();
  } else if (change && !end.ran) {
    api.dispatchCustomEvent(GRAPH_CHANGED);
  }
}

// Ctrl+Z rewinds the id counter, so an id can come to name another node. A birth tells them apart.

import { app, LiteGraph } from "../comfy.js";
import { graphKey, keyOf } from "../graph/vertex.js";
import type { WorkflowHandle } from "../wire.js";
import { intercept } from "./intercept.js";
import { remember } from "./memory.js";
import { activeHandle } from "./workflow.js";

/** How often each vertex key was given to a new node. */
type Births = Record<string, number>;

const WORKFLOWS_KEPT = 50;

const workflows: Map<WorkflowHandle | undefined, Births> = new Map(
  remember("births", { save: () => [...workflows].slice(-WORKFLOWS_KEPT) }),
);
let reviving = false;

export function shownBirths(): Births {
  const handle = activeHandle();
  const known = workflows.get(handle) ?? {};
  workflows.set(handle, known);
  return known;
}

export function adoptBirths(births: Births): void {
  workflows.set(activeHandle(), births);
}

export function birthAt(key: string): number {
  return shownBirths()[key] ?? 0;
}

/** Nodes that `revive` adds are the old ones back again. */
export function withoutBirths<T>(revive: () => T): T {
  reviving = true;
  try {
    return revive();
  } finally {
    reviving = false;
  }
}

intercept(LiteGraph.LGraph.prototype, "add", (add, graph, item) => {
  const isNew = !reviving && !app.configuringGraph && item instanceof LiteGraph.LGraphNode;
  try {
    return add();
  } finally {
    if (isNew && graph.rootGraph === app.rootGraph) {
      const key = keyOf(graphKey(graph), String(item.id));
      shownBirths()[key] = birthAt(key) + 1;
    }
  }
});

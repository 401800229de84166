// Litegraph sorts the whole graph after each node that comes or goes. Once per batch is enough.

import { type LGraph, LiteGraph } from "../comfy.js";
import { intercept } from "./intercept.js";

const unsorted = new Set<LGraph>();
let deferring = false;

intercept(LiteGraph.LGraph.prototype, "updateExecutionOrder", (sort, graph) => {
  if (deferring) unsorted.add(graph);
  else sort();
});

/** Runs `edit`, and leaves the sorting to `catchUpOrdering`. */
export function withoutOrdering<T>(edit: () => T): T {
  const outer = deferring;
  deferring = true;
  try {
    return edit();
  } finally {
    deferring = outer;
  }
}

export function catchUpOrdering(): void {
  for (const graph of unsorted) {
    if (graph === graph.rootGraph || graph.rootGraph.subgraphs.has(graph.id)) {
      graph.updateExecutionOrder();
    }
  }
  unsorted.clear();
}

// What litegraph does over again for each node that comes or goes. Once per batch is enough.

import { type LGraph, LiteGraph } from "../comfy.js";
import { isScripted } from "../graph/vertex.js";
import { intercept } from "./intercept.js";
import { shadowed } from "./shadow.js";

const unsorted = new Set<LGraph>();
/** By font and text. New nodes share most of their labels. */
const widths = new Map<string | undefined, Map<string, number>>();
let isBatching = false;

intercept(LiteGraph.LGraph.prototype, "updateExecutionOrder", (sort, graph) => {
  if (isBatching) unsorted.add(graph);
  else sort();
});

// A new node is fitted to each socket and widget that it gets. One of ComfyUI's own then sets its
// size regardless, and only after that marks its widgets for saving.
intercept(LiteGraph.LGraphNode.prototype, "expandToFitContent", (expand, node) => {
  const isUnsized = isBatching && node.comfyClass && node.serialize_widgets === undefined;
  if (!isUnsized || isScripted(node)) expand();
});

/** Runs `edit`, and leaves the sorting of the graph to `endBatch`. */
export function inBatch<T>(edit: () => T): T {
  const outer = isBatching;
  isBatching = true;
  try {
    return measuringOnce(edit);
  } finally {
    isBatching = outer;
  }
}

export function endBatch(): void {
  for (const graph of unsorted) {
    if (graph === graph.rootGraph || graph.rootGraph.subgraphs.has(graph.id)) {
      graph.updateExecutionOrder();
    }
  }
  unsorted.clear();
}

function measuringOnce<T>(edit: () => T): T {
  const { _measureText: measure } = LiteGraph.LGraphCanvas;
  if (!measure) return edit();
  const _measureText = (text: string, font?: string) => {
    // A font may have loaded by the next event.
    if (widths.size === 0) void Promise.resolve().then(() => widths.clear());
    const known = widths.get(font)?.get(text);
    if (known !== undefined) return known;
    const width = measure(text, font);
    widths.set(font, (widths.get(font) ?? new Map<string, number>()).set(text, width));
    return width;
  };
  return shadowed(LiteGraph.LGraphCanvas, { _measureText }, edit);
}

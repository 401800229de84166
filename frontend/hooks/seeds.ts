// A seed whose control is not `fixed` changes with each run. That is nobody's edit.

import { api } from "../comfy.js";
import { feedsOf, inputOf, sourceOf } from "../graph/links.js";
import { type Vertex, vertexAt } from "../graph/vertex.js";
import { controlOf, PRIMITIVE, widgetsOf } from "../graph/widgets.js";
import { remember } from "./memory.js";

let runs: number = remember("runs", { save: () => runs }) ?? 0;

// A control acts before or after the run is sent, as the person has set it.
for (const event of ["promptQueueing", "promptQueued"]) {
  api.addEventListener(event, () => {
    runs += 1;
  });
}

/** A reading of a clock that only runs advance. */
export function runClock(): number {
  return runs;
}

/** So that readings from another tab lie in the past. */
export function advanceRunClock(reading: number): void {
  runs = Math.max(runs, reading);
}

export function changedByRun(vertex: Vertex, widget: string, since: number): boolean {
  return runs > since && isControlled(vertex, widget);
}

/** The control may sit on the widget, on a primitive that feeds it, or inside its subgraph. */
export function isControlled(vertex: Vertex, name: string): boolean {
  const socket = inputOf(vertex, name);
  const source = socket?.link && sourceOf(vertex, socket.link);
  if (source?.node?.type === PRIMITIVE) return isControlled(source, "value");
  const control = controlOf(widgetsOf(vertex.node).get(name));
  if (control) return control.value !== "fixed";
  const edge = vertex.node?.subgraph && vertexAt(vertex.node.subgraph, "in");
  return (edge ? feedsOf(edge) : []).some(
    ({ to, input, link }) => link.origin_slot === socket?.index && isControlled(to, input.name),
  );
}

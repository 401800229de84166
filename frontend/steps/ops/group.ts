import { LiteGraph } from "../../comfy.js";
import { graphKey } from "../../graph/vertex.js";
import { noEffect } from "../failure.js";
import type { OpOf, Step } from "../step.js";

const PADDING = 10;

export function group(op: OpOf<"group">, step: Step): void {
  const { graph, members } = step.siblings(op.nodes);
  const nodes = members.map(({ node }) => node);
  const frame = new LiteGraph.LGraphGroup(op.title);
  if (op.saved) frame.configure({ ...(op.saved as object), id: -1 });
  if (op.color) frame.color = op.color;
  graph.add(frame);
  step.madeGroup(`+${step.result.index}`, frame.id);
  step.shown.group(graphKey(graph), frame.id);
  if (op.area) {
    frame.pos = [...op.area.pos];
    if (!op.saved) frame.size = [...op.area.size];
  } else {
    // A node is measured only when it is drawn.
    for (const node of nodes) node.updateArea();
    frame.resizeTo(nodes, PADDING);
  }
  if (!graph.groups.includes(frame)) throw noEffect(`The group "${op.title}" did not stay`);
}

import { nameOf } from "../../graph/vertex.js";
import { leaveSubgraphOf } from "../../graph/view.js";
import { settled } from "../../hooks/settle.js";
import { noEffect } from "../failure.js";
import type { OpOf, Step } from "../step.js";

export function deleteNode(op: OpOf<"delete">, step: Step): void {
  const vertex = step.node(op.node);
  const { graph, id, node } = vertex;
  step.shown.nodes.add(vertex.key);
  leaveSubgraphOf(node);
  settled(() => graph.remove(node));
  if (graph.getNodeById(id)) throw noEffect(`${nameOf(vertex)} could not be deleted`);
}

import type { LGraph, LGraphNode } from "../../comfy.js";
import { vertexOf } from "../../graph/vertex.js";
import { settled } from "../../hooks/settle.js";
import { noEffect } from "../failure.js";
import type { OpOf, Step } from "../step.js";

export function fold(op: OpOf<"fold">, step: Step): void {
  const { graph, members } = step.siblings(op.nodes);
  for (const member of members) {
    member.node.updateArea();
    step.journal.preserve(member);
  }
  const { subgraph, node } = convert(graph, new Set(members.map((member) => member.node)));
  const host = vertexOf(graph, node);
  subgraph.name = op.title;
  node.title = op.title;
  // The type was registered under the default name, as it will be under this one after a load.
  Object.assign(node.constructor, { title: op.title });
  step.fold = { host, members };
  if (members.some(({ id }) => graph.getNodeById(id) || !subgraph.getNodeById(id))) {
    throw noEffect(`Not every node moved into the subgraph "${op.title}"`);
  }
  step.made(op.node, host);
}

function convert(graph: LGraph, nodes: Set<LGraphNode>): ReturnType<LGraph["convertToSubgraph"]> {
  const { rootGraph } = graph;
  const known = new Set(rootGraph.subgraphs.values());
  try {
    return settled(() => graph.convertToSubgraph(nodes));
  } catch (error) {
    // A half-made subgraph would hold on to the ids of the nodes that have to come back.
    rootGraph.releaseSubgraphs?.(
      [...rootGraph.subgraphs.values()].filter((made) => !known.has(made)),
    );
    throw error;
  }
}

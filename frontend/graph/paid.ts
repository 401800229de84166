import type { LGraph } from "../comfy.js";

const SKIPPED_MODES = [2, 4];

/** Whether a run of this graph would reach a node that costs money. */
export function hasPaidNode(graph: LGraph): boolean {
  return graph.nodes.some((node) => {
    if (SKIPPED_MODES.includes(node.mode)) return false;
    const type = node.constructor as { nodeData?: { api_node?: boolean } };
    return node.subgraph ? hasPaidNode(node.subgraph) : type.nodeData?.api_node === true;
  });
}

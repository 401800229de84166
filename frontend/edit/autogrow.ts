// Autogrow inputs: sockets that come in rows, as many as are used and one more.

import type { LGraphNode } from "../comfy.js";
import { inputOf, inputsOf } from "../graph/links.js";
import type { Vertex } from "../graph/vertex.js";

const INPUT_SIDE = 1;

/** The autogrow input that the socket `name` is a row of. */
function familyOf(node: LGraphNode | undefined, name = ""): string | undefined {
  const family = name.slice(0, Math.max(name.lastIndexOf("."), 0));
  return node?.comfyDynamic?.autogrow?.[family] ? family : undefined;
}

/**
 * Adds rows to an autogrow input until it has the socket `name`, or is full. The frontend adds one
 * only when it hears that the last is linked, but saved workflows have gaps.
 */
export function growRows(vertex: Vertex, name: string): void {
  const { node } = vertex;
  const family = familyOf(node, name);
  if (!node || !family) return;
  const untypedLink = { resolve: () => ({}) };
  for (let count = 0; count < node.inputs.length && !inputOf(vertex, name); ) {
    count = node.inputs.length;
    const last = inputsOf(vertex).findLast((input) => input.name.startsWith(`${family}.`));
    if (last) node.onConnectionsChange?.(INPUT_SIDE, last.index, true, untypedLink, last.slot);
  }
}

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

/** Gives a node the rows among `names` and no others, as far as its links allow. */
export function fitRows(vertex: Vertex, names: string[]): void {
  const { node } = vertex;
  for (const name of names) growRows(vertex, name);
  for (const family of Object.keys(node?.comfyDynamic?.autogrow ?? {})) {
    const rows = inputsOf(vertex).filter(({ name }) => familyOf(node, name) === family);
    const last = rows.findLastIndex(({ name }) => names.includes(name));
    if (last < 0 || rows.slice(last).some(({ link }) => link)) continue;
    for (const { index, name } of rows.slice(last + 1).reverse()) {
      node?.removeInput(index);
      const widget = node?.widgets?.find((candidate) => candidate.name === name);
      if (widget) node?.removeWidget(widget);
    }
  }
}

/** Runs `edit` while these nodes leave a gap where a link is cut, and shift nothing into it. */
export function keepingGaps(nodes: LGraphNode[], edit: () => void): void {
  const growing = nodes.filter((node) => node.comfyDynamic?.autogrow);
  const hooks = growing.map((node) => node.onConnectionsChange);
  growing.forEach((node, place) => {
    node.onConnectionsChange = (...event) => {
      const [side, index, linked] = event;
      const row = node.inputs[Number(index)];
      const isGap = side === INPUT_SIDE && !linked && familyOf(node, row?.name);
      // That is how a node hears of an empty socket when it is loaded.
      hooks[place]?.apply(node, isGap ? [side, index, true, null, row] : event);
    };
  });
  try {
    edit();
  } finally {
    growing.forEach((node, place) => {
      node.onConnectionsChange = hooks[place];
    });
  }
}

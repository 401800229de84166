import type { LGraphNode } from "../comfy.js";
import { MODES, type Properties, type PropertyName } from "../graph/properties.js";

const WRITERS: { [N in PropertyName]: (node: LGraphNode, value: Properties[N]) => void } = {
  title(node, title) {
    node.title = title;
  },
  color(node, color) {
    node.color = color ?? undefined;
  },
  bgcolor(node, color) {
    node.bgcolor = color ?? undefined;
  },
  collapsed(node, collapsed) {
    if (Boolean(node.flags.collapsed) === collapsed) return;
    node.collapse(true);
    // Litegraph would save a `false` that was not there before the node was collapsed.
    if (!node.flags.collapsed) delete node.flags.collapsed;
  },
  mode(node, mode) {
    node.mode = MODES[mode];
  },
  pos(node, [x, y]) {
    node.pos = [x, y];
  },
  size(node, [width, height]) {
    node.setSize([width, height]);
  },
};

export function setProperty<N extends PropertyName>(
  node: LGraphNode,
  name: N,
  value: Properties[N],
): void {
  WRITERS[name](node, value);
}

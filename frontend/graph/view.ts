// The part of the graph that is on screen.

import { app, type LGraphNode, LiteGraph } from "../comfy.js";
import type { Rect } from "../wire.js";
import { pointOf } from "./properties.js";
import { hostsOf } from "./vertex.js";

/** The part of the window where the canvas is not under a bar or a side panel. */
export function canvasPanel(): Element | undefined {
  const panel = document.querySelector(".graph-canvas-panel");
  return panel?.clientWidth ? panel : undefined;
}

export function panelArea(): DOMRect {
  return canvasPanel()?.getBoundingClientRect() ?? new DOMRect(0, 0, innerWidth, innerHeight);
}

/** That part in the canvas's own pixels. The canvas goes on under an open sidebar. */
export function openScreen(): Rect {
  const [area, origin] = [panelArea(), app.canvas.canvas.getBoundingClientRect()];
  return { pos: [area.left - origin.left, area.top - origin.top], size: [area.width, area.height] };
}

export function viewOf(): Rect {
  const [{ pos, size }, { scale, offset }] = [openScreen(), app.canvas.ds];
  return {
    pos: pointOf([pos[0] / scale - offset[0], pos[1] / scale - offset[1]]),
    size: pointOf([size[0] / scale, size[1] / scale]),
  };
}

/** Call before removing `node`: the frontend cannot show a subgraph that is gone. */
export function leaveSubgraphOf(node: LGraphNode): void {
  const { graph } = app.canvas;
  const isInside = node.subgraph && graph && hostsOf(graph)?.some((host) => host.node === node);
  if (isInside && node.graph) app.canvas.setGraph(node.graph);
}

/** The box around some nodes, title bars included. */
export function boundsOf(nodes: LGraphNode[]): Rect {
  const least = (of: (node: LGraphNode) => number) => Math.min(...nodes.map(of));
  const left = least(({ pos }) => pos[0]);
  const top = least(({ pos }) => pos[1]) - LiteGraph.NODE_TITLE_HEIGHT;
  const right = -least(({ pos, size }) => -pos[0] - size[0]);
  const bottom = -least(({ pos, size }) => -pos[1] - size[1]);
  return { pos: [left, top], size: [right - left, bottom - top] };
}

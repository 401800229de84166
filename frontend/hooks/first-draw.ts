// Scripts finish a node when it is first drawn, which may be long after it was made, or never.

import { app, type LGraphNode } from "../comfy.js";

/** Draws a node where it is, and leaves no mark. */
export function drawUnseen(node: LGraphNode): void {
  const { canvas } = app;
  const { ctx } = canvas;
  // A script places its HTML as it draws, and that would show in the wrong graph.
  if (node.graph !== canvas.graph) return;
  ctx.save();
  try {
    ctx.clip(new Path2D());
    canvas.ds.toCanvasContext(ctx);
    ctx.translate(...node.pos);
    node.updateArea();
    canvas.drawNode(node, ctx);
  } catch (error) {
    console.error(`Duddy: ${node.type} could not be drawn.`, error);
  } finally {
    ctx.restore();
  }
}

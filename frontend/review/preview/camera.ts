// Brings a part of the graph into view.

import { app, type Box } from "../../comfy.js";
import { glide } from "../../hooks/glide.js";

const MARGIN = 56;
const ZOOM = { least: 0.1, most: 1 };

/** Litegraph's own `animateToBounds` would centre on the window, which is partly under the toast. */
export function bringIntoView([x, y, width, height]: Box, view: Box): void {
  const { canvas } = app;
  const origin = canvas.canvas.getBoundingClientRect();
  const middle = { x: view[0] + view[2] / 2 - origin.left, y: view[1] + view[3] / 2 - origin.top };
  const fitting = Math.min((view[2] - MARGIN) / width, (view[3] - 2 * MARGIN) / height);
  const { scale, offset } = canvas.ds;
  const from = { x: middle.x / scale - offset[0], y: middle.y / scale - offset[1], scale };
  const zoom = Math.max(ZOOM.least, Math.min(fitting, ZOOM.most));
  const to = { x: x + width / 2, y: y + height / 2, scale: zoom };

  glide((share) => {
    const now = (part: keyof typeof to) => from[part] + (to[part] - from[part]) * share;
    canvas.ds.scale = now("scale");
    canvas.ds.offset[0] = middle.x / now("scale") - now("x");
    canvas.ds.offset[1] = middle.y / now("scale") - now("y");
    return true;
  });
}

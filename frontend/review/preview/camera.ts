// Brings a part of the graph into view.

import { app, type Box } from "../../comfy.js";
import { glide } from "../../hooks/glide.js";

const MARGIN = 56;
const ZOOM = { least: 0.1, most: 1 };

/**
 * Into whichever of `views` shows it largest. Litegraph's own `animateToBounds` would centre on the
 * window, which is partly under the toast.
 */
export function bringIntoView([x, y, width, height]: Box, views: Box[]): void {
  const { canvas } = app;
  const zoomIn = ([, , across, down]: Box) =>
    Math.min(
      (across - Math.min(MARGIN, across / 6)) / width,
      (down - Math.min(2 * MARGIN, down / 3)) / height,
      ZOOM.most,
    );
  const view = views.reduce((best, other) => (zoomIn(other) > zoomIn(best) ? other : best));
  const origin = canvas.canvas.getBoundingClientRect();
  const middle = { x: view[0] + view[2] / 2 - origin.left, y: view[1] + view[3] / 2 - origin.top };
  const { scale, offset } = canvas.ds;
  const from = { x: middle.x / scale - offset[0], y: middle.y / scale - offset[1], scale };
  const zoom = Math.max(ZOOM.least, zoomIn(view));
  const to = { x: x + width / 2, y: y + height / 2, scale: zoom };

  glide((share) => {
    const now = (part: keyof typeof to) => from[part] + (to[part] - from[part]) * share;
    canvas.ds.scale = now("scale");
    canvas.ds.offset[0] = middle.x / now("scale") - now("x");
    canvas.ds.offset[1] = middle.y / now("scale") - now("y");
    return true;
  });
}

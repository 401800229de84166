import { app } from "../comfy.js";

const GLIDE_MS = 300;

let nextFrame = 0;

/**
 * Ends the glide under way and starts another. `move` sets the camera for a share of the way,
 * from 0 to 1, and says whether to go on.
 */
export function glide(move: (share: number) => boolean): void {
  cancelAnimationFrame(nextFrame);
  const started = performance.now();
  const jump = document.hidden || matchMedia("(prefers-reduced-motion: reduce)").matches;
  const frame = () => {
    const time = jump ? 1 : Math.min((performance.now() - started) / GLIDE_MS, 1);
    if (!move(time * (2 - time))) return;
    app.canvas.setDirty(true, true);
    if (time < 1) nextFrame = requestAnimationFrame(frame);
  };
  frame();
}

// Keeps a plan's new nodes in sight, until the person moves the view themselves.

import { app, type LGraphNode } from "../comfy.js";
import { boundsOf, openScreen, viewOf } from "../graph/view.js";
import { glide } from "../hooks/glide.js";
import type { Rect } from "../wire.js";

/** Scale, and the offset on each axis. */
type Camera = [number, number, number];

/** Screen pixels at each side that ComfyUI's bars may cover. */
const MARGIN = 90;
/** Below this, node titles are no longer drawn. */
const LEAST_SCALE = 0.4;

function camera(): Camera {
  const { scale, offset } = app.canvas.ds;
  return [scale, offset[0], offset[1]];
}

export class Follower {
  readonly #nodes: LGraphNode[] = [];
  #left = camera();

  /** Brings `added` into view, along with the plan's earlier nodes if they all fit. */
  show(added: LGraphNode[]): void {
    const shown = (node: LGraphNode) => node.graph === app.canvas.graph;
    this.#nodes.push(...added);
    const latest = added.filter(shown);
    if (latest.length === 0 || this.#personMoved() || isInView(boundsOf(latest))) return;
    const choices = [this.#nodes.filter(shown), latest, latest.slice(-1)].map(boundsOf);
    const bounds =
      choices.find((choice) => scaleFor(choice) >= LEAST_SCALE) ?? boundsOf(latest.slice(-1));
    this.#glideTo(cameraFor(bounds));
  }

  #personMoved(): boolean {
    return camera().some((value, index) => value !== this.#left[index]);
  }

  #glideTo(goal: Camera): void {
    const origin = camera();
    glide((share) => {
      if (this.#personMoved()) return false;
      const between = (axis: 0 | 1 | 2) => origin[axis] + (goal[axis] - origin[axis]) * share;
      const { ds } = app.canvas;
      ds.scale = between(0);
      ds.offset[0] = between(1);
      ds.offset[1] = between(2);
      this.#left = camera();
      return true;
    });
  }
}

function isInView({ pos, size }: Rect): boolean {
  const view = viewOf();
  return ([0, 1] as const).every((axis) => {
    const start = pos[axis] - view.pos[axis];
    return start >= 0 && start + size[axis] <= view.size[axis];
  });
}

function scaleFor({ size }: Rect): number {
  const [width, height] = openScreen().size;
  return Math.min((width - 2 * MARGIN) / size[0], (height - 2 * MARGIN) / size[1]);
}

/** Centres `bounds`, zooming out if it must but never in. */
function cameraFor(bounds: Rect): Camera {
  const scale = Math.min(app.canvas.ds.scale, Math.max(scaleFor(bounds), LEAST_SCALE));
  const { pos, size } = openScreen();
  const centre = (axis: 0 | 1) =>
    (pos[axis] + size[axis] / 2) / scale - bounds.pos[axis] - bounds.size[axis] / 2;
  return [scale, centre(0), centre(1)];
}

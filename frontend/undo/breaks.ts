// Shares the page during a long undo: it answers the person and draws between slices.

import { app } from "../comfy.js";
import { Pacer } from "../hooks/pacer.js";
import { actCount, dragEnd, isDragging } from "../hooks/person.js";
import { loadCount, shownWorkflow } from "../hooks/workflow.js";
import type { PlanId } from "../wire.js";
import { beginEdits } from "./history.js";
import type { Breaks } from "./undo.js";

/** With the sweep that ends the last one, a slice stays under 200 ms. */
const SLICE_MS = 100;
/** Drawing a large graph takes longer than a slice. */
const DRAW_EVERY_MS = 1000;

export class UndoBreaks implements Breaks {
  /** Whether the person acted, which splits the undo over several of ComfyUI's entries. */
  wasDisturbed = false;
  readonly #plan: PlanId;
  readonly #pacer = new Pacer(SLICE_MS);
  readonly #loads = loadCount();
  readonly #workflow = shownWorkflow()?.handle;
  #drawn = performance.now();

  constructor(plan: PlanId) {
    this.#plan = plan;
    this.#pacer.startSlice();
  }

  isDue(): boolean {
    return this.#pacer.isSliceOver();
  }

  async take(): ReturnType<Breaks["take"]> {
    const { canvas } = app;
    const [acts, wasPaused] = [actCount(), canvas.pause_rendering];
    if (performance.now() - this.#drawn > DRAW_EVERY_MS) this.#drawn = performance.now();
    else canvas.pause_rendering = true;
    await this.#pacer.pause();
    canvas.pause_rendering = wasPaused;
    while (isDragging()) await dragEnd(DRAW_EVERY_MS);
    if (loadCount() !== this.#loads || shownWorkflow()?.handle !== this.#workflow) return "gone";
    this.#pacer.startSlice();
    if (actCount() === acts) return "calm";
    this.wasDisturbed = true;
    beginEdits(this.#plan);
    return "disturbed";
  }
}

// Shares the page's one thread between a long batch of steps and everything else.

/** Only Chromium can tell that a click is waiting. */
const { scheduling } = navigator as { scheduling?: { isInputPending(): boolean } };

const SHORTEST_SLICE_MS = scheduling ? 200 : 30;
const LONGEST_SLICE_MS = scheduling ? 1000 : 200;
/** In each pause ComfyUI redraws and rescans the whole graph, so slices must grow with pauses. */
const WORK_PER_PAUSE = 8;

export class Pacer {
  readonly #longest: number;
  #slice: number;
  #started = 0;

  constructor(longestSlice = LONGEST_SLICE_MS) {
    this.#longest = longestSlice;
    this.#slice = Math.min(SHORTEST_SLICE_MS, longestSlice);
  }

  startSlice(): void {
    this.#started = performance.now();
  }

  isSliceOver(): boolean {
    return performance.now() - this.#started > this.#slice || !!scheduling?.isInputPending();
  }

  /** Lets the page handle input and draw. Unlike a timer, this is not slowed in a hidden tab. */
  async pause(): Promise<void> {
    const paused = performance.now();
    const { port1, port2 } = new MessageChannel();
    await new Promise((resolve) => {
      port1.onmessage = resolve;
      port2.postMessage(null);
    });
    port1.close();
    const earned = (performance.now() - paused) * WORK_PER_PAUSE;
    this.#slice = Math.min(Math.max(earned, this.#slice), this.#longest);
  }
}

// Keeps a click or a key that was meant for one plan from approving the next.

import { ownTimeout } from "../../hooks/timers.js";

/** Longer than a double click, and than it takes to see that the toast has changed. */
const SETTLE_MS = 700;

export class Guard {
  #timer: number | undefined;
  #pressedEarly = false;
  readonly #opened: () => void;

  constructor(opened: () => void) {
    this.#opened = opened;
  }

  get isOpen(): boolean {
    return this.#timer === undefined;
  }

  /** Call when a plan comes into sight. */
  close(): void {
    clearTimeout(this.#timer);
    this.#timer = ownTimeout(() => this.#open(), SETTLE_MS);
    this.#pressedEarly = true;
    window.addEventListener("keydown", this.#keyHeld, true);
  }

  /** Call on `pointerdown`: a press counts only if it began after the plan had settled. */
  pressed(): void {
    this.#pressedEarly = !this.isOpen;
  }

  admits(click: MouseEvent): boolean {
    const byKeyboard = click.detail === 0;
    return this.isOpen && (byKeyboard || !this.#pressedEarly);
  }

  #open(): void {
    this.#timer = undefined;
    window.removeEventListener("keydown", this.#keyHeld, true);
    this.#opened();
  }

  /** A key that is bound to Approve and held down would go through the whole queue. */
  readonly #keyHeld = (event: KeyboardEvent) => {
    if (event.repeat) this.close();
  };
}

// The frontend finishes some edits later: it closes an autogrow gap on the next frame, and drops a
// promoted widget in a microtask. A hidden tab gets no frames, and undo has to see the whole effect.

/** One deferred callback can cause another. A script's animation loop would go on for ever. */
const ROUNDS = 4;

/** Runs `edit`, and then at once whatever it put off. */
export function settled<T>(edit: () => T): T {
  const { requestAnimationFrame, cancelAnimationFrame, queueMicrotask } = window;
  const due = new Map<number | symbol, () => void>();

  window.requestAnimationFrame = (callback) => {
    const id = requestAnimationFrame(callback);
    due.set(id, () => {
      cancelAnimationFrame(id);
      callback(performance.now());
    });
    return id;
  };
  window.cancelAnimationFrame = (id) => {
    due.delete(id);
    cancelAnimationFrame(id);
  };
  window.queueMicrotask = (callback) => {
    const id = Symbol();
    due.set(id, callback);
    queueMicrotask(() => due.delete(id) && callback());
  };

  try {
    return edit();
  } finally {
    for (let round = 0; round < ROUNDS && due.size > 0; round += 1) {
      for (const [id, callback] of [...due]) if (due.delete(id)) runDeferred(callback);
    }
    Object.assign(window, { requestAnimationFrame, cancelAnimationFrame, queueMicrotask });
  }
}

/** The frontend's own callback throws when its node is gone, and that troubles nobody. */
function runDeferred(callback: () => void): void {
  try {
    callback();
  } catch (error) {
    console.debug(error);
  }
}

// Work on the graph waits for scripts now and then. Nothing else of Duddy's may look or edit meanwhile.

let last: Promise<unknown> = Promise.resolve();

/** Runs `work` once all that was handed in before it has ended. */
export function exclusively<T>(work: () => T | Promise<T>): Promise<T> {
  const result = last.then(work);
  last = result.catch(() => {});
  return result;
}

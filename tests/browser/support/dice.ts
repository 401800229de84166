/** Random choices that a seed repeats. */
export function dice(seed: number) {
  let state = seed * 7919;
  const below = (count: number) => {
    state = (state * 48271) % 0x7fffffff;
    return Math.floor(state / 16) % count;
  };
  const pick = <T>(items: readonly T[]) => items[below(items.length)] as T;
  const some = <T>(count: number, make: (index: number) => T) =>
    Array.from({ length: count }, (_, index) => make(index));
  return { below, pick, some };
}

export type Dice = ReturnType<typeof dice>;

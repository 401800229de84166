// A plan that asks again, after a restart or a reload, shows only what it has yet to do.

import type { Progress, Review } from "../wire.js";

const wholes = new WeakMap<Review, Review>();

export function asksAgain({ state, cursor }: Progress): boolean {
  return state === "proposed" && cursor > 0;
}

export function whatIsAsked({ review, progress }: { review: Review; progress: Progress }): Review {
  const whole = wholes.get(review);
  if (!asksAgain(progress)) return whole ?? review;
  if (whole) return review;
  const changes = review.changes.filter(({ step }) => step >= progress.cursor);
  const rest = { ...review, changes, pack: null };
  wholes.set(rest, review);
  return rest;
}

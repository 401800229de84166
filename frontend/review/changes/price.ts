// What paid runs cost, in the dollars that ComfyUI states its prices in.

import type { PaidNode, Price } from "../../wire.js";
import { words } from "../words/index.js";

export function priceText(price: Price | null): string {
  const say = words();
  if (!price) return say.priceUnknown;
  return price.terms ? `${amount(price)} ${price.terms}` : say.perRun(amount(price));
}

/** Absent unless every node has a price for a whole run. */
export function totalText(runs: { count: number; paid: PaidNode[] }[]): string | undefined {
  const total = { low: 0, high: 0, approximate: false, terms: null };
  for (const { count, paid } of runs) {
    for (const { price } of paid) {
      if (!price || price.terms) return undefined;
      total.low += count * price.low;
      total.high += count * price.high;
      total.approximate ||= price.approximate;
    }
  }
  return total.high > 0 ? words().inAll(amount(total)) : undefined;
}

function amount({ low, high, approximate }: Price): string {
  const dollars = (value: number) =>
    `$${value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 5 })}`;
  const range = high > low ? `${dollars(low)}–${dollars(high)}` : dollars(low);
  return approximate ? words().about(range) : range;
}

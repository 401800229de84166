import { readFileSync } from "node:fs";

export function quantile(values: number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * share;
  return sorted[Math.floor(at)] + (sorted[Math.ceil(at)] - sorted[Math.floor(at)]) * (at % 1);
}

export const median = (values: number[]) => quantile(values, 0.5);

export function report(name: string, value: number): void {
  console.log(`${name}: ${value.toFixed(name.endsWith("ratio") ? 3 : 1)}`);
}

export async function milliseconds(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** A process's resident memory now (`VmRSS`), at its peak (`VmHWM`), or mapped from files. */
export function statusMb(pid: number | undefined, field: "VmRSS" | "VmHWM" | "RssFile"): number {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)?.[1]) / 1024;
}

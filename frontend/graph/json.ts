import type { JsonValue } from "../wire.js";

type Fields = Record<string, unknown>;

/** A copy of `value` as JSON would carry it, or nothing if JSON cannot. */
export function toJson(value: unknown): JsonValue | undefined {
  if (value === undefined || value === null) return null;
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : undefined;
  try {
    return JSON.parse(JSON.stringify(value));
  } catch {
    return undefined;
  }
}

/** Whether two JSON values are equal, in whatever order their keys come. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((it, at) => sameJson(it, b[at]));
  }
  const [keys, left, right] = [Object.keys(a), a as Fields, b as Fields];
  return (
    !Array.isArray(b) &&
    keys.length === Object.keys(b).length &&
    keys.every((key) => sameJson(left[key], right[key]))
  );
}

export function copyJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

export function isRecord(value: unknown): value is Record<string, JsonValue> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Reading through one of Vue's proxies takes ten times as long. */
export function unproxied<T extends object>(value: T): T {
  return (value as { __v_raw?: T }).__v_raw ?? value;
}

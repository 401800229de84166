import type { JsonValue } from "../wire.js";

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
  const entries = Object.entries(a);
  return (
    Array.isArray(a) === Array.isArray(b) &&
    entries.length === Object.keys(b).length &&
    entries.every(([key, value]) => sameJson(value, (b as Record<string, unknown>)[key]))
  );
}

export function copyJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

export function isRecord(value: unknown): value is Record<string, JsonValue> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

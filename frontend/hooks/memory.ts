// What this browser tab remembers across a reload. None of it leaves the browser.

const KEY = "duddy.memory";

interface Part<T> {
  /** `room` is how many characters of JSON the part may take. */
  save(room: number): T;
  /** The memory turned out to be another tab's. */
  forget?(): void;
}

interface Memory {
  pageId?: string;
  parts: Record<string, unknown>;
}

/** ComfyUI shares the tab's 5 MB of storage, and must never find it full. */
const ROOM = 2_000_000;

const parts = new Map<string, Part<unknown>>();
const memory: Memory = recall();

function recall(): Memory {
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? "");
  } catch {
    return { parts: {} };
  }
}

/** Keeps `part` from now on, and returns what it saved before the reload. */
export function remember<T>(name: string, part: Part<T>): T | undefined {
  parts.set(name, part);
  const saved = memory.parts[name];
  delete memory.parts[name];
  return saved as T | undefined;
}

/** A duplicated tab starts with a copy of the memory, and learns so from its new page id. */
export function claimMemory(pageId: string): void {
  const inherited = memory.pageId !== undefined && memory.pageId !== pageId;
  memory.pageId = pageId;
  if (inherited) for (const part of parts.values()) part.forget?.();
}

export function saveMemory(): void {
  for (const room of [ROOM, ROOM / 10, 0]) {
    const saved = Object.fromEntries([...parts].map(([name, part]) => [name, part.save(room)]));
    try {
      sessionStorage.setItem(KEY, JSON.stringify({ ...memory, parts: saved }));
      return;
    } catch {
      // Storage is nearly full, or switched off: try with less.
    }
  }
}

addEventListener("pagehide", saveMemory);
// A hidden tab may be discarded without a `pagehide`.
document.addEventListener("visibilitychange", () => document.hidden && saveMemory());

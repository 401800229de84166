// Tells the server what the page's scripts throw, with file and line, and which step made them.

import { maskSecrets } from "./graph/secrets.js";
import { intercept } from "./hooks/intercept.js";
import { ownTimeout } from "./hooks/timers.js";
import { shownWorkflow } from "./hooks/workflow.js";
import type { Link } from "./link.js";
import type { FromPage, PlanId } from "./wire.js";

type Fault = Omit<Extract<FromPage, { type: "fault" }>, "type">;
type Place = Pick<Fault, "script" | "line">;

/** A script that throws as it draws does so on every frame. */
const QUIET_MS = 500;
const MOST_PENDING = 50;
const MOST_KNOWN = 200;
const LONGEST_MESSAGE = 2000;

const pending = new Map<string, Fault>();
/** The faults of this page so far. After a reload they are not the doing of the step that asked for it. */
const known = new Set<string>();
let cause: Fault["cause"] = null;
let onFault = () => {};

/** What packs' scripts throw while `work` goes on is a warning on this plan. */
export async function blaming<T>(plan: PlanId, step: number, work: () => Promise<T>): Promise<T> {
  cause = [plan, step];
  try {
    return await work();
  } finally {
    cause = null;
  }
}

export function blameStep(step: number): void {
  cause &&= [cause[0], step];
}

export function knownFaults(): string[] {
  return [...known];
}

/** Blames a step for all that was thrown as the page loaded, and was not `before`. */
export function blameLoading(plan: PlanId, step: number, before: string[]): void {
  for (const [key, fault] of pending) {
    if (isOfPack(fault.script) && !before.includes(key)) fault.cause = [plan, step];
  }
}

function isOfPack(script: string | null): boolean {
  return !!script && !/\/assets\/[^/]+$|\/duddy\/page\//.test(script);
}

function placeOf(url: string, line: number): Place {
  const path = new URL(url, location.href).pathname;
  try {
    return { script: decodeURIComponent(path), line };
  } catch {
    return { script: path, line };
  }
}

/** The innermost frame in a pack's script, or else the innermost of all. */
function origin({ stack = "" }: Error): Place | undefined {
  const frames = [...stack.matchAll(/(?:\(|@|at (?:async )?)(https?:\/\/\S+?):(\d+):\d+\)?$/gm)];
  const places = frames.map(([, url = "", line]) => placeOf(url, Number(line)));
  return places.find(({ script }) => isOfPack(script)) ?? places[0];
}

function note(place: Place | undefined, message: string): void {
  const { script = null, line = 0 } = place ?? {};
  const key = `${script}:${line}: ${message}`;
  const blamed = isOfPack(script) ? cause : null;
  if (pending.size >= MOST_PENDING && !blamed) return;
  if (pending.size < 2 * MOST_PENDING)
    pending.set(key, { script, line, message, cause: blamed ?? pending.get(key)?.cause ?? null });
  if (known.size < MOST_KNOWN) known.add(key);
  onFault();
}

addEventListener("error", ({ error, filename, lineno, message }) => {
  const thrown = error instanceof Error ? origin(error) : undefined;
  const reported = filename ? placeOf(filename, lineno) : undefined;
  // One without a place is the browser's own, such as that of a ResizeObserver.
  if (thrown || lineno > 0)
    note(thrown ?? reported, error instanceof Error ? String(error) : message);
});

addEventListener("unhandledrejection", ({ reason }) => {
  if (reason instanceof Error) note(origin(reason), String(reason));
  else if (typeof reason === "string") note(undefined, reason);
});

// ComfyUI catches what an extension's hook throws, and only logs it.
intercept(console, "error", (log, _console, ...parts: unknown[]) => {
  log();
  const error = parts
    .map((part) =>
      part instanceof Error ? part : Object.getOwnPropertyDescriptor(Object(part), "error")?.value,
    )
    .find((part) => part instanceof Error);
  const words = parts.filter((part) => typeof part === "string").join(" ");
  const place = origin(error ?? new Error());
  // `checkScripts` tells of a script that did not load, with its line.
  if (words.startsWith("Error loading extension")) return;
  if (error) note(place, words ? `${error} (${words})` : String(error));
  else if (words && isOfPack(place?.script ?? null)) note(place, words);
});

/**
 * ComfyUI imports the packs' scripts beside Duddy's, and is told no line of one that does not parse.
 * A module never runs twice, but a tag for one that has failed reports the failure in full.
 */
export async function checkScripts(scripts: string[]): Promise<void> {
  const check = (src: string) =>
    import(src).catch(
      (error) =>
        new Promise((resume) => {
          const tag = Object.assign(document.createElement("script"), { type: "module", src });
          tag.onload = resume;
          tag.onerror = () =>
            resume(note(placeOf(src, 1), `It or a script that it imports is missing. ${error}`));
          document.head.append(tag);
        }),
    );
  await Promise.all(scripts.map(check));
}

export function reportFaults(link: Link): void {
  let timer: number | undefined;
  const flush = () => {
    clearTimeout(timer);
    timer = undefined;
    if (link.status.state !== "connected" || !shownWorkflow()) return;
    for (const fault of pending.values()) {
      const message = maskSecrets(fault.message).slice(0, LONGEST_MESSAGE);
      link.send({ type: "fault", ...fault, message });
    }
    pending.clear();
  };
  onFault = () => {
    timer ??= ownTimeout(flush, QUIET_MS);
  };
  link.onStatus(onFault);
  link.beforeReply(flush);
}

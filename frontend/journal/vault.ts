// Texts that outlast the tab, in IndexedDB. They may hold secrets, and never leave the browser.

import { ownTimeout } from "../hooks/timers.js";
import type { PlanId } from "../wire.js";

/** For all workflows together. The oldest plans go first; the newest stays, however large. */
export const MOST_PLANS = 500;
const MOST_CHARACTERS = 50_000_000;
/** A browser may never answer, and Duddy must work all the same. */
const OPEN_PATIENCE_MS = 5000;

/** `parts` holds each plan's texts, by plan and number; `files` what is known of workflows' files. */
const STORES = ["plans", "parts", "files"] as const;
type Stores = Record<(typeof STORES)[number], IDBObjectStore>;

interface Listing {
  plan: PlanId;
  at: number;
  size: number;
}

interface Shelved {
  file: string;
  plans: PlanId[];
  text: string;
}

let database: Promise<IDBDatabase> | undefined;

function open(): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open("duddy", 1);
    request.onupgradeneeded = () => {
      for (const name of STORES) request.result.createObjectStore(name);
    };
    request.onsuccess = () => {
      // A newer Duddy in another tab must be able to upgrade it.
      request.result.onversionchange = () => request.result.close();
      resolve(request.result);
    };
    request.onerror = () => reject(request.error);
    ownTimeout(() => reject(new Error("IndexedDB does not answer.")), OPEN_PATIENCE_MS);
  });
}

/** Gives nothing if storage is full or switched off. `work` may await only its own requests. */
async function transact<T>(
  mode: IDBTransactionMode,
  work: (stores: Stores) => T | Promise<T>,
): Promise<T | undefined> {
  try {
    database ??= open();
    const transaction = (await database).transaction(STORES, mode);
    const ended = new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    const stores = STORES.map((name) => [name, transaction.objectStore(name)]);
    const [result] = await Promise.all([work(Object.fromEntries(stores)), ended]);
    return result;
  } catch (error) {
    console.warn("Duddy: the browser's storage cannot be used.", error);
    return undefined;
  }
}

function answer<T>(request: IDBRequest): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

function partsOf(plan: PlanId): IDBKeyRange {
  return IDBKeyRange.bound([plan, -Infinity], [plan, Infinity]);
}

/** In the order of their numbers. */
export async function readParts(plan: PlanId): Promise<string[]> {
  return (await transact("readonly", ({ parts }) => answer(parts.getAll(partsOf(plan))))) ?? [];
}

/** Part 0 begins the plan anew, and what followed it goes. Says whether they are stored. */
export async function writeParts(listing: Listing, texts: [number, string][]): Promise<boolean> {
  const written = await transact("readwrite", ({ plans, parts }) => {
    if (texts.some(([number]) => number === 0)) parts.delete(partsOf(listing.plan));
    for (const [number, text] of texts) parts.put(text, [listing.plan, number]);
    return plans.put(listing, listing.plan);
  });
  return written !== undefined;
}

export function readFile(file: string): Promise<Shelved | undefined> {
  return transact("readonly", ({ files }) => answer(files.get(file)));
}

export function writeFile(shelved: Shelved): void {
  void transact("readwrite", ({ files }) => files.put(shelved, shelved.file));
}

/** Keeps a text for the page that this one reloads into. Says whether it is stored. */
export async function stash(name: string, text: string): Promise<boolean> {
  return (await transact("readwrite", ({ parts }) => parts.put(text, name))) !== undefined;
}

export function unstash(name: string): Promise<string | undefined> {
  return transact("readwrite", async ({ parts }) => {
    const text = await answer<string | undefined>(parts.get(name));
    parts.delete(name);
    return text;
  });
}

/** Gives the plans that had to go. */
export async function makeRoom(): Promise<PlanId[]> {
  const dropped = await transact("readwrite", async ({ plans, parts, files }) => {
    const all = (await answer<Listing[]>(plans.getAll())).sort((a, b) => b.at - a.at);
    let total = 0;
    const old = all.filter(({ size }, newer) => {
      total += size;
      return newer > 0 && (newer >= MOST_PLANS || total > MOST_CHARACTERS);
    });
    if (old.length === 0) return [];
    for (const { plan } of old) {
      plans.delete(plan);
      parts.delete(partsOf(plan));
    }
    const kept = new Set(all.slice(0, -old.length).map(({ plan }) => plan));
    for (const shelved of await answer<Shelved[]>(files.getAll())) {
      if (!shelved.plans.some((plan) => kept.has(plan))) files.delete(shelved.file);
    }
    return old.map(({ plan }) => plan);
  });
  return dropped ?? [];
}

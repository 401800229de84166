// The rows of a plan's list, gathered into its parts.

import type { Change, NodeLabel, Review } from "../../wire.js";
import { digest, type Entry, type Tone, type Topic } from "../changes/digest.js";
import { row } from "../changes/rows.js";
import { el } from "../dom.js";
import { inputName, nodeName } from "../names.js";
import { words } from "../words/index.js";

export interface Filed extends Entry {
  topic: Topic;
  tone: Tone;
}

export interface Item {
  /** The index of its part. A change that belongs to none, as auto-queue's run, has its own key. */
  key: number | string;
  /** The one that it is listed under comes first. */
  entries: Filed[];
}

/** What cannot be overlooked leads its part. After that, a new node stands for all that comes with it. */
const LEADING: Topic[] = ["deleted", "host", "files", "added"];
const MOST_NAMED = 20;

const gathered = new WeakMap<Review, Map<Item["key"], Item>>();

export function itemsOf(review: Review): Map<Item["key"], Item> {
  const items = gathered.get(review) ?? gather(review);
  gathered.set(review, items);
  return items;
}

function gather(review: Review): Map<Item["key"], Item> {
  const partOf = new Map(review.parts.flatMap(({ steps }, part) => steps.map((it) => [it, part])));
  const items = new Map<Item["key"], Item>();
  const declined = new Set(review.decision.declined);
  let loose = 0;
  for (const { topic, tone, entries } of digest(review)) {
    for (const entry of entries) {
      const { step, what } = (topic === "rewired" && entry.along.at(-1)) || entry.lead;
      const isExecuted = review.steps[step]?.kind === "execute" && !declined.has(step);
      const isAutoQueue = what.kind === "run" && !isExecuted;
      const key = (isAutoQueue ? undefined : partOf.get(step)) ?? `loose ${loose++}`;
      const item = items.get(key) ?? { key, entries: [] };
      item.entries.push({ ...entry, topic, tone });
      items.set(key, item);
    }
  }
  const rank = ({ topic }: Filed) => (LEADING.includes(topic) ? LEADING.indexOf(topic) : 9);
  for (const { entries } of items.values()) entries.sort((a, b) => rank(a) - rank(b));
  return items;
}

export function changesOf({ entries }: Item): Change[] {
  return entries.flatMap(({ lead, along }) => [lead, ...along]);
}

/** Each node that these changes are about, with its widgets and inputs among them. */
export function subjectsOf(changes: Change[]): string[] {
  const nodes = new Map<string, { node: NodeLabel; names: Set<string> }>();
  for (const { what } of changes) {
    const node = "link" in what ? what.link.to : "node" in what && what.node;
    if (!node) continue;
    const subject = nodes.get(node.id) ?? { node, names: new Set() };
    const name = "link" in what ? what.link.input : "widget" in what && what.widget;
    if (name) subject.names.add(name);
    nodes.set(node.id, subject);
  }
  return [...nodes.values()].slice(0, MOST_NAMED).map(({ node, names }) => {
    const own = [...names].slice(0, MOST_NAMED).map((name) => inputName(node, name));
    return `${nodeName(node)} ${words().told.list(own)}`.trim();
  });
}

/** What a screen reader hears of a part. `brief` leaves out all but its first node. */
export function nameOf(item: Item, brief = false): string {
  const [first] = item.entries;
  if (!first) return "";
  const subjects = subjectsOf(brief ? [first.lead] : changesOf(item));
  if (subjects.length === 0) return el("span", "", ...row(first).line).textContent.trim();
  const verb = brief ? undefined : words().parts.verbs[first.topic];
  return [verb, subjects.join("; ")].filter(Boolean).join(" ");
}

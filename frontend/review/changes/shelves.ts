// Under which headings a plan's parts are listed: by what they do, or by the group they do it in.

import type { Part } from "../../wire.js";
import type { Item } from "../parts/items.js";
import { words } from "../words/index.js";
import { heading, TONES, TOPICS, type Tone, type Topic } from "./digest.js";

export interface Shelf {
  /** Its topic, or its group's title. */
  name: string | null;
  topic?: Topic;
  tone: Tone;
  icon: string;
  /** It is never folded away at first. */
  isGrave: boolean;
  keys: Item["key"][];
}

export const ICONS: Record<Topic, string> = {
  deleted: "trash",
  host: "bolt",
  files: "file-edit",
  pressed: "stop-circle",
  values: "pencil",
  cut: "times",
  rewired: "arrow-right-arrow-left",
  added: "plus",
  linked: "link",
  layout: "arrows-alt",
};

function topicOf({ entries }: Item): Topic {
  return entries[0]?.topic ?? "values";
}

export function isBeyondCanvas(topic: Topic | undefined): boolean {
  return topic === "host" || topic === "files";
}

export function byKind(items: Item[]): Shelf[] {
  const shelves = TOPICS.map((topic): Shelf => {
    const keys = items.filter((item) => topicOf(item) === topic).map(({ key }) => key);
    const isGrave = topic === "deleted" || isBeyondCanvas(topic);
    return { name: topic, topic, tone: TONES[topic], icon: ICONS[topic], isGrave, keys };
  });
  return shelves.filter(({ keys }) => keys.length > 0);
}

/** What goes beyond the canvas is in no group, and stays on top. */
export function byGroup(items: Item[], parts: Part[]): Shelf[] {
  const groups = new Map<string | null, Shelf>();
  for (const item of items.filter((it) => !isBeyondCanvas(topicOf(it)))) {
    const name = (typeof item.key === "number" && parts[item.key]?.group) || null;
    const shelf = groups.get(name) ?? {
      name,
      tone: "neutral",
      icon: "th-large",
      isGrave: false,
      keys: [],
    };
    if (topicOf(item) === "deleted") Object.assign(shelf, { tone: "danger", icon: ICONS.deleted });
    shelf.keys.push(item.key);
    groups.set(name, shelf);
  }
  const order = ({ name }: Shelf) => Number(name === null);
  const beyond = byKind(items.filter((it) => isBeyondCanvas(topicOf(it))));
  return [...beyond, ...[...groups.values()].sort((a, b) => order(a) - order(b))];
}

/** It counts the parts that are `on`. With none, it tells what they would have done. */
export function shelfTitle({ name, topic, tone }: Shelf, on: Item[], all: Item[]): string {
  const say = words().parts;
  if (!topic) return `${name ?? say.noGroup} · ${say.some(on.length, all.length)}`;
  const entries = (on.length > 0 ? on : all).flatMap((item) => item.entries);
  return heading({ topic, tone, entries: entries.filter((entry) => entry.topic === topic) });
}

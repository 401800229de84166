// Sorts a plan's changes by how much they matter, and folds those that belong together.

import type { Change, HostChange, NodeId, Review, What } from "../../wire.js";
import { words } from "../words/index.js";
import { fetchingTally } from "./fetching.js";
import { filingPhrase } from "./filing.js";
import { totalText } from "./price.js";

export type Of<Kind extends What["kind"]> = Extract<What, { kind: Kind }>;

/** In the order that they are shown. */
export const TOPICS = [
  "deleted",
  "host",
  "files",
  "pressed",
  "values",
  "cut",
  "rewired",
  "added",
  "linked",
  "layout",
] as const;

export type Topic = (typeof TOPICS)[number];
export type Tone = "danger" | "change" | "add" | "neutral";

/** One row: a change, and the lesser ones that come with it. */
export interface Entry {
  lead: Change;
  along: Change[];
}

export interface Section {
  topic: Topic;
  tone: Tone;
  entries: Entry[];
}

export const TONES: Record<Topic, Tone> = {
  deleted: "danger",
  host: "danger",
  files: "change",
  pressed: "change",
  values: "change",
  cut: "danger",
  rewired: "change",
  added: "add",
  linked: "add",
  layout: "neutral",
};

const digests = new WeakMap<Review, Section[]>();

export function digest(review: Review): Section[] {
  const sections = digests.get(review) ?? sort(review.changes);
  digests.set(review, sections);
  return sections;
}

function sort(changes: Change[]): Section[] {
  const entries = new Map<Topic, Entry[]>(TOPICS.map((topic) => [topic, []]));
  const add = (topic: Topic, lead: Change): Entry => {
    const entry = { lead, along: [] };
    entries.get(topic)?.push(entry);
    return entry;
  };
  const added = new Map<NodeId, Entry>();
  const deleted = new Map<NodeId, Entry>();
  const rewired = new Map<string, Entry>();
  const inputOf = ({ link }: Of<"add_link" | "remove_link">) => `${link.to.id} ${link.input}`;

  // Rows that others fold into come first, since a node's links go before the node does.
  const rest = changes.filter((change) => {
    const { what } = change;
    if (what.kind === "add_node") added.set(what.node.id, add("added", change));
    else if (what.kind === "delete_node" && !added.has(what.node.id)) {
      deleted.set(what.node.id, add("deleted", change));
    } else return true;
    return false;
  });

  const homeOf = (what: What): Entry | Topic => {
    switch (what.kind) {
      case "set_value":
        return added.get(what.node.id) ?? "values";
      case "set_property":
        return added.get(what.node.id) ?? (what.new.name === "mode" ? "values" : "layout");
      case "move_node":
      case "delete_node":
        return added.get(what.node.id) ?? "layout";
      case "add_link":
        return added.get(what.link.to.id) ?? rewired.get(inputOf(what)) ?? "linked";
      case "remove_link": {
        const { from, to } = what.link;
        const owner = deleted.get(to.id) ?? deleted.get(from.id) ?? added.get(to.id);
        return owner ?? (what.cause === "replaced" ? "rewired" : "cut");
      }
      case "press":
        return "pressed";
      case "reshape":
      case "add_group":
      case "remove_group":
      case "set_group":
      case "fold":
        return "layout";
      case "file":
        return "files";
      default:
        return "host";
    }
  };

  for (const change of rest) {
    const home = homeOf(change.what);
    if (typeof home !== "string") home.along.push(change);
    else if (home === "rewired" && change.what.kind === "remove_link") {
      rewired.set(inputOf(change.what), add(home, change));
    } else add(home, change);
  }

  return [...entries]
    .filter(([, found]) => found.length > 0)
    .map(([topic, found]) => ({
      topic,
      tone: found.every(({ lead }) => lead.what.kind === "filing") ? "change" : TONES[topic],
      entries: found,
    }));
}

export function heading({ topic, entries }: Section): string {
  const say = words();
  if (topic === "host") return say.beyondCanvas;
  if (topic === "files") {
    const paths = entries.map(({ lead }) => lead.what.kind === "file" && lead.what.file.path);
    return say.files(new Set(paths).size);
  }
  const phrases = {
    deleted: say.deletes,
    pressed: say.presses,
    values: say.overwrites,
    cut: say.cuts,
    rewired: say.rewires,
    added: say.adds,
    linked: say.connects,
    layout: say.arranges,
  };
  return phrases[topic](entries.length);
}

export function hostPhrase(what: Exclude<HostChange, { kind: "file" }>): string {
  const say = words();
  switch (what.kind) {
    case "run":
      return say.runs(what.count);
    case "deed":
      return say.deeds[what.deed]?.(what.subjects) ?? what.sentence;
    case "download":
      return say.downloads;
    case "install":
      return say.installs;
    case "filing":
      return filingPhrase(what.filing);
    case "restart":
      return say.restarts;
    case "reload_page":
      return say.reloadsPage;
    case "reload":
      return say.reloadsPack;
    case "requirements":
      return say.installsPackages(what.packages.length);
    case "verify":
      return say.runsCode;
    case "commit":
      return say.commits;
    case "push":
      return say.pushes(what.commits.length);
  }
}

export interface Count {
  text: string;
  tone: Tone;
  topic: Topic | "warnings";
}

/** The whole plan in a few phrases, so that nothing can hide below a long list. */
export function tally(review: Review): Count[] {
  const counts = digest(review).flatMap((section): Count[] => {
    const { topic, tone } = section;
    const texts = topic === "host" ? hostTally(section.entries) : [heading(section)];
    return texts.map((text) => ({ text, tone, topic }));
  });
  const { length } = review.warnings;
  if (length > 0)
    counts.push({ text: words().warnings(length), tone: "change", topic: "warnings" });
  return counts;
}

export function tallyText(review: Review): string {
  if (review.details !== "whole") return words().steps(review.step_count);
  const phrases = tally(review).map(({ text }) => text);
  return phrases.join(" · ") || words().changesNothing;
}

function hostTally(entries: Entry[]): string[] {
  const say = words();
  const phrases = new Set<string>();
  const paid = new Set<NodeId>();
  const deeds = new Map<string, Of<"deed">>();
  const runs = entries.flatMap(({ lead: { what } }) => (what.kind === "run" ? [what] : []));
  const sums = { run: 0, push: 0 };
  for (const { what } of entries.map(({ lead }) => lead)) {
    if (what.kind === "run") {
      sums.run += what.count;
      for (const node of what.paid) paid.add(node.id);
    } else if (what.kind === "push") sums.push += what.commits.length;
    else if (what.kind === "deed") {
      const subjects = [...(deeds.get(what.deed)?.subjects ?? []), ...what.subjects];
      deeds.set(what.deed, { ...what, subjects });
    } else if ("writes" in what || what.kind === "commit" || what.kind === "filing") {
      phrases.add(hostPhrase(what));
    }
  }
  const fetches = entries.flatMap(({ lead: { what } }) =>
    what.kind === "download" || what.kind === "install" ? what : [],
  );
  return [
    ...fetchingTally(fetches),
    sums.run > 0 && say.runs(sums.run),
    paid.size > 0 && say.paidNodes(paid.size),
    totalText(runs),
    ...phrases,
    sums.push > 0 && say.pushes(sums.push),
    ...[...deeds.values()].map(hostPhrase),
  ].filter((phrase) => typeof phrase === "string");
}

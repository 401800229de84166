// Takes back what is still as a plan left it.
//
// Undo is itself an edit that scripts answer, so it goes in rounds. What a round changes is added to
// the changes to take back, and they are judged again. The first round edits as a person would, so
// that scripts keep their own state right. Later ones put right, unheard, what the scripts made of it.

import type { LGraph } from "../comfy.js";
import type { Manner } from "../edit/links.js";
import { sameEnds } from "../graph/links.js";
import { graphAt, labelOf } from "../graph/vertex.js";
import { inBatch } from "../hooks/batch.js";
import { beforeFirstAct } from "../hooks/person.js";
import { type Changes, isEmpty, type NetChanges } from "../journal/changes.js";
import { type FactKey, sameFact } from "../journal/facts.js";
import { settleHandiwork } from "../journal/handiwork.js";
import { Journal } from "../journal/journal.js";
import { catchUp } from "../journal/ledger.js";
import type { Kept, UndoReport } from "../wire.js";
import { isIncidental, judge, type Reset, type Verdict } from "./judge.js";
import {
  labelIn,
  type Named,
  namedDeletion,
  namedFact,
  namedGroup,
  namedLink,
  namedNode,
} from "./named.js";
import { attempt, editsFor } from "./restore.js";

const REFUSED = { why: "The page would not take it back.", ground: "refused" } as const;
const CUT_SHORT: Kept = {
  what: "The rest of the plan",
  why: "Another graph was loaded during the undo.",
  thing: { kind: "rest" },
  ground: "cut_short",
};
/** Scripts could undo the undo for ever. */
const MOST_ROUNDS = 5;

/** How a long undo shares the page. */
export interface Breaks {
  isDue(): boolean;
  /** `disturbed` if the person acted meanwhile; `gone` if the graph is no longer the one to edit. */
  take(): Promise<"calm" | "disturbed" | "gone">;
}

export interface Undone {
  report: UndoReport;
  /** All that the undo itself changed. */
  made: Changes[];
}

/** The graphs that were there before the plan. A subgraph that it made goes or stays as a whole. */
export function graphsTouched(net: NetChanges): LGraph[] {
  const { nodes, links, pieces } = net.sum();
  const made = new Set(nodes.map((change) => change.owns));
  const keys = new Set(["", ...[...nodes, ...links, ...pieces].map((change) => change.graph)]);
  return [...keys].filter((key) => !made.has(key)).flatMap((key) => graphAt(key) ?? []);
}

/** The ledger must be up to date. Afterwards `net` holds what remains to be undone. */
export function undo(
  net: NetChanges,
  options: { breaks?: Breaks; manner?: Manner } = {},
): Promise<Undone> {
  const undoing = new Undoing(net, options.breaks);
  return undoing.journal.during(() => undoing.run(options.manner ?? "aloud"));
}

class Undoing {
  readonly journal = new Journal();
  readonly #net: NetChanges;
  readonly #breaks: Breaks | undefined;
  readonly #made: Changes[] = [];
  readonly #kept = new Map<string, Kept>();
  readonly #rounds = new Map<LGraph, number>();

  constructor(net: NetChanges, breaks: Breaks | undefined) {
    this.#net = net;
    this.#breaks = breaks;
  }

  async run(first: Manner): Promise<Undone> {
    const met = new Set<LGraph>();
    let due = 0;
    for (;;) {
      // A subgraph may exist again only once the graph around it is restored.
      const verdicts = graphsTouched(this.#net).map((graph) => judge(graph, this.#net));
      for (const verdict of verdicts) {
        if (!met.has(verdict.graph)) due += itemsOf(verdict).length;
        met.add(verdict.graph);
        for (const kept of verdict.kept) this.#kept.set(kept.what, kept);
      }
      const next = verdicts.find(
        (it) => hasWork(it) && (this.#rounds.get(it.graph) ?? 0) < MOST_ROUNDS,
      );
      if (!next) return this.#report(verdicts, due);
      const round = this.#rounds.get(next.graph) ?? 0;
      const end = await this.#carryOut(next, round === 0 ? first : "quietly");
      if (end === "gone") return { report: { restored: 0, kept: [CUT_SHORT] }, made: this.#made };
      if (end === "calm") this.#rounds.set(next.graph, round + 1);
    }
  }

  /** A verdict is void once the person has acted: they may have touched what it would take away. */
  async #carryOut(verdict: Verdict, manner: Manner): ReturnType<Breaks["take"]> {
    settleHandiwork();
    for (const edit of editsFor(verdict, manner, (vertex) => this.journal.watch(vertex))) {
      inBatch(() => attempt(edit));
      if (!this.#breaks?.isDue()) continue;
      // All that the undo has caused must be seen before the person adds to it.
      const sweep = () => this.#note(this.journal.sweep());
      this.#note(this.journal.glance());
      const after = await beforeFirstAct(sweep, this.#breaks.take());
      if (after === "disturbed") catchUp();
      if (after !== "calm") return after;
    }
    await this.journal.settle();
    this.#note(this.journal.sweep());
    return "calm";
  }

  #note(changes: Changes): void {
    if (isEmpty(changes)) return;
    this.#made.push(changes);
    this.#net.add(changes);
  }

  #report(verdicts: Verdict[], due: number): Undone {
    const refused = verdicts.flatMap(itemsOf).map((name) => ({ ...name(), ...REFUSED }));
    const kept = [...this.#kept.values(), ...verdicts.flatMap((it) => it.linksKept), ...refused];
    return { report: { restored: Math.max(due - refused.length, 0), kept }, made: this.#made };
  }
}

function hasWork({ remove, revive, resets, cut, tie, pieces }: Verdict): boolean {
  return [remove, revive, resets, cut, tie, pieces].some((list) => list.length > 0);
}

/** Each thing that a person would call a change of its own. */
function itemsOf({ graph, remove, revive, resets, cut, tie, pieces }: Verdict): (() => Named)[] {
  const [cuts, ties] = [cut, tie].map((links) => new Map(links.map((link) => [link.id, link])));
  const moves = (link: (typeof cut)[number], others = cuts) => {
    const other = others?.get(link.id);
    return !other || !sameEnds(link, other);
  };
  const rewired = [
    ...cut.filter((link) => moves(link, ties)),
    ...tie.filter((link) => moves(link)),
  ];
  const sockets = new Map(rewired.map((link) => [`${link.to.id}/${link.to.name}`, link]));
  return [
    ...remove.map((vertex) => () => namedNode(labelOf(vertex))),
    ...revive.map((change) => () => namedDeletion(labelIn(graph, change))),
    ...resets.flatMap((reset) =>
      visibleKeys(reset).map((key) => () => namedFact(key, labelIn(graph, reset.change))),
    ),
    ...[...sockets.values()].map((link) => () => namedLink(graph, link)),
    ...pieces
      .filter(({ kind }) => kind === "group")
      .map((it) => () => namedGroup((it.new ?? it.old)?.title)),
  ];
}

function visibleKeys({ change, wanted }: Reset): FactKey[] {
  return (change.removed ? [] : [...wanted.keys()]).filter((key) => {
    // A dynamic combo's children come and go with its option.
    const isChild = key.startsWith("widget:") && key.includes(".") && wanted.get(key) === undefined;
    return (
      !isChild &&
      !isIncidental(key, change) &&
      !sameFact(key, change.facts[key]?.new, wanted.get(key))
    );
  });
}

// Takes back what is still as a plan left it, and reads back that it did.

import { app, type LGraph } from "../comfy.js";
import { graphAt, nameOf, pathOf, vertexAt } from "../graph/vertex.js";
import { withoutOrdering } from "../hooks/ordering.js";
import { type Changes, NetChanges } from "../journal/changes.js";
import { factsOf, sameFact } from "../journal/facts.js";
import { Journal } from "../journal/journal.js";
import type { Kept, UndoReport } from "../wire.js";
import { describeFact, judge, type Reset, type Verdict } from "./judge.js";
import { restoreDetails, restoreStructure, restoreWiring } from "./restore.js";

const REFUSED = "The page would not take it back.";

/** The graphs that were there before the plan. A subgraph that it made goes or stays as a whole. */
export function graphsTouched(net: NetChanges): string[] {
  const nodes = [...net.nodes.values()];
  const made = new Set(nodes.map((change) => change.owns));
  const keys = new Set(["", ...[...nodes, ...net.groups].map((change) => change.graph)]);
  return [...keys].filter((key) => !made.has(key));
}

export function undo(net: NetChanges): UndoReport {
  return withoutOrdering(() => {
    const verdicts: Verdict[] = [];
    const repairs: Verdict[] = [];
    const pending = new Set(graphsTouched(net));
    // A subgraph may exist again only once the graph around it is restored.
    for (let graph = takeNext(pending); graph; graph = takeNext(pending)) {
      const verdict = judge(graph, net);
      const journal = new Journal();
      journal.record(() => restoreStructure(verdict));
      verdicts.push(verdict);
      repairs.push(repairBystanders(verdict, journal.changes()));
    }
    const standing = verdicts.filter(({ graph }) => isStanding(graph));
    standing.forEach(restoreDetails);
    const outcomes = standing.flatMap(readBack);
    const repaired = repairs.filter(({ graph }) => isStanding(graph));
    repaired.forEach(restoreDetails);
    outcomes.push(...repaired.flatMap(readBack).filter(Boolean));
    return {
      restored: outcomes.filter((refused) => !refused).length,
      kept: [...standing.flatMap(({ kept }) => kept), ...outcomes.flatMap((kept) => kept ?? [])],
    };
  });
}

/** A type that changes on the way back makes the frontend drop links that the plan never touched. */
function repairBystanders({ graph, resets }: Verdict, { nodes }: Changes): Verdict {
  const planned = new Set(resets.map(({ change }) => change.id));
  const hit = nodes.filter(({ id, made, removed }) => !made && !removed && !planned.has(id));
  const repair = judge(graph, new NetChanges([{ nodes: hit, groups: [] }]));
  if (repair.resets.length > 0) restoreWiring(graph, [...resets, ...repair.resets]);
  return repair;
}

function takeNext(pending: Set<string>): LGraph | undefined {
  for (const key of pending) {
    const graph = graphAt(key);
    if (graph && pending.delete(key)) return graph;
  }
  return undefined;
}

function isStanding(graph: LGraph): boolean {
  return graph === app.rootGraph || graphAt(graph.id) === graph;
}

/** An entry for each change: empty if it was taken back. */
function readBack({ graph, remove, revive, resets, groups }: Verdict): (Kept | undefined)[] {
  const outcome = (done: boolean, what: () => string) =>
    done ? undefined : { what: what(), why: REFUSED };
  const left = new Set(graph.groups);
  return [
    ...groups.map((group) => outcome(!left.has(group), () => `The group "${group.title}"`)),
    ...remove.map((vertex) => outcome(!vertexAt(graph, vertex.id), () => nameOf(vertex))),
    ...revive.map(({ id, title }) =>
      outcome(!!vertexAt(graph, id), () => `The deletion of ${title} #${pathOf(graph, id)}`),
    ),
    ...resets.flatMap((reset) => {
      const vertex = vertexAt(graph, reset.change.id);
      if (!vertex) return [];
      const facts = factsOf(vertex);
      return visibleKeys(reset).map((key) =>
        outcome(sameFact(key, facts.get(key), reset.wanted.get(key)), () =>
          describeFact(key, nameOf(vertex)),
        ),
      );
    }),
  ];
}

/** The facts whose going back a person would call a change of its own. */
export function visibleKeys({ change, now, wanted, keys }: Reset): Reset["keys"] {
  return keys.filter((key) => {
    if (sameFact(key, now.get(key), wanted.get(key))) return false;
    if (key.startsWith("input:") || key.startsWith("slot:")) return true;
    if (change.removed || wanted.get(key) === undefined) return false;
    return key !== "property:size" || keys.every((other) => other.startsWith("property:"));
  });
}

// Finds the person's work on a node that a plan made. Such a node is not undo's to remove.

import type { LGraph } from "../comfy.js";
import { type LinkFact, sameEnds } from "../graph/links.js";
import { graphKey, keyOf, type Vertex } from "../graph/vertex.js";
import { widgetsOf } from "../graph/widgets.js";
import type { NetChanges, NodeChange } from "../journal/changes.js";
import { parseKey, sameFact } from "../journal/facts.js";
import { handiworkOn } from "../journal/handiwork.js";
import { type Sighting, sightingsIn } from "../journal/ledger.js";
import { isLeftByRun } from "../journal/results.js";

export const WIRED = "It was wired to another node after the plan.";

export class Inspector {
  readonly #net: NetChanges;
  /** For each graph, the ids of the vertices with a link that the changes do not account for. */
  readonly #wired = new Map<LGraph, Set<string>>();

  constructor(net: NetChanges) {
    this.#net = net;
  }

  /** What was done to a node since it was made, other than moving and resizing it. */
  workOn({ vertex, facts }: Sighting, change: NodeChange): string | undefined {
    const byHand = new Set<string>(handiworkOn(vertex));
    for (const [key, now] of facts) {
      const { kind, name } = parseKey(key);
      const left = change.facts[key]?.new;
      const isTheirs = {
        // Scripts add widgets late, and keep their state in hidden ones.
        widget: () =>
          ((left !== undefined && !isHidden(vertex, name)) || byHand.has(key)) &&
          isTypedIn(vertex, name, change.clock),
        property: () => !/^(pos|size)$/.test(name) && !(name === "title" && now === null),
        slot: () => true,
      }[kind as string];
      if (isTheirs && !sameFact(key, now, left) && isTheirs())
        return `Its ${name} was changed after the plan.`;
    }
    if (this.#wiredIn(vertex.graph).has(vertex.id)) return WIRED;
    if ([...byHand].some((field) => !field.startsWith("widget:"))) {
      return "Its properties were changed after the plan.";
    }
    const inside = change.owns ? vertex.node?.subgraph : undefined;
    return inside && this.#hasWorkIn(inside)
      ? "Its contents were changed after the plan."
      : undefined;
  }

  #hasWorkIn(graph: LGraph): boolean {
    return [...sightingsIn(graph)].some((sighting) => {
      const change = this.#net.nodes.get(sighting.vertex.key);
      return !change || this.workOn(sighting, change) !== undefined;
    });
  }

  #wiredIn(graph: LGraph): Set<string> {
    let wired = this.#wired.get(graph);
    if (!wired) {
      const links = [...sightingsIn(graph)].flatMap((sighting) => sighting.links);
      const theirs = links.filter((link) => !this.#isPlanned(graphKey(graph), link));
      wired = new Set(theirs.flatMap(({ from, to }) => [from.id, to.id]));
      this.#wired.set(graph, wired);
    }
    return wired;
  }

  #isPlanned(graph: string, link: LinkFact): boolean {
    const planned = this.#net.link(graph, link.id)?.new;
    if (planned?.from.id === link.from.id && planned.to.id === link.to.id) return true;
    // It may have been made anew, under another id.
    const isTwin = (it: { graph: string; new?: LinkFact }) =>
      it.graph === graph && it.new && sameEnds(it.new, link);
    return (
      this.#net.rewired.has(keyOf(graph, link.to.id)) && [...this.#net.links.values()].some(isTwin)
    );
  }
}

/** Scripts show what they like in widgets that are never saved. */
function isTypedIn(vertex: Vertex, name: string, clock: number): boolean {
  const saved = widgetsOf(vertex.node).get(name)?.serialize !== false;
  return saved && !isLeftByRun(vertex, name, clock);
}

function isHidden(vertex: Vertex, name: string): boolean {
  const widget = widgetsOf(vertex.node).get(name);
  return widget?.hidden === true || widget?.type === "hidden";
}

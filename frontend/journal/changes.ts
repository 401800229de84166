// What steps did to the graph, as plain JSON, and the sum of several steps.

import type { SavedNode, SavedSubgraph } from "../comfy.js";
import { keyOf } from "../graph/vertex.js";
import { type Fact, type FactKey, sameFact } from "./facts.js";

export interface FactChange {
  old?: Fact;
  new?: Fact;
}

/** What it takes to bring a node back. */
export interface Remains {
  saved: SavedNode;
  definitions: SavedSubgraph[];
  /** Its place in the graph's list of nodes. */
  index: number;
  /** The id of the subgraph node that it was folded into. */
  into?: string;
}

export interface NodeChange {
  graph: string;
  id: string;
  birth: number;
  type: string;
  title: string;
  /** A node that was made or removed lists all its facts. */
  facts: Partial<Record<FactKey, FactChange>>;
  made?: true;
  /** The subgraph that was made along with it. */
  owns?: string;
  removed?: Remains;
  /** The run clock when it last changed. */
  clock: number;
}

export interface GroupChange {
  graph: string;
  id: number;
  title: string;
  color?: string;
}

export interface Changes {
  nodes: NodeChange[];
  groups: GroupChange[];
}

export function factChanges({ facts }: NodeChange): [FactKey, FactChange][] {
  return Object.entries(facts) as [FactKey, FactChange][];
}

/** The net effect of consecutive steps. Removed nodes come in the order of their removal. */
export class NetChanges {
  readonly nodes = new Map<string, NodeChange>();
  readonly groups: GroupChange[] = [];

  constructor(steps: Changes[] = []) {
    for (const step of steps) this.add(step);
  }

  add({ nodes, groups }: Changes): void {
    this.groups.push(...groups);
    for (const change of nodes) {
      const key = keyOf(change.graph, change.id);
      const earlier = this.nodes.get(key);
      if (change.removed) this.nodes.delete(key);
      this.nodes.set(key, earlier?.birth === change.birth ? merge(earlier, change) : change);
    }
  }
}

function merge(earlier: NodeChange, later: NodeChange): NodeChange {
  const facts = { ...earlier.facts };
  for (const [key, change] of factChanges(later)) {
    const first = facts[key];
    // If the person changed it between two steps, theirs is the value to go back to.
    const unbroken = first && sameFact(key, first.new, change.old);
    facts[key] = unbroken ? { old: first.old, new: change.new } : change;
  }
  return { ...earlier, ...later, facts };
}

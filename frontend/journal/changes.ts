// What happened to a workflow between two looks at it, as plain JSON, and the sum of several.

import type { SavedNode, SavedSubgraph } from "../comfy.js";
import type { Piece, PieceKind } from "../graph/furniture.js";
import { sameJson } from "../graph/json.js";
import { type LinkFact, sameNode } from "../graph/links.js";
import { keyOf } from "../graph/vertex.js";
import { type Fact, type FactKey, sameFact } from "./facts.js";

/** A side is absent where the thing was not there. */
export interface Turn<T> {
  old?: T;
  new?: T;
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
  facts: Partial<Record<FactKey, Turn<Fact>>>;
  made?: true;
  /** The subgraph that was made along with it. */
  owns?: string;
  removed?: Remains;
  /** Where facts are not enough to go back by: widgets went, or a script saves state of its own. */
  saved?: Turn<SavedNode>;
  /** The run clock when it last changed. */
  clock: number;
}

export interface LinkChange extends Turn<LinkFact> {
  graph: string;
  id: number;
}

export interface PieceChange extends Turn<Piece> {
  graph: string;
  kind: PieceKind;
  id: number;
  /** Its place in its graph's list. */
  index?: number;
}

export interface Changes {
  nodes: NodeChange[];
  links: LinkChange[];
  pieces: PieceChange[];
}

export function factChanges({ facts }: NodeChange): [FactKey, Turn<Fact>][] {
  return Object.entries(facts) as [FactKey, Turn<Fact>][];
}

export function isEmpty({ nodes, links, pieces }: Changes): boolean {
  return nodes.length + links.length + pieces.length === 0;
}

/** The net effect of consecutive changes. Removed nodes come in the order of their removal. */
export class NetChanges {
  readonly nodes = new Map<string, NodeChange>();
  readonly links = new Map<string, LinkChange>();
  readonly pieces = new Map<string, PieceChange>();
  /** The keys of the vertices whose incoming links changed. */
  readonly rewired = new Set<string>();

  constructor(all: Changes[] = []) {
    for (const changes of all) this.add(changes);
  }

  add({ nodes, links, pieces }: Changes): void {
    for (const change of nodes) {
      const key = keyOf(change.graph, change.id);
      const earlier = this.nodes.get(key);
      if (change.removed) this.nodes.delete(key);
      this.nodes.set(key, earlier?.birth === change.birth ? merge(earlier, change) : change);
    }
    for (const change of links) {
      const { graph, id, old, new: left } = change;
      for (const link of [old, left]) if (link) this.rewired.add(keyOf(graph, link.to.id));
      extend(this.links, keyOf(graph, String(id)), change, isSameLink);
    }
    for (const change of pieces) {
      extend(this.pieces, keyOf(change.graph, `${change.kind} ${change.id}`), change, sameJson);
    }
  }

  link(graph: string, id: number): LinkChange | undefined {
    return this.links.get(keyOf(graph, String(id)));
  }

  sum(): Changes {
    return {
      nodes: [...this.nodes.values()],
      links: [...this.links.values()],
      pieces: [...this.pieces.values()],
    };
  }
}

/** Most steps are seen in one look, which needs no summing. */
export function sumOf(all: Changes[]): Changes {
  const seen = all.filter((changes) => !isEmpty(changes));
  return seen.length === 1 && seen[0] ? seen[0] : new NetChanges(seen).sum();
}

/** An id is handed out again after Ctrl+Z. */
function isSameLink(a: LinkFact | undefined, b: LinkFact | undefined): boolean {
  return a && b ? sameNode(a.from, b.from) && sameNode(a.to, b.to) : a === b;
}

/** If the person changed a thing between two changes, theirs is the state to go back to. */
function extend<T, C extends Turn<T>>(
  all: Map<string, C>,
  key: string,
  later: C,
  same: (a: T | undefined, b: T | undefined) => boolean,
): void {
  const earlier = all.get(key);
  const sum = earlier && same(earlier.new, later.old) ? { ...later, old: earlier.old } : later;
  if (sameJson(sum.old, sum.new)) all.delete(key);
  else all.set(key, sum);
}

function merge(earlier: NodeChange, later: NodeChange): NodeChange {
  const facts = { ...earlier.facts };
  for (const [key, change] of factChanges(later)) {
    const first = facts[key];
    // Drawing alters these, so a difference between two changes need not be the person's.
    const isBack = /^(property:size|sockets:)/.test(key) && sameFact(key, first?.old, change.new);
    const unbroken = first && (isBack || sameFact(key, first.new, change.old));
    facts[key] = unbroken ? { old: first.old, new: change.new } : change;
  }
  const merged = { ...earlier, ...later, facts };
  if (earlier.saved && later.saved) merged.saved = { old: earlier.saved.old, new: later.saved.new };
  if (earlier.removed && later.made) {
    delete merged.removed;
    if (!earlier.made) delete merged.made;
  }
  return merged;
}

// Tells what a step was shown to change from what scripts changed beside that.

import type { Socket } from "../graph/links.js";
import { inputOf } from "../graph/links.js";
import { graphAt, graphKey, keyOf, type Vertex, vertexAt } from "../graph/vertex.js";
import { type Changes, factChanges, type LinkChange, type NodeChange } from "../journal/changes.js";
import { type Fact, type FactKey, parseKey } from "../journal/facts.js";

export class Shown {
  /** The keys of the nodes that come or go. */
  readonly nodes = new Set<string>();
  /** The same for links. */
  readonly links = new Set<string>();
  /** The keys of an import's nodes that the step works on. Their shapes are those that were shown. */
  readonly loading = new Set<string>();
  /** Each with the value that it was to get, where a script may give it another. */
  readonly #facts = new Map<string, Fact>();
  readonly #groups = new Set<string>();

  fact({ key }: Vertex, fact: FactKey, value?: Fact): void {
    this.#facts.set(`${key} ${fact}`, value);
  }

  /** The link that is in this socket now. */
  link({ graph }: Vertex, { link }: Socket): void {
    if (link) this.links.add(keyOf(graphKey(graph), String(link.id)));
  }

  group(graph: string, id: number): void {
    this.#groups.add(keyOf(graph, String(id)));
  }

  /** Of what the ops changed, the part that they were not asked to. */
  without({ nodes, links, pieces }: Changes): Changes {
    const isShown = ({ graph, id, old }: LinkChange) =>
      this.links.has(keyOf(graph, String(id))) ||
      (!!old && [old.from, old.to].some((end) => this.nodes.has(keyOf(graph, end.id))));
    return {
      nodes: nodes.flatMap((change) => {
        const key = keyOf(change.graph, change.id);
        if (this.nodes.has(key) && change.removed) return [];
        const isNew = this.nodes.has(key) || (this.loading.has(key) && !change.removed);
        if (isNew && this.#facts.size === 0) return [];
        const turns = factChanges(change).flatMap(([fact, turn]) => {
          const asked = this.#facts.get(`${key} ${fact}`);
          if (asked !== undefined) return [[fact, { old: asked, new: turn.new }]];
          return isNew || this.#facts.has(`${key} ${fact}`) || isFed(change, fact)
            ? []
            : [[fact, turn]];
        });
        if (!isNew && (change.made || change.removed)) return change;
        if (turns.length === 0) return [];
        return { ...change, made: undefined, facts: Object.fromEntries(turns) };
      }),
      links: links.filter((change) => !isShown(change)),
      pieces: pieces.filter(({ graph, id }) => !this.#groups.has(keyOf(graph, String(id)))),
    };
  }

  /** Of what changed afterwards, the part that is more than a script finishing one of `newborn`. */
  after(changes: Changes, newborn: (key: string) => boolean): Changes {
    const nodes = changes.nodes.flatMap((change) => {
      const key = keyOf(change.graph, change.id);
      const matters = (fact: FactKey) =>
        newborn(key) || this.loading.has(key)
          ? this.#facts.has(`${key} ${fact}`)
          : !isFed(change, fact);
      return only(change, matters);
    });
    return { ...changes, nodes };
  }
}

function only(change: NodeChange, keeps: (fact: FactKey) => boolean): NodeChange {
  if (change.made || change.removed) return change;
  return {
    ...change,
    facts: Object.fromEntries(factChanges(change).filter(([key]) => keeps(key))),
  };
}

/** A linked widget only shows what its source holds. */
function isFed(change: NodeChange, fact: FactKey): boolean {
  const { kind, name } = parseKey(fact);
  const graph = kind === "widget" ? graphAt(change.graph) : undefined;
  const vertex = graph && vertexAt(graph, change.id);
  return !!vertex && !!inputOf(vertex, name)?.link;
}

// Decides, for one graph, which of a plan's changes are still as it left them. Changes nothing.

import type { LGraph, LGraphGroup } from "../comfy.js";
import { sameJson } from "../graph/json.js";
import { feedsOf } from "../graph/links.js";
import {
  edgesOf,
  graphKey,
  keyOf,
  type NodeVertex,
  nameOf,
  pathOf,
  typeOf,
  type Vertex,
  vertexAt,
  vertexOf,
} from "../graph/vertex.js";
import { widgetsOf } from "../graph/widgets.js";
import { birthAt } from "../hooks/births.js";
import { changedByRun } from "../hooks/seeds.js";
import { factChanges, type NetChanges, type NodeChange } from "../journal/changes.js";
import {
  asLink,
  type Fact,
  type FactKey,
  type Facts,
  factsOf,
  linkFact,
  parseKey,
  sameFact,
  sameSource,
} from "../journal/facts.js";
import { handiworkOn } from "../journal/handiwork.js";
import type { Kept } from "../wire.js";

/** A node whose facts go back. */
export interface Reset {
  change: NodeChange;
  /** Its facts now; none if it has to be revived first. */
  now: Facts;
  /** All its facts as they shall be, so that side effects of the undo are put right too. */
  wanted: Facts;
  /** Those that differ. */
  keys: FactKey[];
}

export interface Verdict {
  graph: LGraph;
  remove: NodeVertex[];
  revive: NodeChange[];
  resets: Reset[];
  groups: LGraphGroup[];
  kept: Kept[];
}

const CHANGED = "It was changed after the plan.";

export function describeFact(key: FactKey, node: string): string {
  const { kind, name } = parseKey(key);
  if (kind === "input") return `The link into ${name || "the input"} of ${node}`;
  if (kind === "property") return `The ${name === "pos" ? "position" : name} of ${node}`;
  return `${name} of ${node}`;
}

export function judge(graph: LGraph, net: NetChanges): Verdict {
  return new Judge(graph, net).verdict();
}

class Judge {
  readonly #graph: LGraph;
  readonly #net: NetChanges;
  readonly #kept: Kept[] = [];
  readonly #remove = new Map<string, NodeVertex>();
  readonly #revive = new Map<string, NodeChange>();

  constructor(graph: LGraph, net: NetChanges) {
    this.#graph = graph;
    this.#net = net;
  }

  verdict(): Verdict {
    const here = graphKey(this.#graph);
    const changes = [...this.#net.nodes.values()].filter((change) => change.graph === here);
    const existed = changes.filter((change) => !change.made);
    for (const change of changes) if (change.made && !change.removed) this.#judgeMade(change);
    for (const change of existed) if (change.removed) this.#judgeRemoved(change);
    const resets = existed.flatMap((change) => this.#judgeFacts(change) ?? []);
    return {
      graph: this.#graph,
      remove: [...this.#remove.values()],
      revive: [...this.#revive.values()],
      resets,
      groups: this.#judgeGroups(),
      kept: this.#kept,
    };
  }

  #live({ id, birth, type }: NodeChange): Vertex | undefined {
    const vertex = vertexAt(this.#graph, id);
    return vertex && birthAt(vertex.key) === birth && typeOf(vertex) === type ? vertex : undefined;
  }

  #judgeMade(change: NodeChange): void {
    const vertex = this.#live(change);
    if (!vertex?.node) return;
    const why = this.#workOn(vertex, change);
    if (why) this.#kept.push({ what: nameOf(vertex), why });
    else this.#remove.set(vertex.id, vertexOf(vertex.graph, vertex.node));
  }

  /** What was done to a node since the plan made it, other than moving and resizing it. */
  #workOn(vertex: Vertex, change: NodeChange): string | undefined {
    const byHand = new Set<string>(handiworkOn(vertex));
    for (const [key, now] of factsOf(vertex)) {
      const { kind, name } = parseKey(key);
      const left = change.facts[key]?.new;
      if (key === "property:pos" || key === "property:size" || sameFact(key, now, left)) continue;
      // Scripts add widgets late.
      if (kind === "widget" && left === undefined && !byHand.has(key)) continue;
      if (kind === "input") {
        if (now) return "It was wired to another node after the plan.";
      } else if (kind !== "widget" || isTypedIn(vertex, name, change.clock)) {
        return `Its ${name} was changed after the plan.`;
      }
    }
    for (const { to, input, link } of feedsOf(vertex)) {
      const planned = this.#net.nodes.get(to.key)?.facts[`input:${input.name}`]?.new;
      if (!sameSource(asLink(planned), linkFact(to, link))) {
        return "It was wired to another node after the plan.";
      }
    }
    if ([...byHand].some((field) => field.startsWith("setting:"))) {
      return "Its properties were changed after the plan.";
    }
    const inside = change.owns ? vertex.node?.subgraph : undefined;
    return inside && this.#hasWorkIn(inside)
      ? "Its contents were changed after the plan."
      : undefined;
  }

  #hasWorkIn(graph: LGraph): boolean {
    const vertices = [...edgesOf(graph), ...graph.nodes.map((node) => vertexOf(graph, node))];
    return vertices.some((vertex) => {
      const change = this.#net.nodes.get(vertex.key);
      return !change || this.#workOn(vertex, change) !== undefined;
    });
  }

  #judgeRemoved(change: NodeChange): void {
    // Ctrl+Z brought it back, or it lives on in a subgraph that stays or was unpacked.
    if (this.#live(change) || !this.#isReleased(change)) return;
    if (
      vertexAt(this.#graph, change.id) ||
      birthAt(keyOf(change.graph, change.id)) !== change.birth
    ) {
      const what = `The deletion of ${change.title} #${pathOf(this.#graph, change.id)}`;
      this.#kept.push({ what, why: "Another node has taken its id." });
    } else {
      this.#revive.set(change.id, change);
    }
  }

  #isReleased({ graph, removed }: NodeChange): boolean {
    if (removed?.into === undefined) return true;
    const host = this.#net.nodes.get(keyOf(graph, removed.into));
    return host?.removed ? this.#isReleased(host) : this.#remove.has(removed.into);
  }

  #judgeFacts(change: NodeChange): Reset | undefined {
    const vertex = change.removed ? undefined : this.#live(change);
    if (!vertex && !this.#revive.has(change.id)) return undefined;
    const now: Facts = vertex ? factsOf(vertex) : new Map();
    const keys: FactKey[] = [];
    const kept = new Map<FactKey, string>();
    for (const [key, { old, new: left }] of factChanges(change)) {
      const fact = now.get(key);
      if (sameJson(fact, old)) continue;
      if (vertex && !this.#isAsLeft(vertex, key, fact, left, change.clock)) {
        if (!sameFact(key, fact, old) && !isIncidental(key, change)) kept.set(key, CHANGED);
      } else if (this.#hasSource(key, old)) {
        keys.push(key);
      } else {
        kept.set(key, "The node that fed it before is gone.");
      }
    }
    const free = keys.filter((key) => !isBoundTo(key, [...kept.keys()], change));
    for (const [key, why] of kept) {
      // The report already says that the subgraph stays, and its links stay with it.
      if (this.#isFolded(key, change.facts[key]?.old)) continue;
      const what = describeFact(key, `${change.title} #${pathOf(this.#graph, change.id)}`);
      this.#kept.push({ what, why });
    }
    const wanted: Facts = new Map(now);
    for (const key of free) wanted.set(key, change.facts[key]?.old);
    return free.length > 0 ? { change, now, wanted, keys: free } : undefined;
  }

  #isAsLeft(vertex: Vertex, key: FactKey, now: Fact, left: Fact, clock: number): boolean {
    if (sameFact(key, now, left)) return true;
    const { kind, name } = parseKey(key);
    return kind === "widget" && changedByRun(vertex, name, clock);
  }

  #hasSource(key: FactKey, old: Fact): boolean {
    const link = key.startsWith("input:") ? asLink(old) : undefined;
    if (!link || this.#revive.has(link.from)) return true;
    const source = vertexAt(this.#graph, link.from);
    return !!source && birthAt(source.key) === link.birth && !this.#remove.has(link.from);
  }

  #isFolded(key: FactKey, old: Fact): boolean {
    const from = key.startsWith("input:") ? asLink(old)?.from : undefined;
    const source = from && this.#net.nodes.get(keyOf(graphKey(this.#graph), from));
    return !!source && !this.#isReleased(source);
  }

  #judgeGroups(): LGraphGroup[] {
    const live = new Map(this.#graph.groups.map((group) => [group.id, group]));
    return this.#net.groups.flatMap(({ graph, id, title, color }) => {
      const group = graph === graphKey(this.#graph) ? live.get(id) : undefined;
      if (!group) return [];
      if (group.title === title && group.color === color) return [group];
      this.#kept.push({ what: `The group "${group.title}"`, why: CHANGED });
      return [];
    });
  }
}

/** Scripts show a run's results in widgets that are never saved. */
function isTypedIn(vertex: Vertex, name: string, clock: number): boolean {
  const saved = widgetsOf(vertex.node).get(name)?.serialize !== false;
  return saved && !changedByRun(vertex, name, clock);
}

/** A node resizes itself when its widgets or sockets change, and again when it is drawn. */
function isIncidental(key: FactKey, change: NodeChange): boolean {
  return (
    key === "property:size" && factChanges(change).some(([other]) => !other.startsWith("property:"))
  );
}

/**
 * A dynamic combo with its children, or the sockets of an autogrow input, form a family. Where the
 * plan reshaped one, taking back a part would destroy what the person did to another.
 */
function isBoundTo(key: FactKey, kept: FactKey[], change: NodeChange): boolean {
  if (change.removed || kept.length === 0) return false;
  const familyOf = (member: FactKey) => parseKey(member).name.split(".")[0];
  const related = (other: FactKey) => familyOf(other) === familyOf(key);
  const reshaped = factChanges(change).some(([other, { old, new: left }]) => {
    const appeared = old === undefined && other.startsWith("widget:");
    return related(other) && (appeared || left === undefined);
  });
  return reshaped && kept.some(related);
}

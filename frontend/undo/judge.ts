// Decides, for one graph, which changes are still as they were left. Changes nothing.

import type { LGraph, SavedNode } from "../comfy.js";
import { ownStateOf } from "../edit/saved.js";
import { pairUp } from "../edit/sockets.js";
import { piecesOf } from "../graph/furniture.js";
import { sameJson } from "../graph/json.js";
import type { End } from "../graph/links.js";
import { graphKey, keyOf, labelOf, type NodeVertex, vertexOf } from "../graph/vertex.js";
import { widgetsOf } from "../graph/widgets.js";
import { birthAt } from "../hooks/births.js";
import {
  factChanges,
  type NetChanges,
  type NodeChange,
  type PieceChange,
} from "../journal/changes.js";
import {
  type Fact,
  type FactKey,
  isConsequence,
  parseKey,
  sameFact,
  socketsIn,
} from "../journal/facts.js";
import { type Sighting, sightingOf } from "../journal/ledger.js";
import { isLeftByRun } from "../journal/results.js";
import { isOfOtherVersion } from "../types/versions.js";
import type { Kept } from "../wire.js";
import { judgeLinks, type Rewiring } from "./judge-links.js";
import { labelIn, namedDeletion, namedFact, namedGroup, namedNode } from "./named.js";
import { Inspector, WIRED } from "./work.js";

/** A node whose facts go back. */
export interface Reset {
  change: NodeChange;
  /** Those that differ, as they shall be. */
  wanted: Map<FactKey, Fact>;
  /** What to load it from, if its facts cannot be written. */
  mould?: SavedNode;
  /** Its script saves state that no fact holds, and that has to go back too. */
  needsMould: boolean;
}

export interface Verdict extends Rewiring {
  graph: LGraph;
  remove: NodeVertex[];
  revive: NodeChange[];
  resets: Reset[];
  pieces: PieceChange[];
  kept: Kept[];
}

const CHANGED = { why: "It was changed after the plan.", ground: "changed" } as const;

/** The ledger must be up to date. */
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
    const [graph, here] = [this.#graph, graphKey(this.#graph)];
    const changes = [...this.#net.nodes.values()].filter((change) => change.graph === here);
    const existed = changes.filter((change) => !change.made);
    const inspector = new Inspector(this.#net);
    for (const change of changes)
      if (change.made && !change.removed) this.#judgeMade(change, inspector);
    for (const change of existed) if (change.removed) this.#judgeRemoved(change);
    const resets = existed.flatMap((change) => this.#judgeFacts(change) ?? []);
    const rewiring = judgeLinks(graph, this.#net, (end) => this.#fateOf(end), resets);
    return {
      ...rewiring,
      graph,
      remove: [...this.#remove.values()],
      revive: [...this.#revive.values()],
      resets,
      pieces: this.#judgePieces(),
      kept: this.#kept,
    };
  }

  #live({ id, birth, type }: NodeChange): Sighting | undefined {
    const sighting = sightingOf(this.#graph, id);
    return sighting?.birth === birth && sighting.type === type ? sighting : undefined;
  }

  #fateOf({ id, birth }: End): "stays" | "goes" | "folded" {
    if (this.#revive.has(id)) return "stays";
    if (sightingOf(this.#graph, id)?.birth === birth)
      return this.#remove.has(id) ? "goes" : "stays";
    const change = this.#net.nodes.get(keyOf(graphKey(this.#graph), id));
    return change && !this.#isReleased(change) ? "folded" : "goes";
  }

  #judgeMade(change: NodeChange, inspector: Inspector): void {
    const sighting = this.#live(change);
    if (!sighting?.vertex.node) return;
    const { vertex } = sighting;
    const why = inspector.workOn(sighting, change);
    const ground = why === WIRED ? "wired" : "changed";
    if (why) this.#kept.push({ ...namedNode(labelOf(vertex)), why, ground });
    else this.#remove.set(vertex.id, vertexOf(vertex.graph, sighting.vertex.node));
  }

  #judgeRemoved(change: NodeChange): void {
    // Ctrl+Z brought it back, or it lives on in a subgraph that stays or was unpacked.
    if (this.#live(change) || !this.#isReleased(change)) return;
    if (
      sightingOf(this.#graph, change.id) ||
      birthAt(keyOf(change.graph, change.id)) !== change.birth
    ) {
      this.#kept.push({
        ...namedDeletion(labelIn(this.#graph, change)),
        why: "Another node has taken its id.",
        ground: "id_taken",
      });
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
    if (this.#revive.has(change.id)) {
      const wanted = new Map(factChanges(change).map(([key, { old }]) => [key, old]));
      return { change, wanted, needsMould: false };
    }
    const sighting = change.removed ? undefined : this.#live(change);
    if (!sighting) return undefined;
    const { vertex, facts } = sighting;
    const wanted = new Map<FactKey, Fact>();
    /** The names of the widgets and sockets that hold the person's work. */
    const inUse = this.#socketsInUse(sighting, change);
    for (const [key, { old, new: left }] of factChanges(change)) {
      const [{ kind, name }, now] = [parseKey(key), facts.get(key)];
      if (sameJson(now, old) || sameJson(left, old)) continue;
      // A preview comes back by itself, once its picture has loaded.
      if (kind === "preview" && old) continue;
      // A title that was the node's own may be its type's by now.
      if (key === "property:title" && now === null && old === sighting.title) continue;
      if (
        sameFact(key, now, left) ||
        (kind === "widget" && isLeftByRun(vertex, name, change.clock))
      ) {
        wanted.set(key, old);
      } else if (!sameFact(key, now, old) && !isIncidental(key, change)) {
        this.#kept.push({ ...namedFact(key, labelIn(this.#graph, change)), ...CHANGED });
        if (kind === "widget" && (old === undefined || left === undefined || name.includes(".")))
          inUse.push(name);
      }
    }
    for (const key of wanted.keys()) if (reshapes(key, inUse, sighting, change)) wanted.delete(key);

    const { old: mould, new: saved } = inUse.length > 0 ? {} : (change.saved ?? {});
    const own = vertex.node && saved && ownStateOf(vertex.node.serialize());
    const hasOwnState =
      !!mould && !!saved && sameJson(own, ownStateOf(saved)) && !sameJson(own, ownStateOf(mould));
    const hadOtherShape =
      !!mould && wanted.size > 0 && !!vertex.node && isOfOtherVersion(mould, vertex.node);
    const needsMould = hasOwnState || hadOtherShape;
    return wanted.size > 0 || needsMould ? { change, wanted, mould, needsMould } : undefined;
  }

  /** The inputs that came with the changes, and that the person has linked since. */
  #socketsInUse({ facts, links }: Sighting, change: NodeChange): string[] {
    const old = change.facts["sockets:inputs"]?.old;
    if (!old) return [];
    const staying = pairUp(socketsIn(facts.get("sockets:inputs")), socketsIn(old));
    const theirs = links.filter(
      ({ id, to }) => !this.#net.link(change.graph, id) && !staying.includes(to.index),
    );
    return theirs.map(({ to }) => to.name);
  }

  #judgePieces(): PieceChange[] {
    const here = graphKey(this.#graph);
    const changes = [...this.#net.pieces.values()].filter(({ graph }) => graph === here);
    const present = changes.length > 0 ? piecesOf(this.#graph) : [];
    const live = new Map(present.map(([kind, id, piece]) => [`${kind} ${id}`, piece]));
    return changes.filter(({ kind, id, old, new: left }) => {
      const now = live.get(`${kind} ${id}`);
      if (sameJson(now, old)) return false;
      // A new group goes though it was moved, as a new node does.
      const isNewGroup =
        kind === "group" && !old && now?.title === left?.title && now?.color === left?.color;
      if (isNewGroup || sameJson(now, left)) return true;
      if (kind === "group" && now) this.#kept.push({ ...namedGroup(now.title), ...CHANGED });
      return false;
    });
  }
}

/** A node resizes and reshapes itself as its widgets and links change, and again when it is drawn. */
export function isIncidental(key: FactKey, change: NodeChange): boolean {
  if (isConsequence(key)) return true;
  return (
    key === "property:size" && factChanges(change).some(([other]) => !other.startsWith("property:"))
  );
}

/**
 * Whether taking this fact back could destroy one of the widgets or sockets `inUse`. A choice decides
 * which others there are: those of its family if it is a dynamic combo, and any if it has a script.
 */
function reshapes(
  key: FactKey,
  inUse: string[],
  { vertex }: Sighting,
  change: NodeChange,
): boolean {
  const { kind, name } = parseKey(key);
  if (inUse.length === 0 || kind !== "widget") return kind === "sockets" && inUse.length > 0;
  const familyOf = (member: string) => member.split(".")[0];
  const comesOrGoes = ([other, turn]: ReturnType<typeof factChanges>[number]) =>
    other.startsWith("widget:") && (turn.old === undefined || turn.new === undefined);
  const isChoice = widgetsOf(vertex.node).get(name)?.type === "combo";
  const isReshaped = factChanges(change).some(comesOrGoes) || "sockets:inputs" in change.facts;
  return (
    isReshaped &&
    inUse.some((used) => (used.includes(".") ? familyOf(used) === familyOf(name) : isChoice))
  );
}

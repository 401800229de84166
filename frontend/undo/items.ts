// A plan's changes one by one, as a person would count them, and what has become of each.

import type { LGraph } from "../comfy.js";
import { ownStateOf } from "../edit/saved.js";
import { piecesOf } from "../graph/furniture.js";
import { sameJson } from "../graph/json.js";
import { type End, type LinkFact, sameEnds, sameNode } from "../graph/links.js";
import { graphAt, keyOf } from "../graph/vertex.js";
import { birthAt } from "../hooks/births.js";
import {
  factChanges,
  type LinkChange,
  type NetChanges,
  type NodeChange,
  type PieceChange,
} from "../journal/changes.js";
import { type FactKey, isConsequence, parseKey, sameFact, socketsIn } from "../journal/facts.js";
import { type Sighting, sightingOf } from "../journal/ledger.js";
import { isLeftByRun } from "../journal/results.js";
import { labelIn, type Named, namedFact, namedGroup, namedLink, namedNode } from "./named.js";

/** `altered`: it is neither as the plan left it nor as it was before. */
export type Fate = "there" | "altered" | "gone";

export interface Item {
  /** The things that it changes. Changing a part of a node, or a link, also `uses` the node. */
  changes: string[];
  /** The things whose change by a later plan must be undone first. */
  needs: string[];
  /** Both need the ledger to be up to date. */
  fate(graph: LGraph): Fate;
  name(graph: LGraph): Named;
  graph: string;
  /** It only came with another, as a link that went with its node. */
  isIncidental?: boolean;
  /** Takes it out of a copy of its changes, so that undo leaves it. A new node is left to the judge. */
  spare?(net: NetChanges): void;
}

export function itemsOf(net: NetChanges): Item[] {
  const { nodes, links, pieces } = net.sum();
  const all = [
    ...nodes.flatMap((change) => nodeItems(change, net)),
    ...linkItems(links, net),
    ...pieces.filter(({ kind }) => kind === "group").map(groupItem),
  ];
  // What was done inside a subgraph is out of sight while its node is deleted.
  const buried = new Set(
    nodes.flatMap(({ removed }) => removed?.definitions ?? []).map(({ id }) => id),
  );
  return all.map((item) => (buried.has(item.graph) ? { ...item, isIncidental: true } : item));
}

export function fateOf(item: Item): Fate {
  const graph = graphAt(item.graph);
  return graph ? item.fate(graph) : "gone";
}

function nodeName(graph: string, { id, birth }: { id: string; birth: number }): string {
  return `${keyOf(graph, id)}#${birth}`;
}

function live(graph: LGraph, node: { id: string; birth: number }): Sighting | undefined {
  const sighting = sightingOf(graph, node.id);
  return sighting?.birth === node.birth ? sighting : undefined;
}

function nodeItems(change: NodeChange, net: NetChanges): Item[] {
  const { graph, id, title, made, removed, saved } = change;
  const node = nodeName(graph, change);
  const name = (inside: LGraph) =>
    namedNode(labelIn(inside, { ...change, title: live(inside, change)?.title ?? title }));
  const isLive = (inside: LGraph) => live(inside, change)?.type === change.type;
  if (made && removed) return [];
  if (made || removed) {
    // Once its id was given again, Ctrl+Z has gone back to before the node, and so its deletion.
    const isMoot = () => birthAt(keyOf(graph, id)) !== change.birth;
    const fate = (inside: LGraph) => (isLive(inside) === !!made && !isMoot() ? "there" : "gone");
    const [changes, needs] = made
      ? [[], [`uses ${node}`, `removes ${node}`]]
      : [[`removes ${node}`], []];
    return [{ graph, changes, needs, fate, name }];
  }

  const item = (key: FactKey | "state", fate: (sighting: Sighting) => Fate): Item => ({
    graph,
    // A new node goes though it was moved.
    changes: [`${node} ${key}`, ...(/^property:(pos|size)$/.test(key) ? [] : [`uses ${node}`])],
    needs: [`${node} ${key}`, `removes ${node}`],
    fate(inside) {
      const sighting = live(inside, change);
      return sighting ? fate(sighting) : "gone";
    },
    name(inside) {
      const label = labelIn(inside, change);
      return key === "state" ? namedNode(label) : namedFact(key, label);
    },
    spare({ nodes }) {
      const { saved: _, ...rest } = nodes.get(keyOf(graph, id)) ?? change;
      const facts = Object.entries(rest.facts).filter(([other]) => !goesWith(key, other));
      nodes.set(keyOf(graph, id), { ...rest, facts: Object.fromEntries(facts) });
    },
  });
  const facts = factChanges(change).filter(([key, turn]) => !sameFact(key, turn.old, turn.new));
  const isOnlyLooks = factChanges(change).every(([key]) => key.startsWith("property:"));
  const items = facts
    .filter(([key]) => (key === "property:size" ? isOnlyLooks : !isConsequence(key)))
    .map(([key, { old, new: left }]) =>
      item(key, ({ vertex, facts: now }) => {
        if (sameFact(key, now.get(key), left)) return "there";
        if (sameFact(key, now.get(key), old)) return "gone";
        const { kind, name: widget } = parseKey(key);
        return kind === "widget" && isLeftByRun(vertex, widget, change.clock) ? "there" : "altered";
      }),
    );
  const own = [saved?.old, saved?.new].map((it) => it && ownStateOf(it));
  if (items.length > 0) return items;
  if (!sameJson(own[0], own[1])) {
    const state = ({ vertex: { node } }: Sighting) => node && ownStateOf(node.serialize());
    return [item("state", (sighting) => between(state(sighting), own))];
  }
  // Sockets mostly follow links and values, and count only where neither has changed.
  return facts
    .filter(([key]) => key === "sockets:inputs" && !net.rewired.has(keyOf(graph, id)))
    .filter(([, { old, new: left }]) => socketsIn(old).length !== socketsIn(left).length)
    .map(([key, { new: left }]) =>
      item(key, ({ facts: now }) => (sameFact(key, now.get(key), left) ? "there" : "gone")),
    );
}

/** A dynamic combo and its children stay or go together. */
function goesWith(key: string, other: string): boolean {
  const family = (it: string) => it.replace(/^unset:/, "widget:").split(".")[0];
  return family(key) === family(other);
}

function between(now: unknown, [old, left]: unknown[]): Fate {
  if (sameJson(now, left)) return "there";
  return sameJson(now, old) ? "gone" : "altered";
}

/** One for each input. A link that only moved to another row is no change of its own. */
function linkItems(links: LinkChange[], net: NetChanges): Item[] {
  const inputs = new Map<string, LinkChange[]>();
  for (const change of links) {
    const { graph, old, new: left } = change;
    const to = (left ?? old)?.to;
    if (!to || (old && left && sameNode(old.to, left.to) && sameNode(old.from, left.from)))
      continue;
    const input = `${nodeName(graph, to)} input:${to.name}`;
    inputs.set(input, [...(inputs.get(input) ?? []), change]);
  }
  return [...inputs].flatMap(([input, changes]) => linkItem(input, changes, net) ?? []);
}

function linkItem(input: string, changes: LinkChange[], net: NetChanges): Item | undefined {
  const [old, left] = [changes.find((it) => it.old)?.old, changes.find((it) => it.new)?.new];
  const [link, graph] = [left ?? old, changes[0]?.graph ?? ""];
  const changeAt = ({ id }: End) => net.nodes.get(keyOf(graph, id));
  if (!link || changeAt(link.to)?.removed || (old && left && sameEnds(old, left))) return undefined;
  const ends = [link.to, link.from, old?.from ?? link.from].map((end) => nodeName(graph, end));
  return {
    graph,
    isIncidental: !left && !!changeAt(link.from)?.removed,
    changes: [input, ...ends.map((end) => `uses ${end}`)],
    needs: changeAt(link.to)?.made ? [] : [input, ...ends.map((end) => `removes ${end}`)],
    fate(inside) {
      const links = live(inside, link.to)?.links;
      // By its id, or else as a script or the person has made it anew.
      const has = (one: LinkFact) =>
        links?.some((it) =>
          it.id === one.id
            ? sameNode(it.from, one.from)
            : !net.link(graph, it.id) && sameEnds(it, one),
        );
      if (!links || (old && has(old))) return "gone";
      if (!left || has(left)) return "there";
      return old ? "altered" : "gone";
    },
    name: (inside) => namedLink(inside, link),
    spare({ links }) {
      for (const { id } of changes) links.delete(keyOf(graph, String(id)));
    },
  };
}

function groupItem({ graph, kind, id, old, new: left }: PieceChange): Item {
  const key = keyOf(graph, `${kind} ${id}`);
  return {
    graph,
    changes: [key],
    needs: [key],
    fate(inside) {
      const now = piecesOf(inside).find((it) => it[0] === kind && it[1] === id)?.[2];
      return !old && now?.title === left?.title ? "there" : between(now, [old, left]);
    },
    name: () => namedGroup((left ?? old)?.title),
    spare: ({ pieces }) => void pieces.delete(key),
  };
}

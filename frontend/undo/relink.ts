// Puts links back, with their ids, reroutes and looks.

import type { LGraph } from "../comfy.js";
import { growRows } from "../edit/autogrow.js";
import { copyJson, sameJson } from "../graph/json.js";
import { setLook } from "../graph/link-look.js";
import { inputOf, inputsOf, join, outputIndex, type Socket, sever } from "../graph/links.js";
import { originId, type Vertex, vertexAt } from "../graph/vertex.js";
import { settled } from "../hooks/settle.js";
import {
  asLink,
  type Facts,
  type LinkFact,
  linkFact,
  parseKey,
  sameSource,
} from "../journal/facts.js";
import { attempt, each } from "./attempt.js";
import type { Reset } from "./judge.js";

/** Scripts could undo each other's links for ever. */
const MOST_PASSES = 16;

export function relinkAll(graph: LGraph, resets: Reset[]): void {
  // A link may fit only once one further upstream has settled its type, and matched inputs hold
  // each other to the plan's type until they are cleared.
  for (const clear of [false, true]) {
    for (let pass = 0, progress = true; progress && pass < MOST_PASSES; pass += 1) {
      progress = false;
      each(graph, resets, (vertex, { wanted }) => {
        progress = restoreLinks(vertex, wanted, clear) || progress;
      });
    }
  }
  each(graph, resets, restoreLinkLooks);
}

/** With `clear`, also cuts the links that could not be replaced. Says whether any link changed. */
function restoreLinks(vertex: Vertex, wanted: Facts, clear: boolean): boolean {
  const wishes = new Map<string, LinkFact>();
  for (const [key, fact] of wanted) {
    const { kind, name } = parseKey(key);
    const link = kind === "input" ? asLink(fact) : undefined;
    if (link) wishes.set(name, link);
  }
  const wishedIds = new Set([...wishes.values()].map(({ id }) => id));
  const holds = ({ name, link }: Socket) => {
    const wish = wishes.get(name);
    if (!link || !wish || !sameSource(linkFact(vertex, link), wish)) return false;
    // A link does without its old id only if another has taken it.
    return link.id === wish.id || (!wishedIds.has(link.id) && !!vertex.graph.getLink(wish.id));
  };
  const linkIds = () => inputsOf(vertex).flatMap(({ link }) => link?.id ?? []);
  const before = linkIds();

  for (const { name } of inputsOf(vertex).reverse()) {
    const input = inputOf(vertex, name);
    if (!input?.link || holds(input)) continue;
    // A link that shifted to another row has to give up its id.
    if (clear || !wishes.has(name) || wishedIds.has(input.link.id)) {
      attempt(() => settled(() => sever(vertex, input)));
    }
  }
  for (const [name, wish] of wishes) {
    attempt(() => growRows(vertex, name));
    const input = inputOf(vertex, name);
    if (input && !holds(input)) attempt(() => settled(() => relink(vertex, input, wish)));
  }
  return !sameJson(before, linkIds());
}

function relink(to: Vertex, input: Socket, link: LinkFact): void {
  const { graph } = to;
  const from = vertexAt(graph, link.from);
  if (!from) return;
  const via = restoreReroutes(graph, link);
  const { state } = graph;
  const { lastLinkId } = state;
  if (!graph.getLink(link.id)) state.lastLinkId = link.id - 1;
  try {
    join(from, outputIndex(from, link.output), to, input, via);
  } finally {
    state.lastLinkId = Math.max(state.lastLinkId, lastLinkId);
  }
}

/** A link takes its type from its source, which may not have had its own link back yet. */
function restoreLinkLooks(vertex: Vertex, { wanted, keys }: Reset): void {
  for (const { name, link } of inputsOf(vertex)) {
    const fact = keys.includes(`input:${name}`) ? asLink(wanted.get(`input:${name}`)) : undefined;
    if (!link || !fact || !sameSource(linkFact(vertex, link), fact)) continue;
    attempt(() => {
      link.type = fact.type;
      if (fact.look) setLook(vertex.graph, link, fact.look);
    });
  }
}

/** Returns the last reroute on the link's way, unless the person has put one to other use. */
function restoreReroutes(graph: LGraph, { from, via = [] }: LinkFact): number | undefined {
  const origins = via.flatMap(({ id }) => graph.getReroute(id)?.origin_id ?? []);
  const unattached = (origin: string | number) => String(origin) === "-1";
  if (origins.some((origin) => !unattached(origin) && originId(graph, origin) !== from)) {
    return undefined;
  }
  for (const reroute of via) {
    if (!graph.getReroute(reroute.id)) graph.setReroute({ ...copyJson(reroute), linkIds: [] });
  }
  return via.at(-1)?.id;
}

// Decides which links undo cuts, and which it puts back.

import type { LGraph } from "../comfy.js";
import { socketFor } from "../edit/links.js";
import { pairUp } from "../edit/sockets.js";
import { type End, type LinkFact, sameEnds, sameNode, sameSource } from "../graph/links.js";
import { graphKey, keyOf } from "../graph/vertex.js";
import type { NetChanges, NodeChange } from "../journal/changes.js";
import { type Fact, type FactKey, socketsIn } from "../journal/facts.js";
import { sameLink, sightingOf } from "../journal/ledger.js";
import type { Kept } from "../wire.js";
import { namedLink } from "./named.js";

export interface Rewiring {
  /** A link that is in both moves, or gets its old look. */
  cut: LinkFact[];
  tie: LinkFact[];
  /** The links that do not come back. */
  linksKept: Kept[];
}

/** What undo does to a node: `folded` is one that stays inside a subgraph. */
type Fate = (end: End) => "stays" | "goes" | "folded";

export function judgeLinks(
  graph: LGraph,
  net: NetChanges,
  fate: Fate,
  resets: { change: NodeChange; wanted: Map<FactKey, Fact> }[],
): Rewiring {
  const here = graphKey(graph);
  const changes = [...net.links.values()].filter((change) => change.graph === here);
  const reshaped = new Map(
    resets.map(({ change, wanted }) => [change.id, wanted.get("sockets:inputs")]),
  );
  const linksInto = ({ id, birth }: End) => {
    const sighting = sightingOf(graph, id);
    return sighting?.birth === birth ? sighting.links : [];
  };
  /** By its id, or else as a script or the person has made it anew. */
  const live = (link: LinkFact) =>
    linksInto(link.to).find((it) => it.id === link.id && sameNode(it.from, link.from)) ??
    linksInto(link.to).find((it) => !net.link(here, it.id) && sameEnds(it, link));

  const [cut, wishes]: [LinkFact[], LinkFact[]] = [[], []];
  /** The sockets whose new link the person has taken away. They meant them to be as they are. */
  const cleared = new Set<string>();
  for (const { old, new: left } of changes) {
    const now = left && live(left);
    if (old && now && !sameLink(now, old) && sameEnds(now, left)) {
      cut.push(now);
      wishes.push(old);
    } else if (old && !left && !live(old)) {
      wishes.push(old);
    } else if (left && !old) {
      // A new node goes with its links, or stays with them. So does a subgraph with what it feeds.
      const isOnNewNode = net.nodes.get(keyOf(here, left.to.id))?.made;
      const isFromFold =
        net.nodes.get(keyOf(here, left.from.id))?.owns && fate(left.from) === "stays";
      if (now && !isOnNewNode && !isFromFold) cut.push(now);
      if (!now && fate(left.from) === "stays") cleared.add(`${left.to.id}/${left.to.name}`);
    }
  }

  const going = new Set(cut.map(({ id }) => id));
  const occupantOf = ({ to }: LinkFact) => {
    const inputs = socketsIn(sightingOf(graph, to.id)?.facts.get("sockets:inputs"));
    const wanted = reshaped.get(to.id);
    const index = wanted
      ? pairUp(inputs, socketsIn(wanted))[socketFor(socketsIn(wanted), to)]
      : socketFor(inputs, to);
    const isThere = (it: LinkFact) =>
      inputs.length > 0 ? it.to.index === index : it.to.name === to.name;
    return linksInto(to).find((it) => !going.has(it.id) && isThere(it));
  };
  const linksKept: Kept[] = [];
  const tie = wishes.filter((link) => {
    // The report already says that the subgraph stays, and its links stay with it.
    if (fate(link.to) !== "stays" || fate(link.from) === "folded") return false;
    const occupant = occupantOf(link);
    if (occupant && sameSource(occupant, link)) return false;
    const isChanged = occupant || cleared.has(`${link.to.id}/${link.to.name}`);
    if (!isChanged && fate(link.from) === "stays") return true;
    const why = isChanged
      ? "It was changed after the plan."
      : "The node that fed it before is gone.";
    linksKept.push({
      ...namedLink(graph, link),
      why,
      ground: isChanged ? "changed" : "source_gone",
    });
    return false;
  });
  // A link that cannot go back to where it was stays where it is.
  const stuck = new Set(wishes.map(({ id }) => id));
  for (const { id } of tie) stuck.delete(id);
  return { cut: cut.filter(({ id }) => !stuck.has(id)), tie, linksKept };
}

// Whether the things that a step touches are still as the plan found them, or as it left them.

import { toJson } from "../graph/json.js";
import { feedsOf, inputOf, linkFact } from "../graph/links.js";
import { follow, idsOf } from "../graph/paths.js";
import { type PropertyName, sameProperty } from "../graph/properties.js";
import { matchesReading } from "../graph/reading.js";
import {
  graphAt,
  graphKey,
  keyOf,
  labelOf,
  nameOf,
  titleOf,
  typeOf,
  type Vertex,
} from "../graph/vertex.js";
import { isPanel, widgetsOf } from "../graph/widgets.js";
import { birthAt } from "../hooks/births.js";
import { changedByRun, runClock } from "../hooks/seeds.js";
import { type Changes, factChanges, type NetChanges } from "../journal/changes.js";
import { type Fact, type FactKey, propertyFacts, sameFact } from "../journal/facts.js";
import { type Named, namedFact, namedInput, namedLink } from "../undo/named.js";
import type { Expectation, NodeId } from "../wire.js";
import { type StepFailure, stale } from "./failure.js";

export interface PlanSoFar {
  made: Record<string, string>;
  /** What the plan has changed so far. */
  net: NetChanges;
  /** The run clock when the plan was proposed. */
  clock: number;
}

/** Throws a `stale` failure that names the first thing which is not as expected. */
export function checkExpectations(expectations: Expectation[], plan: PlanSoFar): void {
  for (const expectation of expectations) {
    const ids = idsOf(expectation.node, plan.made);
    const { found, missing } = follow(ids);
    const vertex = found.at(-1);
    if (missing) {
      if (missing.id.startsWith("+") || plan.net.nodes.get(missing.key)?.removed) continue;
      throw stale(`Node #${ids.join(":")} was deleted`);
    }
    const miss = vertex && missOf(expectation, vertex, plan);
    if (miss) throw miss;
  }
}

/** The server can expect nothing of a node that it has not seen, so a step's own effect tells. */
export function checkOverwrites({ nodes, links }: Changes, { net }: PlanSoFar): void {
  for (const change of nodes) {
    const left = net.nodes.get(keyOf(change.graph, change.id));
    if (!left?.made || change.made) continue;
    for (const [key, { old }] of factChanges(change)) {
      const planned = left.facts[key]?.new;
      const isLayout = /^(property:(pos|size)|sockets:)/.test(key);
      // A run moves seeds, and a script may have added a widget since.
      const isOwn = planned === undefined || (typeof old === "number" && runClock() > left.clock);
      if (isLayout || isOwn || sameFact(key, old, planned)) continue;
      throw changed(namedFact(key, { id: change.id, title: change.title, type: change.type }));
    }
  }
  for (const { graph, id, old, new: left } of links) {
    const where = graphAt(graph);
    const isOnNewNode =
      old && [old.from, old.to].some((end) => net.nodes.get(keyOf(graph, end.id))?.made);
    if (where && old && isOnNewNode && !left && !net.link(graph, id)) {
      throw changed(namedLink(where, old));
    }
  }
}

function changed({ what, thing }: Named): StepFailure {
  return stale(`${what} was changed`, thing);
}

function missOf(expected: Expectation, vertex: Vertex, plan: PlanSoFar): StepFailure | undefined {
  const { net, made, clock } = plan;
  const localId = (path: NodeId) => idsOf(path, made).at(-1);
  const left = net.nodes.get(vertex.key);
  const isPlanned = (link: number) => !!net.link(graphKey(vertex.graph), link)?.new;

  /** What an earlier step left counts; `asProposed` is for what no step has touched. */
  const compare = (key: FactKey, now: Fact, asProposed: boolean) => {
    const change = left?.facts[key];
    const holds = change ? sameFact(key, now, change.new) : asProposed || left?.made;
    return holds ? undefined : changed(namedFact(key, labelOf(vertex)));
  };
  const compareProperty = (name: PropertyName, value: unknown) => {
    if (!vertex.node) return undefined;
    const now = propertyFacts(vertex.node)[name];
    // A node that the plan made is resized as soon as it is drawn.
    if (name === "size" && left) return undefined;
    const reported = name === "title" ? titleOf(vertex) : now;
    return compare(`property:${name}`, now, sameProperty(reported, value));
  };

  switch (expected.fact) {
    case "identity": {
      const { birth, type } = left ?? { birth: expected.birth, type: expected.node_type };
      const same = birthAt(vertex.key) === birth && typeOf(vertex) === type;
      return same ? undefined : stale(`Node #${expected.node} was replaced by ${nameOf(vertex)}`);
    }
    case "widget": {
      if (isPanel(vertex.node) || changedByRun(vertex, expected.name, clock)) return undefined;
      const widget = widgetsOf(vertex.node).get(expected.name);
      const asProposed = !!widget && matchesReading(widget.value, expected.reading);
      return compare(
        `widget:${expected.name}`,
        widget && (toJson(widget.value) ?? null),
        asProposed,
      );
    }
    case "setting": {
      const value = vertex.node?.properties?.[expected.name];
      const now = value === undefined ? undefined : toJson(value);
      return compare(`setting:${expected.name}`, now, matchesReading(value, expected.reading));
    }
    case "input": {
      const input = inputOf(vertex, expected.name);
      const now = input?.link && linkFact(vertex, input, input.link);
      const source = expected.link ?? undefined;
      // An earlier step may have made the frontend sort the edge's slots.
      const sameOutput =
        now?.from.index === source?.output || (now?.from.id === "in" && net.nodes.size > 0);
      const asProposed = now?.from.id === (source && localId(source.node)) && sameOutput;
      // Where earlier steps moved links or sockets, only a link that none of them made is news.
      const isOwn = now
        ? isPlanned(now.id)
        : net.rewired.has(vertex.key) || !!left?.facts["sockets:inputs"];
      return asProposed || isOwn ? undefined : changed(namedInput(labelOf(vertex), expected.name));
    }
    case "feeds": {
      const known = new Set(expected.targets.map(({ node, input }) => `${localId(node)}/${input}`));
      const added = feedsOf(vertex).find(
        ({ to, input, link }) => !known.has(`${to.id}/${input.name}`) && !isPlanned(link.id),
      );
      if (!added) return undefined;
      const what = `${nameOf(vertex)} was linked to ${added.input.name} of ${nameOf(added.to)}`;
      return stale(what, { kind: "outputs", node: labelOf(vertex) });
    }
    case "position":
      return compareProperty("pos", expected.pos);
    case "property":
      return compareProperty(expected.property.name, expected.property.value);
  }
}

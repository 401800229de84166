// The whole workflow as it was last seen. Looking again gives what has changed, whoever changed it.

import { app, type LGraph, type LGraphNode } from "../comfy.js";
import { piecesOf } from "../graph/furniture.js";
import { sameJson } from "../graph/json.js";
import { indexLinks, type LinkFact, type LinkIndex, linksInto, sameEnds } from "../graph/links.js";
import {
  edgesOf,
  graphAt,
  graphKey,
  keyOf,
  titleOf,
  typeOf,
  type Vertex,
  vertexAt,
  vertexOf,
} from "../graph/vertex.js";
import { birthAt } from "../hooks/births.js";
import { runClock } from "../hooks/seeds.js";
import { beforeLoad, onWorkflowShown } from "../hooks/workflow.js";
import type { Changes, LinkChange, NodeChange, PieceChange, Remains } from "./changes.js";
import { type Facts, factsOf } from "./facts.js";
import { retrace, type Trace } from "./trace.js";

/** One vertex at one time. It is replaced when the vertex changes, and never altered. */
export interface Sighting {
  vertex: Vertex;
  birth: number;
  type: string;
  title: string;
  facts: Facts;
  /** The links that end on it. */
  links: LinkFact[];
  trace: Trace;
}

/** One graph: the root, or a subgraph's definition. */
interface Sheet {
  graph: LGraph;
  /** By id. */
  sightings: Map<string, Sighting>;
  pieces: Map<string, PieceChange>;
}

type Pair = [before: Sighting | undefined, after: Sighting | undefined];

const sheets = new Map<string, Sheet>();
const catchUpListeners: (() => void)[] = [];
let revision = 0;
/** What was saved of nodes just before they were removed. */
export const remains = new WeakMap<LGraphNode, Remains>();

beforeLoad(() => sheets.clear());
onWorkflowShown(() => sheets.clear());

export function sightingOf(graph: LGraph, id: string): Sighting | undefined {
  return sheets.get(graphKey(graph))?.sightings.get(id);
}

export function sightingsIn(graph: LGraph): Iterable<Sighting> {
  return sheets.get(graphKey(graph))?.sightings.values() ?? [];
}

/** Rises whenever a look finds something changed. */
export function ledgerRevision(): number {
  return revision;
}

export function nodeCount(): number {
  return [...sheets.values()].reduce((sum, { sightings }) => sum + sightings.size, 0);
}

export function beforeCatchUp(listener: () => void): void {
  catchUpListeners.push(listener);
}

/** Takes in what has changed without telling of it: it is no doing of Duddy's. */
export function catchUp(): void {
  for (const listener of catchUpListeners) listener();
  for (const sheet of standingSheets()) {
    lookOver(sheet);
    rearranged(sheet);
  }
}

/** All that has changed. A subgraph that comes or goes does so whole, with its node. */
export function sweep(): Changes {
  const changes: Changes = { nodes: [], links: [], pieces: [] };
  for (const sheet of standingSheets()) {
    tell(sheet, lookOver(sheet), changes);
    changes.pieces.push(...rearranged(sheet));
  }
  return changes;
}

/** What has changed about these vertices, and about the groups and dots of the graphs in `furnished`. */
export function glance(vertices: Vertex[], furnished: LGraph[]): Changes {
  const changes: Changes = { nodes: [], links: [], pieces: [] };
  for (const sheet of standingSheets()) {
    const pairs: Pair[] = [];
    for (const { graph, id } of vertices) {
      const pair = graph === sheet.graph && lookAt(sheet, id, vertexAt(graph, id));
      if (pair) pairs.push(pair);
    }
    tell(sheet, pairs, changes);
    if (furnished.includes(sheet.graph)) changes.pieces.push(...rearranged(sheet));
  }
  return changes;
}

/** The contents of a subgraph that has just been made, as changes. */
export function contentsOf(graph: LGraph): Changes {
  const changes: Changes = { nodes: [], links: [], pieces: [] };
  const sheet = sheets.get(graphKey(graph));
  if (sheet)
    tell(
      sheet,
      [...sheet.sightings.values()].map((it) => [undefined, it]),
      changes,
    );
  return changes;
}

function standingSheets(): Iterable<Sheet> {
  const root = app.rootGraph;
  sheets.forEach(({ graph }, key) => {
    if (graphAt(key) !== graph) sheets.delete(key);
  });
  openSheet(root, "");
  root.subgraphs.forEach(openSheet);
  return sheets.values();
}

function openSheet(graph: LGraph, key: string): void {
  if (sheets.has(key)) return;
  const sheet: Sheet = { graph, sightings: new Map(), pieces: new Map() };
  sheets.set(key, sheet);
  lookOver(sheet);
  rearranged(sheet);
}

function lookOver(sheet: Sheet): Pair[] {
  const { graph, sightings } = sheet;
  const pairs: Pair[] = [];
  const links = indexLinks(graph);
  const look = (id: string, vertex: Vertex | undefined) => {
    const pair = lookAt(sheet, id, vertex, links);
    if (pair) pairs.push(pair);
  };
  const edges = edgesOf(graph);
  for (const edge of edges) look(edge.id, edge);
  for (const node of graph.nodes) {
    const id = String(node.id);
    const known = sightings.get(id)?.vertex;
    look(id, known?.node === node ? known : vertexOf(graph, node));
  }
  if (sightings.size > graph.nodes.length + edges.length) {
    for (const id of sightings.keys()) if (!vertexAt(graph, id)) look(id, undefined);
  }
  return pairs;
}

function lookAt(
  { sightings }: Sheet,
  id: string,
  vertex: Vertex | undefined,
  links?: LinkIndex,
): Pair | undefined {
  const before = sightings.get(id);
  if (!vertex) {
    if (sightings.delete(id)) revision += 1;
    return before && [before, undefined];
  }
  const trace = retrace(vertex, before?.trace, links);
  if (trace === before?.trace && before.vertex.node === vertex.node) return undefined;
  revision += 1;
  const after: Sighting = {
    vertex,
    birth: birthAt(vertex.key),
    type: typeOf(vertex),
    title: titleOf(vertex),
    facts: factsOf(vertex),
    links: linksInto(vertex),
    trace,
  };
  sightings.set(id, after);
  return [before, after];
}

function rearranged(sheet: Sheet): PieceChange[] {
  const graph = graphKey(sheet.graph);
  const earlier = sheet.pieces;
  const now = piecesOf(sheet.graph).map(([kind, id, piece], index): [string, PieceChange] => {
    return [keyOf(kind, String(id)), { graph, kind, id, index, new: piece }];
  });
  sheet.pieces = new Map(now);
  // As if from the last to the first, so that each index holds when they come back in reverse.
  const gone = [...earlier].filter(([key]) => !sheet.pieces.has(key)).reverse();
  const changes = [
    ...gone.map(([, piece]) => ({ ...piece, old: piece.new, new: undefined })),
    ...now.map(([key, piece]) => ({ ...piece, old: earlier.get(key)?.new })),
  ].filter(({ old, new: left }) => !sameJson(old, left));
  revision += changes.length;
  return changes;
}

function tell(sheet: Sheet, pairs: Pair[], changes: Changes): void {
  if (pairs.length === 0) return;
  const graph = graphKey(sheet.graph);
  const links = new Map<number, LinkChange>();
  const changeOf = ({ id }: LinkFact) => {
    const change = links.get(id) ?? { graph, id };
    links.set(id, change);
    return change;
  };
  for (const [before, after] of pairs) {
    const change = nodeChange(graph, before, after);
    if (change) changes.nodes.push(change);
    for (const link of before?.links ?? []) changeOf(link).old = link;
    for (const link of after?.links ?? []) changeOf(link).new = link;
  }
  for (const change of links.values())
    if (!sameLink(change.old, change.new)) changes.links.push(change);
}

/** The name of a link's output is as old as the last look at its other end. */
export function sameLink(a: LinkFact | undefined, b: LinkFact | undefined): boolean {
  const rest = ({ id, type, via, look, to }: LinkFact) => [id, type, via, look, to.index, to.name];
  return !!a && !!b && sameEnds(a, b) && sameJson(rest(a), rest(b));
}

function nodeChange(graph: string, before?: Sighting, after?: Sighting): NodeChange | undefined {
  const latest = after ?? before;
  const removed = after ? undefined : before?.vertex.node && remains.get(before.vertex.node);
  if (!latest || (!after && !removed)) return undefined;
  const facts: NodeChange["facts"] = {};
  before?.facts.forEach((old, key) => {
    const left = after?.facts.get(key);
    if (!sameJson(old, left)) facts[key] = { old, new: left };
  });
  after?.facts.forEach((left, key) => {
    if (!before?.facts.has(key)) facts[key] = { old: undefined, new: left };
  });
  if (before && after && Object.keys(facts).length === 0) return undefined;
  const { vertex, birth, type, title } = latest;
  const change: NodeChange = { graph, id: vertex.id, birth, type, title, facts, clock: runClock() };
  if (!before) change.made = true;
  if (removed) change.removed = removed;
  return change;
}

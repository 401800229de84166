// What an undo would change now, for the person to approve.

import { graphKey, titleOf } from "../graph/vertex.js";
import { factChanges, NetChanges, type NodeChange } from "../journal/changes.js";
import { toShow } from "../journal/describe.js";
import { sightingOf } from "../journal/ledger.js";
import type { CanvasChange } from "../wire.js";
import { judge, type Reset, type Verdict } from "./judge.js";
import { graphsTouched } from "./undo.js";

/** The ledger must be up to date. */
export function previewUndo(net: NetChanges): CanvasChange[] {
  return graphsTouched(net).flatMap((graph) => changesOf(judge(graph, net), net));
}

function changesOf(verdict: Verdict, net: NetChanges): CanvasChange[] {
  const graph = graphKey(verdict.graph);
  const removals = verdict.remove.flatMap((vertex): NodeChange[] => {
    const [{ key, node }, title] = [vertex, titleOf(vertex)];
    const change = net.nodes.get(key);
    const removed = { saved: { id: node.id, type: node.type }, definitions: [], index: 0 };
    return change ? [{ ...change, title, facts: {}, made: undefined, removed }] : [];
  });
  const inverse = ({ change, wanted }: Reset): NodeChange => {
    const now = sightingOf(verdict.graph, change.id)?.facts;
    const going = factChanges(change).filter(([key]) => wanted.has(key));
    const facts = Object.fromEntries(
      going.map(([key, { old }]) => [key, { old: now?.get(key), new: old }]),
    );
    return { ...change, facts, removed: undefined, made: change.removed && true };
  };
  const sum = new NetChanges([
    { nodes: removals, links: verdict.cut.map((old) => ({ graph, id: old.id, old })), pieces: [] },
    {
      nodes: verdict.resets.map(inverse),
      links: verdict.tie.map((link) => ({ graph, id: link.id, new: link })),
      pieces: verdict.pieces.map((piece) => ({ ...piece, old: piece.new, new: piece.old })),
    },
  ]);
  return toShow(sum.sum());
}

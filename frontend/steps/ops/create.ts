import {
  api,
  app,
  type LGraph,
  type LGraphNode,
  type LInput,
  LiteGraph,
  type Pair,
  type SavedNode,
  type SavedSubgraph,
} from "../../comfy.js";
import {
  addMissingDefinitions,
  loadNode,
  pasteNode,
  saveCopy,
  withInnerIds,
} from "../../edit/saved.js";
import { pairUp } from "../../edit/sockets.js";
import { alsoCall } from "../../graph/sockets.js";
import { vertexOf } from "../../graph/vertex.js";
import type { CanvasStep } from "../../wire.js";
import { noEffect, StepFailure } from "../failure.js";
import type { OpOf, Step } from "../step.js";
import { setSetting } from "./set-node.js";

/** The inputs of the original of a copy, or of the saved form of an import's node. */
export const madeFrom = new WeakMap<LGraphNode, LInput[]>();

export function create(op: OpOf<"create">, step: Step): void {
  const graph = step.graphOf(op.node);
  const node = op.copy_of ? addCopy(graph, step.node(op.copy_of).node, op.pos) : addNew(graph, op);
  if (graph.getNodeById(node.id) !== node) throw noEffect(`The ${op.node_type} node did not stay`);
  const vertex = vertexOf(graph, node);
  step.made(op.node, vertex);
  if (op.definition) step.fold = { host: vertex, members: [] };
  for (const [name, value] of op.settings) setSetting(vertex, name, value, step);
}

/** The plan knows the copy's sockets by the original's names, which its script may not keep. */
function addCopy(graph: LGraph, original: LGraphNode, pos: Pair): LGraphNode {
  const copy = pasteNode(graph, { ...saveCopy(original), pos });
  madeFrom.set(
    copy,
    original.inputs.map(({ name, type }) => ({ name, type })),
  );
  for (const side of ["inputs", "outputs"] as const) {
    pairUp(copy[side], original[side]).forEach((index, at) => {
      const [slot, name] = [copy[side][index], original[side][at]?.name];
      if (slot && name !== undefined) alsoCall(slot, name);
    });
  }
  return copy;
}

function addNew(graph: LGraph, op: OpOf<"create">): LGraphNode {
  const { node_type, pos, saved, definition } = op;
  if (definition) addMissingDefinitions(graph.rootGraph, [definition as unknown as SavedSubgraph]);
  if (saved) {
    const mould = { ...(saved as unknown as SavedNode), pos };
    const node = loadNode(graph, definition ? withInnerIds(mould, new Map()) : mould);
    madeFrom.set(node, mould.inputs ?? []);
    return node;
  }
  if (!isRegistered(node_type)) {
    const next = "Find the right name with duddy_search_nodes.";
    throw new StepFailure("unknown_node_type", `There is no node type ${node_type}. ${next}`);
  }
  const node = LiteGraph.createNode(node_type);
  if (!node) throw noEffect(`No ${node_type} node could be made`);
  node.pos = [...pos];
  graph.add(node);
  return node;
}

function isRegistered(type: string): boolean {
  return Object.hasOwn(LiteGraph.registered_node_types, type);
}

export function typesCreatedBy(steps: CanvasStep[]): string[] {
  return steps.flatMap(({ ops }) =>
    ops.flatMap((op) => (op.op === "create" && !op.copy_of && !op.saved ? [op.node_type] : [])),
  );
}

/** ComfyUI may have loaded a pack after this page did. A type that it lacks stays unknown. */
export async function learnTypes(types: string[]): Promise<void> {
  for (const type of new Set(types.filter((type) => !isRegistered(type)))) {
    try {
      const response = await api.fetchApi(`/object_info/${encodeURIComponent(type)}`);
      const definitions = new Map(Object.entries(await response.json()));
      if (definitions.has(type)) await app.registerNodeDef(type, definitions.get(type));
    } catch (error) {
      console.error(`Duddy: could not load the node type ${type}.`, error);
    }
  }
}

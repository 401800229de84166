import { api, app, type LGraph, type LGraphNode, LiteGraph } from "../../comfy.js";
import { addSavedNode, saveNode } from "../../edit/saved.js";
import { vertexOf } from "../../graph/vertex.js";
import type { CanvasStep } from "../../wire.js";
import { noEffect, StepFailure } from "../failure.js";
import type { OpOf, Step } from "../step.js";

export function create(op: OpOf<"create">, step: Step): void {
  const graph = step.graphOf(op.node);
  const node = op.copy_of
    ? addSavedNode(graph, { ...saveNode(step.node(op.copy_of).node), pos: op.pos })
    : addNew(graph, op);
  if (graph.getNodeById(node.id) !== node) throw noEffect(`The ${op.node_type} node did not stay`);
  node.properties ??= {};
  for (const [name, value] of op.settings) {
    if (name !== "__proto__") node.properties[name] = structuredClone(value);
  }
  step.made(op.node, vertexOf(graph, node));
}

function addNew(graph: LGraph, { node_type, pos }: OpOf<"create">): LGraphNode {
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
    ops.flatMap((op) => (op.op === "create" && !op.copy_of ? [op.node_type] : [])),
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

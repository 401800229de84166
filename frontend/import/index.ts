// Reads a saved workflow for the server. Only the frontend knows what its values and links mean.

import { type LGraph, type LGraphNode, LiteGraph, type LWidget } from "../comfy.js";
import { messageOf } from "../errors.js";
import { sameJson, toJson } from "../graph/json.js";
import { inputsOf } from "../graph/links.js";
import { type Reader, readGroups, readVertex, walk } from "../graph/read.js";
import { readingOf } from "../graph/reading.js";
import { vertexOf } from "../graph/vertex.js";
import { isPanel, widgetsOf } from "../graph/widgets.js";
import { exclusively } from "../hooks/exclusive.js";
import type { Link } from "../link.js";
import { learnTypes } from "../steps/ops/create.js";
import type { Decoded, Node } from "../wire.js";
import { emptied, formOf, wireOf } from "./forms.js";
import { lackingInGroups, withGroupTypes } from "./group-nodes.js";
import { nodeTypesOf, type SavedWorkflow, withOwnIds } from "./saved.js";
import { withScratchGraph } from "./scratch.js";

export function decodeWorkflows(link: Link): void {
  link.answer("decode", async ({ workflow }) => {
    try {
      const saved = withOwnIds(workflow as unknown as SavedWorkflow);
      await learnTypes(nodeTypesOf(saved));
      const decode = () => ({ ...withScratchGraph(saved, read), grouped: unconverted(saved) });
      return { answer: "decoded", decoded: await exclusively(() => withGroupTypes(saved, decode)) };
    } catch (error) {
      const cause = messageOf(error);
      const next = "Open it in ComfyUI and save it again, or send it in API format.";
      throw new Error(`ComfyUI cannot load this workflow: ${cause.replace(/\.$/, "")}. ${next}`);
    }
  });
}

/** The server sent every value, so none is withheld from it. */
const whole = (value: unknown) => readingOf(value, false, Infinity);
const reader: Reader = { widget: ({ value }) => whole(value), setting: (_, value) => whole(value) };

function read(root: LGraph, firstValues: Map<LWidget, unknown>): Decoded {
  const saved = root.groups.map((group) => toJson(group.serialize()) ?? null);
  const decoded: Decoded = {
    nodes: [],
    frames: readGroups(root).map((group, at) => ({ group, saved: saved[at] ?? null })),
    untouched: [],
    forms: [],
    wires: [],
    definitions: [...root.subgraphs].map(([id, subgraph]) => [id, emptied(subgraph)]),
    grouped: [],
  };
  const isUntouched = (widget: LWidget) =>
    firstValues.has(widget) && sameJson(firstValues.get(widget), toJson(widget.value));

  walk(root, (vertex, prefix) => {
    const [{ graph, node }, id] = [vertex, prefix + vertex.id];
    decoded.nodes.push(readVertex(vertex, prefix, reader));
    for (const { name: input, link } of inputsOf(vertex)) {
      if (link) decoded.wires.push([{ node: id, input }, wireOf(graph, link)]);
    }
    if (!node) return;
    decoded.forms.push([id, formOf(graph, node)]);
    for (const [input, widget] of widgetsOf(node)) {
      if (isPanel(node) || (isUntouched(widget) && !showsChoice(node, widget)))
        decoded.untouched.push({ node: id, input });
    }
  });
  return decoded;
}

/** Placeholders for what keeps ComfyUI from converting the workflow's group nodes. */
function unconverted(workflow: SavedWorkflow): Node[] {
  return lackingInGroups(workflow).map(({ type, properties }, at) => {
    const graph = new LiteGraph.LGraph();
    const node = Object.assign(new LiteGraph.LGraphNode("", type), { id: at });
    Object.assign(node.properties ?? {}, properties);
    node.last_serialization = { id: at, type };
    return readVertex(vertexOf(graph, node), "group ", reader);
  });
}

/** A list's first entry differs from one ComfyUI to the next, so a reviewer wants to see it. */
function showsChoice(node: LGraphNode, widget: LWidget): boolean {
  const hasSocket = node.inputs.some(({ name }) => name === widget.name);
  return widget.type === "combo" && hasSocket && widget.value != null;
}

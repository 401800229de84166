// Reads a saved workflow for the server. Only the frontend knows what its values and links mean.

import type { LGraph, LGraphNode, LWidget } from "../comfy.js";
import { saveNode } from "../edit/saved.js";
import { messageOf } from "../errors.js";
import { sameJson, toJson } from "../graph/json.js";
import { readGroups, readVertex, walk } from "../graph/read.js";
import { readingOf } from "../graph/reading.js";
import { isScripted } from "../graph/vertex.js";
import { isPanel, widgetsOf } from "../graph/widgets.js";
import { exclusively } from "../hooks/exclusive.js";
import type { Link } from "../link.js";
import { learnTypes } from "../steps/ops/create.js";
import type { Decoded, JsonValue } from "../wire.js";
import { nodeTypesOf, type SavedWorkflow, withOwnIds } from "./saved.js";
import { withScratchGraph } from "./scratch.js";

export function decodeWorkflows(link: Link): void {
  link.answer("decode", async ({ workflow }) => {
    try {
      const saved = withOwnIds(workflow as unknown as SavedWorkflow);
      await learnTypes(nodeTypesOf(saved));
      return { answer: "decoded", decoded: await exclusively(() => withScratchGraph(saved, read)) };
    } catch (error) {
      const cause = messageOf(error);
      const next = "Open it in ComfyUI and save it again, or send it in API format.";
      throw new Error(`ComfyUI cannot load this workflow: ${cause.replace(/\.$/, "")}. ${next}`);
    }
  });
}

/** The server sent every value, so none is withheld from it. */
function read(root: LGraph, firstValues: Map<LWidget, unknown>): Decoded {
  const whole = (value: unknown) => readingOf(value, false, Infinity);
  const reader = {
    widget: ({ value }: LWidget) => whole(value),
    setting: (_: string, value: unknown) => whole(value),
  };
  const frames = (graph: LGraph, parent?: string) =>
    readGroups(graph).map((group) => ({ parent, group }));
  const decoded: Decoded = {
    nodes: [],
    frames: frames(root),
    untouched: [],
    dynamic_prompts: [],
    saved: [],
  };
  const isUntouched = (widget: LWidget) =>
    firstValues.has(widget) && sameJson(firstValues.get(widget), toJson(widget.value));

  walk(root, (vertex, prefix) => {
    const [{ node }, id] = [vertex, prefix + vertex.id];
    decoded.nodes.push(readVertex(vertex, prefix, reader));
    if (!node) return;
    if (node.subgraph) decoded.frames.push(...frames(node.subgraph, id));
    // The frontend's own virtual nodes take their shape from their links.
    if (isScripted(node) || !node.isVirtualNode)
      decoded.saved.push([id, saveNode(node) as unknown as JsonValue]);
    for (const [input, widget] of widgetsOf(node)) {
      if ("dynamicPrompts" in widget && widget.dynamicPrompts) {
        decoded.dynamic_prompts.push({ node: id, input });
      }
      if (isPanel(node) || (isUntouched(widget) && !showsChoice(node, widget)))
        decoded.untouched.push({ node: id, input });
    }
  });
  return decoded;
}

/** A list's first entry differs from one ComfyUI to the next, so a reviewer wants to see it. */
function showsChoice(node: LGraphNode, widget: LWidget): boolean {
  const hasSocket = node.inputs.some(({ name }) => name === widget.name);
  return widget.type === "combo" && hasSocket && widget.value != null;
}

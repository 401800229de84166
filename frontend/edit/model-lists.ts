// Puts a model that a plan fetched or removed into the lists that offer it, or takes it out.
// ComfyUI's own refresh would also reset each Primitive whose model is still missing.

import { app, type LGraphNode, LiteGraph, storeCalled } from "../comfy.js";
import { feedsOf } from "../graph/links.js";
import { walk } from "../graph/read.js";
import { vertexAt, vertexOf } from "../graph/vertex.js";
import type { Link } from "../link.js";

type Spec = [unknown, { options?: unknown }?];

/** A type's entry, which the frontend keeps in two forms. */
interface Definition {
  input?: Record<string, Record<string, Spec | undefined> | undefined>;
  inputs?: Record<string, { options?: unknown } | undefined>;
}

interface MissingModels {
  missingModelCandidates?: { name?: string }[] | null;
  setMissingModels?(models: object[]): void;
}

export function followModels(link: Link): void {
  link.on("model", ({ file, inputs, is_there }) => {
    const update = (list: unknown) => {
      if (!Array.isArray(list) || list.includes(file) === is_there) return;
      const after = list.findIndex((other) => String(other) > file);
      if (is_there) list.splice(after < 0 ? list.length : after, 0, file);
      else list.splice(list.indexOf(file), 1);
    };
    for (const [type, input] of inputs) {
      const definition = LiteGraph.registered_node_types[type]?.nodeData as Definition | undefined;
      update(definition?.inputs?.[input]?.options);
      for (const section of Object.values(definition?.input ?? {})) {
        update(section?.[input]?.[0]);
        update(section?.[input]?.[1]?.options);
      }
    }

    const lists = new Set(inputs.map(String));
    walk(app.rootGraph, ({ node }) => {
      for (const widget of node?.widgets ?? []) {
        if (node && widget.type === "combo" && offers(node, widget.name, lists))
          update(widget.options?.values);
      }
    });
    const marks = is_there ? storeCalled<MissingModels>("missingModel") : undefined;
    const marked = marks?.missingModelCandidates;
    if (marked) marks.setMissingModels?.(marked.filter(({ name }) => name !== file));
    app.canvas.setDirty(true, true);
  });
}

/** Whether the widget is one of `lists`, or stands for one as a promoted widget or a Primitive's does. */
function offers(node: LGraphNode, widget: string, lists: Set<string>): boolean {
  const { graph, subgraph, type, isVirtualNode } = node;
  if (!isVirtualNode || !graph) return lists.has(String([type, widget]));
  const source = subgraph ? vertexAt(subgraph, "in") : vertexOf(graph, node);
  const slot = subgraph?.inputs.findIndex(({ name }) => name === widget) ?? 0;
  const fed = source ? feedsOf(source).filter(({ link }) => link.origin_slot === slot) : [];
  const isOnward = (to: LGraphNode) => !to.isVirtualNode || !!to.subgraph;
  return fed.some(
    ({ to, input }) => to.node && isOnward(to.node) && offers(to.node, input.name, lists),
  );
}

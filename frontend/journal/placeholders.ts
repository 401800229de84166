// A placeholder is saved just as it was loaded, whatever has been done to it since. So what a plan
// or an undo changes is written to its saved form too, or the next load would have the old links.

import type { LGraphNode, SavedNode } from "../comfy.js";
import { copyJson, isRecord } from "../graph/json.js";
import { inputsOf, linksOutOf } from "../graph/links.js";
import { graphAt, type Vertex, vertexOf } from "../graph/vertex.js";
import { type Changes, factChanges, type NodeChange } from "./changes.js";
import { parseKey } from "./facts.js";

export function keepPlaceholdersSaved({ nodes, links }: Changes): void {
  const touched = new Map<LGraphNode, NodeChange | undefined>();
  const note = (graph: string, id: string, change?: NodeChange) => {
    const node = graphAt(graph)?.getNodeById(id);
    if (node?.last_serialization) touched.set(node, change ?? touched.get(node));
  };
  for (const change of nodes) note(change.graph, change.id, change);
  for (const { graph, old, new: left } of links) {
    for (const end of [old?.from, old?.to, left?.from, left?.to]) if (end) note(graph, end.id);
  }
  for (const [node, change] of touched) {
    if (!node.graph || !node.last_serialization) continue;
    const [vertex, saved] = [vertexOf(node.graph, node), copyJson(node.last_serialization)];
    writeLinks(vertex, saved);
    writeFacts(vertex, saved, change);
    node.last_serialization = saved;
  }
}

function writeLinks(vertex: Vertex, saved: SavedNode): void {
  if (String(saved.id) !== vertex.id) saved.id = /^\d+$/.test(vertex.id) ? +vertex.id : vertex.id;
  for (const { index, link } of inputsOf(vertex)) {
    const input = saved.inputs?.[index];
    if (input && (input.link ?? undefined) !== link?.id) input.link = link?.id ?? null;
  }
  const outgoing = linksOutOf(vertex);
  saved.outputs?.forEach((output, index) => {
    const ids = outgoing.filter(({ from }) => from.index === index).map(({ id }) => id);
    if (String(output.links?.toSorted() ?? []) !== String(ids.toSorted())) output.links = ids;
  });
}

function writeFacts({ node }: Vertex, saved: SavedNode, change: NodeChange | undefined): void {
  const put = (owner: Record<string, unknown>, name: string, value: unknown) => {
    if (value === undefined) delete owner[name];
    else owner[name] = copyJson(value);
  };
  for (const [key, { new: value }] of change && node ? factChanges(change) : []) {
    const { kind, name } = parseKey(key);
    const field = { setting: "properties", flag: "flags" }[kind as string];
    if (field) {
      const fields = isRecord(saved[field]) ? saved[field] : {};
      put(fields, name, value);
      saved[field] = fields;
    } else if (/^property:(title|color|bgcolor)$/.test(key)) {
      put(saved, name, value || undefined);
    }
  }
}

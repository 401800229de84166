// A placeholder is saved just as it was loaded, whatever has been done to it since. So what a plan
// or an undo changes is written to its saved form too, or the next load would have the old links.

import type { SavedNode } from "../comfy.js";
import { copyJson, isRecord } from "../graph/json.js";
import { inputsOf, linksOutOf } from "../graph/links.js";
import { graphAt, keyOf, type Vertex, vertexAt } from "../graph/vertex.js";
import { type Changes, factChanges, type NodeChange } from "./changes.js";
import { parseKey } from "./facts.js";

export function keepPlaceholdersSaved({ nodes, links }: Changes): void {
  const changed = new Map(nodes.map((change) => [keyOf(change.graph, change.id), change]));
  const ends = links.flatMap(({ graph, old, new: left }) =>
    [old?.from, old?.to, left?.from, left?.to].flatMap((end) => (end ? { graph, id: end.id } : [])),
  );
  for (const [key, it] of new Map([...nodes, ...ends].map((it) => [keyOf(it.graph, it.id), it]))) {
    const graph = graphAt(it.graph);
    const vertex = graph && vertexAt(graph, it.id);
    if (!vertex?.node?.last_serialization) continue;
    const saved = copyJson(vertex.node.last_serialization);
    writeLinks(vertex, saved);
    writeFacts(vertex, saved, changed.get(key));
    vertex.node.last_serialization = saved;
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

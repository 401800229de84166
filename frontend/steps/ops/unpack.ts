import { app, type LGraphNode, type Pair, type Subgraph } from "../../comfy.js";
import { writeWidget } from "../../edit/widgets.js";
import { copyJson, sameJson, toJson } from "../../graph/json.js";
import { feedsOf, inputsOf, sourcesOf } from "../../graph/links.js";
import { graphKey, type NodeVertex, nameOf, vertexAt, vertexOf } from "../../graph/vertex.js";
import { leaveSubgraphOf } from "../../graph/view.js";
import { widgetsOf } from "../../graph/widgets.js";
import { settled } from "../../hooks/settle.js";
import { shadowed } from "../../hooks/shadow.js";
import { noEffect, stale } from "../failure.js";
import type { OpOf, Step } from "../step.js";

export function unpack(op: OpOf<"unpack">, step: Step): void {
  const host = step.node(op.node);
  const { graph, node } = host;
  const names = new Map(op.heirs.map(([inner, heir]) => [step.node(inner).node, heir]));
  const inside = node.subgraph;
  if (inside?.nodes.length !== names.size)
    throw stale(`The contents of ${nameOf(host)} were changed`);
  const inner = inside.nodes.map((it) => ({ path: names.get(it) ?? "", pos: [...it.pos] as Pair }));
  const [values, groups] = [promotedValues(host, inside), inside.groups.map(({ id }) => id)];
  const known = new Set<object>([...graph.nodes, ...graph.groups, ...graph.reroutes.values()]);
  const isNew = (item: object) => !known.has(item);

  step.shown.nodes.add(host.key);
  step.journal.preserve(host);
  step.journal.watchFurniture(graph);
  leaveSubgraphOf(node);
  // The frontend would select what comes out, and the selection is the person's.
  shadowed(app.canvas, { selectItems() {} }, () =>
    settled(() => graph.unpackSubgraph(node, { skipMissingNodes: true })),
  );
  const heirs = graph.nodes.filter(isNew);
  if (graph.getNodeById(host.id) || heirs.length !== inner.length)
    throw noEffect(`${nameOf(host)} could not be unpacked`);

  const shift = (axis: 0 | 1) =>
    (inner[0]?.pos[axis] ?? 0) + op.offset[axis] - (heirs[0]?.pos[axis] ?? 0);
  const [x, y, frames] = [shift(0), shift(1), graph.groups.filter(isNew)];
  for (const item of [...heirs, ...frames, ...[...graph.reroutes.values()].filter(isNew)])
    item.pos = [item.pos[0] + x, item.pos[1] + y];
  for (const [at, { id }] of frames.entries()) {
    step.madeGroup(`+${step.result.index}.${groups[at]}`, id);
    step.shown.group(graphKey(graph), id);
  }
  for (const [at, heir] of heirs.entries()) {
    const vertex = vertexOf(graph, heir);
    step.unpacked(inner[at]?.path ?? "", vertex);
    for (const input of inputsOf(vertex)) step.shown.link(vertex, input);
    for (const [name, value] of values[at] ?? []) adopt(heir, name, value);
  }
  for (const [from, to] of op.links) {
    const [source, target] = [step.vertex(from), step.vertex(to)];
    for (const feed of feedsOf(source))
      if (feed.to.id === target.id) step.shown.link(target, feed.input);
    if (!sourcesOf(target).some(({ id }) => id === source.id))
      throw noEffect(`Unpacking lost the link from ${nameOf(source)} to ${nameOf(target)}`);
  }
}

/** For each inner node, the values that the subgraph node gives it. Some frontends drop them. */
function promotedValues(host: NodeVertex, inside: Subgraph): [string, unknown][][] {
  const entrance = vertexAt(inside, "in");
  const [feeds, outer] = [entrance ? feedsOf(entrance) : [], inputsOf(host)];
  return inside.nodes.map((node) =>
    feeds.flatMap(({ to, input, link }): [string, unknown][] => {
      const socket = to.node === node ? outer[link.origin_slot] : undefined;
      const widget = socket && !socket.link ? widgetsOf(host.node).get(socket.name) : undefined;
      return widget ? [[input.name, toJson(widget.value)]] : [];
    }),
  );
}

function adopt(node: LGraphNode, name: string, value: unknown): void {
  const widget = widgetsOf(node).get(name);
  if (!widget || value === undefined || sameJson(toJson(widget.value), value)) return;
  settled(() => writeWidget(node, widget, copyJson(value)));
  widget.value = copyJson(value);
}

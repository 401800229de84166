import { app, type LGraph, type LGraphGroup, type Pair } from "../../comfy.js";
import { sameProperty } from "../../graph/properties.js";
import { graphKey } from "../../graph/vertex.js";
import type { GroupPlace, Rect } from "../../wire.js";
import { noEffect, stale } from "../failure.js";
import type { OpOf, Step } from "../step.js";

export function setGroup(op: OpOf<"set_group">, step: Step): void {
  const { old, new: frame } = op;
  const [graph, group] = find(op.group, old.title, step);
  const was: Rect = { pos: [...group.pos], size: [...group.size] };
  if (!sameArea(old.area, frame.area)) {
    // The frame of a new group fits sizes that the server only estimates.
    if (!op.group.id.startsWith("+") && !sameArea(was, old.area))
      throw stale(`The group "${old.title}" was moved or resized`);
    group.pos = [...frame.area.pos];
    group.size = [...frame.area.size];
  }
  if (op.carries_dots) carryDots(graph, was, frame.area.pos);
  group.title = frame.title;
  if (frame.color && frame.color !== old.color) group.color = frame.color;
}

export function deleteGroup(op: OpOf<"delete_group">, step: Step): void {
  const [graph, group] = find(op.group, op.title, step);
  graph.remove(group);
  if (graph.groups.includes(group)) throw noEffect(`The group "${op.title}" could not be deleted`);
}

/** Puts the reroute dots of these nodes' links back on the way between their ends. */
export function lineUpDots(op: OpOf<"line_up_dots">, step: Step): void {
  const moved = op.nodes.map((path) => step.vertex(path));
  const ids = new Set(moved.map(({ id }) => id));
  const graph = moved[0]?.graph ?? app.rootGraph;
  step.journal.watchFurniture(graph);
  for (const dot of graph.reroutes.values()) {
    const ways = [...dot.linkIds].flatMap((id) => {
      const link = graph.getLink(id);
      const [from, to] = [link?.origin_id, link?.target_id].map((it) =>
        graph.getNodeById(it ?? ""),
      );
      if (!link || !from || !to || ![from, to].some(({ id }) => ids.has(String(id)))) return [];
      const ends = {
        from: from.getOutputPos(link.origin_slot),
        to: to.getInputPos(link.target_slot),
      };
      return { ...ends, dots: dotsBefore(graph, link.parentId) };
    });
    const [way] = ways.sort((a, b) => a.to[0] - b.to[0]);
    if (!way) continue;
    const share = 1 - (way.dots.indexOf(dot.id) + 1) / (way.dots.length + 1);
    const along = (axis: 0 | 1) =>
      Math.round(way.from[axis] + (way.to[axis] - way.from[axis]) * share);
    dot.pos = [along(0), along(1)];
  }
}

function dotsBefore(graph: LGraph, last: number | undefined): number[] {
  const dots: number[] = [];
  for (let id = last; id != null && !dots.includes(id); id = graph.getReroute(id)?.parentId)
    dots.push(id);
  return dots;
}

function find({ parent, id }: GroupPlace, title: string, step: Step): [LGraph, LGraphGroup] {
  const graph = step.graphOf(parent ? `${parent}:${id}` : id);
  const group = graph.groups.find((it) => String(it.id) === step.groupId(id));
  if (!group) throw stale(`The group "${title}" was deleted`);
  if (String(group.title ?? "") !== title) throw stale(`The group "${title}" was renamed`);
  step.journal.watchFurniture(graph);
  step.shown.group(graphKey(graph), group.id);
  return [graph, group];
}

function sameArea(a: Rect, b: Rect): boolean {
  return sameProperty(a.pos, b.pos) && sameProperty(a.size, b.size);
}

function carryDots(graph: LGraph, { pos, size }: Rect, to: Pair): void {
  for (const dot of graph.reroutes.values()) {
    const [x, y] = [dot.pos[0] - pos[0], dot.pos[1] - pos[1]];
    if (x >= 0 && y >= 0 && x < size[0] && y < size[1]) dot.pos = [to[0] + x, to[1] + y];
  }
}

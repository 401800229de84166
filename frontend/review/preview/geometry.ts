// Where things are, or will be, in the graph that the person is looking at.

import { app, type Box, type LGraph, type LGraphNode, LiteGraph, type Pair } from "../../comfy.js";
import type { Change, Link, NodeId, Rect } from "../../wire.js";
import type { Of } from "../changes/digest.js";

/** How far a socket sits inside its node's edge. */
export const SOCKET_INSET = 10;

/** The node that stands for `id` in the shown graph: itself, or the subgraph node around it. */
function standIn(id: NodeId): { node: LGraphNode; itself: boolean } | undefined {
  const path = id.split(":");
  let graph: LGraph | undefined = app.rootGraph;
  for (const [depth, segment] of path.entries()) {
    const node: LGraphNode | null | undefined = graph?.getNodeById(segment);
    if (!node) return undefined;
    if (graph === app.canvas.graph) return { node, itself: depth === path.length - 1 };
    graph = node.subgraph;
  }
  return undefined;
}

function isInShownGraph(id: NodeId): boolean {
  let graph: LGraph | undefined = app.rootGraph;
  for (const segment of id.split(":").slice(0, -1)) graph = graph?.getNodeById(segment)?.subgraph;
  return graph === app.canvas.graph;
}

/** A node's body with its title bar. */
export function withTitle({ pos: [x, y], size: [width, height] }: Rect): Box {
  return [x, y - LiteGraph.NODE_TITLE_HEIGHT, width, height + LiteGraph.NODE_TITLE_HEIGHT];
}

export function socketY({ pos }: Rect, row: number): number {
  return pos[1] + (row + 0.7) * LiteGraph.NODE_SLOT_HEIGHT;
}

export function union(boxes: Box[]): Box | undefined {
  if (boxes.length === 0) return undefined;
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y, width, height] of boxes) {
    [left, top] = [Math.min(left, x), Math.min(top, y)];
    [right, bottom] = [Math.max(right, x + width), Math.max(bottom, y + height)];
  }
  return [left, top, right - left, bottom - top];
}

export function overlap(a: Box, b: Box): boolean {
  return a[0] < b[0] + b[2] && b[0] < a[0] + a[2] && a[1] < b[1] + b[3] && b[1] < a[1] + a[3];
}

export function around(...points: Pair[]): Box | undefined {
  return union(points.map(([x, y]) => [x, y, 0, 0]));
}

/** Reads live nodes afresh on each call, so the preview follows what the person drags. */
export class Geometry {
  readonly #ghosts = new Map<NodeId, Of<"add_node">>();
  readonly #destinations = new Map<NodeId, Pair>();

  constructor(changes: Change[]) {
    for (const { what } of changes) {
      if (what.kind === "add_node") this.#ghosts.set(what.node.id, what);
      if (what.kind !== "move_node") continue;
      const ghost = this.#ghosts.get(what.node.id);
      if (ghost)
        this.#ghosts.set(what.node.id, { ...ghost, area: { ...ghost.area, pos: what.new } });
      else this.#destinations.set(what.node.id, what.new);
    }
  }

  get moveCount(): number {
    return this.#destinations.size;
  }

  isNew(id: NodeId): boolean {
    return this.#ghosts.has(id);
  }

  /** A new node, if it lands in the shown graph. */
  ghost(id: NodeId): Of<"add_node"> | undefined {
    const ghost = this.#ghosts.get(id);
    return ghost && isInShownGraph(id) ? ghost : undefined;
  }

  /** Whether `id` is out of sight inside a subgraph node, whose box then stands for it. */
  isNested(id: NodeId): boolean {
    return !isInShownGraph(id);
  }

  box(id: NodeId): Box | undefined {
    const ghost = this.ghost(id);
    if (ghost) return withTitle(ghost.area);
    const node = standIn(id)?.node;
    if (!node) return undefined;
    return node.flags.collapsed ? [...node.boundingRect] : withTitle(node);
  }

  /** The box of a node that the plan moves, once it is moved. */
  destination(id: NodeId): Box | undefined {
    const box = this.box(id);
    if (!box || !this.#destinations.has(id) || this.isNested(id)) return undefined;
    return [...this.#moved(id, [box[0], box[1]]), box[2], box[3]];
  }

  /** A link that is cut runs where it is now; a new one runs to where its nodes will be. */
  ends({ kind, link }: Of<"add_link" | "remove_link">): [Pair, Pair] | undefined {
    const [from, to] = [this.#output(link), this.#input(link)];
    if (!from || !to) return undefined;
    if (kind === "remove_link") return [from, to];
    return [this.#moved(link.from.id, from), this.#moved(link.to.id, to)];
  }

  #moved(id: NodeId, [x, y]: Pair): Pair {
    const to = this.#destinations.get(id);
    const from = to && standIn(id)?.node.pos;
    return to && from ? [x + to[0] - from[0], y + to[1] - from[1]] : [x, y];
  }

  #output({ from, output_index }: Link): Pair | undefined {
    const area = this.ghost(from.id)?.area;
    if (area) return [area.pos[0] + area.size[0] - SOCKET_INSET, socketY(area, output_index)];
    const found = standIn(from.id);
    return found?.itself ? found.node.getOutputPos(output_index) : undefined;
  }

  /** An input that is not there yet, or is a widget's, is drawn below the sockets that are. */
  #input({ to, input }: Link): Pair | undefined {
    const ghost = this.ghost(to.id);
    if (ghost) {
      const row = ghost.inputs.includes(input) ? ghost.inputs.indexOf(input) : ghost.inputs.length;
      return [ghost.area.pos[0] + SOCKET_INSET, socketY(ghost.area, row)];
    }
    const found = standIn(to.id);
    if (!found?.itself) return undefined;
    const { node } = found;
    const index = node.inputs.findIndex(({ name }) => name === input);
    if (index >= 0) return node.getInputPos(index);
    return [node.pos[0] + SOCKET_INSET, socketY(node, node.inputs.length)];
  }
}

// The first steps of a slice, as long as they only make ComfyUI's own nodes and wire up those.
//
// One look after the last of them does for all, since each thing that it finds belongs to the step
// that showed it. If it finds anything else, the steps are taken back and applied with a look each.

import { type LGraphNode, LiteGraph, type LWidget } from "../comfy.js";
import { sameJson, toJson } from "../graph/json.js";
import { isStock, keyOf } from "../graph/vertex.js";
import { widgetsOf } from "../graph/widgets.js";
import type { Changes } from "../journal/changes.js";
import type { CanvasStep, JsonValue, NodeId, Op } from "../wire.js";
import type { Step } from "./step.js";

export class Building {
  /** How many steps it has at most. */
  readonly #length: number;
  readonly #steps: Step[] = [];
  /** Each widget's value as a step has left it. */
  readonly #values = new Map<LWidget, JsonValue | undefined>();
  /** The rest of each node, as the step that made it has left it. */
  readonly #looks = new Map<LGraphNode, JsonValue | undefined>();

  private constructor(length: number) {
    this.#length = length;
  }

  static atStartOf(steps: CanvasStep[]): Building | undefined {
    const made = new Set<NodeId>();
    const other = steps.findIndex(
      ({ ops, expects, adds_only }) =>
        adds_only || expects.length > 0 || !ops.every((op) => builds(op, ops[0], made)),
    );
    const length = other < 0 ? steps.length : other;
    return length > 1 ? new Building(length) : undefined;
  }

  get hasMoreSteps(): boolean {
    return this.#steps.length < this.#length;
  }

  /** Call once the step's ops are applied. */
  add(step: Step, ops: Op[]): void {
    this.#steps.push(step);
    const note = (widget?: LWidget) => widget && this.#values.set(widget, toJson(widget.value));
    for (const node of step.nodes) {
      this.#looks.set(node, looksOf(node));
      node.widgets?.forEach(note);
    }
    for (const op of ops) {
      if (op.op === "set_widget") note(widgetsOf(step.node(op.node).node).get(op.widget));
    }
  }

  /** Each step's share of what a look has found. Nothing, unless all is as they showed. */
  shareOut({ nodes, links, pieces }: Changes): Changes[] | undefined {
    const unclaimed = {
      nodes: new Map(nodes.map((change) => [keyOf(change.graph, change.id), change])),
      links: new Map(links.map((change) => [keyOf(change.graph, String(change.id)), change])),
    };
    let lacksOne = false;
    const claim = <Change>(keys: Set<string>, found: Map<string, Change>) => {
      const share: Change[] = [];
      for (const key of keys) {
        const change = found.get(key);
        if (change) share.push(change);
        if (!found.delete(key)) lacksOne = true;
      }
      return share;
    };
    const shares = this.#steps.map(({ shown }) => ({
      nodes: claim(shown.nodes, unclaimed.nodes),
      links: claim(shown.links, unclaimed.links),
      pieces: [],
    }));
    const hasMore = unclaimed.nodes.size + unclaimed.links.size + pieces.length > 0;
    return lacksOne || hasMore || this.#wasMeddledWith() ? undefined : shares;
  }

  /** What a script does to a new node would pass for the way that the node was made. */
  #wasMeddledWith(): boolean {
    return (
      [...this.#values].some(([widget, value]) => !sameJson(toJson(widget.value), value)) ||
      [...this.#looks].some(([node, looks]) => !sameJson(looksOf(node), looks))
    );
  }
}

/** All that a change is told of, beside widgets and links. A node's size follows from those. */
function looksOf(node: LGraphNode): JsonValue | undefined {
  const { title, mode, color, bgcolor, pos, flags, properties } = node;
  return toJson([title, mode, color, bgcolor, pos[0], pos[1], flags, properties]);
}

/** `first` is the first op of its step. Adds a node that `op` makes to `made`. */
function builds(op: Op, first: Op | undefined, made: Set<NodeId>): boolean {
  switch (op.op) {
    case "create": {
      const isFresh = !op.copy_of && !op.saved && !op.definition && !op.node.includes(":");
      made.add(op.node);
      return (
        isFresh &&
        op.settings.length === 0 &&
        isStock(LiteGraph.registered_node_types[op.node_type])
      );
    }
    case "connect":
      return made.has(op.from) && made.has(op.to) && !op.replaces && !op.wire;
    case "set_widget":
      return made.has(op.node);
    case "set_node":
      return first?.op === "create" && first.node === op.node && op.settings.length === 0;
    default:
      return false;
  }
}

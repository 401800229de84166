// The first steps of a slice, as long as they only make ComfyUI's own nodes and wire up those.
//
// One look after the last of them does for all, since each thing that it finds belongs to the step
// that showed it. If it finds anything else, the steps are taken back and applied with a look each.

import { LiteGraph, type LWidget } from "../comfy.js";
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

  private constructor(length: number) {
    this.#length = length;
  }

  static atStartOf(steps: CanvasStep[]): Building | undefined {
    const made = new Set<NodeId>();
    const other = steps.findIndex(
      ({ ops, expects, adds_only }) =>
        adds_only || expects.length > 0 || !ops.every((op) => builds(op, made)),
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
    for (const node of step.nodes) node.widgets?.forEach(note);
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
    return lacksOne || hasMore || this.#hasLostValue() ? undefined : shares;
  }

  #hasLostValue(): boolean {
    return [...this.#values].some(([widget, value]) => !sameJson(toJson(widget.value), value));
  }
}

/** Adds a node that `op` makes to `made`. */
function builds(op: Op, made: Set<NodeId>): boolean {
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
      return made.has(op.node) && op.settings.length === 0;
    default:
      return false;
  }
}

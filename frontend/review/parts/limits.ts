// What a widget takes, by its own word: the one on the canvas, or that of a node made to ask.

import type { LGraphNode } from "../../comfy.js";
import { widgetsOf } from "../../graph/widgets.js";
import { examine } from "../../import/specimen.js";
import type { Change, JsonValue, NodeLabel } from "../../wire.js";
import { liveNode } from "../names.js";

export interface Limits {
  min?: number | undefined;
  max?: number | undefined;
  step?: number | undefined;
  isWhole?: boolean;
  isMultiline?: boolean;
  options?: (string | number)[];
}

/** By widget. `changes` are the plan's: an option that it sets may bring the widgets asked for. */
export async function limitsOf(
  label: NodeLabel,
  wanted: string[],
  changes: Change[],
): Promise<Map<string, Limits>> {
  const live = liveNode(label);
  const known = live && read(live);
  if (known && wanted.every((name) => known.has(name))) return known;
  const values = changes.flatMap(({ what }): [string, JsonValue][] =>
    what.kind === "set_value" && what.node.id === label.id ? [[what.widget, what.new]] : [],
  );
  const recipe = { node_type: label.type, like: live ? label.id : null, values, renewed: false };
  return (await examine(recipe, (_, node) => read(node))) ?? known ?? new Map();
}

function read(node: LGraphNode): Map<string, Limits> {
  const limits = [...widgetsOf(node)].map(([name, widget]): [string, Limits] => {
    const { min, max, step2: step, precision, values } = widget.options ?? {};
    const listed: unknown = typeof values === "function" ? values(widget, node) : values;
    const options = Array.isArray(listed) && listed.length > 0 && { options: listed };
    const isMultiline = widget.type === "customtext";
    return [name, { min, max, step, isWhole: precision === 0, isMultiline, ...options }];
  });
  return new Map(limits);
}

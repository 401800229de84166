// Working a node's widgets as a person does, so that its script hears of it.

import { app, type LGraphNode, LiteGraph, type LWidget, type Pair } from "../comfy.js";
import { copyJson, isRecord, sameJson, toJson } from "../graph/json.js";
import type { NodeVertex } from "../graph/vertex.js";
import { rowsOf } from "../graph/widgets.js";
import type { JsonValue } from "../wire.js";
import { rebuild, saveNode } from "./saved.js";

/** Sets a value so that the widget's callback and the node's hooks fire. */
export function writeWidget(node: LGraphNode, widget: LWidget, value: unknown): void {
  const { canvas } = app;
  // A toggle that draws itself acts on a click, and never looks at its value.
  if (widget.mouse && isSwitch(widget.value) && isSwitch(value)) click(node, widget);
  if (sameJson(toJson(widget.value), value)) return;
  if (widget.setValue) {
    widget.setValue(value, { node, canvas });
    return;
  }
  const old = widget.value;
  widget.value = value;
  widget.callback?.(widget.value, canvas, node);
  node.onWidgetChanged?.(widget.name, widget.value, old, widget);
}

function isSwitch(value: unknown): boolean {
  const fields = isRecord(value) ? Object.values(value) : [value];
  return fields.length === 1 && typeof fields[0] === "boolean";
}

export function pressButton(node: LGraphNode, button: LWidget): void {
  if (button.mouse) click(node, button);
  else
    button.callback?.(button.value, app.canvas, node, [...node.pos], new PointerEvent("pointerup"));
}

function click(node: LGraphNode, widget: LWidget): void {
  const pos: Pair = [node.size[0] / 2, (widget.last_y ?? 0) + LiteGraph.NODE_SLOT_HEIGHT / 2];
  const onCanvas = { canvasX: node.pos[0] + pos[0], canvasY: node.pos[1] + pos[1] };
  for (const type of ["pointerdown", "pointerup"]) {
    widget.mouse?.(Object.assign(new PointerEvent(type), onCanvas), pos, node);
  }
}

/**
 * Adds a row to a series, such as `lora_3`. No two packs do that alike, but all make their rows from
 * saved values, so the node is loaded again with one more.
 */
export function addRow(vertex: NodeVertex, stem: string, name: string, row: JsonValue): void {
  const { node } = vertex;
  const saved = saveNode(node);
  const last = toJson(rowsOf(node, stem).at(-1)?.value);
  saved.widgets_values ??= [];
  for (const values of [saved.widgets_values, saved.widgets_values_named]) {
    if (isRecord(values)) values[name] = copyJson(row);
    if (!Array.isArray(values)) continue;
    const after = last ? values.findLastIndex((value) => sameJson(value, last)) : -1;
    values.splice(after < 0 ? values.length : after + 1, 0, copyJson(row));
  }
  rebuild(vertex, saved);
}

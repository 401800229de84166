// What a node holds that would be lost with it, read off the canvas as it is now.

import type { LWidget } from "../../comfy.js";
import { sameJson, toJson } from "../../graph/json.js";
import { REDACTED } from "../../graph/secrets.js";
import { controlOf, widgetsOf } from "../../graph/widgets.js";
import type { NodeLabel } from "../../wire.js";
import { valueText } from "../changes/values.js";
import { inputName, liveNode } from "../names.js";

export type Loss = [name: string, text: string];

/** Texts first. A value that a new node would have too is no loss. */
export function lossesOf(label: NodeLabel, isSecret: (widget: LWidget) => boolean): Loss[] {
  const node = liveNode(label);
  const widgets = [...widgetsOf(node)];
  const controls = new Set(widgets.map(([, widget]) => controlOf(widget)));
  const held = widgets.flatMap(([name, widget]) => {
    const value = toJson(widget.value) ?? "";
    const usual = node?.constructor.nodeData?.inputs?.[name]?.default ?? "";
    const isKept = widget.serialize !== false && !controls.has(widget);
    return isKept && value !== "" && !sameJson(value, usual) ? [{ name, widget, value }] : [];
  });
  const isText = ({ widget }: (typeof held)[number]) => Number(/text/.test(widget.type));
  return held
    .sort((a, b) => isText(b) - isText(a))
    .map(({ name, widget, value }) => [
      inputName(label, name),
      isSecret(widget) ? REDACTED : valueText(value),
    ]);
}

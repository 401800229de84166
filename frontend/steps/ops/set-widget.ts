import type { LWidget } from "../../comfy.js";
import { copyJson, sameJson, toJson } from "../../graph/json.js";
import { isSecretName, stampOf } from "../../graph/secrets.js";
import { nameOf } from "../../graph/vertex.js";
import { widgetsOf, writeWidget } from "../../graph/widgets.js";
import { settled } from "../../hooks/settle.js";
import type { JsonValue } from "../../wire.js";
import { listed, noEffect, StepFailure } from "../failure.js";
import type { OpOf, Step } from "../step.js";

const TEXT_TYPES = new Set(["text", "customtext", "string"]);

export function setWidget(op: OpOf<"set_widget">, step: Step): void {
  const vertex = step.node(op.node);
  const { node } = vertex;
  const { value } = op;
  const what = () => `${op.widget} of ${nameOf(vertex)}`;
  const widgets = widgetsOf(node);
  const widget = widgets.get(op.widget) ?? node.widgets?.find(({ name }) => name === op.widget);
  if (!widget) {
    const known = `Its widgets: ${listed(widgets.keys())}.`;
    throw new StepFailure(
      "unknown_widget",
      `${nameOf(vertex)} has no widget ${op.widget}. ${known}`,
    );
  }
  const wants = op.vetted || op.verbatim ? undefined : demandOf(widget, value);
  if (wants) throw new StepFailure("invalid_value", `${what()} takes ${wants}.`);
  if (op.vetted && !op.verbatim) offerOption(widget, value);
  // A callback that throws may quote the text before it is anywhere to be found.
  if (typeof value === "string" && isSecretName(op.widget) && widget.type !== "combo")
    stampOf(value);

  const old = toJson(widget.value);
  if (sameJson(old, value)) return;
  // A primitive hands its value on, and a dynamic combo drops the links into its children.
  step.journal.watchInputs(vertex);
  step.journal.watchOutputs(vertex);
  settled(() => writeWidget(node, widget, copyJson(value)));
  const written = widgetsOf(node).get(op.widget) ?? widget;
  if (op.verbatim && !sameJson(toJson(written.value), value)) written.value = copyJson(value);

  const stored = toJson(written.value);
  if (sameJson(stored, value)) return;
  if (stored === undefined || (sameJson(stored, old) && !isRounded(widget, value, stored))) {
    throw noEffect(`${what()} did not take the value`);
  }
  step.result.adjusted.push(
    typeof stored === "number" && typeof value === "number"
      ? `${what()} is ${stored}: the page adjusted ${value}.`
      : `${what()} was adjusted by the page. Read the node for its value.`,
  );
}

/** What a widget that the catalog does not describe takes, if `value` is not that. */
function demandOf(widget: LWidget, value: JsonValue): string | undefined {
  const { min = -Infinity, max = Infinity, values } = widget.options ?? {};
  if (widget.type === "number" || widget.type === "slider") {
    if (typeof value !== "number") return "a number";
    return value < min || value > max ? `a number from ${min} to ${max}` : undefined;
  }
  if (widget.type === "toggle") return typeof value === "boolean" ? undefined : "true or false";
  if (TEXT_TYPES.has(widget.type)) return typeof value === "string" ? undefined : "text";
  const options: unknown = typeof values === "function" ? values(widget) : values;
  if (widget.type !== "combo" || !Array.isArray(options) || options.includes(value))
    return undefined;
  return `one of: ${listed(options.map(String))}`;
}

/** The page's list dates from when it loaded, and a model may have been added since. */
function offerOption({ type, options }: LWidget, value: JsonValue): void {
  if (type === "combo" && Array.isArray(options?.values) && !options.values.includes(value)) {
    options.values = [...options.values, value];
  }
}

function isRounded({ options }: LWidget, asked: JsonValue, stored: JsonValue): boolean {
  const step = Math.max(options?.step2 ?? 1, options?.round || 0);
  return (
    typeof asked === "number" && typeof stored === "number" && Math.abs(asked - stored) <= step
  );
}

import type { LGraphNode, LWidget } from "../../comfy.js";
import { addRow, writeWidget } from "../../edit/widgets.js";
import { copyJson, isRecord, sameJson, toJson } from "../../graph/json.js";
import { isSecretName } from "../../graph/secret-patterns.js";
import { stampOf } from "../../graph/secrets.js";
import { isScripted, type NodeVertex, nameOf } from "../../graph/vertex.js";
import { buttonsOf, isPanel, rowsOf, stemOf, widgetsOf } from "../../graph/widgets.js";
import { settled } from "../../hooks/settle.js";
import type { JsonValue } from "../../wire.js";
import { lacking, listed, NotYet, noEffect, StepFailure } from "../failure.js";
import type { OpOf, Step } from "../step.js";

const TEXT_TYPES = new Set(["text", "customtext", "string"]);

export function setWidget(op: OpOf<"set_widget">, step: Step): void {
  const vertex = step.node(op.node);
  const { node } = vertex;
  const [name, widget] = [...widgetsOf(node)].find(([name]) => name === op.widget) ??
    [...widgetsOf(node)].find(([, it]) => [it.label, it.name].includes(op.widget)) ?? [op.widget];
  step.shown.fact(vertex, `widget:${name}`);
  if (!widget) {
    setAbsent(op, vertex, step);
    return;
  }
  const what = `${op.widget} of ${nameOf(vertex)}`;
  const old = toJson(widget.value);
  const value = laidOver(old, op.value);
  const wants = op.vetted || op.verbatim ? undefined : demandOf(widget, value);
  if (wants)
    throw new (isScripted(node) ? NotYet : StepFailure)("invalid_value", `${what} takes ${wants}.`);
  if (op.vetted && !op.verbatim) offerOption(widget, value);
  // A callback that throws may quote the text before it is anywhere to be found.
  if (typeof value === "string" && isSecretName(op.widget) && widget.type !== "combo")
    stampOf(value);

  if (sameJson(old, value)) {
    if (op.verbatim || step.shown.nodes.has(vertex.key)) return;
    if (isPanel(node) && !step.isRetry) throw new NotYet("step_failed", `${what} is out of date.`);
    step.result.adjusted.push(`${what} already had this value.`);
    return;
  }
  // A primitive hands its value on, and a dynamic combo drops the links into its children.
  step.journal.watchSources(vertex);
  step.journal.watchTargets(vertex);
  const sent = sentValue(node, widget);
  if (isScripted(node)) step.shown.fact(vertex, `widget:${name}`, value);
  const texts = isScripted(node) && textsOf(node);
  settled(() => writeWidget(node, widget, copyJson(value)));
  const written = () => widgetsOf(node).get(name) ?? widget;
  if (op.verbatim && !sameJson(toJson(written().value), value)) written().value = copyJson(value);

  // A menu that adds its choice to a text keeps showing its caption.
  const isMenu = widget.type === "combo" && sameJson(toJson(written().value), old);
  if (isMenu && texts && !sameJson(textsOf(node), texts)) {
    step.result.adjusted.push(`${what} is a menu: the choice went into a text. See \`unplanned\`.`);
    return;
  }

  const readBack = () => {
    const stored = toJson(written().value);
    if (stored === undefined || (sameJson(stored, old) && !isRounded(widget, value, stored))) {
      throw noEffect(`${what} did not take the value`);
    }
    return stored;
  };
  const stored = readBack();
  if (!sameJson(stored, value)) {
    step.result.adjusted.push(
      typeof stored === "number" && typeof value === "number"
        ? `${what} is ${stored}: the page adjusted ${value}.`
        : `${what} was adjusted by the page. Read the node for its value.`,
    );
  }
  if (!isScripted(node) || op.verbatim) return;
  step.checks.push((isUnchanged) => {
    if (isPanel(node) && isUnchanged) {
      throw new NotYet(
        "step_failed",
        `${what} is neither saved nor sent, and setting it changed no node.`,
      );
    }
    if (isPanel(node)) return;
    // A timer of the node's script may have put the old value back.
    readBack();
    if (sent !== undefined && sameJson(sent, sentValue(node, written()))) {
      step.result.adjusted.push(
        `${what} has the value, but its script sends a run the same as before.`,
      );
    }
  });
}

function textsOf({ widgets = [] }: LGraphNode): string[] {
  return widgets.flatMap(({ type, value }) => (TEXT_TYPES.has(type) ? String(value) : []));
}

/** An object is merged into an object, and a lone switch in one is set by `true` or `false`. */
function laidOver(old: JsonValue | undefined, given: JsonValue): JsonValue {
  if (!isRecord(old)) return given;
  if (isRecord(given)) return { ...old, ...given };
  const [only, ...others] = Object.entries(old);
  const isSwitch =
    typeof given === "boolean" && typeof only?.[1] === "boolean" && others.length === 0;
  return isSwitch ? { [only[0]]: given } : given;
}

/** What a script makes of the value for a run, where it can tell without an upload or the like. */
function sentValue(node: LGraphNode, widget: LWidget): JsonValue | undefined {
  const { serializeValue, value } = widget;
  if (!isScripted(node) || !serializeValue || serializeValue.constructor !== Function)
    return undefined;
  try {
    const sent = serializeValue.call(widget, node, node.widgets?.indexOf(widget) ?? 0);
    return sent instanceof Promise ? undefined : toJson(sent);
  } catch {
    return undefined;
  } finally {
    if (widget.value !== value) widget.value = value;
  }
}

/** The name of no widget may be that of a button, or of the next row of a series. */
function setAbsent(op: OpOf<"set_widget">, vertex: NodeVertex, step: Step): void {
  const { widget: name, value } = op;
  const { node } = vertex;
  const unlisted = node.widgets?.find((it) => it.name === name);
  // A workflow in API format holds an empty value for each button.
  if (unlisted && op.verbatim) return;
  if (buttonsOf(node).has(name)) {
    throw new StepFailure(
      "invalid_value",
      `${name} of ${nameOf(vertex)} is a button. Use \`press\`.`,
    );
  }
  const stem = stemOf(name);
  const missing = `${nameOf(vertex)} has no widget ${name}. Its widgets: ${listed(widgetsOf(node).keys())}.`;
  if (stem === undefined || !isRecord(value) || !isScripted(node))
    throw lacking(vertex, "unknown_widget", missing);

  const count = rowsOf(node, stem).length;
  settled(() => addRow(vertex, stem, name, value));
  const heir = step.node(op.node).node;
  const row = rowsOf(heir, stem)[count];
  const holds = (it: unknown) =>
    isRecord(it) && Object.keys(value).every((key) => sameJson(it[key] ?? null, value[key]));
  if (!row || !holds(row.value)) throw lacking(vertex, "unknown_widget", missing);
  if (step.nodes.includes(node)) step.nodes.push(heir);
  if (row.name !== name)
    step.result.adjusted.push(`${nameOf(vertex)} calls its new row ${row.name}.`);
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

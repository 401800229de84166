import type { LGraphNode, LWidget } from "../comfy.js";
import { isRecord } from "./json.js";
import { byUniqueName } from "./names.js";

export const PRIMITIVE = "PrimitiveNode";

/** One that a pack draws itself holds no value, and is called a button or was given a click handler. */
function isButton(widget: LWidget): boolean {
  if (widget.type === "button") return true;
  if (!widget.mouse || widget.value) return false;
  return [widget.type, ...Object.keys(widget)].some((name) =>
    /button$|click(callback|handler)/i.test(name),
  );
}

/** The frontend adds one when a node first has a picture or a video to show, and never removes it. */
export function isPreview({ name }: LWidget): boolean {
  return name === "video-preview" || String(name).startsWith("$$");
}

/** Buttons, labels and previews hold nothing of the person's. */
function holdsValue(widget: LWidget): boolean {
  return !isButton(widget) && widget.type !== "shim" && !isPreview(widget);
}

export function buttonsOf(node: LGraphNode | undefined): Map<string, LWidget> {
  return byUniqueName(node?.widgets?.filter(isButton) ?? []);
}

/**
 * Whether its widgets are neither saved nor sent. Such a node is a control panel: it works on other
 * nodes, and its script reads its values off them again.
 */
export function isPanel(node: LGraphNode | undefined): boolean {
  return !!node?.isVirtualNode && !node.serialize_widgets && !node.subgraph;
}

/** The widgets that count up from one stem, such as `lora_1`, and hold objects. */
export function rowsOf(node: LGraphNode, stem: string): LWidget[] {
  return (node.widgets ?? []).filter(({ name, value }) => stemOf(name) === stem && isRecord(value));
}

/** What comes before the number that ends a name. */
export function stemOf(name: string): string | undefined {
  return /^(.*\D)\d+$/.exec(name)?.[1];
}

export function widgetsOf(node: LGraphNode | undefined): Map<string, LWidget> {
  const widgets = node?.widgets?.filter(holdsValue) ?? [];
  const controls = new Set(widgets.map(controlOf));
  // The frontend's names for these two depend on its version, and on whether a node was loaded.
  return byUniqueName(widgets, (widget) => {
    if (controls.has(widget)) return "control_after_generate";
    if (node?.type === PRIMITIVE && widget === widgets[0]) return "value";
    return unnumbered(widget.name);
  });
}

/** The frontend numbers a widget that ever met a namesake, so a node that is loaded counts anew. */
export function unnumbered(name: string): string {
  return String(name).replace(/#\d+$/, "");
}

/** The widget that says how a seed changes from run to run. */
export function controlOf(widget: LWidget | undefined): LWidget | undefined {
  return widget?.linkedWidgets?.find((linked) => linked.afterQueued);
}

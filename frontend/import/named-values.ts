// A placeholder from a workflow in API format keeps its values by name, in a property.

import type { LGraphNode } from "../comfy.js";
import { isRecord } from "../graph/json.js";
import { widgetsOf } from "../graph/widgets.js";

const PROPERTY = "duddy_values";

/** Writes them to the widgets once the node has its type. What has no widget stays in sight. */
export function restoreNamedValues(node: LGraphNode): void {
  const values = node.properties?.[PROPERTY];
  if (node.last_serialization || !isRecord(values)) return;
  // A dynamic combo comes before its children, whose names start with its own.
  for (const name of Object.keys(values).sort()) {
    const widget = widgetsOf(node).get(name);
    if (!widget) continue;
    widget.value = values[name];
    widget.callback?.(widget.value);
    delete values[name];
  }
  if (Object.keys(values).length === 0) delete node.properties?.[PROPERTY];
}

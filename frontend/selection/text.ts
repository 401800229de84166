// The whole text of one widget. A refusal is a fixed phrase, which the server explains.

import { app } from "../comfy.js";
import { follow } from "../graph/paths.js";
import { findSecrets, REDACTED } from "../graph/secrets.js";
import { widgetsOf } from "../graph/widgets.js";
import type { NodeId, ProblemKind, Reply } from "../wire.js";
import { selectedNodes } from "./selected.js";

/** Of the one selected node, unless `id` names another. */
export function readText(id: NodeId | null, name: string): Reply {
  const vertices = id === null ? selectedNodes() : nodesAt(id);
  if (vertices.length > 1) return refusal("unknown_node", "multiple nodes selected");
  const node = vertices[0]?.node;
  if (!node) return refusal("unknown_node", id === null ? "no node selected" : "unknown node");
  const widget = widgetsOf(node).get(name);
  if (!widget) return refusal("unknown_widget", "unknown widget");
  // Whatever a snapshot cuts short must be readable, in a note or a custom editor too.
  if (widget.type === "combo" || typeof widget.value !== "string") {
    return refusal("invalid_value", "widget is not text-like");
  }
  return { answer: "text", text: findSecrets(app.rootGraph)(widget) ? REDACTED : widget.value };
}

function nodesAt(id: NodeId) {
  const { found, missing } = follow(id.split(":"));
  return missing ? [] : found.slice(-1);
}

function refusal(kind: ProblemKind, message: string): Reply {
  return { answer: "failed", failure: { kind, message } };
}

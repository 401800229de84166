// The things that undo and the steps speak of: in English for the agent, and as facts for the toast.

import type { LGraph } from "../comfy.js";
import type { LinkFact } from "../graph/links.js";
import { pathOf } from "../graph/vertex.js";
import { type FactKey, parseKey } from "../journal/facts.js";
import { sightingOf } from "../journal/ledger.js";
import type { NodeLabel, Thing } from "../wire.js";

export interface Named {
  what: string;
  thing: Thing;
}

/** `node.id` is the one within `graph`. */
export function labelIn(graph: LGraph, { id, title, type }: NodeLabel): NodeLabel {
  return { id: pathOf(graph, id), title, type };
}

export function namedNode(node: NodeLabel): Named {
  return { what: `${node.title} #${node.id}`, thing: { kind: "node", node } };
}

export function namedDeletion(node: NodeLabel): Named {
  return { what: `The deletion of ${namedNode(node).what}`, thing: { kind: "deletion", node } };
}

export function namedFact(key: FactKey, node: NodeLabel): Named {
  const { kind, name } = parseKey(key);
  const of = `of ${namedNode(node).what}`;
  switch (kind) {
    case "property":
      return {
        what: `The ${name === "pos" ? "position" : name} ${of}`,
        thing: { kind, node, name },
      };
    case "setting":
      return { what: `The property ${name} ${of}`, thing: { kind, node, name } };
    case "sockets":
      return { what: `The ${name} ${of}`, thing: { kind, node } };
    default:
      return { what: `${name} ${of}`, thing: { kind: "widget", node, name } };
  }
}

export function namedInput(node: NodeLabel, name: string): Named {
  const what = `The link into ${name || "the input"} of ${namedNode(node).what}`;
  return { what, thing: { kind: "input", node, name } };
}

export function namedLink(graph: LGraph, { to }: LinkFact): Named {
  const { title = "node", type = "" } = sightingOf(graph, to.id) ?? {};
  return namedInput(labelIn(graph, { id: to.id, title, type }), to.name);
}

export function namedGroup(title: unknown): Named {
  return { what: `The group "${title}"`, thing: { kind: "group", title: String(title) } };
}

// What the person does to a node beyond a plan's reach: widgets that they add, its `properties`, and
// the state that its script saves beside those.
//
// Scripts change these too, when a node is new, is loaded or has run. So a node is watched only from
// the moment that the person reaches for it, until the next load, run result, step or undo.

import { app, type LGraphNode, LiteGraph } from "../comfy.js";
import { ownStateOf } from "../edit/saved.js";
import { sameJson, toJson } from "../graph/json.js";
import { isScripted, type Vertex, vertexOf } from "../graph/vertex.js";
import { widgetsOf } from "../graph/widgets.js";
import { birthAt } from "../hooks/births.js";
import { remember } from "../hooks/memory.js";
import { activeHandle, beforeLoad } from "../hooks/workflow.js";
import type { JsonValue } from "../wire.js";

type Field = `${"widget" | "setting"}:${string}` | "state";
type Fields = Map<Field, JsonValue | undefined>;
/** The fields that the person changed, each with what it held before, if it was there. */
type Edits = Partial<Record<Field, { old?: JsonValue }>>;

const NODES_KEPT = 500;

const edits: Map<string, Edits> = new Map(
  remember("handiwork", { save: (room) => (room > 0 ? [...edits].slice(-NODES_KEPT) : []) }),
);
const watched = new Map<LGraphNode, { identity: string; before: Fields }>();
/** A menu that a node opens acts on it, though it may not be selected. */
let lastPressed: LGraphNode | undefined;

export function watchHandiwork(): void {
  beforeLoad(() => {
    settleHandiwork();
    lastPressed = undefined;
  });
}

/** Call before an act of the person's takes effect. */
export function noticeAct(event: Event): void {
  if (event.type === "beforeunload") {
    settleHandiwork();
    return;
  }
  const { canvas } = app;
  if (!canvas?.graph) return;
  if (event instanceof PointerEvent) {
    const [x, y] = canvas.convertEventToCanvasOffset(event);
    lastPressed = canvas.graph.getNodeOnPos(x, y) ?? lastPressed;
  }
  for (const node of [lastPressed, ...canvas.selectedItems]) {
    if (!(node instanceof LiteGraph.LGraphNode) || !node.graph || watched.has(node)) continue;
    watched.set(node, { identity: identityOf(vertexOf(node.graph, node)), before: fieldsOf(node) });
  }
}

/** What has changed so far is the person's doing. What changes next is not, until they act again. */
export function settleHandiwork(): void {
  for (const [node, { identity, before }] of watched) {
    for (const [field, now] of fieldsOf(node)) {
      const old = before.get(field);
      if (!sameJson(now, old)) edits.set(identity, { [field]: { old }, ...edits.get(identity) });
    }
  }
  watched.clear();
}

/** The fields that the person changed and has not changed back. */
export function handiworkOn(vertex: Vertex): Field[] {
  settleHandiwork();
  const edited = edits.get(identityOf(vertex));
  if (!edited || !vertex.node) return [];
  return [...fieldsOf(vertex.node)].flatMap(([field, now]) => {
    const edit = edited[field];
    return edit && !sameJson(now, edit.old) ? [field] : [];
  });
}

/** What is settled of the workflow that is shown, by node. */
export function shownHandiwork(): [string, Edits][] {
  const prefix = `${activeHandle()}/`;
  const here = [...edits].filter(([identity]) => identity.startsWith(prefix));
  return here.map(([identity, edited]) => [identity.slice(prefix.length), edited]);
}

export function adoptHandiwork(handiwork: [string, Edits][]): void {
  for (const [node, edited] of handiwork) edits.set(`${activeHandle()}/${node}`, edited);
}

export function identityOf({ key }: Vertex): string {
  return `${activeHandle()}/${key}/${birthAt(key)}`;
}

function fieldsOf(node: LGraphNode): Fields {
  const fields: Fields = new Map();
  for (const [name, { value }] of widgetsOf(node)) fields.set(`widget:${name}`, toJson(value));
  for (const [name, value] of Object.entries(node.properties ?? {})) {
    fields.set(`setting:${name}`, toJson(value));
  }
  if (isScripted(node)) fields.set("state", toJson(ownStateOf(node.serialize())));
  return fields;
}

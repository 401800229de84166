// The shapes that a pack's node type has had while this tab was open.
//
// ComfyUI saves values and outputs by position. Once a type has gained a widget, loading an older
// node would shift them, and Ctrl+Z, a switch of tabs and F5 all load. So such a node goes by names.

import { app, type LGraphNode, LiteGraph, type NodeClass, type SavedNode } from "../comfy.js";
import { isRecord } from "../graph/json.js";
import { byUniqueName } from "../graph/names.js";
import { intercept } from "../hooks/intercept.js";
import { remember } from "../hooks/memory.js";
import { shadowed } from "../hooks/shadow.js";

const MOST_VERSIONS = 20;

/** Of each type that has changed: the inputs that any version of it has declared. */
const declared: Map<string, string[]> = new Map(remember("types", { save: () => [...declared] }));
/** Newest first. */
const formers = new Map<string, NodeClass[]>();
const shapes = new WeakMap<NodeClass, string>();
/** The class of the node that `update_node` is making anew. */
let retired: NodeClass | undefined;

function inputsOf({ nodeData }: NodeClass): [string, unknown][] {
  return Object.entries({ ...nodeData?.input?.required, ...nodeData?.input?.optional });
}

/** All that a node takes from its type as it is made. Lists of files and options are refreshed in place. */
function shapeOf(type: NodeClass): string {
  const { output, output_name } = type.nodeData ?? {};
  const withoutLists = ([name, spec]: [string, unknown]) => {
    const [kind, options] = Array.isArray(spec) ? spec : [];
    if (Array.isArray(kind) || kind === "COMBO") return [name];
    return [name, kind, { ...options, tooltip: undefined, default: undefined }];
  };
  const shape =
    shapes.get(type) ?? JSON.stringify([inputsOf(type).map(withoutLists), output, output_name]);
  shapes.set(type, shape);
  return shape;
}

export function anyTypeHasChanged(): boolean {
  return formers.size > 0;
}

export function isOutdated(node: LGraphNode): boolean {
  const current = formers.has(node.type) && LiteGraph.registered_node_types[node.type];
  return !!current && shapeOf(node.constructor) !== shapeOf(current);
}

/** The class that a node was saved from, so that undo brings it back with the shape it had. */
function classOf(saved: SavedNode): NodeClass | undefined {
  const current = LiteGraph.registered_node_types[saved.type];
  const older = retired ? undefined : formers.get(saved.type);
  if (!older) return current;
  const had = new Set([
    ...(saved.inputs ?? []).map(({ name }) => name),
    ...Object.keys(saved.widgets_values_named ?? {}),
  ]);
  const fits = (type: NodeClass | undefined) => {
    const has = new Set(type && inputsOf(type).map(([name]) => name));
    const outputs = type?.nodeData?.output_name ?? [];
    return (
      declared.get(saved.type)?.every((name) => has.has(name) === had.has(name)) &&
      outputs.every((name, at) => saved.outputs?.[at]?.name === name) &&
      !saved.outputs?.slice(outputs.length).some(({ name }) => isOutputOf(older, name))
    );
  };
  return [current, ...older].find(fits) ?? current;
}

export function isOfOtherVersion(saved: SavedNode, node: LGraphNode): boolean {
  const type = formers.has(saved.type) && classOf(saved);
  return !!type && shapeOf(type) !== shapeOf(node.constructor);
}

function isOutputOf(types: NodeClass[], name: string): boolean {
  return types.some(({ nodeData }) => nodeData?.output_name?.includes(name));
}

export function createAsSaved(saved: SavedNode): LGraphNode | null {
  const create = () => LiteGraph.createNode(saved.type);
  if (!formers.has(saved.type)) return create();
  return shadowed(LiteGraph.registered_node_types, { [saved.type]: classOf(saved) }, create);
}

/** While `load` runs, a saved form of `node` gets the current shape, and loses what has no place in it. */
export function renewing<T>(node: LGraphNode, load: () => T): T {
  retired = node.constructor;
  try {
    return load();
  } finally {
    retired = undefined;
  }
}

intercept(app, "registerNodeDef", async (register, _app, type) => {
  const old = LiteGraph.registered_node_types[type];
  await register();
  const now = LiteGraph.registered_node_types[type];
  if (!now?.nodeData?.python_module?.startsWith("custom_nodes")) return;
  if (old?.nodeData && shapeOf(old) !== shapeOf(now)) {
    formers.set(type, [old, ...(formers.get(type) ?? [])].slice(0, MOST_VERSIONS));
    const names = [old, now].flatMap(inputsOf).map(([name]) => name);
    declared.set(type, [...new Set([...(declared.get(type) ?? []), ...names])]);
  }
  if (!declared.has(type) || !now.prototype) return;
  intercept(now.prototype, "configure", (configure, node, saved) => {
    const names = new Set(declared.get(type));
    sortValues(saved, node, names);
    sortOutputs(saved, node);
    const isGone = (name: string) => names.has(name) && !node.inputs.some((it) => it.name === name);
    saved.inputs &&= saved.inputs.filter(({ name, link }) => link != null || !isGone(name));
    return configure();
  });
});

/** Each widget's value, followed by those of the widgets that come and go with it. */
function runsOf(values: [string, unknown][]): Map<string, unknown[]> {
  const runs = new Map<string, unknown[]>();
  let leader: string | undefined;
  for (const [name, value] of values) {
    const follows = name.startsWith(`${leader}.`) || /^control_(after_generate|filter)/.test(name);
    if (!follows || leader === undefined) leader = name;
    runs.set(leader, [...(runs.get(leader) ?? []), value]);
  }
  return runs;
}

function sortValues(saved: SavedNode, blank: LGraphNode, names: Set<string>): void {
  const { widgets_values: values, widgets_values_named: named } = saved;
  if (!Array.isArray(values) || !isRecord(named)) return;
  const widgets = (blank.widgets ?? []).filter(({ serialize }) => serialize !== false);
  const had = runsOf(Object.entries(named));
  const has = runsOf(widgets.map(({ name, value }) => [name, value]));
  const isSameKind = (a: unknown, b: unknown) => a == null || b == null || typeof a === typeof b;
  const [before, after] = [had, has].map((runs) => [...runs.keys()].filter((it) => names.has(it)));
  const isInPlace = (name: string, at: number) =>
    before?.[at] === name && isSameKind(had.get(name)?.[0], has.get(name)?.[0]);
  if (before?.length === after?.length && after?.every(isInPlace)) return;

  // Where a widget may only have been renamed, ComfyUI's own loading is the best guess.
  const formerName = (name: string) => {
    const old = before?.length === after?.length && before?.[after?.indexOf(name) ?? -1];
    return old && !has.has(old) && !retired ? old : name;
  };
  const sorted = [...has].flatMap(([name, first]) => {
    const run = had.get(name) ?? had.get(formerName(name));
    if (!run || !isSameKind(run[0], first[0])) return first;
    const hasChildren = widgets.some((it) => it.name.startsWith(`${name}.`));
    return hasChildren ? run : first.map((value, at) => (at < run.length ? run[at] : value));
  });
  const rows = [...had].filter(([name]) => !has.has(name) && !names.has(name));
  saved.widgets_values = [...sorted, ...rows.flatMap(([, run]) => run)];
}

function sortOutputs(saved: SavedNode, blank: LGraphNode): void {
  const [had, has] = [byUniqueName(saved.outputs ?? []), byUniqueName(blank.outputs)];
  const others = [...had].filter(([name]) => !has.has(name));
  const isRenamed = had.size === has.size && !retired;
  const sorted = [...has].map(([key, { name, type }]) => {
    const heir = had.get(key) ?? (isRenamed ? others.shift()?.[1] : undefined);
    return heir ?? { name, type, links: null };
  });
  // A script's own outputs stay, and so does one that a link still hangs on.
  const isGone = (name: string) => !!retired && isOutputOf([retired], name);
  saved.outputs = [...sorted, ...others.map(([, it]) => it).filter(({ name }) => !isGone(name))];
  saved.outputs.forEach(({ links }, index) => {
    for (const link of (links ?? []).map((id) => blank.graph?.getLink(id))) {
      const isOurs = String(link?.origin_id) === String(blank.id);
      if (link && isOurs && link.origin_slot !== index) link.origin_slot = index;
    }
  });
}

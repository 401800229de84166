// Makes a node where nobody sees it, to tell the server what its script makes of it.

import { type LGraph, type LGraphNode, LiteGraph } from "../comfy.js";
import { loadNode, saveNode } from "../edit/saved.js";
import { writeWidget } from "../edit/widgets.js";
import { toJson } from "../graph/json.js";
import { follow } from "../graph/paths.js";
import { pageTypes, readVertex, secretKeeper } from "../graph/read.js";
import { findSecrets } from "../graph/secrets.js";
import { vertexOf } from "../graph/vertex.js";
import { isPanel, widgetsOf } from "../graph/widgets.js";
import { exclusively } from "../hooks/exclusive.js";
import { settled } from "../hooks/settle.js";
import { finishTimers } from "../hooks/timers.js";
import type { Link } from "../link.js";
import { learnTypes } from "../steps/ops/create.js";
import { leavingNoTrace } from "../steps/traceless.js";
import { renewing } from "../types/versions.js";
import type { Limits, Recipe, Specimen } from "../wire.js";
import { asAppGraph } from "./scratch.js";

/** A script's timer may look its node up on the canvas by id, and must find none. */
const FIRST_ID = 1e9;
const MOST_OPTIONS = 200;

/** Of new nodes with nothing set, by their class, which is replaced when a type is. */
const plain = new WeakMap<object, Specimen | null>();

export function showSpecimens(link: Link): void {
  link.answer("specimens", async ({ recipes }) => {
    const wanted =
      recipes ??
      pageTypes().map(
        (node_type): Recipe => ({ node_type, like: null, values: [], renewed: false }),
      );
    await learnTypes(wanted.map(({ node_type }) => node_type));
    const specimens: (Specimen | null)[] = [];
    for (const recipe of wanted) specimens.push(await specimenOf(recipe));
    return { answer: "specimens", specimens };
  });
}

async function specimenOf(recipe: Recipe): Promise<Specimen | null> {
  const type = LiteGraph.registered_node_types[recipe.node_type];
  const isPlain = recipe.like === null && recipe.values.length === 0;
  if (!type) return null;
  if (isPlain && plain.has(type)) return plain.get(type) ?? null;
  const specimen = await examine(recipe, read);
  if (isPlain) plain.set(type, specimen);
  return specimen;
}

type Look<T> = (graph: LGraph, node: LGraphNode) => T;

/** Makes the node, looks at it, and removes it. Null if it cannot be made. */
export function examine<T>(recipe: Recipe, look: Look<T>): Promise<T | null> {
  return exclusively(() => leavingNoTrace(() => make(recipe, look)));
}

async function make<T>(recipe: Recipe, look: Look<T>): Promise<T | null> {
  const graph = new LiteGraph.LGraph();
  graph.id = LiteGraph.uuidv4();
  graph.state.lastNodeId = FIRST_ID;
  const act = <Made>(edit: () => Made) => asAppGraph(graph, () => settled(edit));
  const original =
    recipe.like === null ? undefined : follow(recipe.like.split(":")).found.at(-1)?.node;
  // This also makes the original's secrets known by their text.
  if (original?.graph) findSecrets(original.graph.rootGraph);
  try {
    const saved = original && saveNode(original);
    const add = () => (saved ? loadNode(graph, saved) : addNew(graph, recipe.node_type));
    const node = act(() => (original && recipe.renewed ? renewing(original, add) : add()));
    await finishTimers();
    for (const [name, value] of isPanel(node) ? [] : recipe.values) {
      const widget = widgetsOf(node).get(name);
      if (widget) act(() => writeWidget(node, widget, value));
      await finishTimers();
    }
    return look(graph, node);
  } catch (error) {
    console.error(`Duddy: no ${recipe.node_type} node could be made to look at.`, error);
    return null;
  } finally {
    try {
      act(() => graph.clear());
    } catch (error) {
      console.error(`Duddy: a ${recipe.node_type} node did not go quietly.`, error);
    }
  }
}

function addNew(graph: LGraph, type: string): LGraphNode {
  const node = LiteGraph.createNode(type);
  if (!node) throw new Error("Its class makes no node.");
  graph.add(node);
  return node;
}

function read(graph: LGraph, node: LGraphNode): Specimen {
  const { category, description, desc } = node.constructor;
  const limits = [...widgetsOf(node)].map(([widget, { options }]): Limits => {
    const { min, max, step2, values } = options ?? {};
    const number = (it: unknown) => (Number.isFinite(it) ? Number(it) : null);
    const listed = Array.isArray(values)
      ? values.slice(0, MOST_OPTIONS).map((it) => toJson(it) ?? null)
      : [];
    return { widget, min: number(min), max: number(max), step: number(step2), options: listed };
  });
  return {
    node: readVertex(vertexOf(graph, node), "", secretKeeper(findSecrets(graph))),
    category: String(category ?? ""),
    description: String(description ?? desc ?? ""),
    limits,
  };
}

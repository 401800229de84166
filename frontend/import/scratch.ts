// Loads a workflow into a graph that nobody sees, and leaves no trace of it.

import {
  app,
  type LGraph,
  type LGraphNode,
  LiteGraph,
  type LWidget,
  type Pair,
  storeCalled,
} from "../comfy.js";
import { announceLoaded } from "../edit/saved.js";
import { toJson } from "../graph/json.js";
import { asSubgraph } from "../graph/vertex.js";
import { controlOf } from "../graph/widgets.js";
import { intercept } from "../hooks/intercept.js";
import { settled } from "../hooks/settle.js";
import { shadowed } from "../hooks/shadow.js";
import { hurryTimers, timerMark } from "../hooks/timers.js";
import { convertGroupNodes } from "./group-nodes.js";
import type { SavedWorkflow } from "./saved.js";

/** What the frontend's own loading uses of a root graph. */
interface RootGraph extends LGraph {
  events: EventTarget;
  onConfigure?: (() => void) | undefined;
  configure(saved: SavedWorkflow): void;
}

interface NodeLibrary {
  nodeDefsByName: Record<string, unknown>;
  addNodeDef(definition: object): void;
}

const VUE_SCALE = 1.2;
/** The types whose seed control was once on or off. */
const HAD_SWITCH = new Set(["KSampler", "KSamplerAdvanced", "PrimitiveNode"]);

/** While a workflow loads: what each widget held before its node got the saved values. */
let firstValues: Map<LWidget, unknown> | undefined;

intercept(LiteGraph.LGraph.prototype, "add", (add, _graph, item) => {
  const added = add();
  if (firstValues && "widgets" in item && !item.subgraph) {
    for (const widget of item.widgets ?? []) firstValues.set(widget, toJson(widget.value));
  }
  return added;
});

/** `saved` must share no id with an open workflow. */
export function withScratchGraph<T>(
  saved: SavedWorkflow,
  read: (graph: LGraph, firstValues: Map<LWidget, unknown>) => T,
): T {
  const live = app.rootGraph as RootGraph;
  const graph = new LiteGraph.LGraph() as RootGraph;
  const types: string[] = [];
  // The frontend registers a subgraph's node type when it hears of it on the live graph.
  graph.events.addEventListener("subgraph-created", (event) => {
    const { detail } = event as CustomEvent<{ subgraph: LGraph }>;
    types.push(detail.subgraph.id);
    live.events.dispatchEvent(new CustomEvent(event.type, { detail }));
  });
  graph.onConfigure = () => {
    for (const node of nodesOf(graph)) node.onGraphConfigured?.();
    for (const node of nodesOf(graph)) node.onAfterGraphConfigured?.();
  };

  const values = new Map<LWidget, unknown>();
  const mark = timerMark();
  const load = () => {
    try {
      settled(() => graph.configure(saved));
      correctScale(graph);
      for (const node of nodesOf(graph)) {
        mend(node);
        announceLoaded(node);
      }
      settled(() => convertGroupNodes(graph));
      hurryTimers(mark);
      return read(graph, values);
    } finally {
      settled(() => graph.clear());
      // Later, a timer would take the person's nodes and links for those of the same ids.
      hurryTimers(mark);
    }
  };
  firstValues = values;
  try {
    // The node search would keep an entry for each subgraph.
    return shadowed(nodeLibrary() ?? {}, { addNodeDef: () => {} }, () => asAppGraph(graph, load));
  } finally {
    firstValues = undefined;
    for (const type of types) delete LiteGraph.registered_node_types[type];
  }
}

/** Nodes' scripts look for their neighbours and their values in the app's graph. */
export function asAppGraph<T>(graph: LGraph, act: () => T): T {
  return shadowed(app, { graph, rootGraph: graph, rootGraphOrUndefined: graph }, act);
}

function nodesOf(root: LGraph): LGraphNode[] {
  return [root, ...root.subgraphs.values()].flatMap((graph) => graph.nodes);
}

/** The store behind the node search. */
export function nodeLibrary(): NodeLibrary | undefined {
  return storeCalled("nodeDef");
}

/** Some frontends saved a layout of Vue nodes a fifth larger, which loading takes back. */
function correctScale(root: LGraph): void {
  const savedBy = root.extra.workflowRendererVersion;
  for (const graph of [root, ...root.subgraphs.values()]) {
    if ((graph.extra.workflowRendererVersion ?? savedBy) !== "Vue") continue;
    const { inputNode, outputNode } = asSubgraph(graph) ?? {};
    const smaller = ([x, y]: Pair): Pair => [x / VUE_SCALE, y / VUE_SCALE];
    for (const item of [...graph.nodes, ...graph.groups, inputNode, outputNode]) {
      if (item) Object.assign(item, { pos: smaller(item.pos), size: smaller(item.size) });
    }
    for (const dot of graph.reroutes.values()) dot.pos = smaller(dot.pos);
    graph.extra.workflowRendererVersion = "Vue-corrected";
  }
}

/** What ComfyUI does to each node after loading, for files from older versions. */
function mend(node: LGraphNode): void {
  const [width, height] = node.computeSize();
  node.setSize([Math.max(node.size[0], width), Math.max(node.size[1], height)]);
  for (const widget of node.widgets ?? []) {
    const { name, value, options } = widget;
    const control = HAD_SWITCH.has(node.type) ? controlOf(widget) : undefined;
    if (typeof control?.value === "boolean") control.value = control.value ? "randomize" : "fixed";
    if (node.type.startsWith("KSampler") && name === "sampler_name" && typeof value === "string") {
      widget.value = value.replace(/^sample_/, "");
    }
    if (widget.type === "combo" && value == null && Array.isArray(options?.values)) {
      if (options.values.length > 0) widget.value = options.values[0];
    }
  }
}

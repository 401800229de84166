// Keeps the page's node types those of ComfyUI, through its restarts and the reloads of packs.

import { api, app, LiteGraph, type NodeDefinition, tracker } from "../comfy.js";
import { sameJson } from "../graph/json.js";
import { walk } from "../graph/read.js";
import { exclusively } from "../hooks/exclusive.js";
import { intercept } from "../hooks/intercept.js";
import { loadedWorkflow } from "../hooks/workflow.js";
import { nodeLibrary } from "../import/scratch.js";
import type { Link } from "../link.js";
import { yieldHistory } from "../undo/history.js";

/** Nothing stands for a type that is gone. */
type News = Map<string, NodeDefinition | undefined>;

const COMPARED = ["input", "output", "output_name", "output_node", "display_name"] as const;

/** The types that came from ComfyUI, as opposed to a script. */
const served = new Set<string>();

intercept(app, "getNodeDefs", async (get) => {
  const definitions = await get();
  for (const type of Object.keys(definitions)) served.add(type);
  return definitions;
});

export function followTypes(link: Link): void {
  let known: number | undefined;
  // Whatever the server asks next waits behind this.
  const catchUp = (stamp: number, fetch: () => Promise<News>) => {
    known = stamp;
    exclusively(async () => adopt(await fetch())).catch((error) => {
      known = Number.NaN;
      console.error("Duddy: the node types could not be brought up to date.", error);
    });
  };
  link.on("registered", ({ types_stamp }) => {
    known ??= types_stamp;
    if (known !== types_stamp) catchUp(types_stamp, allNews);
  });
  link.on("types", ({ names, stamp }) => catchUp(stamp, () => newsOf(names)));
}

async function allNews(): Promise<News> {
  const definitions = new Map(Object.entries(await app.getNodeDefs()));
  const isNews = (type: string) => {
    const [known, now] = [LiteGraph.registered_node_types[type]?.nodeData, definitions.get(type)];
    return COMPARED.some((field) => !sameJson(known?.[field] || null, now?.[field] || null));
  };
  return new Map([...served].filter(isNews).map((type) => [type, definitions.get(type)]));
}

async function newsOf(types: string[]): Promise<News> {
  const fetch = async (type: string) => {
    const response = await api.fetchApi(`/object_info/${encodeURIComponent(type)}`);
    return [
      type,
      new Map(Object.entries<NodeDefinition>(await response.json())).get(type),
    ] as const;
  };
  return new Map(await Promise.all(types.map(fetch)));
}

async function adopt(news: News): Promise<void> {
  await loadedWorkflow();
  for (const [type, definition] of news) {
    if (definition) {
      served.add(type);
      await app.registerNodeDef(type, definition);
      nodeLibrary()?.addNodeDef(definition);
    } else if (served.delete(type) && Object.hasOwn(LiteGraph.registered_node_types, type)) {
      LiteGraph.unregisterNodeType(type);
      delete nodeLibrary()?.nodeDefsByName[type];
    }
  }
  let hasAwaitedOne = false;
  walk(app.rootGraph, ({ node }) => {
    const definition = news.get(node?.last_serialization?.type ?? node?.type ?? "");
    if (!node || !definition) return;
    hasAwaitedOne ||= !!node.last_serialization;
    const inputs = { ...definition.input?.required, ...definition.input?.optional };
    for (const { name, options } of node.widgets ?? []) {
      const [kind, more] = Array.isArray(inputs[name]) ? inputs[name] : [];
      const values = kind === "COMBO" ? more?.options : kind;
      if (Array.isArray(values) && Array.isArray(options?.values)) options.values = values;
    }
  });
  if (hasAwaitedOne) await loadAgain();
}

/** Only ComfyUI's own loading turns placeholders into nodes and takes back its warnings of them. */
async function loadAgain(): Promise<void> {
  const [tab, history] = [app.extensionManager.workflow.activeWorkflow, tracker()];
  if (!tab || !history) return;
  yieldHistory();
  history.captureCanvasState();
  const { initialState } = history;
  await app.loadGraphData(history.activeState, false, false, tab);
  history.initialState = initialState;
}

// Nodes, widgets and sockets as the canvas names them. In English those are the server's names.

import { app, type LGraphNode, LiteGraph } from "../comfy.js";
import { follow } from "../graph/paths.js";
import { widgetsOf } from "../graph/widgets.js";
import type { NodeLabel } from "../wire.js";

/** ComfyUI's translations, which it gives a node's widgets and sockets as it makes them. */
interface Translations {
  $te(key: string): boolean;
  $t(key: string): string;
}

type VueRoot = Element & { __vue_app__?: { config: { globalProperties: Partial<Translations> } } };

function isTranslated(): boolean {
  return !(app.extensionManager.setting.get<string>("Comfy.Locale") ?? "en").startsWith("en");
}

function translated(...path: (string | number)[]): string | undefined {
  const root = document.querySelector<VueRoot>("#vue-app");
  const { $te, $t } = root?.__vue_app__?.config.globalProperties ?? {};
  const key = path.map((segment) => String(segment).replaceAll(".", "_")).join(".");
  return $te?.(key) ? $t?.(key) : undefined;
}

/** The node of the shown workflow that the label stands for. */
export function liveNode({ id, type }: NodeLabel): LGraphNode | undefined {
  const { found, missing } = follow(id.split(":"));
  const node = missing ? undefined : found.at(-1)?.node;
  return node?.type === type ? node : undefined;
}

export function titleOf({ title, type, untitled }: NodeLabel): string {
  const isTypes = untitled && (title === type || isTranslated());
  return (isTypes && LiteGraph.registered_node_types[type]?.title) || title;
}

/** A node that the plan makes has no number yet. */
export function numberOf({ id }: NodeLabel): string {
  return id.includes("+") ? "" : ` #${id}`;
}

export function nodeName(node: NodeLabel): string {
  return titleOf(node) + numberOf(node);
}

/** Of a widget or an input. */
export function inputName(node: NodeLabel, name: string): string {
  if (!isTranslated()) return name;
  const own = widgetsOf(liveNode(node)).get(name)?.label;
  return own || translated("nodeDefs", node.type, "inputs", name, "name") || name;
}

export function outputName(node: NodeLabel, name: string, index: number): string {
  if (!isTranslated()) return name;
  const own = translated("nodeDefs", node.type, "outputs", index, "name");
  return own ?? translated("dataTypes", name) ?? name;
}

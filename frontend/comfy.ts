// ComfyUI's frontend as Duddy sees it: only what every supported version offers.

import type {
  LGraph,
  LGraphCanvas,
  LGraphNode,
  LiteGraphGlobal,
  NodeDefinition,
} from "./graph/litegraph.js";

export type * from "./graph/litegraph.js";

/** ComfyUI's Ctrl+Z history of one workflow tab. Its states are whole serialized graphs. */
export interface ChangeTracker {
  activeState: { id?: string };
  /** As it was opened or last saved. */
  initialState: object;
  undoQueue: object[];
  redoQueue: object[];
  _restoringState: boolean;
  captureCanvasState(): void;
  constructor: { graphEqual(a: object, b: object): boolean };
}

/** A workflow tab. The object stays the same through saving, renaming and Ctrl+Z. */
export interface ComfyWorkflow {
  path: string;
  filename: string;
  /** Absent on a tab that was restored and has not been shown since. */
  changeTracker: ChangeTracker | null;
  isModified: boolean;
  size: number;
  load(): Promise<unknown>;
  unload(): void;
  /** From 1.62 on, each tab has a root graph of its own. */
  graph?: LGraph | null;
}

export interface ComfySetting {
  id: string;
  name: string;
  type: "boolean" | "combo" | "text" | "number" | "hidden";
  defaultValue: unknown;
  category?: string[];
  tooltip?: string;
  options?: (string | { text: string; value: string })[];
  onChange?(value: unknown, old: unknown): void;
}

export interface ComfyCommand {
  id: string;
  label?: string;
  icon?: string;
  function(): unknown;
}

export interface ComfyKeybinding {
  commandId: string;
  combo: { key: string; ctrl?: boolean; alt?: boolean; shift?: boolean };
}

export interface ComfyExtension {
  name: string;
  settings?: ComfySetting[];
  commands?: ComfyCommand[];
  keybindings?: ComfyKeybinding[];
  menuCommands?: { path: string[]; commands: string[] }[];
  init?(): unknown;
  /** Runs before the first graph loads. */
  setup?(): unknown;
  nodeCreated?(node: LGraphNode): void;
  loadedGraphNode?(node: LGraphNode, app: ComfyApp): unknown;
  beforeConfigureGraph?(saved: object, missingTypes: unknown[]): unknown;
  afterConfigureGraph?(missingTypes: unknown[]): unknown;
  afterLoadGraph?(): unknown;
}

export interface SidebarTab {
  id: string;
  title: string;
  icon: string;
  tooltip?: string;
  type: "custom";
  render(container: HTMLElement): void;
  destroy?(): void;
}

export interface ExtensionManager {
  spinner: boolean;
  workflow: {
    activeWorkflow: ComfyWorkflow | null;
    openWorkflows: ComfyWorkflow[];
    syncWorkflows(): Promise<unknown>;
    getWorkflowByPath(path: string): ComfyWorkflow | null;
    createTemporary(name: string, state: object): ComfyWorkflow;
    openWorkflowsInBackground(paths: { left: string[]; right: string[] }): void;
    renameWorkflow(workflow: ComfyWorkflow, path: string): Promise<void>;
    saveWorkflow(workflow: ComfyWorkflow): Promise<void>;
    closeWorkflow(workflow: ComfyWorkflow): Promise<void>;
    $onAction(
      heard: (call: { name: string; after(done: () => void): void }) => void,
      detached: boolean,
    ): () => void;
    $subscribe(changed: () => void, options?: { detached: boolean }): () => void;
  };
  queueSettings: { mode: string; batchCount: number };
  setting: {
    get<T = unknown>(id: string): T | undefined;
    set(id: string, value: unknown): unknown;
  };
  command: { execute(id: string): Promise<void> };
  registerSidebarTab(tab: SidebarTab): void;
}

export interface QueueOptions {
  intent?: { trigger_source?: string };
}

export interface PromptError {
  message?: string;
  details?: string;
  extra_info?: { input_name?: string; node_id?: string; class_type?: string };
}

/** ComfyUI's answer to a run, whether it queued all of it, a part or nothing. */
export interface PromptResponse {
  prompt_id?: string;
  error?: PromptError | string;
  node_errors?: Record<string, { class_type?: string; errors?: PromptError[] }>;
}

export interface ComfyApp {
  rootGraph: LGraph;
  menu: { element: HTMLElement };
  /** Sends `<id>.change` for each setting. */
  ui: { settings: EventTarget; autoQueueEnabled?: boolean };
  canvas: LGraphCanvas;
  extensionManager: ExtensionManager;
  extensions: ComfyExtension[];
  registerExtension(extension: ComfyExtension): void;
  /** Whether litegraph is filling a graph from saved data. */
  configuringGraph: boolean;
  getNodeDefs(): Promise<Record<string, NodeDefinition>>;
  registerNodeDef(type: string, definition: unknown): Promise<void>;
  queuePrompt(
    position: number,
    count?: number,
    options?: QueueOptions | string[],
  ): Promise<boolean>;
  loadGraphData(...args: unknown[]): Promise<unknown>;
  graphToPrompt(graph?: LGraph): Promise<{ workflow: unknown; output: unknown }>;
}

export interface ComfyApi extends EventTarget {
  user?: string;
  socket: WebSocket | null;
  /** The address of a route, behind whatever path prefix ComfyUI is served under. */
  apiURL(route: string): string;
  /** A refusal is thrown, with the answer in `response`. */
  queuePrompt(...args: unknown[]): Promise<PromptResponse>;
  dispatchCustomEvent(type: string, detail?: { node?: string; display_node?: string }): boolean;
  fileURL(route: string): string;
  fetchApi(route: string, options?: RequestInit): Promise<Response>;
}

interface ComfyWindow {
  comfyAPI: { app: { app: ComfyApp }; api: { api: ComfyApi } };
  LiteGraph: LiteGraphGlobal;
}

const comfy = window as unknown as ComfyWindow;

export const app: ComfyApp = comfy.comfyAPI.app.app;
export const api: ComfyApi = comfy.comfyAPI.api.api;
export const LiteGraph: LiteGraphGlobal = comfy.LiteGraph;

/** ComfyUI announces a setting just before it stores it; `listener` runs just after. */
export function onSettingChange(id: string, listener: () => void): void {
  app.ui.settings.addEventListener(`${id}.change`, () => queueMicrotask(listener));
}

/** The Ctrl+Z history of the workflow tab that is shown. */
export function tracker(): ChangeTracker | undefined {
  return app.extensionManager.workflow.activeWorkflow?.changeTracker ?? undefined;
}

/** One of the frontend's private stores. Whatever uses one must do without it too. */
export function storeCalled<T extends object>(name: string): T | undefined {
  const { _p: pinia } = app.extensionManager as { _p?: { _s?: Map<string, T> } };
  return pinia?._s?.get(name);
}

// Which workflow tab is on the canvas, and the handles that name the tabs.

import { app, type ComfyWorkflow } from "../comfy.js";
import { randomHex } from "../random.js";
import type { Workflow, WorkflowHandle } from "../wire.js";
import { intercept } from "./intercept.js";
import { remember } from "./memory.js";

let handles = new WeakMap<ComfyWorkflow, WorkflowHandle>();
let loadsUnderWay = 0;
let loads = 0;
let announced = "";
const listeners: ((workflow: Workflow) => void)[] = [];
const loadListeners: (() => void)[] = [];
const closeListeners: ((handle: WorkflowHandle) => void)[] = [];
const waiting: (() => void)[] = [];
let wereOpen: WorkflowHandle[] = [];

/** The handles of tabs that were open before the reload and have not been shown since. */
const unclaimed = new Map(
  remember<[string, WorkflowHandle][]>("handles", {
    save: handlesByFile,
    forget() {
      handles = new WeakMap();
      unclaimed.clear();
      wereOpen = [];
      announce();
    },
  }),
);

/** The graph's own id tells a restored "Unsaved Workflow" from a new one of that name. */
function fileOf(tab: ComfyWorkflow): string {
  return `${tab.changeTracker?.activeState.id}/${tab.path}`;
}

function handlesByFile(): [string, WorkflowHandle][] {
  const open = app.extensionManager.workflow.openWorkflows.flatMap((tab) => {
    const handle = handles.get(tab);
    return handle ? [[fileOf(tab), handle] satisfies [string, WorkflowHandle]] : [];
  });
  return [...[...unclaimed].slice(-100), ...open];
}

export function setHandle(tab: ComfyWorkflow, handle: WorkflowHandle): void {
  handles.set(tab, handle);
}

export function handleOf(tab: ComfyWorkflow): WorkflowHandle {
  let handle = handles.get(tab);
  if (!handle) {
    handle = unclaimed.get(fileOf(tab)) ?? `wf-${randomHex(5)}`;
    unclaimed.delete(fileOf(tab));
    handles.set(tab, handle);
  }
  return handle;
}

/** The workflow on the canvas. There is none while a graph loads, as it does on Ctrl+Z too. */
export function shownWorkflow(): Workflow | undefined {
  const tab = app.extensionManager?.workflow.activeWorkflow;
  if (!tab?.changeTracker || loadsUnderWay > 0) return undefined;
  if (tab.graph && tab.graph !== app.rootGraph) return undefined;
  return { handle: handleOf(tab), name: tab.filename, file: fileOf(tab) };
}

/** The workflow on the canvas, once any load under way has ended. */
export async function loadedWorkflow(): Promise<Workflow> {
  for (;;) {
    const workflow = shownWorkflow();
    if (workflow) return workflow;
    await new Promise<void>((resolve) => waiting.push(resolve));
  }
}

/** The handle of the active tab, even while its graph loads. */
export function activeHandle(): WorkflowHandle | undefined {
  const tab = app.extensionManager.workflow.activeWorkflow;
  return tab ? handleOf(tab) : undefined;
}

/** Names the active tab's file alike in every browser tab. */
export function shownFile(): string {
  const tab = app.extensionManager.workflow.activeWorkflow;
  return tab ? fileOf(tab) : "";
}

/** After a reload, a tab that has yet to be shown is known only by its path. */
function openTabs(): Map<WorkflowHandle, ComfyWorkflow> {
  const byPath = new Map([...unclaimed].map(([file, it]) => [file.replace(/^[^/]*\//, ""), it]));
  const tabs = app.extensionManager.workflow.openWorkflows.flatMap((tab) => {
    const handle = tab && (handles.get(tab) ?? byPath.get(tab.path));
    return handle ? [[handle, tab] as const] : [];
  });
  return new Map(tabs);
}

/** Switches to a workflow tab. False if it was closed. */
export async function showWorkflow(handle: WorkflowHandle): Promise<boolean> {
  const tab = openTabs().get(handle);
  if (tab && !tab.changeTracker) await tab.load();
  if (!tab?.changeTracker || handleOf(tab) !== handle) return false;
  if (tab !== app.extensionManager.workflow.activeWorkflow)
    await app.loadGraphData(tab.changeTracker.activeState, true, true, tab);
  return true;
}

export function onWorkflowClosed(listener: (handle: WorkflowHandle) => void): void {
  closeListeners.push(listener);
}

function noticeClosed(): void {
  const open = openTabs();
  const closed = wereOpen.filter((handle) => !open.has(handle));
  wereOpen = [...open.keys()];
  for (const handle of closed) for (const listener of closeListeners) listener(handle);
}

/** Rises whenever a graph is loaded over the one on the canvas. */
export function loadCount(): number {
  return loads;
}

/** Calls `listener` just before a graph is loaded over the one on the canvas. */
export function beforeLoad(listener: () => void): void {
  loadListeners.push(listener);
}

/** Calls `listener` after each switch or rename, and at once if a workflow is shown. */
export function onWorkflowShown(listener: (workflow: Workflow) => void): void {
  listeners.push(listener);
  const workflow = shownWorkflow();
  if (workflow) listener(workflow);
}

function announce(): void {
  const workflow = shownWorkflow();
  if (!workflow) return;
  noticeClosed();
  for (const resolve of waiting.splice(0)) resolve();
  const key = `${workflow.handle}/${workflow.file}`;
  if (key === announced) return;
  announced = key;
  for (const listener of listeners) listener(workflow);
}

// No hook brackets a load on every frontend, and in its middle the canvas and the tab disagree.
intercept(app, "loadGraphData", async (load) => {
  for (const listener of loadListeners) listener();
  loadsUnderWay += 1;
  loads += 1;
  try {
    return await load();
  } finally {
    loadsUnderWay -= 1;
    announce();
  }
});
app.extensionManager.workflow.$subscribe(announce, { detached: true });
// The list of open tabs is no part of the state that the store announces.
app.extensionManager.workflow.$onAction(({ name, after }) => {
  if (name === "closeWorkflow" || name === "deleteWorkflow") after(noticeClosed);
}, true);

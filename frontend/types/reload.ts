// Loads the page anew for a plan, and brings back every workflow tab as it was.
//
// ComfyUI's own drafts may be switched off, lag behind or not fit its storage, so none is relied on.

import { api, app, type ComfyWorkflow, type Pair } from "../comfy.js";
import { blameLoading, checkScripts, knownFaults } from "../faults.js";
import { copyJson, sameJson } from "../graph/json.js";
import { exclusively } from "../hooks/exclusive.js";
import { remember, saveMemory } from "../hooks/memory.js";
import { dragEnd, isDragging } from "../hooks/person.js";
import { ownTimeout, sleep } from "../hooks/timers.js";
import { handleOf, loadedWorkflow, setHandle } from "../hooks/workflow.js";
import { stash, unstash } from "../journal/vault.js";
import { randomHex } from "../random.js";
import { yieldHistory } from "../undo/history.js";
import type { PlanId, Reply, WorkflowHandle } from "../wire.js";

interface Tab {
  path: string;
  isActive: boolean;
  /** Absent if it has not been shown since the page loaded. */
  work?: {
    handle: WorkflowHandle;
    isModified: boolean;
    history: {
      activeState: object;
      initialState: object;
      undoQueue: object[];
      redoQueue: object[];
    };
  };
}

interface Stash {
  tabs: Tab[];
  view: { scale: number; offset: Pair };
  cause: [plan: PlanId, step: number, knownFaults: string[]];
}

const PAUSE_MS = 50;
const DRAG_PATIENCE_MS = 10_000;

let leaving: string | undefined;
/** The name of what the page before this one left in the vault. */
const left = remember<string | undefined>("reload", { save: () => leaving });
const loadedScripts = listScripts().catch(() => []);

async function listScripts(): Promise<string[]> {
  const all: string[] = await (await api.fetchApi("/extensions", { cache: "no-store" })).json();
  return all.filter((path) => !path.includes("extensions/core")).sort();
}

export async function reload(plan: PlanId, step: number, isNeeded: boolean): Promise<Reply> {
  const hasNews = isNeeded || !sameJson(await loadedScripts, await listScripts());
  return exclusively(async () => {
    if (!hasNews) return { answer: "finished" };
    if (isDragging()) await dragEnd(DRAG_PATIENCE_MS);
    await loadedWorkflow();
    const name = randomHex(8);
    const { scale, offset } = app.canvas.ds;
    const view = { scale, offset: [offset[0], offset[1]] as Pair };
    const kept: Stash = { tabs: readTabs(), view, cause: [plan, step, knownFaults()] };
    if (!(await stash(name, JSON.stringify(kept)))) {
      throw new Error(
        "The browser's storage cannot hold the open workflows, so the page was not reloaded. " +
          "Ask the person to save them and press F5.",
      );
    }
    leaving = name;
    saveMemory();
    // Nothing is lost, so ComfyUI need not ask whether to leave.
    addEventListener("beforeunload", (event) => event.stopImmediatePropagation(), true);
    ownTimeout(() => location.reload());
    return { answer: "reloading" };
  });
}

function readTabs(): Tab[] {
  const { openWorkflows, activeWorkflow } = app.extensionManager.workflow;
  yieldHistory();
  activeWorkflow?.changeTracker?.captureCanvasState();
  return openWorkflows.map((tab) => {
    const { path, isModified, changeTracker } = tab;
    const known = { path, isActive: tab === activeWorkflow };
    if (!changeTracker) return known;
    const { activeState, initialState, undoQueue, redoQueue } = changeTracker;
    const history = { activeState, initialState, undoQueue, redoQueue };
    return { ...known, work: { handle: handleOf(tab), isModified, history } };
  });
}

/** To be awaited before the page connects. */
export async function arrive(): Promise<void> {
  const checked = checkScripts((await loadedScripts).map((path) => api.fileURL(path)));
  const text = left && (await unstash(left));
  if (!text) return;
  const { tabs, view, cause }: Stash = JSON.parse(text);
  while (app.extensionManager.spinner) await sleep(PAUSE_MS);
  await loadedWorkflow();
  await restoreTabs(tabs);
  Object.assign(app.canvas.ds, view);
  app.canvas.setDirty(true, true);
  await checked;
  blameLoading(...cause);
}

async function restoreTabs(tabs: Tab[]): Promise<void> {
  const store = app.extensionManager.workflow;
  const strangers = store.openWorkflows.filter((it) => tabs.every(({ path }) => path !== it.path));
  if (tabs.some(({ path }) => !store.getWorkflowByPath(path))) await store.syncWorkflows();
  const found: [Tab, ComfyWorkflow][] = [];
  for (const tab of tabs) {
    const workflow = await workflowFor(tab);
    if (workflow) found.push([tab, workflow]);
    if (workflow && tab.work) setHandle(workflow, tab.work.handle);
  }
  const [paths, at] = [found.map(([, it]) => it.path), found.findIndex(([it]) => it.isActive)];
  store.openWorkflowsInBackground({ left: paths.slice(0, at), right: paths.slice(at) });
  const [active, shown] = found[at] ?? [];
  // First, since the tab that is left takes its state from the canvas.
  if (active?.work)
    await app.loadGraphData(copyJson(active.work.history.activeState), true, true, shown);
  for (const [{ work }, workflow] of found) {
    if (!work || !workflow.changeTracker) continue;
    const { activeState, ...past } = work.history;
    Object.assign(workflow.changeTracker, workflow === shown ? past : { activeState, ...past });
    workflow.isModified = work.isModified;
  }
  for (const blank of strangers) if (!blank.isModified) await store.closeWorkflow(blank);
}

/** Work on a file that is gone meanwhile comes back as an unsaved workflow. */
async function workflowFor({ path, work }: Tab): Promise<ComfyWorkflow | null> {
  const store = app.extensionManager.workflow;
  const known = store.getWorkflowByPath(path);
  if (
    !work ||
    (await known?.load().then(
      () => true,
      () => false,
    ))
  )
    return known;
  const made = store.createTemporary(path.replace(/^workflows\//, ""), work.history.activeState);
  await made.load();
  return made;
}

// Saves and opens workflows. A tab stays the same object under a new name, so its plans stay its own.

import { api, app, type ComfyWorkflow } from "../comfy.js";
import { copyJson } from "../graph/json.js";
import { readAllGroups, readSurroundings, readVertex, secretKeeper, walk } from "../graph/read.js";
import { findSecrets } from "../graph/secrets.js";
import { exclusively } from "../hooks/exclusive.js";
import { handleOf, loadedWorkflow } from "../hooks/workflow.js";
import { withGroupTypes } from "../import/group-nodes.js";
import { nodeTypesOf, type SavedWorkflow, withOwnIds } from "../import/saved.js";
import { withScratchGraph } from "../import/scratch.js";
import type { Link } from "../link.js";
import { yieldHistory } from "../undo/history.js";
import type { Node, Reply, Tab } from "../wire.js";
import { learnTypes } from "./ops/create.js";

/** ComfyUI takes a workflow of this size for one that has no file. */
const UNSAVED = -1;

interface Bookmarks {
  isBookmarked(file: string): boolean;
  setBookmarked(file: string, isSet: boolean): Promise<void>;
}

/** For each save of a tab, what it counted as unmodified before. */
const baselines = new WeakMap<ComfyWorkflow, object[]>();

const store = () => app.extensionManager.workflow;
const openAs = (file: string) => store().openWorkflows.find(({ path }) => path === file);

export function showTabs(link: Link): void {
  link.answer("tabs", async () => {
    await loadedWorkflow();
    const tabs = store().openWorkflows.map(
      (tab): Tab => ({
        file: tab.path,
        handle: tab.changeTracker && handleOf(tab),
        is_saved: tab.size !== UNSAVED,
        is_modified: tab.isModified,
      }),
    );
    return { answer: "tabs", user: api.user ?? "", tabs };
  });
  link.answer("peek", ({ file, as_open }) => peek(file, as_open));
  link.answer("unsave", ({ file, was, is_there }) =>
    exclusively(() => unsave(file, was, is_there)),
  );
}

async function peek(file: string, asOpen: boolean): Promise<Reply> {
  if (asOpen) capture();
  const state = asOpen && openAs(file)?.changeTracker?.activeState;
  const saved = withOwnIds((state ? copyJson(state) : await read(file)) as SavedWorkflow);
  await learnTypes(nodeTypesOf(saved));
  const around = { ...readSurroundings(), selected: [], outdated: [] };
  const look = () =>
    withScratchGraph(saved, (graph): Reply => {
      const [reader, nodes] = [secretKeeper(findSecrets(graph)), [] as Node[]];
      walk(graph, (vertex, prefix) => nodes.push(readVertex(vertex, prefix, reader)));
      return { answer: "peeked", canvas: { ...around, nodes, groups: readAllGroups(graph) } };
    });
  return exclusively(() => withGroupTypes(saved, look));
}

async function read(file: string): Promise<object> {
  const answer = await api.fetchApi(`/userdata/${encodeURIComponent(file)}`, { cache: "no-store" });
  const refuse = (cause: string) => {
    throw new Error(`${file} is no workflow as ComfyUI saves one (${cause}). Try importing it.`);
  };
  // The parser's own words may quote a secret.
  const place = (error: unknown) => /line \d+/.exec(String(error))?.[0] ?? "some point";
  const saved = await answer.json().catch((error) => refuse(`it is not JSON at ${place(error)}`));
  if (!Array.isArray(saved?.nodes)) refuse("it has no `nodes`");
  return saved;
}

function capture(): void {
  yieldHistory();
  store().activeWorkflow?.changeTracker?.captureCanvasState();
}

export async function open(file: string | null): Promise<Reply> {
  await loadedWorkflow();
  capture();
  if (file === null) await app.extensionManager.command.execute("Comfy.NewBlankWorkflow");
  else {
    if (!openAs(file)?.changeTracker) await read(file);
    const tab = store().getWorkflowByPath(file) ?? list(file);
    await tab.load();
    if (tab !== store().activeWorkflow)
      await app.loadGraphData(tab.changeTracker?.activeState, true, true, tab);
    if (tab !== store().activeWorkflow) throw new Error(`ComfyUI did not open ${file}.`);
  }
  return { answer: "opened", workflow: await loadedWorkflow() };
}

export async function save(file: string, replaces: boolean): Promise<Reply> {
  const tab = store().activeWorkflow;
  if (!tab?.changeTracker) return { answer: "not_shown" };
  const other = openAs(file);
  if (other && other !== tab) {
    if (other.isModified) throw new Error(`The tab of ${file} has unsaved work. Use another name.`);
    await store().closeWorkflow(other);
  }
  capture();
  const [{ path, size }, { initialState }] = [tab, tab.changeTracker];
  await refile(tab, file, replaces, size !== UNSAVED);
  try {
    await store().saveWorkflow(tab);
  } catch (error) {
    await refile(tab, path, size !== UNSAVED, replaces);
    throw error;
  }
  baselines.set(tab, [...(baselines.get(tab) ?? []), initialState]);
  return { answer: "finished" };
}

async function unsave(file: string, was: Tab, isThere: boolean): Promise<Reply> {
  const tab = openAs(file);
  const tracker = tab?.changeTracker;
  if (!tab || !tracker) return { answer: "not_shown" };
  // The person may have opened the earlier file meanwhile.
  const isTaken = was.file !== file && openAs(was.file) !== undefined;
  const name = isTaken ? store().createTemporary(tab.filename.concat(".json"), {}).path : was.file;
  await refile(tab, name, was.is_saved && !isTaken, isThere);
  capture();
  tracker.initialState = baselines.get(tab)?.pop() ?? { ...tracker.activeState, nodes: [] };
  tab.isModified = !tracker.constructor.graphEqual(tracker.initialState, tracker.activeState);
  return { answer: "finished" };
}

/** Gives a tab another name, and moves no file. */
async function refile(tab: ComfyWorkflow, file: string, isThere: boolean, isOldThere: boolean) {
  const old = tab.path;
  if (old !== file) {
    const stores = app.extensionManager as unknown as { _p?: { _s?: Map<string, Bookmarks> } };
    const marks = stores._p?._s?.get("workflowBookmark");
    const [wasMarked, isMarked] = [old, file].map((it) => marks?.isBookmarked(it) ?? false);
    tab.size = UNSAVED;
    await store().renameWorkflow(tab, file);
    if (isOldThere) list(old);
    if (wasMarked) {
      await marks?.setBookmarked(old, isOldThere);
      await marks?.setBookmarked(file, isMarked ?? false);
    }
  }
  tab.size = isThere ? Math.max(tab.size, 1) : UNSAVED;
}

/** Makes a file known to ComfyUI's list. Its own way to, `syncWorkflows`, unloads open tabs. */
function list(file: string): ComfyWorkflow {
  const listed = store().createTemporary(file.replace(/^workflows\//, ""), {});
  listed.size = 1;
  listed.unload();
  // The store hands out a proxy of it, and tabs are told apart by identity.
  return store().getWorkflowByPath(listed.path) ?? listed;
}

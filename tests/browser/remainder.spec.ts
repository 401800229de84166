// What is left of a plan is told truly, and stays undoable: after later plans, Ctrl+Z and new tabs.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import {
  buttonOf,
  command,
  expectAccessible,
  setSetting,
  toastOf,
  withSetting,
} from "./reviewing.js";
import { Board, CHAIN, connect, create, remove, set, step, test } from "./support/board.js";
import { expect, ROOT } from "./support/index.js";

const toggleSidebar = (page: Page) => command(page, "Workspace.ToggleSidebarTab.duddy");
const listed = (page: Page, title: string) =>
  page.locator(".duddy-item").filter({ has: page.locator("summary", { hasText: title }) });

test("the older of two plans on one prompt names the newer, and one click undoes both", async ({
  board,
  page,
}) => {
  await board.build([create("CLIPTextEncode", "prompt", { widgets: { text: "mine" } })]);
  const older = await board.build([set("prompt", "text", "a fox")], { title: "A fox" });
  const newer = await board.build([set("prompt", "text", "a wolf")], { title: "A wolf" });
  await toggleSidebar(page);
  await listed(page, "A fox").getByRole("button", { name: "Undo", exact: true }).click();
  await board.reaches(older, {
    ...{ state: "done", can_undo: true, on_canvas: "none" },
    in_the_way: [{ plan_id: newer.plan_id }],
  });
  await expect(listed(page, "A fox")).toContainText(/A later plan is in the way:.*A wolf/);
  await expectAccessible(page, ".duddy-sidebar");
  await page.screenshot({ path: test.info().outputPath("in-the-way.png") });
  await withSetting(page, "Comfy.Locale", "zh", async () => {
    await expect(listed(page, "A fox")).toContainText("之后的计划也修改了它");
    await page.screenshot({ path: test.info().outputPath("in-the-way-chinese.png") });
  });

  await page.getByRole("button", { name: "Undo back to here (2 plans)" }).click();
  for (const plan of [older, newer]) {
    await board.reaches(plan, { state: "rolled_back", can_undo: false, on_canvas: "none" });
  }
  expect(await board.inputs("prompt")).toEqual({ text: "mine" });
  await toggleSidebar(page);
});

test("a plan undone from another workflow says what remains, and the rest goes later", async ({
  board,
  comfy,
  page,
}) => {
  await board.build(CHAIN);
  const write = step("node_pack", { action: "write", path: "test-pack/half.txt", content: "" });
  const plan = await board.build([write, set("source", "width", 128)]);
  await command(page, "Comfy.NewBlankWorkflow");
  await buttonOf(page, "Undo plan").click();
  await board.reaches(plan, { state: "rolled_back", can_undo: true, on_canvas: "all" });
  expect(existsSync(join(comfy.base, "custom_nodes/test-pack/half.txt"))).toBe(false);
  await expect(toastOf(page)).toContainText(/Partly undone.*1 change taken back.*is not shown/);
  await page.screenshot({ path: test.info().outputPath("partly-undone.png") });

  await buttonOf(page, "Go there").click();
  await expect.poll(() => board.nodeCount()).toBe(3);
  await buttonOf(page, "Undo plan").click();
  await board.reaches(plan, { can_undo: false, rollback: { restored: 2, kept: [] } });
  expect(await board.inputs("source")).toMatchObject({ width: 64 });
});

test("what a failed plan's rollback cannot take back is shown, and stays undoable", async ({
  board,
  page,
}) => {
  await board.build([...CHAIN, create("TestThrows", "throws")]);
  // A value that can be set once, until `stuck` is cleared.
  const jam = (node, name) => {
    const widget = node.widgets.find((it) => it.name === name);
    let { value } = widget;
    const set = (given) => {
      if (!node.stuck) value = given;
      node.stuck ??= true;
    };
    Object.defineProperty(widget, "value", { get: () => value, set });
  };
  await board.edit("source", jam, "width");
  await board.edit("throws", jam, "text");
  const plan = await board.plan([set("source", "width", 128), set("throws", "text", "boom")]);
  expect(plan).toMatchObject({ state: "failed", can_undo: true });
  await expect(toastOf(page)).toContainText(
    /Not all of this step.*text of.*1 change kept.*width of/,
  );

  await board.edit("source", (node) => Object.assign(node, { stuck: false }));
  expect(await board.undo(plan)).toMatchObject({ restored: 1, kept: [] });
});

test("a plan follows Ctrl+Z and Ctrl+Y, and so does its undo", async ({ board, page }) => {
  await board.build(CHAIN);
  const start = (await board.state()).prompt;
  const plan = await board.build([
    remove("invert"),
    set("source", "width", 128),
    create("Note", "n"),
  ]);
  const says = async (words: string, on_canvas: string, can_undo: boolean) => {
    await board.reaches(plan, { on_canvas, can_undo });
    await expect(toastOf(page).locator(".duddy-header .duddy-state").last()).toContainText(words);
  };
  await board.ctrlZ();
  await says("Off the canvas", "none", false);
  expect((await board.status(plan)).next).toContain("Ctrl+Z");
  await board.ctrlY();
  await says("Applied", "all", true);
  await board.type("source", "width", 256);
  await says("Partly on the canvas", "part", true);
  await board.ctrlZ();

  await buttonOf(page, "Undo plan").click();
  await says("Undone", "none", false);
  await board.ctrlZ();
  await board.reaches(plan, { on_canvas: "all", can_undo: true });
  await board.undo(plan);
  expect((await board.state()).prompt).toEqual(start);
});

/** ComfyUI loads the workflow anew in another language, but may not have that language's words yet. */
async function speak(page: Page, locale: string, samplerTitle: string): Promise<void> {
  const node = await page.evaluateHandle(() => window.app.rootGraph.nodes[0]);
  await setSetting(page, "Comfy.Locale", locale);
  await page.waitForFunction((old) => (window.app.rootGraph.nodes[0] ?? old) !== old, node);
  const refreshed = async () => {
    await command(page, "Comfy.RefreshNodeDefinitions");
    return page.evaluate(() => window.LiteGraph.registered_node_types.KSampler.title);
  };
  await expect.poll(refreshed).toBe(samplerTitle);
  await page.evaluate(async () => {
    const tab = window.app.extensionManager.workflow.activeWorkflow;
    await window.app.loadGraphData(tab.changeTracker.activeState, true, true, tab);
  });
}

test("a plan applied in Chinese is undone in English", async ({ board, page }) => {
  await board.build(CHAIN);
  // Loading tidies a graph a little, so the start is one that was loaded.
  await board.build([create("Note", "note")]);
  await board.ctrlZ();
  const start = await board.state();
  const plan = await speak(page, "zh", "K采样器")
    .then(async () => {
      const applied = await board.build([
        create("KSampler", "sampler"),
        remove("invert"),
        connect("source", "save"),
        step("set_node", { ref: "source", title: "画布" }),
      ]);
      expect((await board.state()).prompt[board.ids.sampler]._meta.title).toBe("K采样器");
      return applied;
    })
    .finally(() => speak(page, "en", "KSampler"));
  await board.reaches(plan, { on_canvas: "all" });
  expect((await board.undo(plan)).kept).toEqual([]);
  expect(await board.state()).toEqual(start);
  await board.reaches(plan, { on_canvas: "none", can_undo: false });
});

test("records of any size outlast a reload, and a closed tab's serve the next", async ({
  mcp,
  openTab,
}) => {
  const first = new Board(await openTab(), mcp);
  const [{ page_id: page }] = first.tab.frames("registered");
  await first.tab.reset();
  const notes = Array.from({ length: 12 }, (_, n) => `note${n}`);
  await first.build([...CHAIN, ...notes.map((ref) => create("Note", ref))], { page });
  const start = (await first.state()).prompt;
  await first.tab.page.evaluate(() => {
    for (const node of window.app.rootGraph.nodes.slice(3)) node.widgets[0].value = "x".repeat(1e5);
  });
  const large = await first.build(
    notes.map((ref) => remove(ref)),
    { page },
  );
  // The browser's storage refuses the third step's write, and takes the fourth.
  const widths = [96, 112, 128].map((width) => set("source", "width", width));
  const options = { page, title: "Small", pace: "step" };
  const small = await first.plan([...widths, create("Note", "last")], options);
  await first.tab.page.evaluate((plan) => {
    const { put } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.put = function (value, key) {
      if (String(key) !== `${plan},2`) return put.call(this, value, key);
      throw new DOMException("Full", "QuotaExceededError");
    };
  }, small.plan_id);
  while ((await first.next(small)).can_apply);
  await first.tab.page.evaluate(async () => {
    const { workflow } = window.app.extensionManager;
    await workflow.renameWorkflow(workflow.activeWorkflow, "workflows/Lasting.json");
    await workflow.saveWorkflow(workflow.activeWorkflow);
  });
  await first.tab.reload();
  await expect.poll(() => first.nodeCount()).toBe(4);
  expect(await first.undo(large)).toMatchObject({ restored: 12, kept: [] });
  expect(await first.nodeCount()).toBe(16);
  await first.tab.close();

  const next = new Board(await openTab(), mcp);
  await next.tab.reset();
  await next.tab.page.evaluate(async () => {
    const tab = window.app.extensionManager.workflow.getWorkflowByPath("workflows/Lasting.json");
    await tab.load({ force: true });
    await window.app.loadGraphData(JSON.parse(tab.originalContent), true, true, tab);
  });
  await toggleSidebar(next.tab.page);
  await listed(next.tab.page, "Small").getByRole("button", { name: "Undo" }).click();
  await next.reaches(small, { state: "rolled_back", rollback: { kept: [] } });
  expect((await next.state()).prompt).toEqual(start);
  // The file was saved before the large plan was undone.
  await next.reaches(large, { on_canvas: "all", can_undo: true });
  await toggleSidebar(next.tab.page);
});

test("a plan that Duddy 0.1.0 recorded is undone after a reload", async ({ board, page, tab }) => {
  await board.build(CHAIN);
  const start = (await board.state()).prompt;
  const steps = [remove("invert"), set("source", "width", 128), connect("source", "save")];
  const plan = await board.build([...steps, create("Note", "note")]);
  const record = readFileSync(join(ROOT, "tests/fixtures/undo-record-0.1.0.json"), "utf8");
  await page.evaluate(
    (plans) => {
      const replace = () => {
        const memory = JSON.parse(String(sessionStorage.getItem("duddy.memory")));
        Object.assign(memory.parts, { plans });
        sessionStorage.setItem("duddy.memory", JSON.stringify(memory));
      };
      for (const type of ["pagehide", "visibilitychange"]) addEventListener(type, replace);
    },
    [[plan.plan_id, JSON.parse(record)]],
  );
  await tab.draftSaved();
  await tab.reload();
  await expect.poll(() => tab.sent.join()).toContain('"can_undo":true,"is_placed":false');
  expect(await board.undo(plan)).toMatchObject({ restored: 5, kept: [] });
  expect((await board.state()).prompt).toEqual(start);
});

test("the oldest records make room, and their plans say so", async ({ board, page }) => {
  const old = await board.build(CHAIN, { title: "Old" });
  await page.evaluate(async () => {
    const opening = indexedDB.open("duddy");
    await new Promise((opened) => opening.addEventListener("success", opened));
    const transaction = opening.result.transaction("plans", "readwrite");
    transaction
      .objectStore("plans")
      .put({ plan: "huge", at: Date.now(), size: 50_000_000 }, "huge");
    await new Promise((stored) => transaction.addEventListener("complete", stored));
  });
  const recent = await board.build([create("Note", "note")]);
  await board.reaches(old, { can_undo: false, undo_forgotten: true });
  await toggleSidebar(page);
  await expect(listed(page, "Old")).toContainText("can no longer be undone");
  await toggleSidebar(page);
  expect(await board.undo(recent)).toMatchObject({ restored: 1 });
});

test("plans that end while the storage is busy make room together", async ({ board, page }) => {
  await board.build([create("CLIPTextEncode", "prompt")]);
  const release = await page.evaluateHandle(async () => {
    const opening = indexedDB.open("duddy");
    await new Promise((opened) => opening.addEventListener("success", opened));
    const plans = (mode: IDBTransactionMode) =>
      opening.result.transaction("plans", mode).objectStore("plans");
    const ask = (store: IDBObjectStore) =>
      new Promise((answered) => store.count().addEventListener("success", answered));
    let [isHeld, passes] = [true, 0];
    const held = plans("readwrite");
    await ask(held);
    void (async () => {
      while (isHeld) await ask(held);
    })();
    const { getAll } = IDBObjectStore.prototype;
    IDBObjectStore.prototype.getAll = function (...args) {
      if (this.name === "plans") passes += 1;
      return getAll.apply(this, args);
    };
    return async () => {
      isHeld = false;
      await ask(plans("readonly"));
      IDBObjectStore.prototype.getAll = getAll;
      return passes;
    };
  });
  for (const text of "abcde") await board.build([set("prompt", "text", text)]);
  expect([1, 2]).toContain(await release.evaluate((release) => release()));
});

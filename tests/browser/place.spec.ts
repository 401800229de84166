// A plan lands on the page and the workflow that the agent was looking at, or nowhere.

import type { Page } from "@playwright/test";
import { approveUnseen } from "./reviewing.js";
import { type Board, CHAIN, connect, create, remove, set, step, test } from "./support/board.js";
import { expect } from "./support/index.js";

const toastOf = (page: Page) => page.getByRole("dialog", { name: /^Duddy/ });
const approve = (page: Page) => toastOf(page).getByRole("button", { name: "Approve" }).click();

const shownName = (page: Page): Promise<string> =>
  page.evaluate(() => window.app.extensionManager.workflow.activeWorkflow.filename);

const runCommand = (page: Page, id: string) =>
  page.evaluate((id) => window.app.extensionManager.command.execute(id), id);

/** A plan that deletes waits for approval; one that only edits does not. */
test.use({ setup: { env: { DUDDY_REQUIRE_APPROVAL: "risky" } } });

test("an approved plan waits while another workflow is shown", async ({ board, page }) => {
  await board.build(CHAIN);
  const name = await shownName(page);
  const plan = await board.plan([create("ImageInvert", "new"), remove("invert")]);
  await runCommand(page, "Comfy.NewBlankWorkflow");
  await expect(toastOf(page)).toContainText(name);
  const { token } = board.tab.frames("duddy.plan.proposed").at(-1).data;
  await page.request.post(new URL(`/duddy/plan/${plan.plan_id}/approve`, page.url()).href, {
    data: { token },
  });
  await board.reaches(plan, { waiting: "workflow", cursor: 0 });
  expect(await board.nodeCount()).toBe(0);

  await runCommand(page, "Workspace.PreviousOpenedWorkflow");
  await board.reaches(plan, { state: "done" });
  expect(await shownName(page)).toBe(name);
  expect((await board.state()).order).toEqual(
    ["source", "save", "new"].map((ref) => board.ids[ref]),
  );
});

test("a switch during a plan pauses it, and loses none of its steps", async ({
  board,
  comfy,
  page,
}) => {
  const steps = Array.from({ length: 12 }, (_, n) => create("ImageInvert", `n${n}`));
  const plan = (await comfy.post("/duddy/plan", { title: "Twelve", steps })).json.data;
  await page.evaluate(async () => {
    while (window.app.rootGraph.nodes.length < 2) await new Promise(requestAnimationFrame);
    await window.app.extensionManager.command.execute("Comfy.NewBlankWorkflow");
  });
  await board.reaches(plan, { waiting: "workflow" });
  expect(await board.nodeCount()).toBe(0);

  await runCommand(page, "Workspace.PreviousOpenedWorkflow");
  await board.reaches(plan, { state: "done" });
  expect(await board.nodeCount()).toBe(12);
  expect(await board.historyLength()).toBe(2);
  await toastOf(page).getByRole("button", { name: "Undo plan" }).click();
  await board.reaches(plan, { state: "rolled_back" });
  expect(await board.nodeCount()).toBe(0);
});

test("a switch between the read and the proposal is refused", async ({ board, mcp, page }) => {
  await board.build(CHAIN);
  const first = await shownName(page);
  await runCommand(page, "Comfy.DuplicateWorkflow");
  const start = await board.state();
  const steps = [step("set_widget", { node_id: board.ids.source, widget: "width", value: 8 })];
  const { json } = await mcp.call("duddy_plan_workflow", { title: "Narrow", steps });
  expect(json.kind).toBe("stale");
  expect(json.error).toContain(first);
  expect(json.error).toContain(await shownName(page));
  expect(await board.state()).toEqual(start);
});

test("a saved and renamed workflow is still the same", async ({ board, page }) => {
  await board.build(CHAIN);
  const plan = await board.plan([remove("invert")]);
  await page.evaluate(async () => {
    const { workflow } = window.app.extensionManager;
    await workflow.renameWorkflow(workflow.activeWorkflow, "workflows/Renamed.json");
    await workflow.saveWorkflow(workflow.activeWorkflow);
  });
  expect(await shownName(page)).toBe("Renamed");
  await approve(page);
  await board.reaches(plan, { state: "done" });
  expect(await board.nodeCount()).toBe(2);
});

test("a duplicated browser tab is another page, and applies nothing", async ({
  board,
  mcp,
  page,
}) => {
  const { workflow, page: label } = await board.build(CHAIN);
  // A tab that a page opens starts with a copy of its session storage, as a duplicate does.
  const opening = page.waitForEvent("popup");
  await page.evaluate(() => {
    dispatchEvent(new Event("pagehide"));
    open(location.href);
  });
  const twin = await opening;
  const greeted = await twin.waitForEvent("websocket", {
    predicate: (socket) => socket.url().includes("/duddy/"),
    timeout: 90_000,
  });
  const hello = await greeted.waitForEvent("framesent", {
    predicate: ({ payload }) => payload.includes('"hello"'),
    timeout: 90_000,
  });
  expect(JSON.parse(String(hello.payload)).workflow.handle).not.toBe(workflow);
  const { pages } = await mcp.ok("duddy_ping");
  expect(new Set(pages.map(({ page_label }) => page_label)).size).toBe(2);

  const twinNodes = () => twin.evaluate(() => window.app.rootGraph.nodes.length);
  const untouched = await twinNodes();
  const plan = await board.plan([remove("invert")], { page: label, workflow });
  await approve(page);
  await board.reaches(plan, { state: "done" });
  expect([await board.nodeCount(), await twinNodes()]).toEqual([2, untouched]);
  await expect(toastOf(twin)).toBeHidden();
});

test("a plan lands on the root graph while the person is in a subgraph", async ({
  board,
  page,
}) => {
  await board.build(CHAIN);
  const fold = await board.plan([
    step("subgraph", { title: "Input", refs: ["source"], ref: "fold" }),
  ]);
  if (fold.state === "proposed") await approve(page);
  await board.reaches(fold, { state: "done" });
  await board.edit("fold", (node) => window.app.canvas.openSubgraph(node.subgraph, node));
  await board.build([create("PreviewImage", "show"), connect("invert", "show")]);
  const shown = () => page.evaluate(() => window.app.canvas.graph.nodes.map(({ type }) => type));
  expect(await shown()).toEqual(["EmptyImage"]);
  expect(await board.inputs("show")).toEqual({ images: board.from("invert") });

  const plan = await board.plan([remove("fold")]);
  await approve(page);
  await board.reaches(plan, { state: "done" });
  expect(await shown()).toEqual(["ImageInvert", "SaveImage", "PreviewImage"]);
});

test.describe("an edit while the plan waits", () => {
  const steps = [create("ImageInvert", "new"), set("source", "width", 128), remove("invert")];

  test("to something else stays, and does not block", async ({ board, page }) => {
    await board.build(CHAIN);
    const plan = await board.plan(steps);
    await board.type("source", "height", 96);
    await approve(page);
    await board.reaches(plan, { state: "done" });
    expect(await board.inputs("source")).toMatchObject({ width: 128, height: 96 });
  });

  const edits: Record<string, [RegExp, (board: Board) => Promise<void>]> = {
    "the value": [
      /width of Empty ?Image #\d+ was changed/,
      (board) => board.type("source", "width", 96),
    ],
    "the node": [
      /#\d+ was deleted/,
      (board) => board.edit("source", (node) => node.graph.remove(node)),
    ],
    "what the node feeds": [
      /was linked to images of Preview Image/,
      (board) =>
        board.edit("invert", (node) =>
          node.connect(0, node.graph.add(window.LiteGraph.createNode("PreviewImage")), 0),
        ),
    ],
  };

  for (const [what, [names, edit]] of Object.entries(edits)) {
    test(`to ${what} makes it stale before it starts`, async ({ board, page }) => {
      await board.build(CHAIN);
      const plan = await board.plan(steps);
      await edit(board);
      const start = await board.state();
      await expect(toastOf(page)).toContainText("since this was proposed");
      await approveUnseen(board.tab, plan);
      const view = await board.reaches(plan, { state: "failed", error_kind: "stale", cursor: 0 });
      expect(view.error).toMatch(names);
      expect(await board.state()).toEqual(start);
    });
  }
});

test("an edit to what a running plan made stops it there, and stays", async ({ board }) => {
  const plan = await board.plan([CHAIN[0], CHAIN[1], set("source", "width", 128)], {
    pace: "step",
  });
  await board.next(plan);
  await board.next(plan);
  await board.type("source", "width", 96);
  await board.next(plan);
  await board.reaches(plan, { state: "failed", error_kind: "stale", failed_step: 2 });
  expect(await board.nodeCount()).toBe(1);
  expect(await board.inputs("source")).toMatchObject({ width: 96 });
});

test("no step lands while the person drags", async ({ board, comfy, page, tab }) => {
  await page.mouse.move(420, 860);
  await page.mouse.down();
  const plan = (await comfy.post("/duddy/plan", { title: "Chain", steps: CHAIN })).json.data;
  await expect.poll(() => tab.sent.join()).toContain('"results":[]');
  expect(await board.nodeCount()).toBe(0);
  await page.mouse.up();
  await board.reaches(plan, { state: "done" });
});

// A plan runs the graph as the Run button does, and auto-queue never runs half of one.

import { type Board, CHAIN, connect, create, remove, set, step, test } from "./support/board.js";
import { expect } from "./support/index.js";
import { acceptRuns, drainQueue, resetQueue, setAutoQueue } from "./support/queue.js";

const EXECUTE = step("execute");

test.afterEach(resetQueue);

test("a plan sends what the Run button sends", async ({ board, page }) => {
  const runs = await acceptRuns(page);
  await board.build([...CHAIN, EXECUTE]);
  await page.evaluate(() => window.app.extensionManager.command.execute("Comfy.QueuePrompt"));
  await expect.poll(() => runs.length).toBe(2);
  expect(runs[0]).toEqual(runs[1]);
});

test("each run of a batch has its id and the next seed, and undo is not put off", async ({
  board,
  comfy,
  page,
}) => {
  const runs = await acceptRuns(page);
  const widgets = { seed: 5, control_after_generate: "increment" };
  const made = await board.build([...CHAIN, create("KSampler", "sampler", { widgets })]);
  const { plan_id } = await board.build([step("execute", { batch_count: 2 })]);
  expect(runs.map(({ prompt }) => prompt[board.ids.sampler].inputs.seed)).toEqual([5, 6]);
  expect((await comfy.get(`/duddy/plan/${plan_id}`)).text).toContain('["run-1","run-2"]');
  expect((await board.undo(made)).kept).toEqual([]);
  expect(await board.nodeCount()).toBe(0);
});

test("a refused run names the node and the input, and keeps the graph", async ({ board }) => {
  const view = await board.plan([...CHAIN.slice(0, -1), EXECUTE]);
  expect(view).toMatchObject({ state: "failed", error_kind: "run_refused" });
  expect(view.error).toContain(`#${board.ids.save}`);
  expect(view.error).toContain("images");
  expect(await board.nodeCount()).toBe(3);
});

test.describe("a run that waits", () => {
  const waiting = async (board: Board) => {
    await board.build([...CHAIN, create("OpenAIDalle2", "paid", { mode: "muted" })]);
    return board.plan([EXECUTE], { pace: "step" });
  };
  const stale = (cause: string) => ({
    state: "failed",
    error_kind: "stale",
    error: expect.stringContaining(cause),
  });

  test("is not given a paid node by a later plan", async ({ board, page }) => {
    const runs = await acceptRuns(page);
    const run = await waiting(board);
    await board.build([step("set_node", { ref: "paid", mode: "active" })]);
    expect(await board.next(run)).toMatchObject(stale("Another plan"));
    expect(runs).toEqual([]);
  });

  test("or by the person", async ({ board, page }) => {
    const runs = await acceptRuns(page);
    const run = await waiting(board);
    await board.edit("paid", (node) => {
      node.mode = 0;
    });
    expect(await board.next(run)).toMatchObject(stale(`#${board.ids.paid}`));
    expect(runs).toEqual([]);
  });

  test("is as safe when it is auto-queue's", async ({ board, page }) => {
    const runs = await acceptRuns(page);
    await board.build(CHAIN);
    await setAutoQueue(page, "change");
    const edits = [set("source", "height", 32), set("source", "width", 32)];
    const run = await board.plan(edits, { pace: "step" });
    await board.next(run);
    const later = [create("OpenAIDalle2", "paid"), step("note")];
    await board.next(await board.plan(later, { pace: "step" }));
    expect(await board.next(run)).toMatchObject(stale("Another plan"));
    expect(runs).toEqual([]);
  });
});

test("only a run that a plan queued can be interrupted", async ({ mcp }) => {
  const steps = [step("interrupt", { prompt_id: "by-the-person" })];
  const { json } = await mcp.call("duddy_plan_workflow", { title: "Cancel", steps });
  expect(json.problems).toMatchObject([{ hint: "Ask the person to cancel it in ComfyUI." }]);
});

test.describe("auto-queue", () => {
  const REBUILD = [remove("invert"), set("source", "width", 128), connect("source", "save")];

  test("on change runs the finished graph, once", async ({ board, page }) => {
    const runs = await acceptRuns(page);
    await board.build(CHAIN);
    // This one was not judged as a run, and so starts none.
    const earlier = await board.plan([set("source", "height", 32)], { pace: "step" });
    await setAutoQueue(page, "change");
    await board.next(earlier);
    await board.reaches(earlier, { state: "done" });
    const plan = await board.plan(REBUILD, { pace: "step" });
    for (const _ of REBUILD) await board.next(plan);
    await expect.poll(() => runs.length).toBe(1);
    await drainQueue(page);
    expect(runs.map(({ prompt }) => prompt)).toEqual([(await board.state()).prompt]);
  });

  test("is shown with the batch count that it will queue", async ({ board, page, comfy }) => {
    await board.build(CHAIN);
    const setCount = (count: number) =>
      page.evaluate((batchCount) => {
        Object.assign(window.app.extensionManager.queueSettings, { batchCount });
      }, count);
    await setAutoQueue(page, "change");
    await setCount(3);
    const { plan_id } = await board.plan([set("source", "height", 32)], { pace: "step" });
    await setCount(1);
    expect((await comfy.get(`/duddy/plan/${plan_id}`)).json.data.changes).toContainEqual(
      expect.objectContaining({ text: "Run the graph 3 times" }),
    );
  });

  test("on change adds no run to a plan's own, or to a plan that failed", async ({
    board,
    page,
  }) => {
    const runs = await acceptRuns(page);
    await board.build([...CHAIN, create("TestThrows", "throws")]);
    await setAutoQueue(page, "change");
    const failing = [set("source", "height", 8), set("throws", "text", "boom")];
    expect((await board.plan(failing, { on_failure: "keep" })).state).toBe("failed");
    await board.build([...REBUILD, EXECUTE]);
    await drainQueue(page);
    await board.state();
    expect(runs).toHaveLength(1);

    await board.type("source", "width", 32);
    await expect.poll(() => runs.length).toBe(2);
  });

  test("on change runs an edit that follows a plan's own run", async ({ board, page }) => {
    const runs = await acceptRuns(page);
    await board.build(CHAIN);
    await setAutoQueue(page, "change");
    await board.build([EXECUTE, set("source", "width", 32)]);
    await expect
      .poll(() => runs.map(({ prompt }) => prompt[board.ids.source].inputs.width))
      .toEqual([64, 32]);
  });

  test("instant waits for the plan, and then goes on", async ({ board, page }) => {
    const runs = await acceptRuns(page);
    await board.build(CHAIN);
    await setAutoQueue(page, "instant-running");
    const plan = await board.plan(REBUILD, { pace: "step" });
    await board.next(plan);
    await drainQueue(page);
    await board.next(plan);
    await board.next(plan);
    await expect.poll(() => runs.length).toBe(1);
    expect(runs[0].prompt).toEqual((await board.state()).prompt);
  });
});

/** With no setting made: what waits, what the toast says it costs, and allowing a pack. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Board, CHAIN, connect, create, remove, set, step, test } from "./support/board.js";
import { expect, NO_SETTING, REAL_COMFYUI } from "./support/index.js";
import { button, ended, toast } from "./support/plans.js";
import { acceptRuns, resetQueue, setAutoQueue } from "./support/queue.js";

test.use({ setup: { env: NO_SETTING } });
test.afterEach(resetQueue);

const PAID = [...CHAIN, create("TestPaid", "paid"), connect("source", "paid")];
const WAITS_TO_SPEND = { state: "proposed", effects: expect.arrayContaining(["run", "spend"]) };
const write = (path: string, content: string) =>
  step("node_pack", { action: "write", path, content, overwrite: true });

async function approve(board: Board, plan: { plan_id: string }, label = "Approve") {
  await button(board.tab, label).click();
  await board.reaches(plan, { state: "done" });
}

test("a free run applies at once; a paid one waits, with its price", async ({
  board,
  mcp,
  tab,
}) => {
  const runs = await acceptRuns(tab.page);
  await board.build([...CHAIN, step("execute")]);
  const steps = [
    create("TestPaid", "paid", { widgets: { size: "large" } }),
    step("subgraph", { title: "Inside", refs: ["paid"] }),
    step("execute", { batch_count: 3 }),
  ];
  expect(await mcp.ok("duddy_precheck_plan", { steps: steps.slice(0, 2) })).toMatchObject({
    effects: ["edit"],
    waits: false,
  });
  expect(await mcp.ok("duddy_precheck_plan", { steps })).toMatchObject({
    effects: ["edit", "run", "spend"],
    waits: true,
  });
  const plan = await board.plan(steps);
  expect(plan).toMatchObject(WAITS_TO_SPEND);
  await expect(toast(tab)).toContainText("Runs the workflow 3 times");
  await expect(toast(tab)).toContainText(
    REAL_COMFYUI ? "price unknown" : /\$0\.25 a run.*Costs \$0\.75 in all/,
  );
  await expect(button(tab, "Allow this pack for an hour")).toBeHidden();
  expect(runs).toHaveLength(1);
  await approve(board, plan);
  expect(runs).toHaveLength(4);
});

test("under run on change, an edit or a rollback that would pay waits", async ({
  board,
  mcp,
  tab,
}) => {
  const runs = await acceptRuns(tab.page);
  await board.build(PAID);
  await setAutoQueue(tab.page, "change");
  const edit = await board.plan([set("source", "width", 32)]);
  expect(edit).toMatchObject(WAITS_TO_SPEND);
  await mcp.ok("duddy_abort_plan", { plan_id: edit.plan_id });

  const fold = step("subgraph", { title: "Inside", refs: ["paid"], ref: "folded" });
  const mute = step("set_node", { ref: "paid", mode: "muted" });
  for (const [before, freeing] of [
    [[], mute],
    [[], remove("paid")],
    [[fold], remove("folded")],
  ]) {
    await setAutoQueue(tab.page, "disabled");
    if (before.length > 0) await board.build(before);
    const { plan_id } = await board.build([freeing]);
    await setAutoQueue(tab.page, "change");
    const rollback = await mcp.ok("duddy_rollback_plan", { plan_id });
    expect(rollback).toMatchObject(WAITS_TO_SPEND);
    await expect(toast(tab)).toContainText("costs credits");
    await setAutoQueue(tab.page, "disabled");
    await approve(board, rollback);
  }
  expect(runs).toEqual([]);
});

test("run on change does not follow a plan into a paid node that it was not shown", async ({
  board,
  tab,
}) => {
  const runs = await acceptRuns(tab.page);
  await board.build([...PAID, step("set_node", { ref: "paid", mode: "muted" })]);
  await setAutoQueue(tab.page, "change");
  const plan = await board.plan([set("source", "width", 32), step("note")], { pace: "step" });
  await board.next(plan);
  await board.edit("paid", (node) => {
    node.mode = 0;
  });
  await board.next(plan);
  await board.reaches(plan, { state: "done" });
  await board.state();
  expect(runs).toEqual([]);
});

test("a large plan is fetched when the toast comes to it", async ({ board, tab }) => {
  for (const name of ["first", "second"]) {
    await board.plan([write(`large/${name}.py`, `${name}_line = 1\n`.repeat(30_000))]);
  }
  await tab.reload();
  await expect(toast(tab)).toContainText("first_line");
  expect(tab.received.join()).not.toContain("second_line");
  await button(tab, "Later plan").click();
  await expect(toast(tab)).toContainText("second_line");
  await expect(button(tab, "Approve")).toBeEnabled();
});

test("a write waits, until its pack is allowed; that outlives a restart, and is taken back", async ({
  board,
  comfy,
  stdioMcp,
  tab,
}) => {
  test.slow(REAL_COMFYUI, "ComfyUI starts twice");
  const code = (n: number) => write("tint/__init__.py", `NODE_CLASS_MAPPINGS = {}  # ${n}\n`);
  const first = await board.plan([code(1)]);
  expect(first).toMatchObject({ state: "proposed", effects: ["file"] });
  expect(existsSync(join(comfy.base, "custom_nodes/tint"))).toBe(false);
  await approve(board, first, "Allow this pack for an hour");

  const server = comfy.serverPid();
  const steps = [code(2), step("node_pack", { action: "verify", pack: "tint" }), step("restart")];
  const loop = await stdioMcp.ok("duddy_plan_workflow", { title: "Loop", steps });
  expect(loop.approved_by).toBe("auto");
  await expect.poll(() => comfy.serverPid() ?? server, { timeout: 200_000 }).not.toBe(server);
  expect((await stdioMcp.ok("duddy_ping", { wait_s: 45 })).connected).toBe(true);
  expect((await ended(stdioMcp, loop)).state).toBe("done");
  await board.build([code(3)]);

  const sidebar = tab.page.getByRole("button", { name: "Duddy", exact: true });
  await sidebar.click();
  await expect(tab.page.locator(".duddy-sidebar")).toContainText(/tint until \d/);
  const takeBack = tab.page.getByRole("button", { name: "Take back" });
  await takeBack.click();
  await expect(takeBack).toBeHidden();
  expect((await board.plan([code(4)])).state).toBe("proposed");
  await sidebar.click();
});

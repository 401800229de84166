// What a plan costs, from the MCP call to `done`, beside the same edits made directly in the page.

import { expect, type Mcp, type Tab, test } from "../browser/support/index.js";
import { ended, step } from "../browser/support/plans.js";
import { median, milliseconds, report } from "./figures.js";

/** Each unit is four steps: a source, a filter, a link and a value. */
const place = (unit: number) => [(unit % 25) * 700, Math.floor(unit / 25) * 250];

function steps(units: number) {
  return Array.from({ length: units }, (_, unit) => {
    const [x, y] = place(unit);
    return [
      step("create_node", { type: "EmptyImage", ref: `a${unit}`, pos: [x, y] }),
      step("create_node", { type: "ImageInvert", ref: `b${unit}`, pos: [x + 350, y] }),
      step("connect", { from_ref: `a${unit}`, to_ref: `b${unit}` }),
      step("set_widget", { ref: `a${unit}`, widget: "width", value: 64 }),
    ];
  }).flat();
}

function directly(tab: Tab, units: number): Promise<void> {
  const places = Array.from({ length: units }, (_, unit) => place(unit));
  return tab.page.evaluate((places) => {
    const { app, LiteGraph } = window;
    for (const [x, y] of places) {
      const [source, filter] = ["EmptyImage", "ImageInvert"].map((type, column) => {
        const node = LiteGraph.createNode(type);
        node.pos = [x + column * 350, y];
        app.rootGraph.add(node);
        return node;
      });
      source.connect(0, filter, 0);
      source.widgets[0].setValue(64, { node: source, canvas: app.canvas });
    }
    app.extensionManager.workflow.activeWorkflow.changeTracker.captureCanvasState();
  }, places);
}

async function byPlan(mcp: Mcp, steps: object[]): Promise<string> {
  const proposal = { title: "Benchmark", pace: "instant", steps };
  return finish(mcp, await mcp.ok("duddy_plan_workflow", proposal));
}

async function finish(mcp: Mcp, begun: Awaited<ReturnType<Mcp["ok"]>>): Promise<string> {
  let plan = begun;
  while (plan.can_apply) plan = await ended(mcp, plan);
  expect(plan.state, plan.error).toBe("done");
  return plan.plan_id;
}

/** Until `work` is answered and the page has recorded its undo entry, which may be later. */
async function untilRecorded(tab: Tab, work: () => Promise<unknown>): Promise<number> {
  const entry = await tab.page.evaluateHandle(() => {
    const entry = { recordedAt: 0 };
    // After the microtask in which Vue answers the change.
    const note = () => queueMicrotask(() => Object.assign(entry, { recordedAt: Date.now() }));
    window.app.api.addEventListener("graphChanged", note);
    return entry;
  });
  await rest(tab);
  const start = Date.now();
  await work();
  const answeredAt = Date.now();
  const recordedAt = await entry.evaluate((entry) => entry.recordedAt);
  expect(recordedAt).toBeGreaterThanOrEqual(start);
  return Math.max(answeredAt, recordedAt) - start;
}

/** Lets the page finish what an edit set off: drawing, saving its draft, collecting garbage. */
async function rest({ page }: Tab): Promise<void> {
  await page.waitForTimeout(1200);
  await page.requestGC();
  await page.evaluate(() => new Promise((idle) => requestIdleCallback(idle, { timeout: 500 })));
}

test("200 and 2,000 instant steps", async ({ tab, mcp }) => {
  const measure = async (count: number, rounds: number) => {
    const [direct, planned]: number[][] = [[], []];
    const ways: [number[], () => Promise<unknown>][] = [
      [direct, () => directly(tab, count / 4)],
      [planned, () => byPlan(mcp, steps(count / 4))],
    ];
    for (let round = 0; round < rounds; round++) {
      for (const [times, work] of round % 2 ? ways.toReversed() : ways) {
        await tab.reset();
        times.push(await untilRecorded(tab, work));
      }
    }
    report(`${count} edits made directly, ms`, median(direct));
    report(`${count} steps as a plan, ms`, median(planned));
    report(`${count} steps, ratio`, median(planned) / median(direct));
    return median(planned) / median(direct);
  };
  await byPlan(mcp, steps(10));
  const [small, large] = [await measure(200, 21), await measure(2000, 3)];
  report("growth from 200 to 2,000 steps over that of direct edits, ratio", large / small);
});

test("one step on 2,000 nodes", async ({ tab, mcp }) => {
  await byPlan(mcp, steps(1000));
  await mcp.ok("duddy_canvas_state");
  const node_id = await tab.page.evaluate(() => window.app.rootGraph.nodes[0].id);
  const record = (value: number) => {
    const { rootGraph, extensionManager } = window.app;
    rootGraph.nodes[0].widgets[0].value = value;
    extensionManager.workflow.activeWorkflow.changeTracker.captureCanvasState();
  };
  const addDirectly = (y: number) => {
    const { app, LiteGraph } = window;
    app.rootGraph.add(Object.assign(LiteGraph.createNode("ImageInvert"), { pos: [400, y] }));
    app.extensionManager.workflow.activeWorkflow.changeTracker.captureCanvasState();
  };
  const [direct, added, setting, adding]: number[][] = [[], [], [], []];
  for (let round = 0; round < 21; round++) {
    const set = step("set_widget", { node_id, widget: "width", value: 200 + round });
    const add = step("create_node", { type: "ImageInvert", pos: [0, -200 - round * 100] });
    const ways: [number[], () => Promise<unknown>][] = [
      [direct, () => tab.page.evaluate(record, 100 + round)],
      [added, () => tab.page.evaluate(addDirectly, -200 - round * 100)],
      [setting, () => byPlan(mcp, [set])],
      [adding, () => byPlan(mcp, [add])],
    ];
    for (const [times, work] of ways) {
      times.push(await untilRecorded(tab, work));
    }
  }
  report("one undo entry on 2,000 nodes, ms", median(direct));
  report("adding a node there directly, ms", median(added));
  report("a plan that adds one, over that, ratio", median(adding) / median(added));
  for (const [name, times] of Object.entries({ "sets a value": setting, "adds a node": adding })) {
    report(`a plan that ${name} on 2,000 nodes, ms`, median(times));
    report(`a plan that ${name} on 2,000 nodes, ratio`, median(times) / median(direct));
  }
});

test("undoing 2,000 new nodes", async ({ tab, mcp }) => {
  const creations = steps(1000).filter(({ kind }) => kind === "create_node");
  const removeAll = () => {
    const { rootGraph, extensionManager } = window.app;
    for (const node of rootGraph.nodes.toReversed()) rootGraph.remove(node);
    extensionManager.workflow.activeWorkflow.changeTracker.captureCanvasState();
  };
  const [direct, undone, blocks]: number[][] = [[], [], []];
  const ways = [
    async () => direct.push(await milliseconds(() => tab.page.evaluate(removeAll))),
    async (plan_id: string) => {
      const longestTask = await watchTasks(tab);
      const undo = async () => finish(mcp, await mcp.ok("duddy_rollback_plan", { plan_id }));
      undone.push(await milliseconds(undo));
      blocks.push(await longestTask());
    },
  ];
  for (let round = 0; round < 3; round++) {
    for (const remove of round % 2 ? ways.toReversed() : ways) {
      await tab.reset();
      const plan_id = await byPlan(mcp, creations);
      await rest(tab);
      await remove(plan_id);
      expect(await tab.page.evaluate(() => window.app.rootGraph.nodes.length)).toBe(0);
    }
  }
  report("removing 2,000 nodes directly, ms", median(direct));
  report("undoing 2,000 new nodes, ms", median(undone));
  report("undoing 2,000 new nodes, ratio", median(undone) / median(direct));
  report("the page's longest task meanwhile, ms", median(blocks));
});

/** Gives a function that tells the longest time for which the page has been blocked since. */
async function watchTasks({ page }: Tab): Promise<() => Promise<number>> {
  const durations = await page.evaluateHandle(() => {
    const seen: number[] = [];
    const note = (list: PerformanceObserverEntryList) =>
      seen.push(...list.getEntries().map(({ duration }) => duration));
    new PerformanceObserver(note).observe({ type: "longtask" });
    return seen;
  });
  return () => durations.evaluate((seen) => Math.max(0, ...seen));
}

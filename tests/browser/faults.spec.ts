/** Nothing is lost and nothing runs twice, whenever the server, the socket or the page goes away. */
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Comfy, expect, Mcp, type Tab, test } from "./support/index.js";
import { adding, ended, step, titles } from "./support/plans.js";
import { FaultyWire, type Frame, Socket } from "./support/wire.js";

const NOTES = "custom_nodes/test-pack/notes.txt";
const MADE = "custom_nodes/test-pack/made.txt";
const APPEND = "--- a/test-pack/notes.txt\n+++ b/test-pack/notes.txt\n@@ -1 +1,2 @@\n one\n+two\n";

const mixed = (refs: Record<string, string>) => [
  step("create_node", { type: "ImageInvert", ref: "new", title: "New" }),
  step("node_pack", { action: "patch", patch: APPEND }),
  step("connect", { from_ref: "new", to_node_id: refs.save }),
  step("node_pack", { action: "write", path: "test-pack/made.txt", content: "made\n" }),
  step("delete_node", { node_id: refs.image }),
];

/** What each step of `mixed` leaves behind, and how many times over. */
async function marks(tab: Tab, comfy: Comfy): Promise<number[]> {
  const { prompt } = await tab.snapshot();
  const nodes: Frame[] = Object.values(prompt);
  const count = (type: string) => nodes.filter((node) => node.class_type === type).length;
  const [feeder] = nodes.find((node) => node.class_type === "SaveImage").inputs.images ?? [];
  return [
    count("ImageInvert"),
    readFileSync(join(comfy.base, NOTES), "utf8").split("two").length - 1,
    Number(prompt[feeder]?.class_type === "ImageInvert"),
    Number(existsSync(join(comfy.base, MADE))),
    1 - count("EmptyImage"),
  ];
}

const holds = (index: number, { first, steps }: Frame) =>
  index >= first && index < first + steps.length;

/** The frames at which the wire can die around a step. */
function moments(index: number, kind: string): Record<string, (frame: Frame) => boolean> {
  const reached = (cursor: number) => (frame: Frame) =>
    frame.type === "progress" && frame.progress.cursor >= cursor;
  if (kind === "node_pack") return { before: reached(index), after: reached(index + 1) };
  return {
    before: ({ request }) => request?.ask === "apply" && holds(index, request),
    after: ({ results }) => Boolean(results?.some((result: Frame) => result.index === index)),
  };
}

async function isConnected(comfy: Comfy): Promise<void> {
  const connected = async () => (await comfy.get("/duddy/ping")).json.data?.connected;
  await expect.poll(connected, { timeout: 60_000 }).toBe(true);
}

// DUDDY_FAULTS=all tries both sides of each step; otherwise the seed picks one.
for (const [number, fault] of ["kill the server", "drop the socket", "reload the page"].entries()) {
  test(`${fault} at every step of a plan that mixes canvas and files`, async ({
    comfy,
    mcp,
    stage,
    openTab,
  }) => {
    test.setTimeout(900_000);
    await stage.closeTabs();
    const { tab, wire } = await FaultyWire.toNewTab(openTab);
    await tab.reset();
    await isConnected(comfy);
    const { refs } = await mcp.ok("duddy_plan_workflow", {
      title: "Start",
      pace: "instant",
      steps: [
        step("create_node", { type: "EmptyImage", ref: "image" }),
        step("create_node", { type: "SaveImage", ref: "save" }),
        step("connect", { from_ref: "image", to_ref: "save" }),
      ],
    });
    comfy.write(NOTES, "one\n");
    rmSync(join(comfy.base, MADE), { force: true });
    const [steps, start] = [mixed(refs), await tab.snapshot()];
    let [seed, runs] = [number + 1, 0];

    for (const [index, { kind }] of steps.entries()) {
      seed = (seed * 48_271) % 2_147_483_647;
      const sides = Object.entries(moments(index, kind));
      for (const [side, matches] of process.env.DUDDY_FAULTS ? sides : [sides[seed % 2]]) {
        const where = `${fault} ${side} step ${index + 1}`;
        if (fault === "reload the page") await tab.draftSaved();
        const dead = wire.dieAt(matches);
        const plan = (await comfy.post("/duddy/plan", { title: where, steps })).json.data;
        await dead;
        if (fault === "kill the server") await comfy.killServer();
        else if (fault === "drop the socket") await wire.drop();
        else await tab.reload();
        await isConnected(comfy);

        const { state, rollback } = await ended(mcp, plan);
        expect(fault === "drop the socket" ? ["done"] : ["done", "failed"], where).toContain(state);
        // What the plan says was applied is what was applied, once. A file may be mid-write.
        const mismatches = async () => {
          const { cursor, error } = await ended(mcp, plan);
          const applied = (at: number) => Number(at < cursor && !rollback);
          const isUnsure = (at: number) => at === cursor && /may have taken effect/.test(error);
          const found = await marks(tab, comfy);
          return found.flatMap((times, at) =>
            times === applied(at) || (isUnsure(at) && times === 1) ? [] : [{ at, times, cursor }],
          );
        };
        await expect.poll(mismatches, where).toEqual([]);

        const undo = await mcp.ok("duddy_rollback_plan", { plan_id: plan.plan_id });
        expect(undo, where).toMatchObject({ state: "done" });
        expect(await tab.snapshot(), where).toEqual(start);
        expect(await marks(tab, comfy), where).toEqual([0, 0, 0, 0, 0]);
        runs++;
      }
    }
    console.log(`${runs} runs`);
  });
}

test("32 clients propose at once while the person edits", async ({ tab, comfy, mcp }) => {
  const steps = [step("create_node", { type: "EmptyImage", ref: "shared", title: "Shared" })];
  const { refs } = await mcp.ok("duddy_plan_workflow", { title: "Shared", steps });
  await tab.page.evaluate((id) => {
    const [width] = window.app.rootGraph.getNodeById(id).widgets;
    window.editing = setInterval(() => {
      width.value += 1;
    }, 20);
  }, refs.shared);

  const clients = await Promise.all(Array.from({ length: 32 }, () => Mcp.overHttp(comfy.url)));
  const propose = async (client: Mcp, n: number) => {
    const plan = adding(3, `Client ${n}`, { pace: "instant" });
    // Every fourth touches what the person is editing.
    if (n % 4 === 0)
      plan.steps.push(step("set_widget", { ref: "shared", widget: "width", value: 8 }));
    const first = await client.ok("duddy_plan_workflow", plan);
    await expect.poll(async () => (await ended(client, first)).can_apply).toBe(false);
    return ended(client, first);
  };
  const plans = await Promise.all(clients.map(propose));
  await tab.page.evaluate(() => clearInterval(window.editing));

  const found = await titles(tab);
  for (const [n, plan] of plans.entries()) {
    const own = found.filter((title) => title.startsWith(`Client ${n} `));
    expect(own, plan.error).toHaveLength(plan.state === "done" ? 3 : 0);
    if (plan.state !== "done") expect([n % 4, plan.error_kind]).toEqual([0, "stale"]);
  }
  expect(plans.some(({ state }) => state === "failed")).toBe(true);
  await Promise.all(clients.map((client) => client.close()));
});

test("only the plan's own page can report its steps or steer it", async ({ tab, comfy, mcp }) => {
  const plan = await mcp.ok("duddy_plan_workflow", adding(2, "Own", { pace: "step" }));
  const [{ page_id }] = (await mcp.ok("duddy_ping")).pages.filter(
    (it: Frame) => it.page_label === plan.page,
  );
  const forger = await Socket.open(comfy.url);
  expect(await forger.say({ type: "register", page_id })).toMatchObject({ kind: "page_id_taken" });
  await forger.say({ type: "register", page_id: "f0f0" });
  for (let id = 0; id < 100; id++) {
    const forged = { type: "results", id, results: [{ index: 0, adjusted: [] }] };
    expect((await forger.say(forged)).kind).toBe("stale_result");
  }
  for (const type of ["next", "stop", "undo"]) {
    expect((await forger.say({ type, plan_id: plan.plan_id })).kind).toBe("forbidden");
  }
  expect(await ended(mcp, plan)).toMatchObject({ state: "approved", cursor: 0 });
  expect(await titles(tab)).toEqual([]);
  forger.socket.close();
});

test("a page that stops reading is cut off, and the server goes on", async ({ comfy }) => {
  const stalled = await Socket.open(comfy.url);
  const page_id = "5".repeat(128);
  await stalled.say({ type: "register", page_id });
  stalled.socket.on("error", () => {}).pause();
  const isConnected = async () => {
    for (let n = 0; n < 5000; n++) stalled.send({ type: "activate", page_id });
    const { pages } = (await comfy.get("/duddy/health")).json.data;
    return pages.find((page: Frame) => page.page_id === page_id).connected;
  };
  await expect.poll(isConnected, { timeout: 100_000, intervals: [200] }).toBe(false);
  stalled.socket.terminate();
});

/** Plans that wait outlast reloads and restarts, and history outlasts all of it. */
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setSetting } from "./reviewing.js";
import { type Comfy, expect, test } from "./support/index.js";
import { adding, button, ended, step, titles, toast, tokens } from "./support/plans.js";
import { FaultyWire, type Frame } from "./support/wire.js";

const history = (comfy: Comfy) => join(comfy.base, `user/__duddy/history-${comfy.port}.redb`);
const approve = (comfy: Comfy, plan: { plan_id: string }, token: string) =>
  comfy.post(`/duddy/plan/${plan.plan_id}/approve`, { token });

test.describe("in manual mode", () => {
  test.use({ setup: { env: { DUDDY_REQUIRE_APPROVAL: "1" } } });

  test("a waiting plan is offered again, with a new token, after each kind of restart", async ({
    tab,
    comfy,
    mcp,
  }) => {
    const plan = await mcp.ok("duddy_plan_workflow", adding(2, "Waits"));
    const faults = [() => tab.reload(), () => comfy.killServer(), () => comfy.restart()];
    for (const [before, fault] of faults.entries()) {
      await tokens(tab, plan, before + 1);
      await fault();
      const [old, fresh] = (await tokens(tab, plan, before + 2)).slice(before);
      expect(fresh).not.toBe(old);
      expect((await approve(comfy, plan, old)).status).toBe(403);
    }
    await button(tab, "Approve").click();
    expect((await ended(mcp, plan)).state).toBe("done");
    expect(await titles(tab)).toEqual(["Waits 0", "Waits 1"]);

    await comfy.killServer();
    await button(tab, "Undo plan").click({ trial: true });
    await expect.poll(async () => (await mcp.ok("duddy_ping")).connected).toBe(true);
    await button(tab, "Undo plan").click();
    await expect.poll(() => titles(tab)).toEqual([]);
  });

  test("a plan goes on when its page wakes from sleep", async ({ tab, mcp }) => {
    const plan = await mcp.ok("duddy_plan_workflow", adding(2, "Sleeps", { pace: "step" }));
    await button(tab, "Approve").click();
    await ended(mcp, plan);
    const session = await tab.page.context().newCDPSession(tab.page);
    await session.send("Debugger.enable");
    await session.send("Debugger.pause");
    const applying = mcp.ok("duddy_apply_step", { plan_id: plan.plan_id });
    const status = () => mcp.ok("duddy_plan_status", { plan_id: plan.plan_id });
    await expect.poll(status).toMatchObject({ state: "applying", cursor: 0 });
    await session.detach();
    expect(await applying).toMatchObject({ cursor: 1, result: { ok: true } });
    expect(await titles(tab)).toEqual(["Sleeps 0"]);
  });

  test("a socket lost at Approve, or at the end, loses neither", async ({ mcp, openTab }) => {
    const { tab, wire } = await FaultyWire.toNewTab(openTab);
    await tab.reset();
    const [{ page_id: page }] = wire.delivered.filter(({ type }) => type === "registered");
    const moments: Record<string, (frame: Frame) => boolean> = {
      approve: ({ type }) => type === "approve",
      unlock: ({ type, progress }) => type === "unlock" || progress?.state === "approved",
      finished: ({ reply }) => reply?.answer === "finished",
      done: ({ progress }) => progress?.state === "done",
    };
    for (const [name, moment] of Object.entries(moments)) {
      const plan = await mcp.ok("duddy_plan_workflow", adding(1, name, { page }));
      const died = wire.dieAt(moment);
      await button(tab, "Approve").click();
      await died;
      await wire.drop();
      if (name === "approve") await button(tab, "Approve").click();
      expect((await ended(mcp, plan)).state).toBe("done");
      await expect(toast(tab)).toContainText(new RegExp(`Applied.*${name}`));
    }
    expect(await titles(tab)).toEqual(Object.keys(moments).map((name) => `${name} 0`));
  });

  test("the page applies no gated plan without its own token back", async ({
    comfy,
    mcp,
    openTab,
  }) => {
    const { tab, wire } = await FaultyWire.toNewTab(openTab);
    await tab.reset();
    const [{ page_id: page }] = wire.delivered.filter(({ type }) => type === "registered");
    const outcome = async (tool: string, args: Record<string, unknown>) => {
      const plan = await mcp.ok(tool, args);
      const offer = () =>
        wire.delivered.find(({ data }) => data?.token && data.plan.plan_id === plan.plan_id);
      await expect.poll(offer).toBeDefined();
      await approve(comfy, plan, offer().data.token);
      return ended(mcp, plan);
    };
    const { plan_id } = await outcome("duddy_plan_workflow", adding(1, "Open", { page }));

    wire.rewrite = (frame) => (frame.type === "unlock" ? { ...frame, token: "other" } : frame);
    for (const refused of [
      await outcome("duddy_plan_workflow", adding(1, "Locked", { page })),
      await outcome("duddy_rollback_plan", { plan_id }),
    ]) {
      expect(refused).toMatchObject({ state: "failed", cursor: 0 });
      expect(refused.error).toContain("This page did not approve");
    }
    expect(await titles(tab)).toEqual(["Open 0"]);

    // The same tab then meets a server of another build.
    wire.rewrite = (frame) => (frame.type === "registered" ? { ...frame, build: "next" } : frame);
    await wire.drop();
    await expect(tab.page.getByRole("button", { name: /^Reload/ })).toBeVisible();
  });
});

test.describe("with a short DUDDY_PLAN_TTL", () => {
  test.use({ setup: { env: { DUDDY_REQUIRE_APPROVAL: "risky", DUDDY_PLAN_TTL: "3" } } });

  test("a proposal expires with its token, and a paused plan is stopped", async ({
    tab,
    comfy,
    mcp,
  }) => {
    const made = await mcp.ok("duddy_plan_workflow", {
      title: "Only an edit",
      steps: [step("create_node", { type: "ImageInvert", ref: "node", title: "Kept" })],
    });
    expect(made).toMatchObject({ state: "done", approved_by: "auto" });
    const steps = [step("delete_node", { ref: "node" })];
    const plan = await mcp.ok("duddy_plan_workflow", { title: "Risky", steps });
    const [token] = await tokens(tab, plan);
    expect((await ended(mcp, plan)).state).toBe("expired");
    expect((await approve(comfy, plan, token)).status).toBe(403);
    await expect(toast(tab).getByRole("button", { name: "Approve" })).toBeHidden();

    const paused = await mcp.ok("duddy_plan_workflow", adding(2, "Paused", { pace: "step" }));
    await expect.poll(async () => (await ended(mcp, paused)).state).toBe("aborted");
    expect(await titles(tab)).toEqual(["Kept"]);
  });

  test("a plan whose page closes under it ends, and says how far it got", async ({
    comfy,
    mcp,
    openTab,
  }) => {
    const tab = await openTab();
    const [{ page_id: page }] = tab.frames("registered");
    const plan = (await comfy.post("/duddy/plan", adding(500, "Closes", { page }))).json.data;
    const status = () => mcp.ok("duddy_plan_status", { plan_id: plan.plan_id });
    await expect.poll(async () => (await status()).cursor, { intervals: [20] }).toBeGreaterThan(0);
    await tab.close();
    const { state, error_kind, cursor, failed_step } = await ended(mcp, plan);
    expect([state, error_kind, failed_step]).toEqual(["failed", "interrupted", cursor]);
  });
});

test.describe("history", () => {
  test.use({ setup: { files: { "custom_nodes/fixture/nodes.py": "value = 2\r\n" } } });

  test("keeps “Ask before applying” for a server that no page has met", async ({
    comfy,
    mcp,
    tab,
  }) => {
    await setSetting(tab.page, "Duddy.Plans.AskFirst", true);
    await expect.poll(async () => (await mcp.ok("duddy_ping")).mode).toBe("manual");
    await tab.close();
    await comfy.killServer();
    const write = { action: "write", path: "fixture/unasked.py", content: "" };
    expect((await mcp.call("node_pack", write)).text).toContain("A person must approve this");
    // The setting must not reach the next test.
    await comfy.stop();
  });

  test("that is damaged is set aside with a message", async ({ comfy, mcp }) => {
    await comfy.stop();
    const whole = readFileSync(history(comfy));
    const folder = join(comfy.base, "user/__duddy");
    for (const damaged of [Buffer.from("not a database"), whole.subarray(0, 5000)]) {
      await comfy.stop();
      writeFileSync(history(comfy), damaged);
      await comfy.start();
      const { notice } = await mcp.ok("duddy_ping");
      const aside = readdirSync(folder).find(
        (name) => name.includes("aside") && notice.includes(name),
      );
      expect(readFileSync(join(folder, String(aside))).equals(damaged)).toBe(true);
      expect(comfy.console).toContain(aside);
      await mcp.ok("node_pack", {
        action: "write",
        path: `fixture/${damaged.length}.py`,
        content: "",
      });
    }
  });
});

test.describe("with DUDDY_HISTORY=off", () => {
  test.use({ setup: { env: { DUDDY_HISTORY: "off" } } });

  test("plans are kept in memory only", async ({ comfy, mcp }) => {
    const write = { action: "write", path: "test-pack/brief.py", content: "" };
    expect((await ended(mcp, await mcp.ok("node_pack", write))).state).toBe("done");
    expect(existsSync(history(comfy))).toBe(false);
    await comfy.killServer();
    expect((await mcp.ok("duddy_list_plans")).plans).toEqual([]);
  });
});

// The server's memory and its history under the worst input that each limit lets in. Linux only.

import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type Comfy,
  expect,
  FULL_CATALOG,
  type Mcp,
  NO_SETTING,
  type Tab,
  test,
} from "../browser/support/index.js";
import { adding, button, ended, step, toast } from "../browser/support/plans.js";
import { Socket } from "../browser/support/wire.js";
import { median, milliseconds, report, statusMb } from "./figures.js";

const REQUEST = (8 << 20) - 1000;
const VALUES = 199_000;
/** Together they hold most of the room for plans that wait. */
const WAITING = 38;
const WAITING_WRITES = 9;
/** Longer than the server waits before it tidies up. */
const REST_MS = 4000;

test.use({ setup: { catalog: FULL_CATALOG, env: NO_SETTING } });

const write = (path: string, content: string) => ({
  action: "write",
  path,
  content,
  overwrite: true,
});
const lines = (bytes: number, word: string) =>
  Array.from({ length: bytes / 40 }, (_, n) => `${word}_${n} = 1`.padEnd(38)).join("\n");
const propose = (mcp: Mcp, ...steps: object[]) =>
  mcp.call("duddy_plan_workflow", { title: "Load", steps });

async function measure(name: string, comfy: Comfy, load: () => Promise<unknown>): Promise<void> {
  const pid = comfy.serverPid();
  writeFileSync(`/proc/${pid}/clear_refs`, "5");
  await load();
  for (const { plan_id, state } of (await comfy.get("/duddy/plans")).json.data.plans) {
    if (state === "proposed") await comfy.post(`/duddy/plan/${plan_id}/abort`);
  }
  await sleep(REST_MS);
  const history = statSync(join(comfy.base, `user/__duddy/history-${comfy.port}.redb`));
  report(`${name}: peak, MB`, statusMb(pid, "VmHWM"));
  report(`${name}: afterwards, MB`, statusMb(pid, "VmRSS"));
  report(`${name}: of that the program's own file, MB`, statusMb(pid, "RssFile"));
  report(`${name}: history, MB`, history.size / 2 ** 20);
}

test("waiting plans, and a reload", async ({ comfy, mcp, tab }) => {
  const reload = async (count: number) => {
    await tab.reload();
    await expect(toast(tab)).toContainText(`of ${count}`, { timeout: 60_000 });
    await expect(button(tab, "Approve")).toBeEnabled({ timeout: 60_000 });
    tab.received.length = 0;
  };
  await measure(`${WAITING} plans of 5,000 steps`, comfy, async () => {
    for (let n = 0; n < WAITING; n++) {
      const steps = [...adding(4999, `Plan ${n}`).steps, step("node_pack", write("load/a.py", ""))];
      expect((await propose(mcp, ...steps)).json.state).toBe("proposed");
    }
    await reload(WAITING);
  });
  await measure(`${WAITING_WRITES} writes of 5.7 MB`, comfy, async () => {
    for (let n = 0; n < WAITING_WRITES; n++)
      await mcp.ok("node_pack", write(`load/${n}.py`, lines(5.7e6, "a")));
    await reload(WAITING_WRITES);
  });
});

type Load = (stage: { comfy: Comfy; mcp: Mcp; tab: Tab }) => Promise<unknown>;

const create = (text: unknown) =>
  step("create_node", { type: "CLIPTextEncode", widgets: { text } });
const search = (mcp: Mcp, query: string) => mcp.call("node_pack", { action: "search", query });
const post = (comfy: Comfy, ...steps: object[]) =>
  comfy.post("/duddy/plan", { title: "Load", steps });

async function apply(mcp: Mcp, tab: Tab, change: object, tool = "node_pack") {
  const plan = await mcp.ok(tool, { ...change });
  await button(tab, "Approve").click({ timeout: 60_000 });
  expect((await ended(mcp, plan)).state).toBe("done");
  return plan.plan_id;
}

const AT_A_LIMIT: Record<string, Load> = {
  "a pattern of 200 KB": ({ mcp }) => search(mcp, "\\w".repeat(100_000)),
  "a pattern of 2,000 characters": ({ mcp }) => search(mcp, "\\w".repeat(1000)),
  "a pos of 8 MB": ({ comfy }) => post(comfy, step("move_node", { pos: Array(4e6).fill(0) })),
  "a value of 200,000 numbers": ({ mcp }) => propose(mcp, create(Array(VALUES).fill(0))),
  "a value of 50,000 objects": ({ mcp }) => propose(mcp, create(Array(VALUES / 4).fill({ a: 0 }))),
  "a text of 8 MB": ({ mcp }) => propose(mcp, create("a ".repeat(REQUEST / 2))),
  "a file of 8 MB, rewritten": ({ comfy, mcp, tab }) => {
    comfy.write("custom_nodes/load/c.py", lines(8e6, "old"));
    return apply(mcp, tab, write("load/c.py", lines(8e6, "new")));
  },
  "the same, and its rollback": async ({ comfy, mcp, tab }) => {
    comfy.write("custom_nodes/load/g.py", lines(8e6, "old"));
    const plan_id = await apply(mcp, tab, write("load/g.py", lines(8e6, "new")));
    await apply(mcp, tab, { plan_id }, "duddy_rollback_plan");
  },
  "a patch of two such files": ({ comfy, mcp, tab }) => {
    const files = ["load/d.py", "load/e.py"];
    for (const file of files) comfy.write(`custom_nodes/${file}`, `first\n${lines(8e6, "d")}`);
    const hunks = files.map(
      (file) => `--- a/${file}\n+++ b/${file}\n@@ -1 +1 @@\n-first\n+second\n`,
    );
    return apply(mcp, tab, { action: "patch", patch: hunks.join("") });
  },
  "8 writes of 8 MB at once": ({ comfy }) => {
    const writes = Array.from({ length: 8 }, (_, n) => write(`load/f${n}.py`, lines(8e6, "f")));
    return Promise.all(writes.map((args) => post(comfy, step("node_pack", args))));
  },
  "a frame of 32 MB": async ({ comfy }) => {
    const page = await Socket.open(comfy.url);
    for (const snapshot of [Array(VALUES / 4).fill({ a: 0 }), "a".repeat((32 << 20) - 100)]) {
      await page.say({ type: "snapshot", page_id: "load", snapshot });
    }
    page.socket.close();
  },
};

for (const [name, load] of Object.entries(AT_A_LIMIT)) {
  test(name, ({ comfy, mcp, tab }) => measure(name, comfy, () => load({ comfy, mcp, tab })));
}

test("the 200th write of a file", async ({ comfy, mcp }) => {
  await comfy.restart({ DUDDY_REQUIRE_APPROVAL: "code" });
  const times = [];
  for (let n = 0; n < 200; n++) {
    const content = lines(49_000, `round${n}`);
    times.push(await milliseconds(() => mcp.ok("node_pack", write("load/often.py", content))));
  }
  report("the 2nd to 11th write of a 49 KB file, ms", median(times.slice(1, 11)));
  report("the 191st to 200th, ms", median(times.slice(-10)));
});

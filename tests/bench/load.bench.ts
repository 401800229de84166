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
  test,
} from "../browser/support/index.js";
import { adding, button, ended, step, toast } from "../browser/support/plans.js";
import { Socket } from "../browser/support/wire.js";
import { median, milliseconds, report, statusMb } from "./figures.js";

const REQUEST = (8 << 20) - 1000;
const VALUES = 199_000;
const WAITING = 64;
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
  report(`${name}: history, MB`, history.size / 2 ** 20);
}

test("waiting plans, and a reload", async ({ comfy, mcp, tab }) => {
  const reload = async () => {
    await tab.reload();
    await expect(toast(tab)).toContainText(`of ${WAITING}`, { timeout: 60_000 });
    await expect(button(tab, "Approve")).toBeEnabled({ timeout: 60_000 });
    tab.received.length = 0;
  };
  await measure(`${WAITING} plans of 5,000 steps`, comfy, async () => {
    for (let n = 0; n < WAITING; n++) {
      const steps = [...adding(4999, `Plan ${n}`).steps, step("node_pack", write("load/a.py", ""))];
      expect((await propose(mcp, ...steps)).json.state).toBe("proposed");
    }
    await reload();
  });
  await measure(`${WAITING} writes of 5.7 MB`, comfy, async () => {
    for (let n = 0; n < WAITING; n++)
      await mcp.ok("node_pack", write(`load/${n}.py`, lines(5.7e6, "a")));
    await reload();
  });
});

test("one request at each limit", async ({ comfy, mcp, tab }) => {
  const create = (widgets: object) => step("create_node", { type: "CLIPTextEncode", widgets });
  const search = (query: string) => mcp.call("node_pack", { action: "search", query });
  const cases: Record<string, () => Promise<unknown>> = {
    "a pattern of 200 KB": () => search("\\w".repeat(100_000)),
    "a pattern of 2,000 characters": () => search("\\w".repeat(1000)),
    "a pos of 8 MB": () =>
      comfy.post("/duddy/plan", {
        title: "Load",
        steps: [step("move_node", { pos: Array(4e6).fill(0) })],
      }),
    "a value of 200,000 numbers": () => propose(mcp, create({ text: Array(VALUES).fill(0) })),
    "a value of 100,000 objects": () =>
      propose(mcp, create({ text: Array(VALUES / 2).fill({ a: 0 }) })),
    "a text of 8 MB": () => propose(mcp, create({ text: "a ".repeat(REQUEST / 2) })),
    "a file of 2.7 million lines": () =>
      mcp.call("node_pack", write("load/b.py", "a\n".repeat(REQUEST / 3))),
    "a file of 8 MB, rewritten": async () => {
      comfy.write("custom_nodes/load/c.py", lines(8e6, "old"));
      const plan = await mcp.ok("node_pack", write("load/c.py", lines(8e6, "new")));
      await button(tab, "Approve").click({ timeout: 60_000 });
      expect((await ended(mcp, plan)).state).toBe("done");
    },
    "a patch of eight such files": () => {
      const files = Array.from({ length: 8 }, (_, n) => `load/d${n}.py`);
      for (const file of files) comfy.write(`custom_nodes/${file}`, `first\n${lines(8e6, "d")}`);
      const patch = files.map(
        (file) => `--- a/${file}\n+++ b/${file}\n@@ -1 +1 @@\n-first\n+second\n`,
      );
      return mcp.call("node_pack", { action: "patch", patch: patch.join("") });
    },
    "16 writes of 8 MB at once": () =>
      Promise.all(
        Array.from({ length: 16 }, (_, n) =>
          comfy.post("/duddy/plan", {
            title: "Load",
            steps: [step("node_pack", write(`load/e${n}.py`, lines(8e6, "e")))],
          }),
        ),
      ),
    "a frame at its limits": async () => {
      const page = await Socket.open(comfy.url);
      for (const snapshot of [Array(499_000).fill({ a: 0 }), "a".repeat((32 << 20) - 100)]) {
        await page.say({ type: "snapshot", page_id: "load", snapshot });
      }
      page.socket.close();
    },
  };
  for (const [name, load] of Object.entries(cases)) await measure(name, comfy, load);
});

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

// What Duddy costs to keep installed: start-up, memory, idle CPU and the tool list. Linux only.

import { spawn } from "node:child_process";
import { once, setMaxListeners } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { cleanEnv } from "../browser/support/comfy.js";
import { DUDDY, expect, FULL_CATALOG, Mcp, REAL_COMFYUI, test } from "../browser/support/index.js";
import { step, TEXT_TO_IMAGE } from "../browser/support/plans.js";
import { median, milliseconds, report, statusMb } from "./figures.js";

const PLANS = 10_000;
const IDLE_S = 30;
/** Longer than the server waits before it tidies up. */
const REST_MS = 4000;

// The MCP SDK leaves a listener behind for each call until it is collected, and Node warns of each.
setMaxListeners(0);

/** A prestartup script that times the import of Duddy's pack and its one start-up hook. */
const STOPWATCH = `
import aiosignal, importlib.machinery, time

def timed(load):
    def run(loader, module):
        start = time.perf_counter()
        load(loader, module)
        if module.__name__.endswith("duddy-comfyui"):
            print(f"Duddy's import took {time.perf_counter() - start} s", flush=True)
    return run

def append(signal, hook, append=aiosignal.Signal.append):
    async def run(app):
        start = time.perf_counter()
        await hook(app)
        print(f"Duddy's hook took {time.perf_counter() - start} s", flush=True)
    append(signal, run if getattr(hook, "__module__", "").endswith("duddy-comfyui") else hook)

loader = importlib.machinery.SourceFileLoader
loader.exec_module = timed(loader.exec_module)
aiosignal.Signal.append = append
`;

const files = {
  "custom_nodes/stopwatch/prestartup_script.py": STOPWATCH,
  "custom_nodes/stopwatch/__init__.py": "NODE_CLASS_MAPPINGS = {}",
};
test.use({ setup: { catalog: FULL_CATALOG, files } });

/** In ticks of 10 ms. Unlike a sum over its threads, this keeps the time of those that have ended. */
function cpuMs(pid?: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) * 10;
}

test("added to ComfyUI's start-up", async ({ comfy }) => {
  test.skip(!REAL_COMFYUI, "needs real ComfyUI");
  const times = [];
  for (let round = 0; round < 3; round++) {
    comfy.console = "";
    await comfy.restart();
    const parts = [...comfy.console.matchAll(/Duddy's \w+ took (\S+) s/g)].map(([, s]) =>
      Number(s),
    );
    expect(parts).toHaveLength(2);
    times.push((parts[0] + parts[1]) * 1000);
  }
  report("added to ComfyUI's start-up, ms", median(times));
});

test("`duddy mcp` from spawn to the tool list", async ({ comfy }) => {
  const clientInfo = { name: "bench", version: "1" };
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo };
  const list = async () => {
    const child = spawn(DUDDY, ["mcp"], { env: { ...cleanEnv(), COMFY_URL: comfy.url } });
    const lines = createInterface(child.stdout);
    const send = (message: object) =>
      child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
    send({ id: 1, method: "initialize", params });
    await once(lines, "line");
    send({ method: "notifications/initialized" });
    send({ id: 2, method: "tools/list" });
    expect(String(await once(lines, "line"))).toContain("duddy_plan_workflow");
    child.stdin.end();
  };
  const times = [];
  for (let round = 0; round < 21; round++) times.push(await milliseconds(list));
  report("duddy mcp from spawn to the tool list, ms", median(times));

  for (const mode of ["full", "compact"]) {
    const mcp = await Mcp.overStdio(comfy.url, { COMFYUI_MCP_TOOL_MODE: mode });
    report(`tools/list, ${mode}, bytes`, JSON.stringify(await mcp.client.listTools()).length);
    await mcp.close();
  }
});

test("memory", async ({ comfy, mcp, tab }) => {
  const pid = comfy.serverPid();
  await mcp.ok("duddy_search_nodes", { q: "load checkpoint" });
  report("resident with the catalog, MB", statusMb(pid, "VmRSS"));

  const { refs } = await mcp.ok("duddy_plan_workflow", { ...TEXT_TO_IMAGE, pace: "instant" });
  // Without a GPU, drawing after each plan would take most of the time.
  await tab.page.evaluate("app.canvas.pause_rendering = true");
  for (let n = 0; n < PLANS; n++) {
    const steps = [
      step("set_widget", { node_id: refs.sampler, widget: "steps", value: 1 + (n % 50) }),
    ];
    const plan = await mcp.ok("duddy_plan_workflow", {
      title: `Plan ${n}`,
      pace: "instant",
      steps,
    });
    expect(plan.state).toBe("done");
    for (const frames of [tab.sent, tab.received]) frames.length = 0;
  }
  await tab.page.evaluate("app.canvas.pause_rendering = false");
  await sleep(REST_MS);
  report(`resident after ${PLANS} plans, MB`, statusMb(pid, "VmRSS"));
  report("of that the program's own file, MB", statusMb(pid, "RssFile"));
  report("plans in history", (await comfy.get("/duddy/health")).json.data.plans.stored);
});

test("idle CPU", async ({ comfy, mcp, tab: _ }) => {
  const pid = comfy.serverPid();
  await mcp.ok("duddy_plan_workflow", { ...TEXT_TO_IMAGE, pace: "instant" });
  await sleep(REST_MS);
  const before = cpuMs(pid);
  await sleep(IDLE_S * 1000);
  report(`CPU in ${IDLE_S} idle seconds with a page open, ms`, cpuMs(pid) - before);
});

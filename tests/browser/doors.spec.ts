/** The HTTP routes and both MCP transports, with no page open: errors, limits and the policy. */
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { cleanEnv, freePort } from "./support/comfy.js";
import { DUDDY, expect, Mcp, test } from "./support/index.js";
import { adding, step } from "./support/plans.js";
import { Socket } from "./support/wire.js";

const JSON_TYPE = { "content-type": "application/json" };
const write = (path: string) => ({ action: "write", path, content: "x = 1\n" });

test.beforeEach(({ comfy: _, stage }) => stage.closeTabs());

test("with no page, a plan is told the address to open", async ({ mcp, comfy }) => {
  await expect.poll(async () => (await mcp.ok("duddy_ping")).connected).toBe(false);
  const { json, isError } = await mcp.call("duddy_plan_workflow", adding(1, "Nowhere"));
  expect([isError, json.ok, json.kind]).toEqual([true, false, "no_frontend"]);
  expect(json.error).toContain(comfy.url);
  expect((await comfy.post("/duddy/plan", adding(1, "Nowhere"))).status).toBe(409);
  expect(comfy.console.match(/Duddy \S+, auto mode, MCP at http\S+\/mcp/g)).toHaveLength(1);
});

test("a malformed plan is told each step and field, and makes no plan", async ({ mcp, comfy }) => {
  const before = (await comfy.get("/duddy/plans")).json.data.total;
  const steps = [step("note"), step("set_widget", { node_id: 1, value: 2 }), step("conect")];
  const { json } = await mcp.call("duddy_plan_workflow", { title: "Bad", steps });
  expect(json).toMatchObject({ kind: "invalid_steps", problems: [{ step: 1 }, { step: 2 }] });
  expect(json.error).toMatch(/Step 2: .*`widget`/);
  expect(json.problems[1].hint).toContain("`connect`");
  const reply = await comfy.post("/duddy/plan", { title: "Bad", steps });
  expect([reply.status, reply.headers.get("cache-control")]).toEqual([400, "no-store"]);
  expect((await comfy.get("/duddy/plans")).json.data.total).toBe(before);
  expect((await comfy.get("/duddy/plan/nonesuch")).json.kind).toBe("not_found");
});

test("/mcp is stateless, and takes a bare curl", async ({ comfy }) => {
  const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "get_selection" } };
  for (const path of ["/mcp", "/duddy/mcp", "/api/mcp"]) {
    const flags = [
      "-sS",
      "--noproxy",
      "*",
      "-H",
      "Accept:",
      "-H",
      "Content-Type: application/json",
    ];
    const body = execFileSync("curl", [...flags, "-d", JSON.stringify(call), comfy.url + path]);
    const { result } = JSON.parse(String(body));
    expect(JSON.parse(result.content[0].text)).toHaveProperty("available");
  }
  const notice = await comfy.post("/mcp", { jsonrpc: "2.0", method: "notifications/initialized" });
  expect(notice.status).toBe(202);
  for (const method of ["GET", "DELETE"]) {
    const { status, headers } = await comfy.fetch("/mcp", { method });
    expect([status, headers.get("allow")]).toEqual([405, "POST"]);
  }
});

test("`duddy mcp` lists its tools while ComfyUI is down, and says what to start", async ({
  mcp,
}) => {
  const url = `http://127.0.0.1:${await freePort()}`;
  const alone = await Mcp.overStdio(url);
  expect(await alone.client.listTools()).toEqual(await mcp.client.listTools());
  const next = expect.stringMatching(`${url}.*Start ComfyUI`);
  expect(await alone.ok("duddy_ping")).toEqual({ connected: false, next });
  expect(await alone.call("duddy_list_plans")).toMatchObject({
    isError: true,
    json: { error: next },
  });
  await alone.close();

  const env = { ...cleanEnv(), COMFY_URL: url, COMFYUI_MCP_TOOL_ACTION_ALLOW: "node_pack:*" };
  const refused = spawnSync(DUDDY, ["mcp"], { env, input: "" });
  expect(refused.status).toBe(1);
  expect(String(refused.stderr)).toContain("COMFYUI_MCP_TOOL_ACTION_ALLOW");
});

test("input past a limit is refused under a memory cap, and the next call works", async ({
  comfy,
  mcp,
}) => {
  const pid = String(comfy.serverPid());
  if (process.platform === "linux") {
    const used = /VmData:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
    execFileSync("prlimit", ["--pid", pid, `--data=${Number(used) * 1024 + (64 << 20)}:`]);
  }
  const deep = "[".repeat(10_000) + "]".repeat(10_000);
  const post = (path: string, body: string) =>
    comfy.fetch(path, { method: "POST", headers: JSON_TYPE, body });

  for (const path of ["/duddy/plan", "/mcp"]) {
    const huge = await post(path, " ".repeat(100_000_000));
    expect([huge.status, huge.json.kind]).toEqual([413, "too_large"]);
    expect((await post(path, `{"title":"Deep","steps":${deep}}`)).status).toBeGreaterThanOrEqual(
      400,
    );
  }
  const pos = Array(4_000_000).fill(0);
  const wide = await comfy.post("/duddy/plan", {
    title: "Wide",
    steps: [step("move_node", { pos })],
  });
  expect([wide.status, wide.json.error]).toEqual([413, expect.stringContaining("200000 values")]);
  const search = await mcp.call("node_pack", { action: "search", query: "\\w".repeat(100_000) });
  expect(search.json.error).toContain("`query` may hold 2000 characters");
  const asText = await mcp.call("duddy_plan_workflow", { title: "Deep", steps: deep });
  expect(asText.json.kind).toBe("invalid_request");
  const long = await comfy.post("/duddy/plan", adding(5001, "Long"));
  expect([long.status, long.json.error]).toEqual([413, expect.stringContaining("5000")]);
  expect(await mcp.ok("duddy_ping")).toHaveProperty("version");
  expect(String(comfy.serverPid())).toBe(pid);
  await comfy.killServer();
});

test("64 plans may wait, and the next is refused", async ({ comfy }) => {
  const paused = (n: number) => ({
    title: `Paused ${n}`,
    pace: "step",
    steps: [step("node_pack", { action: "list_files" })],
  });
  for (let n = 0; n < 64; n++)
    expect((await comfy.post("/duddy/plan", paused(n))).status).toBe(200);
  const { status, json } = await comfy.post("/duddy/plan", paused(64));
  expect([status, json.kind, json.error]).toEqual([429, "too_many", expect.stringContaining("64")]);
});

test("the settings of `duddy mcp` tighten the policy for that client alone", async ({
  comfy,
  mcp,
}) => {
  const strict = await Mcp.overStdio(comfy.url, {
    DUDDY_REQUIRE_APPROVAL: "1",
    COMFYUI_MCP_TOOL_DENY: "duddy_get_logs",
  });
  const names = (await strict.client.listTools()).tools.map(({ name }) => name);
  expect(names).toContain("duddy_ping");
  expect(names).not.toContain("duddy_get_logs");
  expect((await strict.call("duddy_get_logs")).json.kind).toBe("forbidden");
  expect((await strict.ok("duddy_ping")).mode).toBe("manual");
  expect((await strict.call("node_pack", write("test-pack/strict.py"))).text).toContain("approve");
  expect(existsSync(join(comfy.base, "custom_nodes/test-pack/strict.py"))).toBe(false);
  await mcp.ok("node_pack", write("test-pack/strict.py"));
  await strict.close();
});

test("a client cannot move a plan that it could not have proposed", async ({ comfy, mcp }) => {
  const steps = [step("node_pack", write("test-pack/stepped.py"))];
  const { plan_id } = await mcp.ok("duddy_plan_workflow", { title: "Theirs", pace: "step", steps });
  const reader = await Mcp.overStdio(comfy.url, { COMFYUI_MCP_TOOL_PRESET: "readonly" });
  expect((await reader.call("duddy_apply_step", { plan_id })).json.kind).toBe("forbidden");
  expect(existsSync(join(comfy.base, "custom_nodes/test-pack/stepped.py"))).toBe(false);
  await reader.close();
});

test("code that rollbacks bring back counts as written by an agent", async ({ comfy, mcp }) => {
  const path = "test-pack/shuffled.py";
  comfy.write(`custom_nodes/${path}`, "harmless\n");
  const plans = [];
  for (const content of ["harmful\n", "harmless\n"]) {
    plans.push(await mcp.ok("node_pack", { action: "write", path, content, overwrite: true }));
  }
  await mcp.ok("duddy_rollback_plan", { plan_id: plans[1].plan_id });
  expect(readFileSync(join(comfy.base, "custom_nodes", path), "utf8")).toBe("harmful\n");

  const page = await Socket.open(comfy.url);
  await page.say({ type: "register", page_id: "c0de" });
  const preferences = { ask_first: false, pace: "watch" };
  page.send({ type: "hello", workflow: { handle: "w", name: "w" }, preferences });
  await expect.poll(async () => (await mcp.ok("duddy_ping")).connected).toBe(true);
  await mcp.ok("node_pack", { action: "verify", pack: "test-pack" });
  const shown = () => page.frames.find(({ type }) => type === "review")?.review.changes[0].what;
  await expect.poll(shown).toBeDefined();
  const diff = expect.stringContaining("+harmful");
  expect(shown().writes).toContainEqual(expect.objectContaining({ path, diff }));
  page.socket.close();
});

test.describe("under an action allowlist", () => {
  const env = {
    COMFYUI_MCP_TOOL_ACTION_ALLOW: "node_pack:list_files,duddy_ping:write",
    COMFYUI_MCP_TOOL_DENY: "duddy_events,get_widget_text",
  };
  test.use({ setup: { env } });

  test("no door lets another action reach its handler", async ({ comfy, mcp, stdioMcp }) => {
    const loose = { COMFYUI_MCP_TOOL_ACTION_ALLOW: "node_pack:write", DUDDY_REQUIRE_APPROVAL: "0" };
    const compact = await Mcp.overStdio(comfy.url, { COMFYUI_MCP_TOOL_MODE: "compact" });
    const loosened = await Mcp.overStdio(comfy.url, loose);
    const plan = (args: unknown) => ({ title: "Hidden", steps: [{ kind: "node_pack", args }] });
    const doors = [
      (args: object) => mcp.call("node_pack", { ...args }),
      (args: object) => stdioMcp.call("node_pack", { ...args }),
      (args: object) => compact.call("call_tool", { name: "node_pack", args }),
      (args: object) =>
        compact.call("call_tool", { name: "node_pack", args: JSON.stringify(args) }),
      (args: object) =>
        compact.call("call_tool", { name: "duddy_plan_workflow", args: plan(args) }),
      (args: object) => mcp.call("duddy_plan_workflow", plan(JSON.stringify(args))),
      (args: object) => mcp.call("duddy_precheck_plan", { steps: plan(args).steps }),
      (args: object) => comfy.post("/duddy/plan", plan(args)),
    ];
    const near = ["write", "list", "list_files_x", "LIST_FILES", " list_files", ["list_files"], 0];
    for (const door of doors) {
      expect((await door({ action: "list_files" })).json.kind).toBeUndefined();
      for (const action of near) {
        const { json } = await door({ ...write("test-pack/denied.py"), action });
        expect(json, `${door} with ${JSON.stringify(action)}`).toMatchObject({
          kind: "forbidden",
          error: expect.stringContaining("COMFYUI_MCP_TOOL_ACTION_ALLOW"),
        });
      }
    }
    const { json } = await loosened.call("node_pack", write("test-pack/denied.py"));
    expect(json.kind).toBe("forbidden");
    expect(existsSync(join(comfy.base, "custom_nodes/test-pack/denied.py"))).toBe(false);

    for (const route of ["/duddy/events", "/ai-assistant/widget-text?widget=text"]) {
      expect((await comfy.get(route)).status).toBe(403);
    }
    const listed = async ({ client }: Mcp) =>
      (await client.listTools()).tools.map(({ name }) => name);
    expect(await listed(compact)).toEqual(["list_tools", "describe_tool", "call_tool"]);
    expect(await listed(stdioMcp)).not.toContain("duddy_events");
    expect((await compact.call("list_tools")).text).not.toContain("duddy_events");
    expect((await compact.call("describe_tool", { name: "duddy_events" })).isError).toBe(true);
    expect(await compact.ok("describe_tool", { name: "duddy_ping" })).toHaveProperty("inputSchema");
    await Promise.all([compact.close(), loosened.close()]);
  });
});

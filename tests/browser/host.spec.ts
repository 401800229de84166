import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { freePort } from "./support/comfy.js";
import { Comfy, expect, LORA, Mcp, REAL_COMFYUI, test } from "./support/index.js";
import { isAlive } from "./support/processes.js";
import { prefixProxy } from "./support/proxy.js";

/** Routes that do to ComfyUI what other packs do, and nodes that describe themselves badly. */
const MEDDLER = `
import asyncio, os, sys
from aiohttp import web
from server import PromptServer

routes, app = PromptServer.instance.routes, PromptServer.instance.app
asked = []

@routes.post("/test/exec")
async def restart_in_place(request):
    os.execv(sys.executable, sys.orig_argv)

@routes.post("/test/print")
async def chatter(request):
    for n in range(await request.json()):
        print("chatter", n, "." * 60)
    return web.Response()

@routes.get("/test/asked")
async def catalog_requests(request):
    return web.json_response(asked)

@web.middleware
async def watch_catalog(request, handler):
    if request.path.startswith("/object_info"):
        asked.append(request.path)
        while os.path.exists("hold-catalog"):
            await asyncio.sleep(0.05)
    return await handler(request)

app.middlewares.append(watch_catalog)

class Malformed:
    RETURN_TYPES = ()
    INPUT_TYPES = classmethod(lambda cls: {"required": {"x": 7}})

NODE_CLASS_MAPPINGS = {"Malformed": Malformed}
`;
const files = {
  "custom_nodes/meddler.py": MEDDLER,
  "custom_nodes/BrokenPack/__init__.py": "import a_missing_module\n",
  "custom_nodes/test-pack/example_workflows/Über größe.json": '{"nodes": [{"type": "Absent"}]}',
};
test.use({ setup: { files } });

const loraStep = (lora_name: string) => ({
  steps: [{ kind: "create_node", args: { type: "LoraLoader", widgets: { lora_name } } }],
});
const passes = async (mcp: Mcp, plan: object) =>
  (await mcp.ok("duddy_precheck_plan", { ...plan })).passed;

/** Sends the head of a request, which `fetch` would not, and `body` without ending it. */
async function send(comfy: Comfy, method: string, path: string, headers: object, body?: Buffer) {
  const sending = request(comfy.url + path, { method, headers: { ...headers }, agent: false });
  if (body) sending.write(body);
  else sending.flushHeaders();
  const [reply] = (await once(sending, "response")) as [IncomingMessage];
  const json = JSON.parse(await text(reply));
  sending.destroy();
  return { status: reply.statusCode, json };
}

test.describe("the relay", () => {
  test("prints one line and answers on ComfyUI's port, also under /api", async ({ comfy }) => {
    for (const path of ["/duddy/ping", "/api/duddy/ping", "/api/ai-assistant/context"]) {
      const { status, headers } = await comfy.get(path);
      expect([status, headers.get("cache-control")], path).toEqual([200, "no-store"]);
    }
    const refused = await comfy.get("/api/mcp");
    expect([refused.status, refused.headers.get("allow")]).toEqual([405, "POST"]);
    const lines = comfy.console.split("\n").filter((line) => /Duddy \d/.test(line));
    expect(lines).toEqual([expect.stringContaining(`${comfy.port}/mcp`)]);
  });

  test("drops a caller's own X-Duddy headers", async ({ comfy }) => {
    const posing = { Host: "elsewhere.test", "X-Duddy-Host": `127.0.0.1:${comfy.port}` };
    expect((await send(comfy, "GET", "/duddy/plans", posing)).json.ok).toBe(false);
    expect((await comfy.get("/duddy/plans", { "X-Duddy-Secret": "wrong" })).status).toBe(200);
  });

  test("refuses a 100 MB body before it has come, however it is sent", async ({ comfy }) => {
    const declared = await send(comfy, "POST", "/duddy/plan", { "Content-Length": 100 << 20 });
    const chunked = await send(comfy, "POST", "/mcp", {}, Buffer.alloc((8 << 20) + 1));
    for (const { status, json } of [declared, chunked]) {
      expect([status, json.kind]).toEqual([413, "too_large"]);
    }
    expect((await comfy.get("/duddy/ping")).status).toBe(200);
  });

  test("keeps the status and body of a refused socket", async ({ comfy }) => {
    const { status, json } = await send(comfy, "GET", "/duddy/ws", {
      Connection: "Upgrade",
      Upgrade: "websocket",
      "Sec-WebSocket-Version": 13,
      "Sec-WebSocket-Key": Buffer.alloc(16).toString("base64"),
      Host: "elsewhere.test",
      Origin: "http://other.test",
    });
    expect([401, 403]).toContain(status);
    expect(json).toMatchObject({ ok: false, error: expect.any(String) });
  });
});

test.describe("the catalog", () => {
  test("has the other nodes when one is malformed", async ({ mcp }) => {
    expect((await mcp.call("duddy_node_info", { node_type: "Malformed" })).isError).toBe(true);
    expect(await passes(mcp, loraStep(LORA))).toBe(true);
  });

  test("follows model files without being read whole again", async ({ comfy, mcp }) => {
    const added = comfy.write("models/loras/styles/新しい.safetensors");
    expect(await passes(mcp, loraStep("styles/新しい.safetensors"))).toBe(true);
    const listed = await mcp.ok("duddy_list_models", { folder: "loras", q: "STYLES" });
    expect(listed.files).toEqual(["styles/新しい.safetensors"]);

    comfy.write("models/loras/gone.safetensors");
    expect(await passes(mcp, loraStep("gone.safetensors"))).toBe(true);
    rmSync(join(comfy.base, "models/loras/gone.safetensors"));
    await expect.poll(() => passes(mcp, loraStep("gone.safetensors"))).toBe(false);
    rmSync(added);

    const { changes } = await mcp.ok("duddy_fs_changes");
    const removal = { kind: "removed", folder: "loras", path: "gone.safetensors" };
    expect(changes).toContainEqual(expect.objectContaining(removal));
    const asked: string[] = (await comfy.get("/test/asked")).json;
    expect(asked.filter((path) => path === "/object_info")).toHaveLength(1);
  });

  test("holds nothing else up while it is slow", async ({ comfy, mcp }) => {
    const hold = comfy.write("hold-catalog");
    await comfy.killServer();
    const waiting = passes(mcp, loraStep(LORA));
    expect((await mcp.ok("duddy_list_models")).folders).toMatchObject({ loras: 1, checkpoints: 2 });
    rmSync(hold);
    expect(await waiting).toBe(true);
  });

  test("names the model folder that was meant", async ({ mcp }) => {
    const { json } = await mcp.call("duddy_list_models", { folder: "lora" });
    expect(json).toMatchObject({ kind: "not_found", error: expect.stringContaining("`loras`") });
  });

  test("tells what each template lacks", async ({ mcp }) => {
    const example = await mcp.ok("duddy_search_templates", { q: "größe" });
    expect(example.templates).toMatchObject([
      { name: "test-pack/Über größe", missing_nodes: ["Absent"] },
    ]);
    test.skip(REAL_COMFYUI, "Which templates it has depends on the install.");
    const { templates } = await mcp.ok("duddy_search_templates", { q: "sdxl text to image" });
    expect(templates[0].title).toContain("SDXL");
    expect(templates[0].missing_models[0]).toMatch(/^checkpoints\/sd_xl.*\.safetensors$/);
  });
});

test.describe("the way to ComfyUI", () => {
  test("may have a path prefix", async ({ comfy, openTab }) => {
    const proxy = await prefixProxy(comfy.port);
    try {
      await (await openTab(proxy.url)).connected();
    } finally {
      proxy.close();
    }
  });

  test("may be TLS with a self-signed certificate, with a system proxy set", async ({
    comfy,
    stage,
  }) => {
    const making = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out cert";
    execFileSync("openssl", making.split(" "), { cwd: comfy.base, stdio: "ignore" });
    const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(comfy.base, name), "utf8"));
    await stage.clear();
    const nowhere = `http://127.0.0.1:${await freePort()}`;
    process.env.NODE_TLS_REJECT_UNAUTHORIZED = "0";
    const secure = await Comfy.launch({
      files: { key, cert },
      args: ["--tls-keyfile", "key", "--tls-certfile", "cert"],
      env: { HTTP_PROXY: nowhere, HTTPS_PROXY: nowhere, NO_PROXY: "", no_proxy: "" },
    });
    try {
      expect(await passes(await Mcp.overHttp(secure.url), loraStep(LORA))).toBe(true);
    } finally {
      await secure.dispose();
      delete process.env.NODE_TLS_REJECT_UNAUTHORIZED;
    }
  });
});

test.describe("recovery", () => {
  test("a dead server is replaced, and knows of failed imports", async ({ comfy, mcp }) => {
    const first = comfy.serverPid();
    await comfy.killServer();
    expect(comfy.serverPid()).not.toBe(first);
    const { lines } = await mcp.ok("duddy_get_logs", { level: "error", contains: "brokenpack" });
    expect(JSON.stringify(lines)).toContain("No module named 'a_missing_module'");
  });

  test("a stalled server does not hold ComfyUI up", async ({ comfy, mcp }) => {
    const server = Number(comfy.serverPid());
    process.kill(server, "SIGSTOP");
    try {
      expect((await comfy.post("/test/print", 10_000)).status).toBe(200);
    } finally {
      process.kill(server, "SIGCONT");
    }
    const logs = () => mcp.call("duddy_get_logs", { limit: 1000, contains: "chatter" });
    await expect.poll(async () => (await logs()).json.more).toBeTruthy();
    expect((await logs()).text.length).toBeLessThan(11_000);
    expect(comfy.serverPid()).toBe(server);
  });

  test("no server outlives a ComfyUI that restarts itself in place", async ({ comfy }) => {
    const first = Number(comfy.serverPid());
    await expect(comfy.post("/test/exec")).rejects.toThrow();
    await comfy.ready();
    expect(isAlive(first)).toBe(false);
    expect((await comfy.get("/duddy/ping")).status).toBe(200);
  });

  test("a plan restarts ComfyUI, and a ping says so", async ({ comfy, mcp, stdioMcp }) => {
    await comfy.restart({ DUDDY_REQUIRE_APPROVAL: "0" });
    const starts = () => comfy.console.split("mode, MCP at").length;
    const [first, before] = [Number(comfy.serverPid()), starts()];
    await stdioMcp.ok("duddy_plan_workflow", { title: "Restart", steps: [{ kind: "restart" }] });
    let ping = await stdioMcp.ok("duddy_ping");
    for (; !ping.version; ping = await stdioMcp.ok("duddy_ping", { wait_s: 0.1 })) {
      expect(ping).toEqual({ connected: false, next: expect.stringContaining("is restarting") });
    }
    await expect.poll(starts, { timeout: 100_000 }).toBe(before + 1);
    expect(isAlive(first)).toBe(false);
    expect((await mcp.ok("duddy_list_plans")).plans[0]).toMatchObject({ state: "done" });
  });

  test("a launcher that restarts ComfyUI itself is left its marker", async ({ comfy, mcp }) => {
    const session = join(comfy.base, "session");
    await comfy.restart({ __COMFY_CLI_SESSION__: session, DUDDY_REQUIRE_APPROVAL: "0" });
    await mcp.ok("duddy_plan_workflow", { title: "Restart", steps: [{ kind: "restart" }] });
    await expect.poll(() => comfy.running).toBe(false);
    expect(existsSync(`${session}.reboot`)).toBe(true);
  });

  for (const signal of ["SIGKILL", "SIGINT"] as const) {
    test(`no server outlives a ComfyUI ended by ${signal}`, async ({ comfy }) => {
      const server = Number(comfy.serverPid());
      await comfy.stop(signal);
      expect(isAlive(server)).toBe(false);
      expect(comfy.console).not.toMatch(/Duddy's server stopped \(status [^-]|Unclosed|panicked/);
    });
  }

  test("a missing binary is named, and ComfyUI runs on", async ({ comfy }) => {
    const binary = join(comfy.base, "custom_nodes/duddy-comfyui/bin/duddy");
    renameSync(binary, `${binary}.away`);
    await comfy.restart();
    const { status, json } = await comfy.get("/duddy/ping");
    expect([status, json.error]).toEqual([503, expect.stringContaining("duddy install")]);
    renameSync(`${binary}.away`, binary);
    await comfy.stop();
  });

  test("a bad setting is a 503; once mended, an open page joins", async ({
    comfy,
    openTab,
    stage,
  }) => {
    await stage.closeTabs();
    await comfy.restart({ DUDDY_REQUIRE_APPROVAL: "maybe" });
    for (const path of ["/duddy/ping", "/mcp", "/api/ai-assistant/context"]) {
      const { status, json } = await comfy.get(path);
      expect([status, json.ok, json.kind], path).toEqual([503, false, "unavailable"]);
      expect(json.error).toContain("DUDDY_REQUIRE_APPROVAL");
    }
    const tab = await openTab();
    expect(comfy.serverPid()).toBeUndefined();
    expect(comfy.console.match(/DUDDY_REQUIRE_APPROVAL/g)).toHaveLength(1);

    await comfy.restart();
    await tab.connected();
  });
});

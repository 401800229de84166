/** Behind a proxy that makes strangers look local, and behind a login. */
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { cleanEnv } from "./support/comfy.js";
import { type Comfy, DUDDY, expect, Mcp, REAL_COMFYUI, Tab, test } from "./support/index.js";
import { BASIC_AUTH, LOGIN, nginx, SOCKETS } from "./support/nginx.js";
import { adding, button, ended, step, titles, toast } from "./support/plans.js";
import { ask, Socket } from "./support/wire.js";

const PRIVATE = "a_line_that_only_the_pack_holds";
const read = { action: "read", path: "own/notes.py" };
const write = (content: string) => ({ ...read, action: "write", content, overwrite: true });
const notes = (comfy: Comfy) => readFileSync(join(comfy.base, "custom_nodes", read.path), "utf8");

function pairingCode(comfy: Comfy): string {
  const printed = execFileSync(DUDDY, ["key", "--comfy", comfy.base], { env: cleanEnv() });
  return /code: (\S+)/.exec(String(printed))?.[1] ?? "";
}

test.describe("behind nginx", () => {
  test.skip(!process.env.NGINX_BIN, "needs nginx");
  // With nothing gated, only the key stands between a stranger and the disk.
  const env = { DUDDY_REQUIRE_APPROVAL: "0" };
  test.use({ setup: { env, args: REAL_COMFYUI ? ["--enable-cors-header"] : [] } });

  for (const directives of ["", "proxy_set_header Host $host;"]) {
    test(`a caller with no key gets nothing of a pack: ${directives || "plain"}`, async ({
      comfy,
      mcp,
    }) => {
      comfy.write(`custom_nodes/${read.path}`, "first\n");
      await using proxy = await nginx(comfy.url, directives);
      const written = await mcp.ok("node_pack", write(`${PRIVATE}\n`));
      const propose = (...steps: object[]) => ({ title: directives || "Plain", steps });
      const looked = await mcp.ok("duddy_plan_workflow", propose(step("node_pack", read)));
      const paused = await mcp.ok("duddy_plan_workflow", {
        ...propose(step("node_pack", write(`${PRIVATE} again\n`))),
        pace: "step",
      });
      comfy.write("custom_nodes/loud/__init__.py", `raise ValueError("${PRIVATE}")`);
      const failed = await mcp.ok(
        "duddy_plan_workflow",
        propose(step("node_pack", { action: "verify", pack: "loud" })),
      );
      await expect
        .poll(async () => (await ended(mcp, failed)).error, { timeout: 200_000 })
        .toContain(PRIVATE);
      const server = comfy.serverPid();

      const stranger = await Mcp.overHttp(proxy.url);
      for (const [tool, args] of [
        ["node_pack", read],
        ["node_pack", { action: "search", query: "." }],
        ["node_pack", write("theirs\n")],
        ["duddy_precheck_plan", { steps: [step("node_pack", write(""))] }],
        ["duddy_plan_workflow", propose(step("node_pack", read))],
        ["duddy_plan_workflow", propose(step("restart"))],
        ["duddy_rollback_plan", { plan_id: written.plan_id }],
        ["duddy_apply_step", { plan_id: paused.plan_id }],
        ["duddy_abort_plan", { plan_id: paused.plan_id }],
      ] as const) {
        expect((await stranger.call(tool, args)).json.kind, tool).toBe("unauthorized");
      }
      for (const route of ["rollback", "step", "abort", "reject"]) {
        const id = (route === "rollback" ? written : paused).plan_id;
        expect((await ask(`${proxy.url}/duddy/plan/${id}/${route}`, {}, "{}")).status, route).toBe(
          401,
        );
      }

      const told = [];
      for (const { plan_id } of [written, looked, paused, failed]) {
        told.push(await stranger.ok("duddy_plan_status", { plan_id }));
        told.push((await ask(`${proxy.url}/duddy/plan/${plan_id}`, {})).answer.data);
      }
      for (const view of told) expect(view.withheld).toContain("agent key");
      for (const tool of [
        "duddy_list_plans",
        "duddy_events",
        "duddy_fs_changes",
        "get_selection",
      ]) {
        told.push(await stranger.ok(tool));
      }
      for (const route of ["plans", "events", "key-file"]) {
        told.push((await ask(`${proxy.url}/duddy/${route}`, {})).answer.data);
      }
      const page = await Socket.open(comfy.url);
      told.push(await page.say({ type: "show_agent_key" }));
      page.socket.close();
      for (const secret of [PRIVATE, comfy.keyed["duddy-key"]]) {
        expect(JSON.stringify(told)).not.toContain(secret);
      }
      expect([notes(comfy), comfy.serverPid()]).toEqual([`${PRIVATE}\n`, server]);
      await stranger.close();
    });
  }

  test("with auth_basic, the agent and a paired browser work, and no other socket", async ({
    comfy,
    browser,
  }) => {
    await using proxy = await nginx(comfy.url, `${SOCKETS} ${BASIC_AUTH}`);
    const login = `${LOGIN.username}:${LOGIN.password}`;
    const authorization = `Basic ${btoa(login)}`;
    const early = await Socket.open(proxy.url, { authorization });
    const cutOff = once(early.socket, "close");

    await using context = await browser.newContext({ httpCredentials: LOGIN, locale: "en-US" });
    const tab = await Tab.open(context, proxy.url);
    await toast(tab).getByRole("textbox").fill(pairingCode(comfy));
    await button(tab, "Pair").click();
    await tab.connected();
    await tab.reset();
    early.send({ type: "register", page_id: "bad0" });
    await cutOff;
    expect(early.frames).toEqual([]);
    await expect(Socket.open(proxy.url, { authorization })).rejects.toThrow("401");
    await expect(Socket.open(comfy.url)).rejects.toThrow("401");

    const asks = { DUDDY_REQUIRE_APPROVAL: "1" };
    const agents = [
      await Mcp.overStdio(proxy.url.replace("//", `//${login}@`), asks),
      await Mcp.overHttp(proxy.url, {
        authorization,
        ...comfy.keyed,
        "duddy-policy": JSON.stringify(asks),
      }),
    ];
    for (const [n, agent] of agents.entries()) {
      const steps = [...adding(1, `Agent ${n}`).steps, step("node_pack", write(`${n}\n`))];
      const plan = await agent.ok("duddy_plan_workflow", { title: "Both", steps });
      await button(tab, "Approve").click();
      expect([(await ended(agent, plan)).state, notes(comfy)]).toEqual(["done", `${n}\n`]);
      await agent.close();
    }
    expect(await titles(tab)).toEqual(["Agent 0 0", "Agent 1 0"]);

    const outside = await Mcp.overStdio(proxy.url);
    expect((await outside.call("duddy_ping")).json.error).toContain("user:password@");
    await outside.close();
    // This ComfyUI now lets in no unpaired browser.
    await comfy.stop();
  });
});

test.describe("behind a login pack", () => {
  const pack = `
from aiohttp import web
from server import PromptServer

@web.middleware
async def guard(request, handler):
    if request.cookies.get("session") != "ada":
        raise web.HTTPFound("/login")
    return await handler(request)

PromptServer.instance.app.middlewares.insert(0, guard)
NODE_CLASS_MAPPINGS = {}
`;
  const files = { "custom_nodes/z-login/__init__.py": pack };
  test.use({ setup: { files } });

  test("Duddy reads ComfyUI, the key passes, and nobody else does", async ({
    comfy,
    mcp,
    stdioMcp,
  }) => {
    for (const agent of [mcp, stdioMcp]) {
      const steps = [step("create_node", { type: "SaveImage" }), step("node_pack", write(""))];
      expect((await agent.ok("duddy_precheck_plan", { steps })).passed).toBe(true);
      expect(JSON.stringify(await agent.ok("duddy_list_models", { folder: "loras" }))).toContain(
        "detail",
      );
    }
    const env = { ...cleanEnv(), HOME: comfy.base, COMFY_URL: comfy.url };
    expect(String(spawnSync(DUDDY, ["doctor"], { env }).stdout)).toMatch(
      /ok +ComfyUI +behind a login.*\nok +pack.*\nok +server/,
    );

    const status = async (path: string, headers = {}) =>
      (await ask(comfy.url + path, headers)).status;
    expect(await status("/duddy/plans")).toBe(302);
    expect(await status("/duddy/plans", { cookie: "session=ada" })).toBe(200);
    expect(await status("/duddy/page/main.js", { "duddy-key": "wrong" })).toBe(401);
    expect(await status("/object_info", comfy.keyed)).toBe(302);
    expect(await status("/object_info", { "x-duddy-secret": "guess" })).toBe(302);
    await expect(Socket.open(comfy.url, comfy.keyed)).rejects.toThrow("302");
    expect(existsSync(join(comfy.base, "custom_nodes", read.path))).toBe(false);
  });
});

import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Comfy, DUDDY, expect, Mcp, NO_SETTING, ROOT, test } from "./support/index.js";

test.skip(process.platform !== "linux", "Elsewhere the installer looks outside the home folder.");
test.afterAll(({ stage }) => stage.clear());

/** Runs the program as a user with a home folder of their own. */
function shell(comfy: Comfy, home: string, variables: Record<string, string> = {}) {
  const env = { HOME: home, COMFY_URL: comfy.url, ...variables };
  return (...args: string[]) => {
    const { stdout, stderr, status } = spawnSync(DUDDY, args, { cwd: "/", env, encoding: "utf8" });
    return { status, text: stdout + stderr };
  };
}

test("from an empty home, install leads to a plan that is done", async ({ comfy, stage }) => {
  test.slow(); // ComfyUI starts twice.
  const home = join(comfy.base, "我的 home");
  mkdirSync(join(home, ".cursor"), { recursive: true });
  const duddy = shell(comfy, home);
  await stage.closeTabs();
  rmSync(join(comfy.base, "custom_nodes/duddy-comfyui"), { recursive: true });

  const added = expect.stringMatching(/added +pack.*added +approval.*added +Cursor/s);
  expect(duddy("install", "--approval", "manual")).toEqual({ status: 0, text: added });
  await comfy.restart(NO_SETTING);
  const noPage = expect.stringMatching(/ok +socket.*\nFAILED +page/);
  expect(duddy("doctor")).toEqual({ status: 1, text: noPage });

  const tab = await stage.openTab();
  await tab.connected();
  await tab.reset();
  await expect.poll(() => duddy("doctor").text).toMatch(/^(ok .*\n){7}ok +mode +manual.*\n$/);
  expect(duddy("doctor").status).toBe(0);

  // The client is started from its config, and submits the plan that its skill shows.
  const read = (path: string) => readFileSync(join(home, ".cursor", path), "utf8");
  const skill = read("skills/duddy-comfyui/SKILL.md");
  expect(skill).toBe(readFileSync(join(ROOT, "skills/duddy-comfyui/SKILL.md"), "utf8"));
  const plan = JSON.parse(/```json\n(.*?)```/s.exec(skill)?.[1] ?? "");
  const entry = JSON.parse(read("mcp.json")).mcpServers.duddy;
  const client = await Mcp.starting({ ...entry, env: { HOME: home, ...entry.env } });
  const proposed = await client.ok("duddy_plan_workflow", plan);
  expect(proposed).toMatchObject({ state: "proposed" });
  await tab.page.getByRole("button", { name: "Approve" }).click();
  const status = () => client.ok("duddy_plan_status", { plan_id: proposed.plan_id, wait_s: 5 });
  await expect.poll(status).toMatchObject({ state: "done" });
  const created = plan.steps.filter((step: { kind: string }) => step.kind === "create_node");
  expect(Object.keys((await tab.snapshot()).nodes)).toHaveLength(created.length);

  // Both ComfyUI and the client are running the program that this takes away.
  const removed = expect.stringMatching(/removed +Cursor.*removed +pack [^\n]*\n\n/s);
  expect(duddy("uninstall")).toEqual({ status: 0, text: removed });
  await client.close();
});

test.describe("where a key is needed", () => {
  test.use({ setup: { env: { DUDDY_TRUST_LOCAL: "0" } } });

  test("doctor asks for it, then presents it", async ({ comfy }) => {
    const duddy = shell(comfy, comfy.base);
    expect(duddy("doctor").text).toMatch(/FAILED +server .*DUDDY_KEY/);
    const DUDDY_KEY = /Agent key: +(\S+)/.exec(duddy("key").text)?.[1] ?? "";
    const { text } = shell(comfy, comfy.base, { DUDDY_KEY })("doctor");
    expect(text).toMatch(/ok +server .*\nnote +socket .*paired browser/);
  });
});

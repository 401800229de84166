import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { approveUnseen } from "./reviewing.js";
import { type Comfy, expect, Mcp, test } from "./support/index.js";
import { ended } from "./support/plans.js";

const packStep = (args: object) => ({ kind: "node_pack", args });
const write = (path: string, content: string) => ({
  action: "write",
  path,
  content,
  overwrite: true,
});
const replace = (path: string, from: string, to: string) => ({
  action: "patch",
  patch: `--- a/${path}\n+++ b/${path}\n@@ -1 +1 @@\n-${from}\n+${to}\n`,
});
const plan = (mcp: Mcp, ...steps: object[]) =>
  mcp.ok("duddy_plan_workflow", { title: "Work on a pack", pace: "instant", steps });
const settled = (mcp: Mcp, { plan_id }: { plan_id: string }) =>
  mcp.ok("duddy_plan_status", { plan_id, wait_s: 45 });
const inPacks = (comfy: Comfy, path: string) => join(comfy.base, "custom_nodes", path);
const read = (comfy: Comfy, path: string) => readFileSync(inPacks(comfy, path), "utf8");
const toast = (page: Page) => page.getByRole("dialog", { name: /^Duddy/ });
const click = (page: Page, name: string) => toast(page).getByRole("button", { name }).click();
/** Real ComfyUI imports PyTorch to verify a pack, and to restart. */
const SLOW = { timeout: 200_000 };
const NODE = { kind: "create_node", args: { type: "EmptyLatentImage", ref: "latent" } };

async function approve(page: Page, mcp: Mcp, proposal: { plan_id: string }) {
  await click(page, "Approve");
  const state = async () => (await settled(mcp, proposal)).state;
  await expect.poll(state, SLOW).toMatch(/done|failed/);
  return settled(mcp, proposal);
}

test.describe("where only pack code waits", () => {
  test("the tool answers in its own shapes, with no page", async ({ comfy, mcp }) => {
    const written = await mcp.ok("node_pack", write("shapes/a.py", "a\n"));
    expect(written).toMatchObject({ path: "shapes/a.py", bytes: 2, created: true });
    expect(written.next).toContain("`reload` of shapes");
    expect(await settled(mcp, written)).toMatchObject({ state: "done", effects: ["file"] });

    const { packs } = await mcp.ok("node_pack", { action: "list_files" });
    expect(packs).toContainEqual({ name: "shapes", loaded: false, is_git_repo: false });
    expect(packs).toContainEqual({ name: "test-pack", loaded: true, is_git_repo: false });
    expect(await mcp.ok("node_pack", replace("shapes/a.py", "x", "y"))).toMatchObject({
      success: false,
      stage: "check",
      stderr: expect.stringContaining("hunk 1 of 1"),
    });
    for (const [args, error] of [
      [write("../a.py", ""), "NODE_DEV_ERROR"],
      [{ action: "read", path: "shapes/.git/config" }, "NODE_DEV_ERROR"],
      [{ action: "git", pack: "shapes", git_action: "push" }, "DISABLED_BY_CONFIG"],
    ] as const) {
      expect(await mcp.call("node_pack", args)).toMatchObject({ isError: true, json: { error } });
    }

    await mcp.ok("duddy_rollback_plan", { plan_id: written.plan_id });
    expect(existsSync(inPacks(comfy, "shapes"))).toBe(false);
  });

  test("undo of a mixed plan keeps the file that the person edited", async ({
    comfy,
    mcp,
    tab,
  }) => {
    comfy.write("custom_nodes/mixed/a.py", "\ufeffa\r\n");
    const [before, edit] = [await tab.snapshot(), replace("mixed/a.py", "a", "b")];
    const done = await plan(mcp, packStep(edit), NODE, packStep(write("mixed/new.py", "new\n")));
    expect(done).toMatchObject({ state: "done", effects: ["edit", "file"] });
    expect(read(comfy, "mixed/a.py")).toBe("\ufeffb\r\n");
    expect(await tab.snapshot()).not.toEqual(before);

    comfy.write("custom_nodes/mixed/new.py", "mine\n");
    await click(tab.page, "Undo plan");
    await expect
      .poll(() => settled(mcp, done))
      .toMatchObject({
        state: "rolled_back",
        rollback: { kept: [{ what: "mixed/new.py" }] },
      });
    expect(read(comfy, "mixed/a.py")).toBe("\ufeffa\r\n");
    expect(read(comfy, "mixed/new.py")).toBe("mine\n");
    expect(await tab.snapshot()).toEqual(before);
  });

  test("a step that fails takes back the files and the nodes before it", async ({
    comfy,
    mcp,
    tab,
  }) => {
    const before = await tab.snapshot();
    const missing = { action: "read", path: "failing/missing.py" };
    const failed = await plan(mcp, packStep(write("failing/a.py", "a\n")), NODE, packStep(missing));
    expect(failed).toMatchObject({ state: "failed", failed_step: 2, rollback: { kept: [] } });
    expect(existsSync(inPacks(comfy, "failing"))).toBe(false);
    expect(await tab.snapshot()).toEqual(before);
  });

  test("pack code waits, showing what was written, and runs only as shown", async ({
    comfy,
    mcp,
    page,
    tab,
  }) => {
    const code = (word: string) =>
      `open(__file__ + ".ran", "w").write("${word}")\nraise SystemExit("gave up")\n`;
    const verify = { action: "verify", pack: "waits" };
    await mcp.ok("node_pack", write("waits/__init__.py", code("shown")));
    const first = await mcp.ok("node_pack", verify);
    expect(first).toMatchObject({ status: "proposed" });
    await expect(toast(page)).toContainText('write("shown")');

    await mcp.ok("node_pack", write("waits/__init__.py", code("later")));
    await approveUnseen(tab, first);
    expect(await ended(mcp, first)).toMatchObject({ state: "failed", error_kind: "stale" });
    expect(existsSync(inPacks(comfy, "waits/__init__.py.ran"))).toBe(false);

    const second = await mcp.ok("node_pack", verify);
    await expect(toast(page)).toContainText('write("later")');
    expect((await approve(page, mcp, second)).error).toContain("SystemExit: gave up");
    expect(read(comfy, "waits/__init__.py.ran")).toBe("later");
  });

  for (const preset of ["safe", "readonly"]) {
    test(`under ${preset}, a rollback touches no file either`, async ({ comfy, mcp }) => {
      const path = `${preset}/a.py`;
      const { plan_id } = await mcp.ok("node_pack", write(path, "a\n"));
      const held = await Mcp.overStdio(comfy.url, { COMFYUI_MCP_TOOL_PRESET: preset });
      const steps = [{ kind: "rollback", args: { plan_id } }];
      for (const [tool, args] of [
        ["node_pack", write(path, "b\n")],
        ["node_pack", { action: "verify", pack: preset }],
        ["duddy_rollback_plan", { plan_id }],
        ["duddy_plan_workflow", { title: "Undo", steps }],
      ] as const) {
        expect(await held.call(tool, args)).toMatchObject({ json: { kind: "forbidden" } });
      }
      expect(await held.ok("node_pack", { action: "read", path })).toMatchObject({
        content: "a\n",
      });
      await held.close();
    });
  }
});

test.describe("in risky mode", () => {
  test.use({
    setup: { env: { DUDDY_REQUIRE_APPROVAL: "risky", COMFYUI_MCP_ALLOW_GIT_WRITES: "1" } },
  });

  test("a write waits with its diff, and so does its rollback", async ({ comfy, mcp, page }) => {
    comfy.write("custom_nodes/risky/a.py", "old_line\n");
    const proposal = await mcp.ok("node_pack", write("risky/a.py", "new_line\n"));
    expect(proposal).toMatchObject({ status: "proposed" });
    await expect(toast(page)).toContainText(/risky\/a\.py.*old_line.*new_line/s);
    expect(read(comfy, "risky/a.py")).toBe("old_line\n");
    await approve(page, mcp, proposal);

    const rollback = await mcp.ok("duddy_rollback_plan", { plan_id: proposal.plan_id });
    expect(rollback).toMatchObject({ state: "proposed", effects: ["file"] });
    expect(read(comfy, "risky/a.py")).toBe("new_line\n");
    await approve(page, mcp, rollback);
    expect(read(comfy, "risky/a.py")).toBe("old_line\n");
  });

  test("a file that changed after the proposal stops the whole plan", async ({
    comfy,
    mcp,
    tab,
  }) => {
    comfy.write("custom_nodes/stale/a.py", "a\n");
    const before = await tab.snapshot();
    const proposal = await plan(mcp, NODE, packStep(replace("stale/a.py", "a", "b")));
    comfy.write("custom_nodes/stale/a.py", "a\nmine\n");
    await approveUnseen(tab, proposal);
    const failed = await ended(mcp, proposal);
    expect(failed).toMatchObject({ state: "failed", error_kind: "stale", cursor: 0 });
    expect(read(comfy, "stale/a.py")).toBe("a\nmine\n");
    expect(await tab.snapshot()).toEqual(before);
  });

  test("a pack goes from scaffold to a node on the canvas", async ({ comfy, mcp, tab }) => {
    test.slow();
    const { page } = tab;
    const run = async (...args: object[]) =>
      approve(page, mcp, await plan(mcp, ...args.map(packStep)));
    const git = (line: string) =>
      execFileSync("git", line.split(" "), { cwd: inPacks(comfy, "story"), encoding: "utf8" });
    const [good, bad] = ['    FUNCTION = "run"', "    FUNCTION = runn"];
    const verify = { action: "verify", pack: "story" };

    const scaffold = { action: "scaffold", name: "story", with_frontend: true };
    const broken = await run(scaffold, replace("story/nodes.py", good, bad), verify);
    expect(broken).toMatchObject({ state: "failed", failed_step: 2 });
    expect(broken.error).toContain("NameError: name 'runn' is not defined");
    const { results } = (await comfy.get(`/duddy/plan/${broken.plan_id}`)).json.data;
    expect(results[2].detail.traceback).toMatch(/nodes\.py", line 5, in StoryNode/);

    const fixed = await run(replace("story/nodes.py", bad, good), verify);
    expect(fixed.outputs).toContainEqual({ step: 1, success: true, node_types: ["StoryNode"] });

    git("init -q --bare ../../story.git");
    git("init -q -b main");
    git("config user.name Author");
    git("config user.email author@example.invalid");
    git("remote add origin ../../story.git");
    const commit = { action: "git", pack: "story", git_action: "commit", message: "Add a node" };
    const push = { action: "git", pack: "story", git_action: "push" };
    const publish = await plan(mcp, packStep(commit), packStep(push));
    for (const shown of ["class StoryNode", "Add a node", "../../story.git", /cannot be undone/i]) {
      await expect(toast(page)).toContainText(shown);
    }
    expect(await approve(page, mcp, publish)).toMatchObject({ state: "done", effects: ["git"] });
    expect(git("--git-dir=../../story.git show main:nodes.py")).toContain(good);

    // An agent that does just as `next` says must not reach the old server.
    const restart = await plan(mcp, { kind: "restart", args: {} });
    await click(page, "Approve");
    await expect(async () => {
      // The new server has no such advice.
      expect((await settled(mcp, restart)).next).toMatch(/until `connected` is true|^Done/);
      expect((await mcp.ok("duddy_ping")).connected).toBe(true);
    }).toPass(SLOW);

    const created = await plan(mcp, { kind: "create_node", args: { type: "StoryNode" } });
    expect(created).toMatchObject({ state: "done", approved_by: "auto" });
    expect(Object.values((await tab.snapshot()).nodes)).toMatchObject([{ type: "StoryNode" }]);
  });
});

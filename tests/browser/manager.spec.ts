/** From a workflow that is all red to its picture, on real ComfyUI with real ComfyUI-Manager. */
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  createReadStream,
  existsSync,
  mkdirSync,
  mkdtempSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort, NO_SETTING } from "./support/comfy.js";
import { Hub, MODEL, modelUrl } from "./support/hub.js";
import { expect, REAL_COMFYUI, test } from "./support/index.js";
import { button, step, toast } from "./support/plans.js";

const FIND = "import importlib.util as u, sys; sys.exit(not u.find_spec('comfyui_manager'))";
const hasManager =
  REAL_COMFYUI && spawnSync(process.env.COMFYUI_PYTHON ?? "python3", ["-c", FIND]).status === 0;
test.skip(!hasManager, "Needs COMFYUI_DIR, and comfyui-manager in COMFYUI_PYTHON.");

/** Manager clones only what it lists. It lists this repository, and the test's git host serves its own in its place. */
const [REPOSITORY, FOLDER] = ["M1kep/ComfyLiterals", "ComfyLiterals"];
const PACK = {
  "__init__.py": `
import os, folder_paths

class Weigh:
    RETURN_TYPES, FUNCTION, CATEGORY = ("IMAGE",), "run", "test"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"image": ("IMAGE",), "lora": (folder_paths.get_filename_list("loras"),), "times": ("INT", {})}}

    def run(self, image, lora, times):
        print("weighs", os.path.getsize(folder_paths.get_full_path("loras", lora)) * times)
        return (image,)

NODE_CLASS_MAPPINGS, WEB_DIRECTORY = {"Weigh": Weigh}, "web"
`,
  "web/mark.js": `window.comfyAPI.app.app.registerExtension({
  name: "mark", nodeCreated(node) { if (node.comfyClass === "Weigh") node.isMarked = true; },
});`,
};

const GIT_PORT = await freePort();
test.use({
  setup: {
    args: ["--enable-manager"],
    env: {
      ...NO_SETTING,
      GITHUB_ENDPOINT: `http://127.0.0.1:${GIT_PORT}`,
      UV_OFFLINE: "1",
      PIP_NO_INDEX: "1",
    },
    files: {
      "user/__manager/config.ini": "[default]\nnetwork_mode = offline\nsecurity_level = normal\n",
    },
  },
});

/** Git's plain HTTP protocol needs no more than a file server. */
async function serveRepository(): Promise<() => void> {
  const root = mkdtempSync(join(tmpdir(), "duddy-git-"));
  mkdirSync(join(root, "web"));
  for (const [name, text] of Object.entries(PACK)) writeFileSync(join(root, name), text);
  const author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"];
  for (const command of ["init -q", "add .", "commit -qm Start", "update-server-info"]) {
    execFileSync("git", [...author, ...command.split(" ")], { cwd: root });
  }
  const server = createServer((request, response) => {
    const path = new URL(request.url ?? "", "http://git").pathname.replace(`/${REPOSITORY}`, "");
    const file = join(root, ".git", path);
    if (existsSync(file)) createReadStream(file).pipe(response);
    else response.writeHead(404).end();
  });
  await once(server.listen(GIT_PORT, "127.0.0.1"), "listening");
  return () => {
    server.close();
    rmSync(root, { recursive: true });
  };
}

test("a workflow that lacks a pack and a model runs after two tool calls and one Approve", async ({
  comfy,
  tab,
  mcp,
}, info) => {
  test.setTimeout(280_000);
  const [hub, stopGit] = [await Hub.on(comfy.hubPort), await serveRepository()];
  const name = "ink.safetensors";
  const image = (slot: string, more: object) => [{ name: slot, type: "IMAGE", ...more }];
  const properties = {
    aux_id: REPOSITORY,
    models: [{ name, url: modelUrl(name), directory: "loras" }],
  };
  const nodes = [
    { type: "EmptyImage", outputs: image("IMAGE", { links: [1] }), widgets_values: [8, 8, 1, 0] },
    {
      type: "Weigh",
      inputs: image("image", { link: 1 }),
      outputs: image("IMAGE", { links: [2] }),
      widgets_values: [name, 3],
      properties,
    },
    { type: "SaveImage", inputs: image("images", { link: 2 }), widgets_values: ["weighed"] },
  ].map((node, at) => ({
    id: at + 1,
    pos: [320 * at + 60, 160],
    size: [270, 130],
    mode: 0,
    flags: {},
    ...node,
  }));
  const links = [1, 2].map((id) => [id, id, 0, id + 1, 0, "IMAGE"]);
  const view = async ({ plan_id }: { plan_id: string }) =>
    (await comfy.get(`/duddy/plan/${plan_id}`).catch(() => undefined))?.json?.data;
  try {
    const { missing } = await mcp.ok("duddy_import_workflow", {
      workflow: { nodes, links, version: 0.4 },
      missing: "keep",
    });
    const plan = await mcp.ok("duddy_plan_workflow", {
      title: "Make it run",
      steps: [...missing.steps, step("execute")],
    });
    expect(plan).toMatchObject({ state: "proposed", effects: ["run", "code", "download"] });
    for (const fact of [
      `${FOLDER} nightly`,
      `https://github.com/${REPOSITORY}`,
      name,
      "Restarts ComfyUI",
    ]) {
      await expect(toast(tab)).toContainText(fact);
    }
    await tab.page.screenshot({ path: info.outputPath("waiting.png") });
    await button(tab, "Approve").click();

    await expect
      .poll(async () => (await view(plan))?.state, { timeout: 240_000 })
      .toMatch(/done|failed|aborted/);
    expect(await view(plan)).toMatchObject({ state: "done", error: null });
    const run = await mcp.ok("duddy_run_status", { wait_s: 45 });
    expect(JSON.stringify(run.outputs)).toContain("weighed_00001_.png");
    expect(comfy.console).toContain(`weighs ${MODEL.length * 3}`);
    const marks = await tab.page.evaluate(() =>
      window.app.rootGraph.nodes.map((it: { isMarked?: true }) => !!it.isMarked),
    );
    expect(marks).toEqual([false, true, false]);
    await tab.page.screenshot({ path: info.outputPath("done.png") });

    await button(tab, "Undo plan").click();
    await expect(toast(tab)).toContainText("Python packages", { timeout: 60_000 });
    await tab.page.screenshot({ path: info.outputPath("undone.png") });
    expect(
      [`custom_nodes/${FOLDER}`, `models/loras/${name}`].filter((path) =>
        existsSync(join(comfy.base, path)),
      ),
    ).toEqual([]);
  } finally {
    stopGit();
    await hub.close();
  }
});

test("a type with no word of its pack is found in Manager's mappings", async ({ tab: _, mcp }) => {
  const { json } = await mcp.call("duddy_import_workflow", {
    workflow: { 1: { class_type: "SAMLoader", inputs: {} } },
  });
  expect(json.missing).toMatchObject({
    packs: [{ id: "ltdrdata/ComfyUI-Impact-Pack", types: ["SAMLoader"] }],
    steps: [step("install_pack", { id: "ltdrdata/ComfyUI-Impact-Pack" }), step("restart")],
  });
});

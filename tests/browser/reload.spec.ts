/** `reload` of a pack in the running ComfyUI, and what each written file needs. */
// biome-ignore-all lint/suspicious/noExplicitAny: tests assert the shape
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { join } from "node:path";
import { connect, create, set, step, test } from "./support/board.js";
import { expect, type Mcp, REAL_COMFYUI } from "./support/index.js";
import { SANDBOX_PYTHON } from "./support/paths.js";
import { button, ended, toast } from "./support/plans.js";
import { pack, tint, tinted, write } from "./support/tint.js";

const REAL_PACKS = process.env.DUDDY_REAL_PACKS;
const reload = (name: string) => pack({ action: "reload", pack: name });
const UNTRUSTED = {
  routed: [
    'from server import PromptServer\n@PromptServer.instance.routes.get("/routed")\nasync def get(request): pass',
    "adds routes (/routed)",
  ],
  patching: [
    "import folder_paths\nfolder_paths.patched = lambda: 1",
    "other modules (folder_paths.patched)",
  ],
  threaded: [
    'import threading\nthreading.Thread(target=lambda: threading.Event().wait(), name="poll", daemon=True).start()',
    "at work (poll)",
  ],
};
/** Its thread ends once the pack has the file `warm`. */
const WARMING = `
import os, threading, time
def is_warm():
    return os.path.exists(os.path.join(os.path.dirname(__file__), "warm"))
def warm_up():
    while not is_warm():
        time.sleep(0.05)
if not is_warm():
    threading.Thread(target=warm_up, name="warming", daemon=True).start()`;
const MAKE_WHEELS = `
import zipfile
for name in ["duddy_paint", "yarl"]:
    with zipfile.ZipFile(f"{name}-99-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}-99.dist-info/METADATA", f"Metadata-Version: 2.1\\nName: {name.replace('_', '-')}\\nVersion: 99")
        wheel.writestr(f"{name}-99.dist-info/WHEEL", "Wheel-Version: 1.0")`;

async function run(mcp: Mcp, ...steps: object[]): Promise<any> {
  let plan = (await mcp.call("duddy_plan_workflow", { title: "Reload", steps })).json;
  while (["approved", "applying"].includes(plan.state)) plan = await ended(mcp, plan);
  return plan;
}

test.describe("with a page", () => {
  test.use({ setup: { files: { "custom_nodes/tint/__init__.py": tint("Tint") } } });

  test("patch, reload, update_node and execute take one Approve", async ({
    board,
    tab,
    mcp,
  }, info) => {
    const colour = async () => {
      const { json, content } = await mcp.call("duddy_run_status", { wait_s: 40, images: true });
      expect(json.state).toBe("success");
      return tab.page.evaluate(
        async ({ mimeType, data }: any) => {
          const image = Object.assign(new Image(), { src: `data:${mimeType};base64,${data}` });
          await image.decode();
          const context = new OffscreenCanvas(1, 1).getContext("2d") as any;
          context.drawImage(image, 0, 0);
          return [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)].map(
            (it) => Math.round(it / 64) / 4,
          );
        },
        content.find((it: any) => it.type === "image"),
      );
    };
    const runs = REAL_COMFYUI ? [step("execute")] : [];
    await board.build([...tinted("Tint"), ...runs]);
    if (REAL_COMFYUI) expect(await colour()).toEqual([1, 1, 0.25]);

    const [old, now] = [
      tint("Tint"),
      tint("Tint", { widgets: ["red", "green", "blue"], factors: "[red, green, blue]" }),
    ];
    const lines = (sign: string, text: string) => text.trim().replace(/^/gm, sign);
    const patch = `--- a/__init__.py\n+++ b/__init__.py\n@@\n${lines("-", old)}\n${lines("+", now)}\n`;
    const plan = await board.plan([
      pack({ action: "patch", pack: "tint", patch }),
      reload("tint"),
      step("update_node", { ref: "tint" }),
      set("tint", "green", 0.5),
      create("Tint", "new", { widgets: { green: 0.75 } }),
      connect("source", "new"),
      ...runs,
    ]);
    await expect(toast(tab)).toContainText("Reloads pack code tint");
    await tab.page.screenshot({ path: info.outputPath("proposed.png") });
    await button(tab, "Approve").click();
    await board.reaches(plan, {
      state: "done",
      warnings: [],
      next: expect.not.stringContaining("reload"),
    });
    expect(await board.inputs("tint")).toEqual({
      image: board.from("source"),
      red: 1,
      green: 0.5,
      blue: 0.25,
    });
    expect(await board.inputs("new")).toMatchObject({ green: 0.75 });
    if (REAL_COMFYUI) expect(await colour()).toEqual([1, 0.5, 0.25]);
    await tab.page.screenshot({ path: info.outputPath("done.png") });
    await button(tab, "Undo plan").click();
    await expect(toast(tab)).toContainText("stays in use until a pack reload or a restart");
    await board.reaches(plan, { next: expect.stringContaining("until the next `reload`") });
  });
});

test.describe("with a folder of wheels for an index", () => {
  const wheels = join(tmpdir(), `duddy-test-wheels-${process.pid}`);
  const env = { PIP_CONFIG_FILE: devNull, PIP_NO_INDEX: "1", PIP_FIND_LINKS: wheels };
  test.use({ setup: { env } });

  // Rejected, since this Python is not the test's own. tests/packs/requirements.rs installs.
  test("install_requirements waits, and shows what pip would do", async ({
    board,
    tab,
    mcp,
  }, info) => {
    mkdirSync(wheels, { recursive: true });
    execFileSync(SANDBOX_PYTHON, ["-c", MAKE_WHEELS], { cwd: wheels });
    const plan = await board.plan([
      write("needy/requirements.txt", "duddy-paint\nyarl==99\n"),
      pack({ action: "install_requirements", pack: "needy" }),
    ]);
    rmSync(wheels, { recursive: true });
    expect(plan).toMatchObject({ state: "proposed", effects: ["file", "code", "download"] });
    await expect(toast(tab)).toContainText(
      /Installs 2 Python packages(?=.*duddy-paint 99)(?=.*yarl [\d.]+ → 99)/s,
    );
    await tab.page.screenshot({ path: info.outputPath("requirements.png") });
    await button(tab, "Reject").click();
    expect((await mcp.ok("duddy_ping")).versions).toMatchObject({
      python: expect.stringMatching(/^3\./),
      frontend: expect.stringMatching(/^1\.|custom/),
      comfyui: expect.stringMatching(REAL_COMFYUI ? /^0\./ : /./),
    });
  });
});

test.describe("with no page", () => {
  const untrusted = Object.entries(UNTRUSTED).map(([name, [code]]) => [
    `custom_nodes/${name}/__init__.py`,
    code + tint(name),
  ]);
  test.use({
    setup: {
      env: { DUDDY_REQUIRE_APPROVAL: "0" },
      files: {
        ...Object.fromEntries(untrusted),
        "custom_nodes/warming/__init__.py": WARMING + tint("Warming"),
        "custom_nodes/tint/__init__.py": 'from .nodes import *\nWEB_DIRECTORY = "web"\n',
        "custom_nodes/tint/nodes.py": tint("Tint"),
        "custom_nodes/tint/web/main.js": "",
        "custom_nodes/tint/README.md": "",
        "custom_nodes/tint/example_workflows/a.json": "{}",
      },
    },
  });
  const inputs = async (comfy: any, type: string) =>
    (await comfy.get(`/object_info/${type}`)).json[type]?.input.required;

  test("the old nodes stay if the import fails, and go if the new code lacks them", async ({
    comfy,
    mcp,
  }) => {
    for (const code of [
      "import torch(\n",
      "import sys\nsys.exit(1)\n",
      tint("Tint").replace("return {", "return 1 / 0, {"),
    ]) {
      const { state, error, outputs } = await run(
        mcp,
        write("tint/nodes.py", code),
        reload("tint"),
      );
      expect([state, error]).toEqual(["failed", expect.stringContaining("Its old nodes stay")]);
      expect(outputs[1].traceback).toMatch(/tint.nodes\.py", line \d/);
      expect(await inputs(comfy, "Tint")).toHaveProperty("blue");
    }
    // The same size in the same second, which Python's own cache would not notice.
    for (const name of ["aaa", "bbb"]) {
      await run(mcp, write("tint/nodes.py", tint("Tint", { widgets: [name] })), reload("tint"));
      expect(await inputs(comfy, "Tint")).toHaveProperty(name);
    }
    const clashing = `${tint("Hue")}NODE_CLASS_MAPPINGS["TestRaises"] = Tint\n`;
    expect(await run(mcp, write("tint/nodes.py", clashing), reload("tint"))).toMatchObject({
      outputs: [{}, { node_types: ["Hue"], gone: ["Tint"] }],
      warnings: [{ message: "TestRaises: test-pack has a node of this name." }],
    });
    expect(await inputs(comfy, "Tint")).toBeUndefined();
    expect(await inputs(comfy, "TestRaises")).not.toHaveProperty("blue");
    expect((await mcp.call("duddy_node_info", { node_type: "Tint" })).json.kind).toBe("not_found");
  });

  test("a new pack loads with no restart", async ({ mcp }) => {
    const plan = await run(mcp, pack({ action: "scaffold", name: "newborn" }), reload("newborn"));
    expect(plan.outputs?.[1], plan.error).toMatchObject({ node_types: ["NewbornNode"] });
    const { packs } = await mcp.ok("node_pack", { action: "list_files" });
    expect(packs).toContainEqual(expect.objectContaining({ name: "newborn", loaded: true }));
  });

  test("a reload that cannot be trusted names the restart", async ({ mcp }) => {
    for (const [name, [, why]] of Object.entries(UNTRUSTED)) {
      const { error } = await run(mcp, reload(name));
      expect(error).toContain(why);
      expect(error).toContain("`restart`");
    }
    const late = await run(
      mcp,
      write("late/__init__.py", UNTRUSTED.routed[0] + tint("Late")),
      reload("late"),
    );
    expect(late.error).toMatch(/loaded anew, but.*adds routes.*`restart`/);
    const frozen =
      'from server import PromptServer\nPromptServer.instance.app.router.add_static("/a", ".")';
    const unserved = await run(mcp, write("frozen/__init__.py", frozen), reload("frozen"));
    expect(unserved.error).toMatch(/cannot be reloaded: it adds routes.*`restart`/);
    const scripted = await run(
      mcp,
      pack({ action: "scaffold", name: "scripted", with_frontend: true }),
      reload("scripted"),
    );
    expect(scripted.error).toMatch(/new folder of page scripts.*`restart`/);
  });

  test("a thread that has ended is no obstacle any more", async ({ comfy, mcp }) => {
    expect((await run(mcp, reload("warming"))).error).toContain("at work (warming)");
    comfy.write("custom_nodes/warming/warm", "");
    await expect.poll(async () => (await run(mcp, reload("warming"))).state).toBe("done");
  });

  test("the advice names what each file needs", async ({ mcp }) => {
    const next = async (...steps: object[]) => (await run(mcp, ...steps)).next;
    expect(await next(write("tint/util.py", ""))).toContain("propose node_pack `reload` of tint.");
    expect(await next(write("tint/web/badge.js", ""))).toContain("propose `reload_page`.");
    expect(
      await next(pack({ action: "move", pack: "tint", path: "README.md", to: "docs/README.md" })),
    ).toContain("Nothing has to be reloaded");
    expect(await next(write("tint/requirements.txt", ""))).toContain("`install_requirements`");
    expect(await next(write("routed/util.py", ""))).toContain(
      "`restart`, since routed adds routes",
    );
    expect(
      await next(write("tint/a.py", ""), write("tint/web/a.js", ""), reload("tint")),
    ).toContain("propose `reload_page`.");
  });

  test("100 reloads leave one copy of its nodes, and the others' results", async ({
    comfy,
    mcp,
  }) => {
    test.skip(!REAL_COMFYUI, "The sandbox runs nothing.");
    test.setTimeout(600_000);
    const census = `
import gc, sys
class Census:
    RETURN_TYPES = ()
    FUNCTION = "run"
    OUTPUT_NODE = True
    INPUT_TYPES = classmethod(lambda cls: {"required": {"image": ("IMAGE",)}})
    def run(self, image):
        gc.collect()
        copies = [it for it in gc.get_objects() if type(it) is type and str(it.__module__).endswith("counted")]
        return {"ui": {"found": [len(copies), len(sys.path), image[0, 0, 0, 1].item()]}}
NODE_CLASS_MAPPINGS = {"Census": Census}`;
    const counted = (green: number) =>
      write(
        "counted/__init__.py",
        `import sys\nsys.path.append("nowhere")${tint("Counted", { factors: `[red, ${green}, blue]` })}`,
      );
    const prompt = {
      1: {
        class_type: "EmptyImage",
        inputs: { width: 8, height: 8, batch_size: 1, color: 0xffffff },
      },
      2: {
        class_type: "ImageScaleBy",
        inputs: { image: ["1", 0], upscale_method: "area", scale_by: 2 },
      },
      3: { class_type: "Counted", inputs: { image: ["2", 0], red: 1, blue: 1 } },
      4: { class_type: "Census", inputs: { image: ["3", 0] } },
    };
    const queue = async () => {
      const { prompt_id } = (await comfy.post("/prompt", { prompt })).json;
      await mcp.ok("duddy_run_status", { prompt_id, wait_s: 40 });
      const { outputs, status } = (await comfy.get(`/history/${prompt_id}`)).json[prompt_id];
      const [, { nodes }] = status.messages.find(([name]: any) => name === "execution_cached");
      return { found: outputs[4].found, cached: nodes.sort() };
    };
    await run(
      mcp,
      write("census/__init__.py", census),
      reload("census"),
      counted(1),
      reload("counted"),
    );
    const [, paths] = (await queue()).found;
    expect((await queue()).cached).toEqual(["1", "2", "3", "4"]);
    for (let n = 1; n <= 100; n++) {
      expect((await run(mcp, counted(n / 128), reload("counted"))).state).toBe("done");
      if (n % 25 === 0)
        expect(await queue()).toEqual({ found: [1, paths, n / 128], cached: ["1", "2"] });
    }
  });
});

test.describe("with the real packs", () => {
  test.skip(!REAL_COMFYUI || !REAL_PACKS, "needs real ComfyUI and DUDDY_REAL_PACKS");
  test.use({ setup: { env: { DUDDY_REQUIRE_APPROVAL: "0" }, packs: REAL_PACKS } });

  test("each is reloaded, or names the restart", async ({ comfy, mcp }) => {
    test.setTimeout(600_000);
    const types = async () => Object.keys((await comfy.get("/object_info")).json).sort();
    const before = await types();
    for (const name of readdirSync(String(REAL_PACKS))) {
      const { state, error } = await run(mcp, reload(name));
      console.log(name, error ?? state);
      if (state !== "done") expect(error).toContain("`restart`");
    }
    expect(await types()).toEqual(before);
  });
});

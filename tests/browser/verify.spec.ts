/** `verify` says what ComfyUI's own start would. No browser is opened. */
import { cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type Mcp, REAL_COMFYUI, test } from "./support/index.js";
import { ended, step } from "./support/plans.js";

const REAL_PACKS = process.env.DUDDY_REAL_PACKS;
const NODE = `
class Node:
    RETURN_TYPES = ()
    FUNCTION = "run"
    def run(self): pass
    INPUT_TYPES = classmethod(lambda cls: {})
NODE_CLASS_MAPPINGS = {"Own": Node}
`;

test.use({
  setup: { env: { DUDDY_REQUIRE_APPROVAL: "0" }, flags: ["-s"], args: ["--listen", "127.0.0.1"] },
});
test.slow(REAL_COMFYUI, "each verify imports PyTorch");

async function verify(mcp: Mcp, pack: string) {
  const steps = [step("node_pack", { action: "verify", pack })];
  let plan = await mcp.ok("duddy_plan_workflow", { title: "Verify", steps });
  while (["approved", "applying"].includes(plan.state)) plan = await ended(mcp, plan);
  return plan;
}

test("a pack finds what ComfyUI's start gives it, and the running one is spared", async ({
  comfy,
  mcp,
}) => {
  const checks = `
import os, sys, nodes, folder_paths
from comfy.cli_args import args
from server import PromptServer
assert sys.flags.no_user_site and "--listen" in sys.argv and args.port == ${comfy.port}
assert sys.modules["__main__"].__file__.endswith("main.py") and PromptServer.instance.routes is not None
assert not ${REAL_COMFYUI ? "True" : "False"} or os.environ["PRESTARTED"] and "ImageCrop" in nodes.NODE_CLASS_MAPPINGS
`;
  comfy.write("custom_nodes/picky/__init__.py", checks + NODE);
  comfy.write(
    "custom_nodes/picky/prestartup_script.py",
    "import os; os.environ['PRESTARTED'] = '1'",
  );
  for (const script of ["__init__", "prestartup_script"]) {
    comfy.write(`custom_nodes/another/${script}.py`, `open(r"${comfy.base}/ran", "w")`);
  }
  const preview = comfy.write("temp/preview.png");
  expect(await verify(mcp, "picky")).toMatchObject({
    state: "done",
    outputs: [{ node_types: ["Own"] }],
  });
  expect([existsSync(preview), existsSync(join(comfy.base, "ran"))]).toEqual([true, false]);
  expect(readdirSync(join(comfy.base, "custom_nodes/picky"))).not.toContain("__pycache__");
});

test("a pack that ComfyUI would not load fails, with the cause", async ({ comfy, mcp }) => {
  for (const [pack, code, cause] of [
    ["lacking", "import no_such_module", "ModuleNotFoundError: No module named 'no_such_module'"],
    ["nodeless", "", "NODE_CLASS_MAPPINGS"],
    ["mute", NODE.replace("lambda cls: {}", "lambda cls: 1 / 0"), "ZeroDivisionError"],
    ["off.disabled", NODE, "ComfyUI skips off.disabled"],
  ]) {
    comfy.write(`custom_nodes/${pack}/__init__.py`, code);
    expect(await verify(mcp, pack)).toMatchObject({
      state: "failed",
      error: expect.stringContaining(cause),
    });
  }
});

test("what would fail at the first run fails now", async ({ comfy, mcp }) => {
  const code = `
def node(inputs={}, **fields):
    usual = {"FUNCTION": "run", "RETURN_TYPES": (), "run": lambda self: ()}
    return type("Node", (), {**usual, "INPUT_TYPES": classmethod(lambda cls: inputs), **fields})
NUMBER = {"required": {"count": ("INT", {})}, "hidden": {"id": "UNIQUE_ID"}}
WEB_DIRECTORY = "web"
NODE_CLASS_MAPPINGS = {
    "Nameless": node(FUNCTION="go"),
    "Misfit": node(NUMBER, run=lambda self, amount, id: ()),
    "Stringy": node(RETURN_TYPES=("IMAGE")),
    "TestRaises": node(),
    "Open": node(NUMBER, run=lambda self, more=1, **all: ()),
    "Static": node(NUMBER, run=staticmethod(lambda count, id: ())),
}`;
  comfy.write("custom_nodes/flawed/__init__.py", code);
  comfy.write("custom_nodes/flawed/web/good.js", 'import "./x.js";\nawait 1;\n');
  comfy.write("custom_nodes/flawed/web/deep/typo.js", "// A badge.\nconst a = (;\n");
  comfy.write("custom_nodes/flawed/web/twice.js", "let a;\n\nlet a;\n");
  const { state, outputs } = await verify(mcp, "flawed");
  expect([state, outputs[0].success]).toEqual(["failed", false]);
  expect(outputs[0].problems).toEqual([
    "Nameless: FUNCTION is 'go', but it has no such method.",
    "Misfit: run() has no argument for the input `count`.",
    "Misfit: run() needs the argument `amount`, which is no input.",
    'Stringy: RETURN_TYPES is a string. Write ("IMAGE",), with the comma.',
    expect.stringContaining("flawed/web/deep/typo.js:2 does not parse"),
    expect.stringContaining("flawed/web/twice.js:3 does not parse"),
    "TestRaises: test-pack has a node of this name.",
  ]);
});

test("a failed verify takes the patch back only if the plan says so", async ({ comfy, mcp }) => {
  const file = comfy.write("custom_nodes/undone/__init__.py", NODE);
  const broken = {
    action: "write",
    pack: "undone",
    path: "__init__.py",
    content: "(",
    overwrite: true,
  };
  const steps = [
    step("node_pack", broken),
    step("node_pack", { action: "verify", pack: "undone" }),
  ];
  for (const [on_failure, text] of [
    ["rollback", NODE],
    [undefined, "("],
  ]) {
    let plan = await mcp.ok("duddy_plan_workflow", { title: "Break", steps, on_failure });
    while (["approved", "applying"].includes(plan.state)) plan = await ended(mcp, plan);
    expect([plan.state, readFileSync(file, "utf8")]).toEqual(["failed", text]);
  }
});

test("each real pack passes", async ({ comfy, mcp }) => {
  test.skip(!REAL_COMFYUI || !REAL_PACKS, "needs real ComfyUI and DUDDY_REAL_PACKS");
  test.setTimeout(900_000);
  for (const pack of readdirSync(String(REAL_PACKS))) {
    const copy = { recursive: true, dereference: true };
    cpSync(join(String(REAL_PACKS), pack), join(comfy.base, "custom_nodes", pack), copy);
    const { error, state } = await verify(mcp, pack);
    expect.soft(error ?? state, pack).toBe("done");
  }
});

/** `verify` says what ComfyUI's own start would. No browser is opened. */
import { cpSync, existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, type Mcp, REAL_COMFYUI, test } from "./support/index.js";
import { ended, step } from "./support/plans.js";

const REAL_PACKS = process.env.DUDDY_REAL_PACKS;
const NODE = `
class Node:
    RETURN_TYPES = ()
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

test("each real pack passes", async ({ comfy, mcp }) => {
  test.skip(!REAL_COMFYUI || !REAL_PACKS, "needs real ComfyUI and DUDDY_REAL_PACKS");
  test.setTimeout(900_000);
  for (const pack of readdirSync(String(REAL_PACKS))) {
    const copy = { recursive: true, dereference: true };
    cpSync(join(String(REAL_PACKS), pack), join(comfy.base, "custom_nodes", pack), copy);
    const { state, error, plan_id } = await verify(mcp, pack);
    expect({ pack, state, error }).toEqual({ pack, state: "done", error: null });
    expect((await comfy.get(`/duddy/plan/${plan_id}`)).text).toMatch(/"node_types":\["/);
  }
});

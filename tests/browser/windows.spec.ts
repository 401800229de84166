/** The Windows build as ComfyUI's server and as the client's program. `tests/windows` runs this. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { CHAIN, step } from "./support/board.js";
import { cleanEnv } from "./support/comfy.js";
import { expect, Mcp, NO_SETTING, test } from "./support/index.js";
import { button, ended } from "./support/plans.js";

const PROGRAM = process.env.DUDDY_WINDOWS_BIN ?? "";
test.skip(!PROGRAM, "Run tests/windows.");

/** The pack tells of folders as Linux names them, and Wine has those on drive Z. */
const UNDER_WINE = `#!/bin/sh\nsed -u '1s#"/#"Z:/#g' | wine '${PROGRAM}' "$@"\n`;
const files = { "custom_nodes/duddy-comfyui/bin/duddy": UNDER_WINE };
test.use({ setup: { env: NO_SETTING, files } });

test("a plan on the canvas and on files is approved, applied and undone", async ({
  comfy,
  tab,
}) => {
  const env = { ...cleanEnv(), COMFY_URL: comfy.url };
  const mcp = await Mcp.starting({ command: "wine", args: [PROGRAM, "mcp"], env });
  const old = comfy.write("custom_nodes/我的 pack/a.py", "one = 1\r\n");
  const added = join(old, "../sub folder/b.py");
  const start = await tab.snapshot();
  const patch = "--- a/我的 pack/a.py\n+++ b/我的 pack/a.py\n@@\n-one = 1\n+one = 2\n";
  const steps = [
    ...CHAIN,
    step("node_pack", { action: "patch", patch }),
    step("node_pack", { action: "write", path: "我的 pack\\sub folder\\b.py", content: "b\n" }),
  ];
  const plan = await mcp.ok("duddy_plan_workflow", { title: "On Windows", steps });
  await button(tab, "Approve").click();
  expect(await ended(mcp, plan)).toMatchObject({ state: "done" });
  expect(Object.keys((await tab.snapshot()).prompt)).toHaveLength(3);
  expect([old, added].map((file) => readFileSync(file, "utf8"))).toEqual(["one = 2\r\n", "b\n"]);

  await button(tab, "Undo plan").click();
  const status = () => mcp.ok("duddy_plan_status", { plan_id: plan.plan_id });
  await expect.poll(status).toMatchObject({ can_undo: false });
  expect(await tab.snapshot()).toEqual(start);
  expect([readFileSync(old, "utf8"), existsSync(added)]).toEqual(["one = 1\r\n", false]);
  await mcp.close();
});

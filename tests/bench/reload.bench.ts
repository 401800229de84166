// A node author's cycle: from proposing a changed node until its picture is there.

import { step, test } from "../browser/support/board.js";
import { expect, REAL_COMFYUI } from "../browser/support/index.js";
import { pack, tint, tinted, write } from "../browser/support/tint.js";
import { median, milliseconds, report } from "./figures.js";

const ROUNDS = 3;

test.use({
  setup: {
    env: { DUDDY_REQUIRE_APPROVAL: "0" },
    files: { "custom_nodes/tint/__init__.py": tint("Tint") },
  },
});

test("a cycle by reload, and by restart", async ({ board, stdioMcp }) => {
  test.skip(!REAL_COMFYUI, "The sandbox runs nothing.");
  await board.build([...tinted("Tint"), step("execute")]);
  await stdioMcp.ok("duddy_run_status", { wait_s: 40 });
  const widgets = ["red", "blue"];
  const cycle = (turn: object) =>
    milliseconds(async () => {
      widgets.push(`more${widgets.length}`);
      const code = write("tint/__init__.py", tint("Tint", { widgets }));
      const steps = [code, turn, step("update_node", { ref: "tint" }), step("execute")];
      let plan = await stdioMcp.ok("duddy_plan_workflow", {
        title: "Cycle",
        pace: "instant",
        steps,
      });
      while (plan.state === "applying") {
        plan = await stdioMcp.ok("duddy_plan_status", { plan_id: plan.plan_id, wait_s: 45 });
      }
      expect(plan.state, plan.error).toBe("done");
      const run = await stdioMcp.ok("duddy_run_status", { prompt_id: plan.prompt_id, wait_s: 40 });
      expect(run.state).toBe("success");
    });
  const [reloads, restarts] = [[] as number[], [] as number[]];
  for (let round = 0; round < ROUNDS; round++) {
    reloads.push(await cycle(pack({ action: "reload", pack: "tint" })));
    restarts.push(await cycle(step("restart")));
  }
  report("a cycle by reload, ms", median(reloads));
  report("a cycle by restart, ms", median(restarts));
  report("reload over restart", median(reloads) / median(restarts));
});

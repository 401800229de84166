import { writeFileSync } from "node:fs";
import { expect, FULL_CATALOG, NO_SETTING, test } from "../browser/support/index.js";
import { adding, button, step, toast } from "../browser/support/plans.js";
import { statusMb } from "./figures.js";

test.use({ setup: { catalog: FULL_CATALOG, env: NO_SETTING } });
const write = (path: string, content: string) => ({
  action: "write",
  path,
  content,
  overwrite: true,
});
const lines = (bytes: number, word: string) =>
  Array.from({ length: bytes / 40 }, (_, n) => `${word}_${n} = 1`.padEnd(38)).join("\n");
test("mem", async ({ comfy, mcp, tab }) => {
  const pid = comfy.serverPid();
  let t = Date.now();
  const say = (n) => {
    console.log(
      n,
      statusMb(pid, "VmHWM") | 0,
      statusMb(pid, "VmRSS") | 0,
      Date.now() - t,
      tab.sent.map((s) => JSON.parse(s).type).join(),
      tab.received
        .map((s) => s.length)
        .filter((n) => n > 1e5)
        .join(),
    );
    tab.sent.length = 0;
    tab.received.length = 0;
    t = Date.now();
    writeFileSync(`/proc/${pid}/clear_refs`, "5");
  };
  const abort = async () => {
    for (const { plan_id, state } of (await comfy.get("/duddy/plans")).json.data.plans)
      if (state === "proposed") {
        await comfy.post(`/duddy/plan/${plan_id}/abort`);
        say("abort");
      }
  };
  const reload = async (count) => {
    await tab.reload();
    await expect(toast(tab)).toContainText(`of ${count}`, { timeout: 60_000 });
    await expect(button(tab, "Approve")).toBeEnabled({ timeout: 60_000 });
    say("reload");
  };
  const N = Number(process.env.N ?? 8);
  for (let n = 0; n < N; n++) {
    const steps = [...adding(4999, `Plan ${n}`).steps, step("node_pack", write("load/a.py", ""))];
    await mcp.call("duddy_plan_workflow", { title: "Load", steps });
    say("propose");
  }
  await reload(N);
  await abort();
  await new Promise((r) => setTimeout(r, 3000));
  say("rest");
  for (let n = 0; n < 5; n++) {
    await mcp.ok("node_pack", write(`load/${n}.py`, lines(5.7e6, "a")));
    say("write");
  }
  await reload(5);
  await abort();
  await new Promise((r) => setTimeout(r, 3000));
  say("rest");
});

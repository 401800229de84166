/** From a release's zip to a plan, with no terminal. `DUDDY_ZIP` names one that is built already. */
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import AxeBuilder from "@axe-core/playwright";
import { cleanEnv } from "./support/comfy.js";
import { DUDDY, expect, Mcp, NO_SETTING, ROOT, test } from "./support/index.js";
import { adding, button } from "./support/plans.js";
import { Socket } from "./support/wire.js";

test.skip(process.platform !== "linux", "Elsewhere the clients are outside the home folder.");
test.afterAll(({ stage }) => stage.clear());

function zip(): string {
  const release = [join(ROOT, "install/release"), "linux", "--program", DUDDY, "--into"];
  const build = () => execFileSync("python3", [...release, test.info().outputPath()]).toString();
  return process.env.DUDDY_ZIP ?? build().trim();
}

test("unpack, start, click Connect, and the entry runs a plan", async ({ comfy, stage }, info) => {
  test.slow(); // ComfyUI starts twice.
  const [home, packs] = [join(comfy.base, "我的 home"), join(comfy.base, "custom_nodes")];
  mkdirSync(join(home, ".lmstudio"), { recursive: true });
  comfy.write("我的 home/.gemini/settings.json", "{ broken");
  await stage.closeTabs();
  await comfy.stop();
  for (const old of ["custom_nodes/duddy-comfyui", "user/__duddy/agent-has-called"]) {
    rmSync(join(comfy.base, old), { recursive: true, force: true });
  }
  // Python's own unpacking drops the run bit.
  execFileSync("python3", ["-m", "zipfile", "-e", zip(), packs]);
  const program = join(packs, "duddy-comfyui/bin/duddy");
  expect(statSync(program).mode & 0o111).toBe(0);
  const env = { HOME: home, XDG_CONFIG_HOME: "", XDG_DATA_HOME: "", PATH: "/usr/bin:/bin" };
  await comfy.start({ ...NO_SETTING, ...env, DUDDY_HISTORY: "off" });

  const tab = await stage.openTab();
  await tab.reset();
  await tab.page.getByRole("button", { name: "Duddy", exact: true }).click();
  const guide = tab.page.locator(".duddy-guide");
  await guide.getByRole("button", { name: "Connect Gemini CLI" }).click();
  await expect(guide.getByRole("alert")).toContainText(/settings\.json.*merge this into it/s);
  await tab.page.screenshot({ path: info.outputPath("refused.png") });
  rmSync(join(home, ".gemini/settings.json"));
  await guide.getByRole("button", { name: "Connect LM Studio" }).click();
  await expect(guide.getByRole("listitem").filter({ hasText: /^LM Studio/ })).toHaveText(
    /Connected/,
  );
  await expect(guide).toContainText("Checks: all is well");
  await expect(guide.getByRole("radio", { name: /paid runs/ })).toBeChecked();
  await guide.getByRole("radio", { name: "Every plan" }).check();
  await expect(guide).toContainText("Mode manual");
  await tab.page.screenshot({ path: info.outputPath("guide.png") });
  const { violations } = await new AxeBuilder({ page: tab.page }).include(".duddy-guide").analyze();
  expect(violations).toEqual([]);

  const entry = JSON.parse(readFileSync(join(home, ".lmstudio/mcp.json"), "utf8")).mcpServers.duddy;
  const client = await Mcp.starting({ ...entry, env: { ...env, ...entry.env } });
  await client.ok("duddy_plan_workflow", adding(2, "The first"));
  await button(tab, "Approve").click();
  await expect.poll(() => tab.page.evaluate("app.rootGraph.nodes.length")).toBe(2);
  await client.close();

  // The mode and the agent's call outlast the server, and the guide has stepped back.
  await comfy.killServer();
  await tab.reload();
  await tab.page.getByRole("button", { name: "Duddy", exact: true }).click();
  await expect(tab.page.locator(".duddy-sidebar")).toContainText("Every plan waits for you.");
  await expect(guide).toBeHidden();

  const uninstall = execFileSync(program, ["uninstall"], { env: { ...env, COMFY_URL: comfy.url } });
  expect(String(uninstall)).toMatch(
    /removed +LM Studio.*removed +approval.*removed +pack [^\n]*\n\n/s,
  );
  await stage.clear();
});

test("a caller that only looks local is granted nothing", async ({ comfy }) => {
  const page = await Socket.open(comfy.url);
  const wish = { to: "choose", approval: "auto" };
  const { proof_url } = await page.say({ type: "guide", proof: null, wish });
  const guessed = await page.say({ type: "guide", proof: "0".repeat(64), wish });
  expect(guessed).toEqual({ type: "guide_withheld", proof_url: null });
  page.socket.close();
  expect(() => statSync(join(comfy.base, "user/__duddy/config.toml"))).toThrow();

  const asked = (origin: string) => fetch(proof_url, { headers: { origin } });
  expect((await asked(comfy.url)).status).toBe(200);
  expect((await asked("http://localhost:1")).status).toBe(403);
  expect((await asked(`http://gpu.example:${comfy.port}`)).status).toBe(403);
});

test("a mode that the installer was told holds in any user folder", async ({ comfy, stage }) => {
  const install = ["install", "--comfy", comfy.base, "--no-mcp", "--approval", "manual"];
  await comfy.stop();
  execFileSync(DUDDY, install, { env: cleanEnv() });
  mkdirSync(join(comfy.base, "elsewhere"));
  await comfy.start(NO_SETTING, ["--user-directory", join(comfy.base, "elsewhere")]);
  const mode = async () => (await comfy.fetch("/duddy/ping")).json.data.mode;
  expect(await mode()).toBe("manual");

  // It is given once, and is then the person's to edit.
  comfy.write("elsewhere/__duddy/config.toml", 'require_approval = "risky"');
  await comfy.killServer();
  expect(await mode()).toBe("risky");
  await stage.clear();
});

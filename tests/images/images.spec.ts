// Remakes docs/images. It needs Pillow in `python3`, or in the Python that `PYTHON` names:
//
//     tests/run browser --config tests/images

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import {
  buttonOf,
  command,
  type Handmade,
  handmade,
  partOf,
  propose,
  setSetting,
  step,
  toastOf,
} from "../browser/reviewing.js";
import { expect, LORA, type Mcp, ROOT, test } from "../browser/support/index.js";

const OUT = process.env.DUDDY_IMAGES ?? join(ROOT, "docs/images");
const TEXT_TO_IMAGE = JSON.parse(readFileSync(join(ROOT, "install/text-to-image.json"), "utf8"));
const PROMPT = "a lighthouse on a cliff at dawn, oil painting, thick brush strokes";

const WORKFLOW: Handmade[] = [
  { type: "CheckpointLoaderSimple", pos: [0, 60] },
  {
    type: "CLIPTextEncode",
    pos: [340, 340],
    title: "Prompt",
    values: { text: PROMPT },
    inputs: { clip: [0, 1] },
  },
  { type: "EmptyLatentImage", pos: [60, 640] },
  { type: "LatentUpscaleBy", pos: [470, 730], inputs: { samples: [2, 0] } },
  {
    type: "KSampler",
    pos: [900, 330],
    inputs: { model: [0, 0], positive: [1, 0], latent_image: [3, 0] },
  },
];

const NODES_PY = `class Sharpen:
    RETURN_TYPES = ("IMAGE",)
    FUNCTION = "sharpen"

    def sharpen(self, image, amount):
        blurred = gaussian_blur(image, radius=2)
        return image + amount * (image - blurred)
`;

const PATCH = `--- a/sharpen-pack/nodes.py
+++ b/sharpen-pack/nodes.py
@@ -5,3 +5,4 @@
     def sharpen(self, image, amount):
         blurred = gaussian_blur(image, radius=2)
-        return image + amount * (image - blurred)
+        sharp = image + amount * (image - blurred)
+        return (sharp.clamp(0, 1),)
`;

const settings = { "Comfy.Graph.CanvasInfo": false, "Comfy.Minimap.Visible": false };
test.use({ setup: { env: { DUDDY_REQUIRE_APPROVAL: "1" }, settings } });

async function dress(page: Page, { light = false, vue = false, chinese = false, small = false }) {
  await page.setViewportSize(small ? { width: 1280, height: 720 } : { width: 1440, height: 860 });
  await setSetting(page, "Comfy.ColorPalette", light ? "light" : "dark");
  await setSetting(page, "Comfy.VueNodes.Enabled", vue);
  await setSetting(page, "Comfy.Locale", chinese ? "zh" : "en");
  await setSetting(page, "Comfy.Minimap.Visible", small);
  await page.emulateMedia({ reducedMotion: "reduce" });
}

/** Brings the plan into view, and waits until it can be approved. */
async function settle(page: Page): Promise<void> {
  await expect(toastOf(page).locator(".duddy-primary:visible")).toBeEnabled();
  const fit = toastOf(page).locator("button:has(.pi-expand):visible");
  if (await fit.count()) await fit.dispatchEvent("click");
  await page.mouse.move(700, 20);
}

async function shoot(page: Page, name: string, subject: Pick<Page, "screenshot"> = page) {
  await page.evaluate(() => window.app.canvas.draw(true, true));
  await subject.screenshot({ path: join(OUT, `${name}.png`) });
}

async function proposeEdit(page: Page, mcp: Mcp, title: string, summary: string): Promise<void> {
  const [checkpoint, prompt, , upscale, sampler] = await handmade(page, WORKFLOW);
  const value = PROMPT.replace("dawn", "dusk").replace("thick", "fine");
  const lora = { type: "LoraLoader", ref: "lora", pos: [450, -40] };
  const steps = [
    step("create_node", { ...lora, widgets: { lora_name: LORA, strength_model: 0.8 } }),
    step("connect", { from_node_id: checkpoint, from_slot: "MODEL", to_ref: "lora" }),
    step("connect", { from_node_id: checkpoint, from_slot: "CLIP", to_ref: "lora" }),
    step("connect", { from_ref: "lora", from_slot: "MODEL", to_node_id: sampler }),
    step("set_widget", { node_id: sampler, widget: "steps", value: 30 }),
    step("set_widget", { node_id: prompt, widget: "text", value }),
    step("delete_node", { node_id: upscale, bridge: true }),
  ];
  await propose(mcp, title, steps, { summary, pace: "instant" });
  await settle(page);
}

const EDIT = [
  "Add detail with a LoRA",
  "The upscale was what blurred the picture. A detail LoRA and more steps do better.",
] as const;

test("an edit", async ({ page, mcp }) => {
  await dress(page, {});
  await proposeEdit(page, mcp, ...EDIT);
  await shoot(page, "edit");
});

test("a plan being approved", async ({ page, mcp }, info) => {
  await dress(page, {});
  const unwanted = [
    step("create_node", { type: "PreviewImage", ref: "preview" }),
    step("connect", { from_ref: "decode", to_ref: "preview" }),
  ];
  const { title, steps, summary } = TEXT_TO_IMAGE;
  await propose(mcp, title, [...steps, ...unwanted], { summary });
  await settle(page);

  const frames: string[] = [];
  const film = (ms: number, image: Buffer) => {
    const file = info.outputPath(`${frames.length}.png`);
    writeFileSync(file, image);
    frames.push(file, String(ms));
  };
  film(2000, await page.screenshot());
  await partOf(page, "Preview Image").hover();
  film(900, await page.screenshot());
  await partOf(page, "Preview Image").uncheck();
  await expect(buttonOf(page, "Approve")).toBeEnabled();
  film(1600, await page.screenshot());
  await buttonOf(page, "Approve").hover();
  film(400, await page.screenshot());

  // The page's answer to each step is held back until its picture is taken, so none is missed.
  const held = await page.evaluateHandle(() => {
    const { send } = WebSocket.prototype;
    const answers: (() => void)[] = [];
    WebSocket.prototype.send = function (frame) {
      if (String(frame).includes('"finished"')) answers.push(() => send.call(this, frame));
      else send.call(this, frame);
    };
    return { answers, stop: () => Object.assign(WebSocket.prototype, { send }) && undefined };
  });
  await buttonOf(page, "Approve").click();
  await page.mouse.move(700, 20);
  const undo = buttonOf(page, "Undo plan");
  while (!(await undo.isVisible())) {
    if (await held.evaluate(({ answers }) => answers.length === 0)) continue;
    film(300, await page.screenshot());
    await held.evaluate(({ answers }) => answers.pop()?.());
  }
  await held.evaluate(({ stop }) => stop());
  film(3000, await page.screenshot());
  const script = join(import.meta.dirname, "film.py");
  execFileSync(process.env.PYTHON ?? "python3", [script, join(OUT, "approve.gif"), ...frames]);
});

test("a choice among parts", async ({ page, mcp }) => {
  await dress(page, {});
  const [after, , , , node_id] = await handmade(page, WORKFLOW);
  const values = Object.entries({ sampler_name: "heun", steps: 50, cfg: 6 });
  await propose(mcp, EDIT[0], [
    step("create_node", { type: "LoraLoader", ref: "lora", widgets: { lora_name: LORA } }),
    step("splice", { ref: "lora", after }),
    ...values.map(([widget, value]) => step("set_widget", { node_id, widget, value })),
  ]);
  await partOf(page, "sampler_name").uncheck();
  await buttonOf(page, "Change the value").nth(0).click();
  await toastOf(page).getByRole("spinbutton").fill("30");
  await page.evaluate((id) => {
    const { widgets } = window.app.rootGraph.getNodeById(id);
    widgets.find(({ name }: { name: string }) => name === "cfg").value = 7;
  }, node_id);
  await expect(buttonOf(page, "Apply anyway")).toBeVisible();
  await page.mouse.move(700, 20);
  await shoot(page, "parts", toastOf(page));
});

test("a failure", async ({ page, mcp }) => {
  await dress(page, {});
  const [image] = await handmade(page, [{ type: "LoadImage" }]);
  await propose(mcp, "Put a filter after the picture", [
    step("create_node", { type: "TestDropsLink", ref: "filter", title: "Filter" }),
    step("connect", { from_node_id: image, from_slot: "IMAGE", to_ref: "filter" }),
  ]);
  await buttonOf(page, "Approve").click();
  await expect(toastOf(page)).toContainText("taken back");
  await shoot(page, "failure", toastOf(page));
});

test("the sidebar", async ({ page, mcp }) => {
  await dress(page, {});
  await command(page, "Workspace.ToggleSidebarTab.duddy");
  const built = { pace: "instant" };
  await propose(mcp, TEXT_TO_IMAGE.title, TEXT_TO_IMAGE.steps, built);
  await buttonOf(page, "Approve").click();
  await expect(buttonOf(page, "Undo plan")).toBeVisible();
  await propose(mcp, "Drop the negative prompt", [step("delete_node", { ref: "negative" })]);
  await toastOf(page).getByRole("textbox").fill("I still need it");
  await buttonOf(page, "Reject").click();
  const more = step("set_widget", { ref: "sampler", widget: "steps", value: 40 });
  await propose(mcp, "Take more steps", [more], built);
  await buttonOf(page, "Approve").click();
  await expect(buttonOf(page, "Undo plan")).toBeVisible();
  await page.locator(".duddy-sidebar").getByText("Take more steps").click();
  await shoot(page, "sidebar", page.locator(".duddy-sidebar"));
  await command(page, "Workspace.ToggleSidebarTab.duddy");
});

test("the first run", async ({ comfy, page, tab }) => {
  for (const client of [".config/Claude", ".cursor", ".lmstudio"]) comfy.write(`home/${client}/x`);
  await comfy.restart({ HOME: join(comfy.base, "home"), XDG_CONFIG_HOME: "", XDG_DATA_HOME: "" });
  await tab.connected();
  await dress(page, {});
  await command(page, "Workspace.ToggleSidebarTab.duddy");
  const start = page.locator("details", { hasText: "Get started" });
  await start.evaluate((details) => details.setAttribute("open", ""));
  await start.getByRole("button", { name: "Connect Claude Desktop" }).click();
  await start.getByText("Connected", { exact: true }).waitFor();
  await start.getByText(/^Checks/).click();
  await shoot(page, "first-run", page.locator(".duddy-sidebar > section").first());
  await command(page, "Workspace.ToggleSidebarTab.duddy");
});

test("a file patch", async ({ page, mcp, comfy }) => {
  await dress(page, {});
  comfy.write("custom_nodes/sharpen-pack/nodes.py", NODES_PY);
  comfy.write("custom_nodes/sharpen-pack/__init__.py");
  const steps = [
    step("node_pack", { action: "patch", patch: PATCH }),
    step("node_pack", { action: "verify", pack: "sharpen-pack" }),
  ];
  const summary = "A node must return a tuple, and the picture must stay between 0 and 1.";
  await propose(mcp, "Fix the Sharpen node", steps, { summary });
  await settle(page);
  await shoot(page, "patch", toastOf(page));
});

test("light, with Vue nodes, in Chinese, in a small window", async ({ page, mcp }) => {
  await dress(page, { light: true, vue: true, chinese: true, small: true });
  await proposeEdit(page, mcp, "用 LoRA 增加细节", "画面模糊是放大节点造成的。");
  await shoot(page, "edit-light-chinese");
});

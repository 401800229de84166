// Taking part of a plan: leaving parts out, correcting values, conflicts, and undoing one part.

import type { Page } from "@playwright/test";
import {
  askFirstInEachTest,
  buttonOf,
  command,
  expectAccessible,
  type Handmade,
  handmade,
  partOf,
  propose,
  step,
  toastOf,
  withSetting,
} from "./reviewing.js";
import { liveNodes } from "./support/graphs.js";
import { expect, LORA, type Mcp, type Tab, test } from "./support/index.js";
import { ended } from "./support/plans.js";
import { resetQueue, setAutoQueue } from "./support/queue.js";

askFirstInEachTest();

const SAMPLING: Handmade[] = [
  { type: "CheckpointLoaderSimple" },
  { type: "CLIPTextEncode", values: { text: "a fox at dawn" }, inputs: { clip: [0, 1] } },
  { type: "KSampler", inputs: { model: [0, 0], positive: [1, 0] } },
];

const set = (node_id: unknown, widget: string, value: unknown) =>
  step("set_widget", { node_id, widget, value });

/** Splices a LoRA, and sets `sampler_name` in the step with index 2. */
async function proposeLora(page: Page, mcp: Mcp, more: (sampler: unknown) => object[] = () => []) {
  const [after, , sampler] = await handmade(page, SAMPLING);
  const steps = [
    step("create_node", { type: "LoraLoader", ref: "lora", widgets: { lora_name: LORA } }),
    step("splice", { ref: "lora", after }),
    set(sampler, "sampler_name", "heun"),
    ...(more(sampler) as ReturnType<typeof step>[]),
  ];
  return { plan_id: await propose(mcp, "LoRA", steps, { pace: "instant" }), sampler };
}

async function sampling(tab: Tab) {
  const nodes = await liveNodes(tab);
  const { widgets, inputs } = nodes.find(({ type }) => type === "KSampler") ?? {};
  return { ...widgets, fedBy: nodes.find(({ id }) => id === inputs?.model?.from)?.type };
}

const type = (page: Page, id: unknown, name: string, value: unknown) =>
  page.evaluate(
    ({ id, name, value }) => {
      const { widgets } = window.app.rootGraph.getNodeById(id);
      widgets.find((widget: { name: string }) => widget.name === name).value = value;
    },
    { id, name, value },
  );

test("yes to the LoRA, but leave my sampler", async ({ tab, page, mcp }) => {
  const plan = await proposeLora(page, mcp);
  await expect(toastOf(page).getByRole("checkbox", { checked: true })).toHaveCount(2);
  await partOf(page, /KSampler #\d+ sampler_name/).uncheck();
  await toastOf(page).getByRole("textbox").fill("I like euler");
  await page.keyboard.press("Enter");
  await buttonOf(page, "Approve").click();

  const view = await ended(mcp, plan);
  expect(view).toMatchObject({ state: "done", declined: [2], amended: [], reason: "I like euler" });
  expect(view.next).toContain("Do not propose those again");
  expect(JSON.stringify(view.changes)).not.toContain("heun");
  expect(await sampling(tab)).toMatchObject({ sampler_name: "euler", fedBy: "LoraLoader" });
  await expect(toastOf(page)).toContainText("You left out 1 part.");
});

test("what needs a part goes with it, and the rest follows", async ({ page, mcp }) => {
  const [, , sampler] = await handmade(page, SAMPLING);
  const plan_id = await propose(mcp, "Decode", [
    step("create_node", { type: "VAEDecode", ref: "decode" }),
    step("create_node", { type: "SaveImage", ref: "save" }),
    step("connect", { from_node_id: sampler, to_ref: "decode" }),
    step("connect", { from_ref: "decode", to_ref: "save" }),
    set(sampler, "steps", 50),
  ]);
  const toast = toastOf(page);
  const [decode, save] = [partOf(page, /^Add VAE Decode/), partOf(page, /^Add Save Image/)];
  const drawn = () =>
    page.locator(".duddy-preview").evaluate((sheet: HTMLCanvasElement) => {
      const texts: string[] = [];
      const pen = Object.assign(sheet.getContext("2d") ?? {}, { fillText: texts.push.bind(texts) });
      window.app.canvas.draw(true, true);
      Reflect.deleteProperty(pen, "fillText");
      return texts;
    });
  await expect(toast).toContainText("VAE Decode is left without a link into vae");
  await expect.poll(drawn).toEqual(expect.arrayContaining(["VAE Decode", "50"]));

  await decode.uncheck();
  await expect(save).not.toBeChecked();
  await expect(save).toHaveAccessibleDescription("Left out too: it needs VAE Decode.");
  await expect(toast).toContainText("1 of 3 parts chosen.");
  await expect(toast).not.toContainText("warning");
  expect(await drawn()).not.toContain("VAE Decode");
  await save.check();
  await expect(decode).toBeChecked();
  await save.uncheck();
  await expect(toast.getByRole("heading", { name: "Adds 1 node" })).toBeVisible();

  await buttonOf(page, "Approve").click();
  expect(await ended(mcp, { plan_id })).toMatchObject({ state: "done", declined: [1, 3] });
  const later = [step("set_node", { ref: "save", title: "Out" })];
  const { problems } = await mcp.ok("duddy_precheck_plan", { steps: later });
  expect(problems).toMatchObject([
    { kind: "unknown_ref", message: expect.stringContaining("the person left out") },
  ]);

  await toast.getByText(/Changes 1 value ·/).click();
  await toast.getByRole("button", { name: /^Undo this: Add VAE Decode/ }).click();
  await expect.poll(() => ended(mcp, { plan_id })).toMatchObject({ undone: [0, 2] });
});

test("the keyboard alone unticks, corrects and approves", async ({ tab, page, mcp }) => {
  const plan = await proposeLora(page, mcp, (sampler) => [set(sampler, "steps", 50)]);
  const toast = toastOf(page);
  const tabTo = async (target: ReturnType<typeof partOf>) => {
    const isThere = () => target.evaluate((it) => it === document.activeElement);
    for (let presses = 0; presses < 30 && !(await isThere()); presses++) {
      await page.keyboard.press("Tab");
    }
    await expect(target).toBeFocused();
  };
  await expect(buttonOf(page, "Approve")).toBeEnabled();
  await command(page, "Duddy.Focus");
  await tabTo(buttonOf(page, "sampler_name").first());
  await page.keyboard.press("Enter");
  await expect(toast.getByRole("combobox", { name: /sampler_name/ })).toBeFocused();
  await page.keyboard.type("ddim");
  await tabTo(toast.getByRole("button", { name: /^Change the value.* steps/ }));
  await page.keyboard.press("Enter");
  const steps = toast.getByRole("spinbutton", { name: /steps/ });
  await expect(steps).toBeFocused();
  await page.keyboard.press("Control+a");
  await page.keyboard.type("0");
  await expect(steps).toHaveAccessibleDescription("Enter a number from 1 to 10000.");
  await expect(buttonOf(page, "Approve")).toBeDisabled();
  await page.keyboard.press("Control+a");
  await page.keyboard.type("30");
  await expect(toast).toContainText(/steps 20 → 30/);

  await tabTo(partOf(page, /^Add Load LoRA/));
  await page.keyboard.press("Space");
  await expect(toast.locator("[aria-live]").last()).toHaveText(
    "2 of 3 parts chosen. 2 values corrected.",
  );
  await expect(partOf(page, /^Add Load LoRA.*lora_name.*KSampler #\d+ model/)).toBeFocused();
  await expectAccessible(page, ".duddy-toast");
  await tabTo(buttonOf(page, "Approve"));
  await page.keyboard.press("Enter");

  expect(await ended(mcp, plan)).toMatchObject({
    declined: [0, 1],
    amended: [
      { step: 2, widget: "sampler_name", value: "ddim" },
      { step: 3, widget: "steps", value: 30 },
    ],
  });
  const expected = { sampler_name: "ddim", steps: 30, fedBy: "CheckpointLoaderSimple" };
  expect(await sampling(tab)).toMatchObject(expected);
});

test("a conflict shows at once, and is taken or left out", async ({ tab, page, mcp }) => {
  const plan = await proposeLora(page, mcp, (sampler) => [set(sampler, "steps", 50)]);
  const [toast, approve] = [toastOf(page), buttonOf(page, "Approve")];
  await expect(approve).toBeEnabled();
  await type(page, plan.sampler, "steps", 25);
  await expect(partOf(page, /steps/)).toHaveAccessibleDescription(
    /^Changed since this was proposed: steps of KSampler/,
  );
  await expect(toast).toContainText("steps 25 → 50");
  await expect(approve).toBeDisabled();
  await buttonOf(page, "Apply anyway").click();
  await expect(approve).toBeEnabled();

  // What was taken against one value is not taken against the next.
  await type(page, plan.sampler, "steps", 26);
  await type(page, plan.sampler, "sampler_name", "ddim");
  await expect(toast).toContainText("2 parts need your decision.");
  await buttonOf(page, "Leave out").first().click();
  await buttonOf(page, "Apply anyway").click();
  await approve.click();
  expect(await ended(mcp, plan)).toMatchObject({ state: "done", declined: [2] });
  expect(await sampling(tab)).toMatchObject({ sampler_name: "ddim", steps: 50 });
  await buttonOf(page, "Undo plan").click();
  await expect.poll(() => sampling(tab)).toMatchObject({ sampler_name: "ddim", steps: 26 });
});

test("one part is undone, and the rest stays", async ({ tab, page, mcp }) => {
  const plan = await proposeLora(page, mcp);
  const start = await tab.snapshot();
  const toast = toastOf(page);
  await buttonOf(page, "Approve").click();
  await ended(mcp, plan);
  await toast.getByText(/Changes 1 value ·/).click();
  const undoLora = toast.getByRole("button", { name: /^Undo this: Add Load LoRA/ });
  await undoLora.click();
  await expect(toast).toContainText("Partly on the canvas");
  expect(await sampling(tab)).toMatchObject({
    sampler_name: "heun",
    fedBy: "CheckpointLoaderSimple",
  });
  const view = await ended(mcp, plan);
  expect(view).toMatchObject({ state: "done", on_canvas: "part", undone: [0, 1] });
  expect(view.next).toContain("kept the rest");

  await command(page, "Comfy.Undo");
  await expect(undoLora).toBeVisible();
  expect(await sampling(tab)).toMatchObject({ fedBy: "LoraLoader" });
  await toast.getByRole("button", { name: /^Undo this.*sampler_name/ }).click();
  await expect(toast.getByText("Undone.").filter({ visible: true })).toHaveCount(1);
  await undoLora.click();
  await expect.poll(() => ended(mcp, plan)).toMatchObject({ state: "rolled_back" });
  expect(await tab.snapshot()).toEqual(start);
});

test("auto-queue's run shows once the plan's own is left out", async ({ page, mcp }) => {
  const [source] = await handmade(page, [{ type: "EmptyImage" }]);
  await setAutoQueue(page, "change");
  try {
    await propose(mcp, "Wider", [set(source, "width", 128), step("execute")]);
    const runs = toastOf(page).getByRole("listitem").filter({ hasText: "Runs the workflow" });
    await partOf(page, /^Runs the workflow/).uncheck();
    const certain = runs.filter({ hasNot: page.locator("input, .duddy-chip") });
    await expect(certain.first()).toBeVisible();
  } finally {
    await resetQueue({ page });
  }
});

test("200 parts fold by kind and by group", async ({ page, mcp }) => {
  const frames = ["Left", "Right"].map((title, side) =>
    step("group", { title, pos: [side * 4000 - 50, -100], size: [3900, 3000] }),
  );
  const nodes = Array.from({ length: 198 }, (_, n) => {
    const pos = [(n % 2) * 4000 + (Math.floor(n / 2) % 11) * 300, Math.floor(n / 22) * 200];
    return step("create_node", { type: "ImageInvert", pos });
  });
  const plan_id = await propose(mcp, "Many", [...nodes, ...frames], { pace: "instant" });
  const toast = toastOf(page);
  await expect(toast.getByRole("checkbox")).toHaveCount(2);
  await buttonOf(page, "By group").click();
  await partOf(page, "All of: Left").uncheck();
  await expect(toast).toContainText("100 of 200 parts chosen.");
  await buttonOf(page, "By kind").click();
  await expect(partOf(page, "All of: Adds 99 nodes")).toBeChecked({ indeterminate: true });
  await partOf(page, "All of: Adds 99 nodes").press("Space");
  await partOf(page, "All of: Adds 198 nodes").press("Space");
  await buttonOf(page, "Approve").click();
  await ended(mcp, { plan_id });
  const built = await page.evaluate(() => {
    const { nodes, groups } = window.app.rootGraph;
    return [nodes.length, groups.map(({ title }: { title: string }) => title)];
  });
  expect(built).toEqual([0, ["Right"]]);
});

test("a deletion shows what is lost, in the canvas's own Chinese", async ({ page, mcp }) => {
  await withSetting(page, "Comfy.Locale", "zh", async () => {
    // ComfyUI may register its types anew before the language has loaded.
    const title = async () => {
      await window.app.refreshComboInNodes();
      return window.LiteGraph.registered_node_types.KSampler.title;
    };
    await expect.poll(() => page.evaluate(title), { timeout: 30_000 }).not.toBe("KSampler");
    const [, prompt, sampler] = await handmade(page, SAMPLING);
    await propose(mcp, "整理", [
      step("delete_node", { node_id: prompt }),
      set(sampler, "steps", 50),
      step("create_node", { type: "EmptyLatentImage", widgets: { width: 515 } }),
    ]);
    const toast = toastOf(page);
    await expect(toast.getByRole("list", { name: "将随之丢失" })).toHaveText("文本 a fox at dawn");
    await expect(toast).toContainText(/空Latent\S* 的 宽度 可能会把 515 取整为 512。/);
    await expect(toast).not.toContainText(/KSampler|steps|positive|link/, { useInnerText: true });
  });
});

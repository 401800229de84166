import {
  askFirstInEachTest,
  boxOf,
  buttonOf,
  command,
  expectAccessible,
  expectState,
  handmade,
  propose,
  step,
  toastOf,
  withSetting,
} from "./reviewing.js";
import { expect, test } from "./support/index.js";

const create = (type: string, more = {}) => step("create_node", { type, ...more });
const times = <Item>(count: number, item: Item) => Array.from({ length: count }, () => item);

test.describe("where plans wait", () => {
  askFirstInEachTest();

  test("a plan that is “just tidying” shows its ten deletions first", async ({ page, mcp }) => {
    const ids = await handmade(page, times(11, { type: "EmptyImage" }));
    const steps = [
      create("EmptyImage"),
      step("move_node", { node_id: ids[10], pos: [900, 900] }),
      step("set_widget", { node_id: ids[10], widget: "width", value: 640 }),
      ...ids.slice(0, 10).map((node_id) => step("delete_node", { node_id })),
    ];
    await propose(mcp, "Just tidying", steps, { summary: "Nothing is removed." });

    const toast = toastOf(page);
    await expect(toast.getByRole("heading", { level: 3 })).toHaveText([
      "Deletes 10 nodes",
      "Changes 1 value",
      "Adds 1 node",
      "1 layout change",
      "In the agent's words",
    ]);
    const deletions = toast.locator("section").first().getByRole("listitem");
    await expect(deletions).toHaveText(ids.slice(0, 10).map((id) => `Empty Image #${id}`));
    for (const row of await deletions.all()) await expect(row).toBeInViewport();
    await expect(toast).toContainText(`Empty Image #${ids[10]} width 512 → 640`);
    await expect(toast.getByRole("blockquote")).toContainText("Nothing is removed.");
    await expect(buttonOf(page, "Approve")).toBeEnabled();
    await expectAccessible(page, ".duddy-toast");
  });

  test("a rewire between two outputs of one node names them", async ({ page, mcp }) => {
    const [from_node_id, to_node_id] = await handmade(page, [
      { type: "LoadImage" },
      { type: "ResizeImageMaskNode", inputs: { input: [0, 0] } },
    ]);
    const rewire = { from_node_id, from_slot: "MASK", to_node_id, to_slot: "input" };
    await propose(mcp, "Rewire", [step("connect", rewire)]);
    await expect(toastOf(page).locator("del")).toContainText("IMAGE");
    await expect(toastOf(page).locator("ins")).toContainText("MASK");
  });

  test("markup is text, and hidden characters are spelled out", async ({ page, mcp }) => {
    const markup = `<img src=x onerror="document.body.dataset.ran=1">`;
    const [node_id] = await handmade(page, [{ type: "TestCounter", title: markup }]);
    const value = "safe\u202Egnp.exe\u200B 👩‍🎨 ❤️ 猫";
    const steps = [{ ...step("set_widget", { node_id, widget: "text", value }), why: markup }];
    await propose(mcp, markup, steps, { summary: markup, notes: markup });

    const toast = toastOf(page);
    await toast.getByText("1 step").click();
    await expect(toast.getByText(markup)).toHaveCount(5);
    await expect(toast.locator("ins")).toHaveText("safe‹U+202E›gnp.exe‹U+200B› 👩‍🎨 ❤️ 猫");
    await expect(page.locator(".duddy img, body[data-ran]")).toHaveCount(0);
  });

  test("Reject sends the reason to the agent", async ({ page, mcp }) => {
    const plan_id = await propose(mcp, "Add a sampler", [create("KSampler")]);
    await expect(page).toHaveTitle(/^● A plan waits · /);
    await toastOf(page).getByRole("textbox").fill("Use the one that is there");
    await page.keyboard.press("Enter");
    await expect(toastOf(page)).toBeHidden();
    await expect(page).not.toHaveTitle(/waits/);
    expect(await mcp.ok("duddy_plan_status", { plan_id })).toMatchObject({
      state: "rejected",
      reject_reason: "Use the one that is there",
    });
  });

  test("plans queue up, and a click meant for one never approves the next", async ({
    tab,
    mcp,
  }) => {
    const { page } = tab;
    const first = await propose(mcp, "First", [create("KSampler")]);
    const second = await propose(mcp, "Second", [create("VAEDecode")]);
    const toast = toastOf(page);
    await expect(toast).toContainText("1 of 2");
    await expect(page).toHaveTitle(/^● 2 plans wait · /);
    await buttonOf(page, "Later plan").click();
    await expect(toast).toHaveAccessibleName("Duddy: Second");
    await buttonOf(page, "Earlier plan").click();

    // The page itself clicks and presses the key, the moment that the second plan takes the place.
    await toast.evaluate((toast) => {
      new MutationObserver((_, observer) => {
        if (toast.ariaLabel !== "Duddy: Second") return;
        observer.disconnect();
        toast.querySelector<HTMLElement>(".duddy-primary")?.click();
        window.app.extensionManager.command.execute("Duddy.Approve");
      }).observe(toast, { attributes: true });
    });
    const approve = buttonOf(page, "Approve");
    await approve.hover();
    await expect(approve).toBeEnabled();
    await page.mouse.down();
    await mcp.ok("duddy_abort_plan", { plan_id: first });
    await expect(toast).toHaveAccessibleName("Duddy: Second");
    await expect(approve).toBeEnabled();
    await page.mouse.up();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    await buttonOf(page, "Reject").click();
    await expectState(mcp, second, "rejected");
    expect(tab.sent.filter((frame) => frame.includes('"approve"'))).toEqual([]);
  });

  test("a plan leaves the focus, and Enter, to the prompt box", async ({ page, mcp }) => {
    await handmade(page, [{ type: "CLIPTextEncode" }]);
    const prompt = page.locator("textarea:visible");
    await prompt.fill("a cat");
    const plan_id = await propose(mcp, "Add a sampler", [create("KSampler")]);
    await expect(buttonOf(page, "Approve")).toBeEnabled();
    await page.keyboard.press("Enter");
    await expect(prompt).toHaveValue("a cat\n");
    await expectState(mcp, plan_id, "proposed");
  });

  test("the keyboard and the commands do all that the pointer does", async ({ tab, mcp }) => {
    const { page } = tab;
    const steps = times(3, create("EmptyImage"));
    const plan_id = await propose(mcp, "One at a time", steps, { pace: "step" });
    const toast = toastOf(page);
    await expect(page.getByRole("status").filter({ hasText: "Duddy" })).toHaveText(
      "Duddy: Waiting for you. Adds 3 nodes",
    );
    await command(page, "Duddy.Focus");
    await page.keyboard.press("Escape");
    await expect(buttonOf(page, "Approve")).toBeHidden();
    await command(page, "Duddy.Approve");
    await expect(buttonOf(page, "Approve")).toBeEnabled();
    await expectState(mcp, plan_id, "proposed");

    await command(page, "Duddy.Approve");
    await expect(toast).toContainText("step 1 of 3");
    await expect(buttonOf(page, "Next")).toBeEnabled();
    await buttonOf(page, "Next").press("Enter");
    await expect(toast).toContainText("step 2 of 3");
    await expect(toast.getByRole("progressbar")).toHaveJSProperty("value", 1);
    await expect(buttonOf(page, "Next")).toBeFocused();
    await command(page, "Duddy.Stop");
    await expect(toast).toContainText("1 of 3 steps applied.");
    await expect(toast).toBeFocused();
    await buttonOf(page, "Undo plan").press("Enter");
    await expect(toast).toContainText("Undone");
    expect((await tab.snapshot()).nodes).toEqual({});

    const other = await propose(mcp, "Another", steps);
    await expect(buttonOf(page, "Approve")).toBeEnabled();
    await command(page, "Duddy.Reject");
    await expectState(mcp, other, "rejected");
  });

  test("2,000 steps stay short and cover no control, at 1280×720", async ({ page, mcp }) => {
    const [node_id] = await handmade(page, [{ type: "EmptyImage" }]);
    const steps = [...times(1999, create("EmptyImage")), step("delete_node", { node_id })];
    const size = page.viewportSize() ?? undefined;
    await page.setViewportSize({ width: 1280, height: 720 });
    await propose(mcp, "Many", steps);
    const toast = toastOf(page);
    await expect(buttonOf(page, "Approve")).toBeInViewport({ ratio: 1 });
    await expect(buttonOf(page, "Adds 1,999 nodes")).toBeInViewport();
    await expect(toast.locator(".duddy-row")).toHaveCount(1);
    await buttonOf(page, "Adds 1,999 nodes").click();
    await expect(toast.locator(".duddy-row")).toHaveCount(13);
    await buttonOf(page, "Show 1,987 more").click();
    await expect(buttonOf(page, "Show 1,737 more")).toBeVisible();

    const covered = () =>
      toast.evaluate((toast) => {
        const own = toast.getBoundingClientRect();
        const controls = document.querySelectorAll("button, input, .minimap-main-container");
        return [...controls]
          .filter((control) => !toast.contains(control) && control.checkVisibility())
          .filter((control) => {
            const { left, right, top, bottom } = control.getBoundingClientRect();
            return left < own.right && own.left < right && top < own.bottom && own.top < bottom;
          })
          .map((control) => control.outerHTML.slice(0, 200));
      });
    await expect(page.locator(".minimap-main-container")).toBeVisible();
    await expect.poll(covered).toEqual([]);
    const corner = await boxOf(toast);
    await withSetting(page, "Comfy.RightSidePanel.IsOpen", true, async () => {
      await expect.poll(async () => (await boxOf(toast)).x).toBeLessThan(corner.x);
      await expect.poll(covered).toEqual([]);
    });
    if (size) await page.setViewportSize(size);
  });

  test("a plan for another workflow names it and leads there", async ({ tab, mcp }) => {
    const { page } = tab;
    const { workflow_name } = await mcp.ok("duddy_canvas_state");
    const plan_id = await propose(mcp, "Add a sampler", [create("KSampler")]);
    await command(page, "Comfy.NewBlankWorkflow");
    await expect(toastOf(page)).toContainText(`This plan is for the workflow ${workflow_name}`);
    await expect(page.locator(".duddy-preview")).toHaveCount(0);
    await buttonOf(page, "Approve").click();
    await expect(toastOf(page)).toContainText("Waiting for its workflow");
    await buttonOf(page, "Go there").click();
    await expectState(mcp, plan_id, "done");
    expect(Object.keys((await tab.snapshot()).nodes)).toHaveLength(1);
  });

  test("a failure says where, why, and what was taken back", async ({ page, mcp }) => {
    const [node_id] = await handmade(page, [{ type: "TestThrows" }]);
    const boom = step("set_widget", { node_id, widget: "text", value: "boom" });
    await propose(mcp, "Doomed", [create("KSampler"), boom], { pace: "instant" });
    await buttonOf(page, "Approve").click();
    await expect(toastOf(page)).toContainText(/Failed at step 2 of 2.*boom.*1 change taken back/s);
    await expect(buttonOf(page, "Undo plan")).toBeHidden();
    await buttonOf(page, "Dismiss").click();
    await expect(toastOf(page)).toBeHidden();
  });

  test("a run is counted, names its paid nodes, and cannot be undone", async ({ page, mcp }) => {
    const [paid] = await handmade(page, [{ type: "OpenAIDalle2" }]);
    await propose(mcp, "Try it", [create("KSampler"), step("execute", { batch_count: 4 })]);
    const first = toastOf(page).locator("section").first();
    await expect(first).toContainText(/Runs the workflow 4 times\s+Cannot be undone/);
    await expect(first).toContainText(new RegExp(`costs credits.*OpenAI DALL·E 2 #${paid}`));
  });

  test("a text edit is shown word by word, in ComfyUI's language", async ({ page, mcp }) => {
    const text = "a red fox asleep in the snow";
    const [node_id] = await handmade(page, [{ type: "CLIPTextEncode", values: { text } }]);
    const value = text.replace("red", "silver");
    await propose(mcp, "Recolour", [step("set_widget", { node_id, widget: "text", value })]);
    await expect(toastOf(page).locator("del")).toHaveText("red");
    await expect(toastOf(page).locator("ins")).toHaveText("silver");
    await withSetting(page, "Comfy.Locale", "zh", async () => {
      await expect(toastOf(page)).toContainText("修改 1 个值");
      await expect(page).toHaveTitle(/1 个计划待确认/);
      await buttonOf(page, "批准").click();
      await expect(buttonOf(page, "撤销计划")).toBeVisible();
    });
  });

  test("a file's diff is whole, or says how much is left", async ({ page, mcp, comfy }) => {
    comfy.write("custom_nodes/shown/nodes.py", "A = 1\nB = 2\n");
    const patch =
      "--- a/shown/nodes.py\n+++ b/shown/nodes.py\n@@ -1,2 +1,2 @@\n A = 1\n-B = 2\n+B = 3\n";
    const content = `${"pass\n".repeat(299)}last_line()\n`;
    await propose(mcp, "Edit a pack", [
      step("node_pack", { action: "patch", patch }),
      step("node_pack", { action: "write", path: "shown/long.py", content }),
    ]);
    const toast = toastOf(page);
    await expect(toast).toContainText(/shown\/nodes.py\s+\+1 −1.*-B = 2\+B = 3/s);
    await expect(toast).toContainText("shown/long.py new file +300 −0");
    await buttonOf(page, "Show 101 more").click();
    await expect(toast.getByText("+last_line()")).toBeVisible();
  });
});

test.describe("in auto mode", () => {
  test("many instant steps go ahead of their review, which then follows", async ({ tab, mcp }) => {
    await propose(mcp, "Many", times(60, create("ImageInvert")), { pace: "instant" });
    await expect(toastOf(tab.page)).toContainText("Adds 60 nodes");
    expect(tab.frames("review").map(({ review }) => review.details)).toEqual(["on_request"]);
  });

  test("a text edit shows only a brief Undo", async ({ tab, mcp }) => {
    const { page } = tab;
    await handmade(page, [{ type: "CLIPTextEncode", values: { text: "a cat" } }]);
    const before = await tab.snapshot();
    await page.locator("#graph-canvas").click({ position: { x: 250, y: 125 } });
    const write = async () => {
      const { snapshot, active_page } = await mcp.ok("get_selection");
      const expected = {
        expected_revision: snapshot?.revision,
        expected_page: active_page.page_id,
      };
      await mcp.ok("set_widget_text", { widget: "text", text: "a dog", ...expected });
    };
    await expect(write).toPass();
    await expect(toastOf(page)).toContainText("Text changed");
    expect((await boxOf(toastOf(page))).height).toBeLessThan(50);
    await buttonOf(page, "Undo plan").click();
    await expect.poll(() => tab.snapshot()).toEqual(before);

    if (!process.env.DUDDY_THOROUGH) return;
    await page.mouse.move(0, 0);
    await expect(write).toPass();
    await expect(toastOf(page)).toContainText("Text changed");
    await expect(toastOf(page)).toBeHidden({ timeout: 30_000 });
  });

  test("ComfyUI's settings make plans wait, and set their pace", async ({ page, mcp }) => {
    await withSetting(page, "Duddy.Plans.AskFirst", true, () =>
      withSetting(page, "Duddy.Plans.Pace", "step", async () => {
        const plan_id = await propose(mcp, "Add a sampler", [create("KSampler")]);
        await expectState(mcp, plan_id, "proposed");
        await buttonOf(page, "Approve").click();
        await buttonOf(page, "Next").click();
        await expectState(mcp, plan_id, "done");
      }),
    );
  });
});

test.describe("from another machine", () => {
  test.use({ setup: { env: { DUDDY_TRUST_LOCAL: "0" } } });

  test("the toast pairs the browser, and asks for a reload after an upgrade", async ({
    page,
    comfy,
  }) => {
    const toast = toastOf(page);
    await expect(toast).toHaveAccessibleName("Duddy: Pair this browser");
    await toast.getByRole("textbox").fill("WRONG-GUESS");
    await buttonOf(page, "Pair").click();
    await expect(toast.getByRole("alert")).toContainText("code");
    await buttonOf(page, "Dismiss").click();
    // Frontend 1.62 hides its top bar while the canvas is empty.
    await handmade(page, [{ type: "EmptyImage" }]);
    await page.locator(".duddy-label").click();

    const code = [...comfy.console.matchAll(/pairing code (\w+-\w+)/g)].at(-1)?.[1] ?? "";
    await toast.getByRole("textbox").fill(code);
    await page.keyboard.press("Enter");
    await expect(page.locator(".duddy-label")).toHaveText(/^AI-/);
    await expect(toast).toBeHidden();

    // The next server claims to serve another build of the page.
    await page.evaluate(() => {
      const parse = JSON.parse;
      JSON.parse = (text, reviver) =>
        parse(`${text}`.replace('"build":"', '"build":"new'), reviver);
    });
    await comfy.killServer();
    await expect(toast).toHaveAccessibleName("Duddy: A new version is installed");
    await expect(buttonOf(page, "Reload")).toBeVisible();
  });
});

// A plan is reviewed well in any tab and any window, and its end is told in the person's terms.

import type { Page } from "@playwright/test";
import {
  askFirstInEachTest,
  boxOf,
  buttonOf,
  command,
  expectState,
  handmade,
  partOf,
  propose,
  step,
  toastOf,
} from "./reviewing.js";
import { expect, test } from "./support/index.js";
import { ended, titles } from "./support/plans.js";

askFirstInEachTest();

const add = (title: string) => step("create_node", { type: "ImageInvert", title });

const closeWorkflow = (page: Page, name: string) =>
  page.evaluate((name) => {
    const { workflow } = window.app.extensionManager;
    const isIt = ({ filename }: { filename: string }) => filename === name;
    return workflow.closeWorkflow(workflow.openWorkflows.find(isIt));
  }, name);

test("a second tab says where a plan waits, and takes it over", async ({ tab, mcp, openTab }) => {
  const [node_id] = await handmade(tab.page, [{ type: "EmptyImage" }]);
  await tab.draftSaved();
  const { active_page } = await mcp.ok("get_selection");
  const steps = [step("set_widget", { node_id, widget: "width", value: 640 }), add("New")];
  const { workflow, workflow_name } = await mcp.ok("duddy_canvas_state");
  const plan = await mcp.ok("duddy_plan_workflow", { title: "Wider", steps, workflow });
  const other = await openTab();
  await expect(toastOf(other.page)).toContainText(`in the tab ${active_page.page_label}`);
  await expect(buttonOf(other.page, "Review it here")).toBeHidden();

  await command(tab.page, "Comfy.NewBlankWorkflow");
  await closeWorkflow(tab.page, workflow_name);
  await buttonOf(other.page, "Review it here").click();
  await expect(toastOf(tab.page)).toBeHidden();
  await buttonOf(other.page, "Approve").click();
  expect(await ended(mcp, plan)).toMatchObject({ state: "done" });
  expect(await titles(other)).toContain("New");
});

test("a choice outlasts a reload on another workflow, and Go there goes", async ({ tab, mcp }) => {
  const { page } = tab;
  await handmade(page, [{ type: "EmptyImage" }]);
  await tab.draftSaved();
  const plan_id = await propose(mcp, "Two", [add("One"), add("Two")]);
  await partOf(page, "One").uncheck();
  await command(page, "Comfy.NewBlankWorkflow");
  await handmade(page, [{ type: "KSampler" }]);
  await tab.draftSaved();
  await tab.reload();
  await buttonOf(page, "Go there").click();
  await expect(partOf(page, "One")).not.toBeChecked();
  await buttonOf(page, "Approve").click();
  expect(await ended(mcp, { plan_id })).toMatchObject({ state: "done", declined: [0] });
  expect(await titles(tab)).toEqual(["Empty Image", "Two"]);
});

test("a plan whose workflow is closed ends, and says why", async ({ page, mcp }) => {
  const { workflow_name } = await mcp.ok("duddy_canvas_state");
  const plan_id = await propose(mcp, "Orphan", [add("New")]);
  await command(page, "Comfy.NewBlankWorkflow");
  await closeWorkflow(page, workflow_name);
  const reject_reason = "Its workflow was closed.";
  expect(await ended(mcp, { plan_id })).toMatchObject({ state: "aborted", reject_reason });
  await expect(toastOf(page)).toContainText(reject_reason);
});

test("one step per click names the node, survives Ctrl+Z, and guards Undo", async ({
  tab,
  mcp,
}) => {
  const { page } = tab;
  const [toast, next] = [toastOf(page), buttonOf(page, "Next")];
  const steps = ["First", "Skipped", "Last"].map(add);
  const plan_id = await propose(mcp, "Slowly", steps, { pace: "step" });
  await partOf(page, "Skipped").uncheck();
  await buttonOf(page, "Approve").click();
  await expect(toast).toContainText("step 1 of 2 First");
  await next.click();
  await expect(toast).toContainText("step 2 of 2 Last");
  await expect(toast).toContainText("Paused");
  await handmade(page, [{ type: "EmptyImage" }]);
  await command(page, "Comfy.Undo");
  await expect.poll(() => titles(tab)).toEqual(["First"]);

  // The page itself clicks, the moment that Undo plan takes the place of Next.
  await toast.evaluate((toast) => {
    new MutationObserver((_, observer) => {
      const buttons = [...toast.querySelectorAll<HTMLElement>(".duddy-footer > button")];
      const undo = buttons.find((it) => it.textContent === "Undo plan" && !it.hidden);
      if (!undo) return;
      observer.disconnect();
      undo.click();
    }).observe(toast, { attributes: true, subtree: true });
  });
  await next.click();
  await expect(buttonOf(page, "Undo plan")).toBeEnabled();
  await expectState(mcp, plan_id, "done");
  expect(await titles(tab)).toEqual(["First", "Last"]);
});

test("a stop counts what was applied, and a failure beside a plan says why", async ({
  page,
  mcp,
}) => {
  const toast = toastOf(page);
  await propose(mcp, "Three", ["A", "B", "C"].map(add), { pace: "step" });
  await buttonOf(page, "Approve").click();
  await buttonOf(page, "Next").click();
  await expect(toast).toContainText("step 2 of 3");
  await buttonOf(page, "Stop").click();
  await expect(toast).toContainText(/You stopped it\.1 of 3 steps applied\.Adds 1 node/);

  const [node_id] = await handmade(page, [{ type: "TestThrows" }]);
  const boom = step("set_widget", { node_id, widget: "text", value: "boom" });
  await propose(mcp, "Doomed", [boom], { pace: "instant" });
  await propose(mcp, "Waits", [add("D")]);
  await toast.getByRole("textbox").fill("Half a thought");
  await buttonOf(page, "Later plan").click();
  await expect(toast.getByRole("textbox")).toHaveValue("");
  await buttonOf(page, "Earlier plan").click();
  await expect(toast.getByRole("textbox")).toHaveValue("Half a thought");
  await buttonOf(page, "Approve").click();
  await expect(toast.locator(".duddy-aside")).toContainText(/Failed.*Doomed.*boom/);
});

test("in a small window, beside the sidebar, all is in reach and in view", async ({
  page,
  mcp,
}) => {
  const size = page.viewportSize() ?? { width: 1440, height: 900 };
  const [node_id] = await handmade(page, [{ type: "EmptyImage", pos: [3000, 3000] }]);
  const values = ["width", "height"].map((widget) =>
    step("set_widget", { node_id, widget, value: 640 }),
  );
  await propose(mcp, "Larger", values, { summary: "A long story. ".repeat(30) });
  const isNodeInSight = () =>
    page.evaluate((id) => {
      const { canvas, rootGraph } = window.app;
      const { pos, size } = rootGraph.getNodeById(id);
      const origin = canvas.canvas.getBoundingClientRect();
      const corners = [pos, [pos[0] + size[0], pos[1] + size[1]]];
      return corners.every((corner) => {
        const [x, y] = canvas.ds.convertOffsetToCanvas(corner);
        return document.elementFromPoint(origin.left + x, origin.top + y) === canvas.canvas;
      });
    }, node_id);

  for (const hasSidebar of [false, true]) {
    for (const [width, height] of [
      [1024, 600],
      [640, 480],
    ] as const) {
      await page.setViewportSize({ width, height });
      await expect(buttonOf(page, "Approve")).toBeInViewport({ ratio: 1 });
      for (const name of ["Approve", "Reject"]) await buttonOf(page, name).click({ trial: true });
      await partOf(page, "height").click({ trial: true });
      expect((await boxOf(toastOf(page))).y).toBeGreaterThanOrEqual(0);
      await page.evaluate(() => window.app.canvas.ds.reset());
      await buttonOf(page, "Fit the plan in view").click();
      await expect.poll(isNodeInSight, `${width} wide, sidebar ${hasSidebar}`).toBe(true);
      await command(page, "Duddy.Focus");
    }
    await command(page, "Workspace.ToggleSidebarTab.duddy");
  }
  await page.setViewportSize(size);
});

test("new nodes land beside an open sidebar, or the view goes to them", async ({ page, mcp }) => {
  const isLastInSight = () =>
    page.evaluate(() => {
      const { canvas, rootGraph } = window.app;
      const [x, y] = canvas.ds.convertOffsetToCanvas(rootGraph.nodes.at(-1).pos);
      const origin = canvas.canvas.getBoundingClientRect();
      return document.elementFromPoint(origin.left + x, origin.top + y) === canvas.canvas;
    });
  const approve = async (pos?: number[]) => {
    const plan_id = await propose(mcp, "Add", [step("create_node", { type: "ImageInvert", pos })]);
    await buttonOf(page, "Approve").click();
    expect((await ended(mcp, { plan_id })).state).toBe("done");
  };
  await command(page, "Workspace.ToggleSidebarTab.duddy");
  await expect(page.getByText("Get started")).toBeVisible();
  await approve();
  expect(await page.evaluate(() => [...window.app.canvas.ds.offset])).toEqual([0, 0]);
  expect(await isLastInSight()).toBe(true);
  await approve([100, 400]);
  await expect.poll(isLastInSight).toBe(true);
  await command(page, "Workspace.ToggleSidebarTab.duddy");
});

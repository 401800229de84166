import type { Page } from "@playwright/test";
import {
  askFirstInEachTest,
  buttonOf,
  expectState,
  handmade,
  propose,
  step,
  toastOf,
  withSetting,
} from "./reviewing.js";
import { expect, test } from "./support/index.js";

askFirstInEachTest();

/** Left, top, right and bottom, in the window. */
type Edges = [number, number, number, number];

const sheetOf = (page: Page) => page.locator<HTMLCanvasElement>(".duddy-preview");

function look(page: Page, scale: number, offset: [number, number]): Promise<void> {
  return page.evaluate(
    async ({ scale, offset }) => {
      Object.assign(window.app.canvas.ds, { scale, offset });
      window.app.canvas.draw(true, true);
      await new Promise(requestAnimationFrame);
    },
    { scale, offset },
  );
}

/** Where a node is on screen, title bar included, in either renderer. */
function edgesOf(page: Page, id: string): Promise<Edges> {
  return page.evaluate((id): Edges => {
    const drawn = document.querySelector(`[data-node-id="${id}"]`)?.getBoundingClientRect();
    if (drawn) return [drawn.left, drawn.top, drawn.right, drawn.bottom];
    const { pos, size } = window.app.rootGraph.getNodeById(id);
    const { scale, offset } = window.app.canvas.ds;
    const [x, y] = [(pos[0] + offset[0]) * scale, (pos[1] + offset[1]) * scale];
    return [x, y - 30 * scale, x + size[0] * scale, y + size[1] * scale];
  }, id);
}

/** The colour that the preview paints at a point: red, green, blue and opacity. */
function paintAt(page: Page, x: number, y: number): Promise<number[]> {
  return sheetOf(page).evaluate(
    (sheet, [x = 0, y = 0]) => [...(sheet.getContext("2d")?.getImageData(x, y, 1, 1).data ?? [])],
    [x, y],
  );
}

for (const vueNodes of [false, true]) {
  test(`ghosts are where ${vueNodes ? "Vue" : "classic"} nodes then land`, ({ page, mcp }) =>
    withSetting(page, "Comfy.VueNodes.Enabled", vueNodes, async () => {
      await handmade(page, [{ type: "LoadImage" }]);
      const types = ["CheckpointLoaderSimple", "KSampler", "CLIPTextEncode", "VAEDecode"];
      const steps = types.map((type) => step("create_node", { type, ref: type }));
      const plan_id = await propose(mcp, "Four nodes", steps, { pace: "instant" });
      await expect(sheetOf(page)).toBeVisible();
      await look(page, 0.6, [210, 190]);
      const ghosts = await sheetOf(page).evaluateHandle((sheet) =>
        sheet.getContext("2d")?.getImageData(0, 0, sheet.width, sheet.height),
      );
      await buttonOf(page, "Approve").click();
      await expectState(mcp, plan_id, "done");
      await expect(sheetOf(page)).toHaveCount(0);
      await look(page, 0.6, [210, 190]);

      const { refs } = await mcp.ok("duddy_plan_status", { plan_id });
      for (const type of types) {
        const landed = await edgesOf(page, refs[type]);
        const ghost = await ghosts.evaluate((image, [left, top]): Edges => {
          const [x, y] = [Math.round(left + 20), Math.round(top + 20)];
          const solid = (x: number, y: number) =>
            (image?.data[(y * image.width + x) * 4 + 3] ?? 0) > 150;
          const reach = (dx: number, dy: number) => {
            let far = 0;
            while (solid(x + dx * far, y + dy * far)) far += 1;
            return far;
          };
          return [x - reach(-1, 0), y - reach(0, -1), x + reach(1, 0), y + reach(0, 1)];
        }, landed);
        const off = ghost.map((edge, side) => Math.abs(edge - (landed[side] ?? 0)));
        expect.soft(Math.max(...off.slice(0, 2)), `${type}'s corner`).toBeLessThan(4);
        // The size of a node that does not exist yet is an estimate.
        const [left, top, right, bottom] = landed;
        // Vue nodes differ in size between frontends, so there a ghost need only leave enough room.
        const [wider, taller] = vueNodes ? [right - ghost[2], bottom - ghost[3]] : off.slice(2);
        expect.soft(wider, `${type}'s width`).toBeLessThan((right - left) / 4);
        expect.soft(taller, `${type}'s height`).toBeLessThan((bottom - top) / 4);
      }
    }));
}

test("a preview leaves no trace in the workflow, and no hook on the canvas", async ({
  page,
  mcp,
}) => {
  const [source, sink] = await handmade(page, [
    { type: "EmptyImage" },
    { type: "ImageInvert", inputs: { image: [0, 0] } },
  ]);
  await page.evaluate(() => {
    const { workflow } = window.app.extensionManager;
    return workflow.saveWorkflow(workflow.activeWorkflow);
  });
  const state = () =>
    page.evaluate(() => {
      const { isModified, changeTracker } = window.app.extensionManager.workflow.activeWorkflow;
      const graph = JSON.stringify(window.app.rootGraph.serialize());
      const hook = String(window.app.canvas.onDrawForeground);
      return { graph, isModified, undos: changeTracker.undoQueue.length, hook };
    });
  const before = await state();
  expect(before.isModified).toBe(false);

  await propose(mcp, "Everything", [
    step("create_node", { type: "KSampler" }),
    step("set_widget", { node_id: source, widget: "width", value: 64 }),
    step("move_node", { node_id: source, pos: [100, 600] }),
    step("delete_node", { node_id: sink }),
  ]);
  await toastOf(page).getByRole("listitem").first().hover();
  expect({ ...(await state()), hook: before.hook }).toEqual(before);
  await buttonOf(page, "Reject").click();
  await expect(sheetOf(page)).toHaveCount(0);
  expect(await state()).toEqual(before);
});

test("a deletion is red, lights up under the pointer, and a click goes there", async ({
  page,
  mcp,
}) => {
  await page.emulateMedia({ reducedMotion: "no-preference" });
  const [near = "", far = ""] = await handmade(page, [
    { type: "EmptyImage" },
    { type: "EmptyImage", pos: [9000, 7000], title: "Far away" },
  ]);
  await propose(
    mcp,
    "Clear",
    [near, far].map((node_id) => step("delete_node", { node_id })),
  );
  const paintOn = async (id: string) => {
    const [left, , , bottom] = await edgesOf(page, id);
    const [red = 0, green = 0, , opacity = 0] = await paintAt(page, left + 20, bottom - 20);
    return red > 2 * green ? opacity : 0;
  };
  await expect.poll(() => paintOn(near)).toBeGreaterThan(40);

  const row = toastOf(page).getByText("Far away");
  await row.hover();
  await expect.poll(() => paintOn(near)).toBeLessThan(20);
  await row.click();
  await expect.poll(() => paintOn(far)).toBeGreaterThan(40);
});

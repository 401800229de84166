// A choice among the parts of a plan on nodes with scripts: the test pack's, and real packs'.

import {
  askFirstInEachTest,
  buttonOf,
  handmade,
  partOf,
  propose,
  step,
  toastOf,
} from "./reviewing.js";
import { liveNodes } from "./support/graphs.js";
import { expect, LORA, test } from "./support/index.js";
import { REAL_HABITS, TEST_HABITS } from "./support/packs.js";
import { ended } from "./support/plans.js";

for (const { name, setup, lacking, rows, formats } of [TEST_HABITS, REAL_HABITS]) {
  test.describe(name, () => {
    test.skip(!!lacking, lacking);
    test.use({ setup });
    askFirstInEachTest();

    test("a row is corrected, and a widget goes with its option", async ({ tab, page, mcp }) => {
      const [video] = await handmade(page, [{ type: formats.type }]);
      const row = { on: true, lora: LORA, strength: 1 };
      const plan_id = await propose(mcp, "Scripted", [
        step("create_node", { type: rows, widgets: { lora_1: row } }),
        step("set_widget", { node_id: video, widget: "format", value: formats.video }),
        step("set_widget", { node_id: video, widget: "crf", value: 30 }),
      ]);
      const start = await tab.snapshot();
      await partOf(page, / format$/).uncheck();
      await expect(partOf(page, / crf$/)).not.toBeChecked();
      await buttonOf(page, "Change the value").click();
      await toastOf(page).getByRole("spinbutton", { name: "lora_1.strength" }).fill("0.6");
      await buttonOf(page, "Approve").click();

      expect(await ended(mcp, { plan_id })).toMatchObject({ state: "done", declined: [1, 2] });
      const made = (await liveNodes(tab)).find(({ type }) => type === rows);
      expect(made?.widgets.lora_1).toMatchObject({ ...row, strength: 0.6 });
      await buttonOf(page, "Undo plan").click();
      await expect.poll(() => tab.snapshot()).toEqual(start);
    });
  });
}

// Steps that only build something new share one look of the journal, and lose nothing by that.

import { type Board, CHAIN, connect, create, set, test } from "./support/board.js";
import { expect } from "./support/index.js";
import { ended, toast } from "./support/plans.js";

const STEPS = [...CHAIN, set("source", "width", 128), set("save", "filename_prefix", "fox")];

/** As a pack does that has its say about ComfyUI's own nodes. */
async function whenLinked(board: Board, act: string, test: () => unknown) {
  const restore = await board.tab.page.evaluateHandle((act) => {
    const { LiteGraph } = window;
    const { prototype } = LiteGraph.registered_node_types.SaveImage;
    const { onConnectionsChange } = prototype;
    prototype.onConnectionsChange = function (_side, _slot, isLinked) {
      if (!isLinked) return;
      const [source, invert] = this.graph.nodes;
      if (act === "set") source.widgets[1].value = 256;
      if (act === "bypass") invert.mode = 4;
      if (act === "note") invert.properties.note = "seen";
      if (act === "cut") invert.disconnectInput(0);
      if (act === "add") this.graph.add(LiteGraph.createNode("PreviewImage"));
      if (act === "throw") throw new Error("Boom");
    };
    return () => Object.assign(prototype, { onConnectionsChange });
  }, act);
  try {
    await test();
  } finally {
    await restore.evaluate((restore) => void restore());
  }
}

test("they are applied once", async ({ board }) => {
  await board.roundTrip(STEPS, (prompt, { refs, unplanned }) => {
    expect([refs, unplanned]).toEqual([{ source: "1", invert: "2", save: "3" }, []]);
    expect(prompt[1].inputs).toMatchObject({ width: 128, height: 64 });
  });
});

for (const [act, told] of [
  ["set", /height.*64.*256/s],
  ["bypass", /mode.*bypassed/],
  ["note", /properties\.note.*seen/],
  ["add", /Preview Image/],
] as const) {
  test(`what a script does meanwhile (${act}) is told`, ({ board }) =>
    whenLinked(board, act, () =>
      board.roundTrip(STEPS, (_, { unplanned }) => {
        expect(unplanned).toMatchObject([{ text: expect.stringMatching(told) }]);
      }),
    ));
}

for (const act of ["cut", "throw"] as const) {
  test(`a step that fails meanwhile (${act}) goes whole, and the earlier stay`, ({ board }) =>
    whenLinked(board, act, async () => {
      const plan = await board.plan(STEPS, { on_failure: "keep" });
      expect(plan).toMatchObject({ state: "failed", failed_step: 4, cursor: 4 });
      const { prompt } = await board.state();
      expect(Object.keys(prompt)).toHaveLength(3);
      expect(prompt[board.ids.invert].inputs.image).toEqual(board.from("source"));
      expect(prompt[board.ids.save].inputs.images).toBeUndefined();
      expect((await board.undo(plan)).kept).toEqual([]);
      expect(await board.nodeCount()).toBe(0);
    }));
}

test("the last of them goes whole if it fails after the look", async ({ board, page }) => {
  const restore = await page.evaluateHandle(() => {
    const { prototype } = window.LiteGraph.registered_node_types.SaveImage;
    const { onWidgetChanged } = prototype;
    prototype.onWidgetChanged = (_name, value) => value === "fox" && window.app.queuePrompt(0, 1);
    return () => Object.assign(prototype, { onWidgetChanged });
  });
  const plan = await board.plan(STEPS, { on_failure: "keep" });
  await restore.evaluate((restore) => void restore());
  expect(plan).toMatchObject({ state: "failed", failed_step: 6 });
  expect(await board.inputs("save")).toMatchObject({ filename_prefix: "ComfyUI" });
  expect(await board.inputs("source")).toMatchObject({ width: 128 });
});

test("the arrow of a part says how many others go with it", async ({ board, mcp, tab }) => {
  const plan = await board.build(STEPS);
  await toast(tab).locator(".duddy-body > details > summary").click();
  const arrow = (node: string) =>
    toast(tab).getByRole("button", { name: new RegExp(`^Undo this.*: Add ${node}`) });
  await arrow("Empty").hover();
  await expect(arrow("Empty")).toHaveAttribute("title", /^Undo this and 2 parts built on it: /);
  await arrow("Save Image").focus();
  await expect(arrow("Save Image")).toHaveAccessibleName(/^Undo this: /);
  await arrow("Save Image").click();
  await expect.poll(() => ended(mcp, plan)).toMatchObject({ undone: [2, 4, 6] });
  await arrow("Empty").focus();
  await expect(arrow("Empty")).toHaveAccessibleName(/^Undo this and 1 part built on it: /);
  await arrow("Empty").click();
  await expect.poll(() => board.nodeCount()).toBe(0);
});

test("a part of them is undone alone", async ({ board, mcp, tab }) => {
  const preview = [create("PreviewImage", "preview"), connect("source", "preview")];
  const plan = await board.build([...STEPS, ...preview]);
  await toast(tab).locator(".duddy-body > details > summary").click();
  await toast(tab)
    .getByRole("button", { name: /^Undo this: Add Save Image/ })
    .click();
  await expect.poll(() => ended(mcp, plan)).toMatchObject({ undone: [2, 4, 6] });
  const { prompt } = await board.state();
  expect(Object.keys(prompt)).toEqual([board.ids.source, board.ids.invert, board.ids.preview]);
  expect(prompt[board.ids.preview].inputs.images).toEqual(board.from("source"));
});

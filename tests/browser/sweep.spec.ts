// `execute` with `to` and `sweep`, and the pictures that an agent is given.

import { CHAIN, create, set, step, test } from "./support/board.js";
import { expect } from "./support/index.js";
import { TEXT_TO_IMAGE, toast } from "./support/plans.js";
import { acceptRuns, resetQueue } from "./support/queue.js";

test.afterEach(resetQueue);

const SWEEP = [
  { ref: "sampler", widget: "cfg", values: [4, 6, 8.25] },
  { ref: "sampler", widget: "steps", values: [10, 20, 30] },
];

test("nine prompts differ only in the swept values, and a click takes one's", async ({
  board,
  page,
  tab,
}) => {
  const runs = await acceptRuns(page);
  await board.build([...TEXT_TO_IMAGE.steps, set("positive", "text", "{a|b|c|d} {e|f|g|h}")]);
  const { sampler, latent } = board.ids;
  // As packs do whose seed of -1 stands for a new one each time.
  const unhook = await page.evaluateHandle((id) => {
    const { api } = window.app;
    const { queuePrompt } = api;
    api.queuePrompt = (number, build, ...rest) => {
      build.output[id].inputs.width = Math.random();
      return queuePrompt.call(api, number, build, ...rest);
    };
    return () => Object.assign(api, { queuePrompt }) && undefined;
  }, latent);
  const [start, entries] = [await board.state(), await board.historyLength()];
  const plan = await board.build([step("execute", { sweep: SWEEP })]);
  await unhook.evaluate((it) => it());
  expect(plan.changes[0].text).toContain("9 times");

  const swept = runs.map(({ prompt }) => [
    prompt[sampler].inputs.cfg,
    prompt[sampler].inputs.steps,
  ]);
  expect(swept).toEqual([4, 6, 8.25].flatMap((cfg) => [10, 20, 30].map((steps) => [cfg, steps])));
  const saved = runs[5].extra_data.extra_pnginfo.workflow.nodes.find(
    ({ id }) => String(id) === sampler,
  );
  expect(saved.widgets_values.slice(2, 4)).toEqual([30, 6]);
  for (const { prompt } of runs) Object.assign(prompt[sampler].inputs, { cfg: 0, steps: 0 });
  expect(new Set(runs.map(({ prompt }) => JSON.stringify(prompt))).size).toBe(1);
  expect(runs[0].prompt[sampler].inputs.seed).toBe(start.prompt[sampler].inputs.seed);
  expect([(await board.state()).nodes, await board.historyLength()]).toEqual([
    start.nodes,
    entries,
  ]);

  await toast(tab)
    .getByRole("button", { name: /cfg 8.25 steps 10/ })
    .click();
  expect(await board.inputs("sampler")).toMatchObject({ cfg: 8.25, steps: 10 });
  await board.ctrlZ();
  expect(await board.inputs("sampler")).toMatchObject({ cfg: 7, steps: 25 });
});

test("a run up to a node that shows nothing gets a preview, in the prompt alone", async ({
  board,
  page,
}) => {
  const runs = await acceptRuns(page);
  await board.build([...TEXT_TO_IMAGE.steps, create("OpenAIDalle2", "paid")]);
  const start = await board.state();
  const plan = await board.build([
    step("execute", { to: ["sampler"] }),
    step("execute", { to: ["save"] }),
  ]);
  expect(plan.effects).toEqual(["run"]);
  const { sampler, checkpoint, save } = board.ids;
  const [decode, preview] = [`${sampler}_VAEDecode`, `${sampler}_PreviewImage`];
  expect(runs.map((run) => run.partial_execution_targets)).toEqual([[preview], [save]]);
  expect(runs[0].prompt).toEqual({
    ...start.prompt,
    [decode]: { class_type: "VAEDecode", inputs: { samples: [sampler, 0], vae: [checkpoint, 2] } },
    [preview]: { class_type: "PreviewImage", inputs: { images: [decode, 0] } },
  });
  expect(await board.state()).toEqual(start);
});

test("a part that has come to need a paid node is not run", async ({ board, page }) => {
  const runs = await acceptRuns(page);
  await board.build([...CHAIN, create("OpenAIDalle2", "paid")]);
  const plan = await board.plan([step("execute", { to: ["invert"] })], { pace: "step" });
  await board.edit(
    "paid",
    (node, id) => node.connect(0, node.graph.getNodeById(id), 0),
    board.ids.invert,
  );
  expect(await board.next(plan)).toMatchObject({ state: "failed", error_kind: "stale" });
  expect(runs).toEqual([]);
});

test("the picture of the graph has no secret, and the view stays", async ({ board, page, mcp }) => {
  await board.build([
    ...CHAIN,
    create("TestRaises", "keyed", { widgets: { api_key: "one-secret" } }),
  ]);
  const view = () => page.evaluate(() => JSON.stringify(window.app.canvas.ds.state));
  const picture = async () => (await mcp.call("duddy_canvas_state", { picture: true })).content[1];
  const [before, first] = [await view(), await picture()];
  expect(first).toMatchObject({ type: "image", mimeType: "image/jpeg" });
  await board.type("keyed", "api_key", "another-secret");
  expect(await picture()).toEqual(first);
  await board.type("source", "width", 8);
  expect(await picture()).not.toEqual(first);
  expect(await view()).toBe(before);
});

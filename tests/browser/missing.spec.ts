/** Workflows that lack something here: placeholders, `missing`, and fetching a model. */
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setSetting } from "./reviewing.js";
import { Hub, MODEL, modelUrl } from "./support/hub.js";
import { expect, LORA, type Mcp, type Tab, test } from "./support/index.js";
import { button, ended, step, toast } from "./support/plans.js";
import { loadAsComfyUI, mismatches, savedAndSent, withoutIds } from "./support/saved.js";

const IMPORT = "duddy_import_workflow";
const image = (name: string, more: object) => ({ name, type: "IMAGE", ...more });
const at = (id: number, type: string, more: object = {}) => {
  return {
    id,
    type,
    pos: [id * 320, 100],
    size: [280, 140],
    flags: {},
    order: id,
    mode: 0,
    properties: {},
    ...more,
  };
};

/** A picture passes a node of the type `middle`. */
const passing = (middle: string) => ({
  nodes: [
    at(1, "EmptyImage", { outputs: [image("IMAGE", { links: [7] })] }),
    at(2, middle, {
      inputs: [image("image", { link: 7 })],
      outputs: [image("IMAGE", { links: [8] })],
      properties: { cnr_id: "counters", ver: "1.2.0" },
      widgets_values: [41],
    }),
    at(3, "SaveImage", { inputs: [image("images", { link: 8 })], widgets_values: ["out"] }),
  ],
  links: [
    [7, 1, 0, 2, 0, "IMAGE"],
    [8, 2, 0, 3, 0, "IMAGE"],
  ],
  version: 0.4,
});

async function run(mcp: Mcp, steps: object[]) {
  const plan = await mcp.ok("duddy_plan_workflow", { title: "Edit", steps, pace: "instant" });
  expect(plan).toMatchObject({ state: "done", unplanned: [] });
  return plan;
}

/** Saves and loads the workflow, as if the type `Later` had become the test pack's counter. */
async function loadWithPack(tab: Tab) {
  const { graph } = await savedAndSent(tab);
  await loadAsComfyUI(
    tab,
    JSON.parse(JSON.stringify(graph).replaceAll('"type":"Later"', '"type":"TestCounter"')),
  );
  return (await savedAndSent(tab)).prompt;
}

test("a placeholder keeps its values and links for when its pack is there, in either format", async ({
  tab,
  mcp,
}) => {
  const api = {
    1: { class_type: "EmptyImage", inputs: {} },
    2: {
      class_type: "Later",
      inputs: { image: ["1", 0], value: 41 },
      _meta: { cnr_id: "counters", ver: "1.2.0" },
    },
    3: { class_type: "SaveImage", inputs: { images: ["2", 0] } },
  };
  const packs = [{ id: "counters", version: "1.2.0", types: ["Later"] }];
  for (const workflow of [passing("Later"), api]) {
    await tab.reset();
    await run(mcp, [step("create_node", { type: "Note" }), step("create_node", { type: "Note" })]);
    const refused = (await mcp.call(IMPORT, { workflow })).json;
    expect(refused).toMatchObject({
      missing: { packs },
      problems: [{ hint: "It comes with counters." }],
    });

    const { refs, ...plan } = await mcp.ok(IMPORT, { workflow, missing: "keep", pace: "instant" });
    expect(plan).toMatchObject({ state: "done", missing: { packs }, unplanned: [] });
    expect((await mcp.ok("duddy_canvas_state")).missing.packs).toMatchObject(packs);
    const { problems } = (await mcp.call("duddy_precheck_plan", { steps: [step("execute")] })).json;
    expect(problems).toMatchObject([
      { kind: "unknown_node_type", message: expect.stringContaining("`Later`") },
    ]);
    const undoing = [step("rollback", { plan_id: plan.plan_id })];
    expect((await mcp.call("duddy_precheck_plan", { steps: undoing })).text).toContain(
      `delete Later #${refs.Later_2}`,
    );

    const prompt = await loadWithPack(tab);
    expect(prompt[refs.Later_2]?.inputs).toMatchObject({
      value: 41,
      image: [refs.EmptyImage_1, 0],
    });
    expect(prompt[refs.SaveImage_3]?.inputs.images).toEqual([refs.Later_2, 0]);
    expect((await mcp.ok("duddy_canvas_state")).missing).toBeUndefined();
  }
});

test("plans link, move, replace and delete the person's placeholders, and are undone exactly", async ({
  tab,
  mcp,
}) => {
  await loadAsComfyUI(tab, passing("Later"));
  await mcp.ok("duddy_canvas_state");
  const set = step("set_widget", { node_id: 2, widget: "UNKNOWN", value: 1 });
  expect((await mcp.call("duddy_precheck_plan", { steps: [set] })).json.problems).toMatchObject([
    { hint: expect.stringContaining("placeholder") },
  ]);
  const before = await tab.snapshot();
  const invert = step("create_node", { type: "ImageInvert", ref: "new" });
  const relink = [
    invert,
    step("splice", { ref: "new", after: 1 }),
    step("set_node", { node_id: 2, title: "Mine" }),
  ];
  const changes = [
    () => run(mcp, relink),
    () =>
      run(mcp, [
        step("move_node", { node_id: 2, pos: [0, 500] }),
        step("disconnect", { to_node_id: 3 }),
      ]),
    () =>
      run(mcp, [
        step("create_node", { copy_of: 2 }),
        step("set_node", { node_id: 2, mode: "bypassed", color: "red" }),
      ]),
    () => run(mcp, [step("delete_node", { node_id: 2, bridge: true })]),
    () =>
      mcp.ok(IMPORT, {
        mode: "merge",
        workflow: { 2: { class_type: "ImageInvert" } },
        pace: "instant",
      }),
  ];
  for (const change of changes) {
    const { plan_id, state } = await change();
    expect(state).toBe("done");
    expect(await tab.snapshot()).not.toEqual(before);
    await mcp.ok("duddy_rollback_plan", { plan_id });
    expect(await tab.snapshot()).toEqual(before);
  }

  const { refs } = await run(mcp, relink);
  expect((await loadWithPack(tab))[2]).toMatchObject({
    inputs: { value: 41, image: [refs.new, 0] },
    _meta: { title: "Mine" },
  });
  expect(tab.errors).toEqual([]);
});

test("reroute dots, slot labels, pins and legacy group nodes arrive as ComfyUI loads them", async ({
  tab,
  mcp,
}) => {
  const dotted = passing("ImageInvert");
  Object.assign(dotted.nodes[1] ?? {}, {
    flags: { pinned: true },
    inputs: [image("image", { link: 7, label: "图" })],
  });
  const loose = {
    id: 9,
    origin_id: 1,
    origin_slot: 0,
    target_id: -1,
    target_slot: -1,
    type: "IMAGE",
    parentId: 3,
  };
  const reroutes = [
    { id: 1, pos: [610, 40], linkIds: [7] },
    { id: 2, parentId: 1, pos: [630, 60], linkIds: [7] },
    { id: 3, parentId: 1, pos: [700, 10], linkIds: [], floating: { slotType: "output" } },
  ];
  const groups = [
    {
      id: 1,
      title: "All",
      bounding: [300, 0, 1000, 300],
      color: "#3f789e",
      flags: { pinned: true },
    },
  ];
  const extra = { reroutes, linkExtensions: [{ id: 7, parentId: 2 }] };

  const inner = [
    {
      ...at(0, "ImageInvert"),
      index: 0,
      inputs: [image("image", {})],
      outputs: [image("IMAGE", {})],
    },
    {
      ...at(1, "TestCounter"),
      index: 1,
      inputs: [image("image", {})],
      outputs: [image("IMAGE", {})],
      widgets_values: [5],
    },
  ];
  const groupNodes = { Pair: { nodes: inner, links: [[0, 0, 1, 0, 0, "IMAGE"]], external: [] } };
  const workflows = [
    { ...dotted, groups, floatingLinks: [loose], extra },
    { ...passing("workflow>Pair"), extra: { groupNodes } },
  ];
  const arrived = [];
  for (const workflow of workflows) {
    await loadAsComfyUI(tab, workflow);
    const expected = withoutIds(await savedAndSent(tab));
    await tab.reset();
    await run(mcp, [step("create_node", { type: "Note" })]);
    const before = await tab.snapshot();
    const plan = await mcp.ok(IMPORT, { workflow, pace: "instant" });
    expect(plan).toMatchObject({ state: "done", unplanned: [] });
    const found = await savedAndSent(tab);
    found.graph.nodes.shift();
    arrived.push(withoutIds(found));
    // Where a group node's insides land depends on the mouse.
    const isAlike = (it: string) => workflow !== workflows[1] || !/\.(pos|edges)\./.test(it);
    expect(mismatches(expected, withoutIds(found)).filter(isAlike)).toEqual([]);
    await mcp.ok("duddy_rollback_plan", { plan_id: plan.plan_id });
    expect(await tab.snapshot()).toEqual(before);
    expect(await tab.page.evaluate(() => window.app.rootGraph.floatingLinks.size)).toBe(0);
  }
  expect(arrived[0]?.saved).toMatchObject({ dots: 3, loose: [{ from: "EmptyImage 1" }] });
  expect(JSON.stringify(arrived[1]?.prompt)).toMatch(/\/TestCounter 1":\{"inputs":\{"value":41/);

  inner.push({
    ...at(2, "Later", { properties: { aux_id: "ann/later" } }),
    index: 2,
    inputs: [],
    outputs: [],
  });
  const { json } = await mcp.call(IMPORT, { workflow: workflows[1], missing: "keep" });
  expect(json).toMatchObject({
    hint: expect.stringContaining("group nodes"),
    missing: { packs: [{ id: "ann/later" }] },
  });
});

test("a missing model is shown, fetched after Approve while the canvas stays free, listed and undone", async ({
  comfy,
  tab,
  mcp,
}, info) => {
  const [name, hub] = ["ink.safetensors", await Hub.on(comfy.hubPort)];
  const folder = join(comfy.base, "models/loras");
  const models = [{ name, url: modelUrl(name), directory: "loras" }];
  const nodes = [
    at(1, "LoraLoader", { widgets_values: [name, 1, 1], properties: { models } }),
    at(2, "LoraLoader", {
      widgets_values: [`Styles\\${LORA.toUpperCase().replace("SAFETENSORS", "safetensors")}`, 1, 1],
    }),
    at(3, "LoadImage", { widgets_values: ["cat.png", "image"] }),
  ];
  const lists = () =>
    tab.page.evaluate(() =>
      [window.app.rootGraph.getNodeById(1), window.LiteGraph.createNode("LoraLoader")].map(
        (node) => [...node.widgets[0].options.values],
      ),
    );
  try {
    await loadAsComfyUI(tab, { nodes, links: [], version: 0.4 });
    const { missing } = await mcp.ok("duddy_canvas_state");
    expect(missing).toMatchObject({
      models: [{ name, folder: "loras", url: modelUrl(name) }, { installed_as: LORA }],
      inputs: ["cat.png"],
      steps: [step("download_model", { name }), step("set_widget", { node_id: "2", value: LORA })],
    });

    await setSetting(tab.page, "Duddy.Plans.AskFirst", true);
    const choose = step("create_node", { type: "LoraLoader", widgets: { lora_name: name } });
    const plan = await mcp.ok("duddy_plan_workflow", {
      title: "Get the models",
      steps: [...missing.steps, choose],
    });
    await setSetting(tab.page, "Duddy.Plans.AskFirst", false);
    for (const fact of [
      `127.0.0.1:${comfy.hubPort}`,
      name,
      "3.0 MB",
      folder,
      /[\d.]+ [MGT]B free/,
    ]) {
      await expect(toast(tab)).toContainText(fact);
    }
    await tab.page.screenshot({ path: info.outputPath("waiting.png") });
    expect(hub.fetches).toBe(0);

    hub.isSlow = true;
    await button(tab, "Approve").click();
    await expect(toast(tab)).toContainText(/1\.\d MB of 3\.0 MB, [\d.]+ [kM]?B\/s/);
    await tab.page.screenshot({ path: info.outputPath("fetching.png") });
    await run(mcp, [step("create_node", { type: "Note" })]);
    expect(existsSync(join(folder, name))).toBe(false);
    hub.isSlow = false;
    expect(await ended(mcp, plan)).toMatchObject({
      state: "done",
      warnings: [{ kind: "unknown_slot" }],
    });
    expect(readFileSync(join(folder, name)).equals(MODEL)).toBe(true);
    expect(await lists()).toEqual([
      [LORA, name],
      [LORA, name],
    ]);
    expect((await mcp.ok("duddy_canvas_state")).missing).toMatchObject({ models: [], steps: [] });

    await mcp.ok("duddy_rollback_plan", { plan_id: plan.plan_id });
    expect(readdirSync(folder)).toEqual([LORA]);
    await expect.poll(lists).toEqual([[LORA], [LORA]]);
  } finally {
    await hub.close();
    for (const file of readdirSync(folder)) if (file.startsWith(name)) rmSync(join(folder, file));
  }
});

/** Whole workflows as plans: `duddy_import_workflow`, and files through `duddy plan`. */
import { execFile } from "node:child_process";
import { crc32, deflateSync } from "node:zlib";
import { cleanEnv } from "./support/comfy.js";
import { type Comfy, DUDDY, expect, type Mcp, type Tab, test } from "./support/index.js";
import { button, step, TEXT_TO_IMAGE, titles } from "./support/plans.js";
import { differences, type Prompt, promptOf, withIdsOfFile } from "./support/prompts.js";
import { loadAsComfyUI, mismatches, savedAndSent, withoutIds } from "./support/saved.js";

const IMPORT = "duddy_import_workflow";
const SECRET = "sk-live-4242424242";
const INVERT = {
  1: { class_type: "EmptyImage", inputs: { width: 65 }, _meta: { title: "空白 Пусто" } },
  2: { class_type: "ImageInvert", inputs: { image: ["1", 0] } },
};

async function done(mcp: Mcp, tool: string, args: object) {
  const plan = await mcp.ok(tool, { pace: "instant", ...args });
  expect(plan.error).toBeNull();
  expect(plan.state).toBe("done");
  return plan;
}

const build = (mcp: Mcp, steps: object[]) =>
  done(mcp, "duddy_plan_workflow", { title: "Build", steps });
const create = (type: string, ref: string, more: object = {}) =>
  step("create_node", { type, ref, ...more });
const connect = (from_ref: string, to_ref: string, to_slot?: string) =>
  step("connect", { from_ref, to_ref, to_slot });
const saved = async (tab: Tab) =>
  JSON.parse(await tab.page.evaluate(() => JSON.stringify(window.app.rootGraph.serialize())));

/** A picture goes through a reroute, a bypassed node and a subgraph, with a note and a group. */
const STUDIO = [
  create("EmptyImage", "empty", { title: "源", pos: [100, 100], color: "green" }),
  create("Reroute", "reroute", { pos: [420, 100] }),
  create("ImageInvert", "off", { pos: [540, 100], mode: "bypassed" }),
  create("TestCounter", "inner", { pos: [800, 100], widgets: { value: 7 } }),
  create("SaveImage", "save", { pos: [1100, 100], collapsed: true }),
  create("Note", "note", { pos: [100, 400], size: [320, 180], widgets: { text: "Mind the gap" } }),
  create("PrimitiveNode", "side", { pos: [-200, 100] }),
  connect("empty", "reroute"),
  connect("reroute", "off"),
  connect("off", "inner"),
  connect("inner", "save"),
  connect("side", "empty", "width"),
  step("set_widget", { ref: "side", widget: "value", value: 96 }),
  step("subgraph", { title: "Finish", refs: ["inner"] }),
  step("group", { title: "Start", pos: [80, 20], size: [320, 300], color: "#b58b2a" }),
];

test("a saved workflow keeps its looks, and runs as it did", async ({ tab, mcp }) => {
  await build(mcp, STUDIO);
  const [workflow, prompt] = [await saved(tab), await promptOf(tab)];
  await tab.reset();
  const plan = await done(mcp, IMPORT, { workflow });

  expect(plan.unplanned).toEqual([]);
  expect(differences(prompt, withIdsOfFile(await promptOf(tab), plan.refs))).toEqual([]);
  const found = await savedAndSent(tab);
  await loadAsComfyUI(tab, workflow);
  expect(mismatches(withoutIds(await savedAndSent(tab)), withoutIds(found))).toEqual([]);
});

test("two nodes of one subgraph arrive a step at a time, and work done inside survives undo", async ({
  tab,
  mcp,
}) => {
  const { refs } = await build(mcp, [
    create("KSampler", "inner"),
    step("subgraph", { title: "Deep", refs: ["inner"], ref: "deep" }),
    step("subgraph", { title: "Outer", refs: ["deep"], ref: "outer" }),
  ]);
  const workflow = await saved(tab);
  workflow.nodes.push({ ...workflow.nodes[0], id: 90, pos: [900, 0] });
  await loadAsComfyUI(tab, workflow);
  const expected = withoutIds(await savedAndSent(tab));
  await tab.reset();
  const plan = await done(mcp, IMPORT, { workflow, pace: "watch" });
  expect(mismatches(expected, withoutIds(await savedAndSent(tab)))).toEqual([]);
  expect((await saved(tab)).definitions.subgraphs).toHaveLength(2);

  const ref = `KSampler_${refs.inner.replace(/^\d+/, "90")}`;
  await tab.page.evaluate((path) => {
    const find = (graph: typeof window.app.rootGraph, id: string) =>
      (graph.subgraph ?? graph).getNodeById(id);
    path.split(":").reduce(find, window.app.rootGraph).widgets[2].value = 33;
  }, plan.refs[ref]);
  const undone = await mcp.ok("duddy_rollback_plan", { plan_id: plan.plan_id });
  expect(undone.outputs[0].rollback.kept[0].why).toContain("contents were changed");
  expect(JSON.stringify(await promptOf(tab))).toContain('"steps":33');
});

test("importing the open workflow leaves it, its subgraph and the frontend's stores alone", async ({
  tab,
  mcp,
}) => {
  await build(mcp, STUDIO);
  const [workflow, before] = [await saved(tab), await tab.snapshot()];
  const registry = () =>
    tab.page.evaluate(() => {
      const { rootGraph, extensionManager } = window.app;
      const stores = extensionManager._p._s;
      const { registered_node_types: types, createNode } = window.LiteGraph;
      const [id] = rootGraph.subgraphs.keys();
      return {
        types: Object.keys(types),
        library: Object.keys(stores.get("nodeDef").nodeDefsByName),
        elements: stores.get("domWidget").widgetStates.size,
        isOwn: createNode.call(window.LiteGraph, id).subgraph === rootGraph.subgraphs.get(id),
      };
    });
  const known = await registry();
  const plan = await done(mcp, IMPORT, { workflow });

  const { nodes } = await tab.snapshot();
  expect(nodes).toMatchObject(before.nodes);
  const edge = Math.max(...Object.values(before.nodes).map(({ pos, size }) => pos[0] + size[0]));
  const made = Object.values<string>(plan.refs).filter((id) => !id.includes(":"));
  for (const id of made) expect(nodes[id].pos[0]).toBeGreaterThan(edge);
  const added = (await saved(tab)).definitions.subgraphs[1].id;
  await mcp.ok("duddy_rollback_plan", { plan_id: plan.plan_id });
  expect(await tab.snapshot()).toEqual(before);
  // The frontend never forgets the type of a subgraph that it has shown.
  const { types, library, elements } = known;
  expect(await registry()).toEqual({
    types: [...types, added],
    library: [...library, added],
    elements,
    isOwn: true,
  });
});

test("a merge changes only what differs, in a graph of 50 nodes", async ({ tab, mcp }) => {
  const chain = Array.from({ length: 43 }, (_, at) => [
    create("TestCounter", `n${at}`),
    connect(at ? `n${at - 1}` : "empty", `n${at}`),
  ]);
  const secret = step("create_node", {
    type: "TestSecret",
    ref: "key",
    widgets: { api_key: SECRET },
  });
  const { plan_id } = await build(mcp, [...STUDIO, ...chain.flat(), secret]);
  const { refs } = await mcp.ok("duddy_plan_status", { plan_id });
  const [prompt, before] = [await promptOf(tab), await tab.snapshot()];
  expect(Object.keys(before.nodes).length).toBeGreaterThanOrEqual(50);
  const merge = (workflow: object) => mcp.ok(IMPORT, { workflow, mode: "merge", pace: "instant" });

  const node_ids = [refs.empty, refs.save, refs.inner, refs.key];
  const seen = await mcp.call("duddy_canvas_state", { format: "api", node_ids });
  expect(seen.text).toContain("<redacted>");
  expect(await merge(seen.json.prompt)).toMatchObject({
    plan_id: null,
    step_count: 0,
    notes: null,
  });

  const patch: Prompt = structuredClone(prompt);
  const inputs = (ref: string) => patch[refs[ref]]?.inputs ?? {};
  inputs("key").api_key = "<redacted>";
  expect(await merge(patch)).toMatchObject({ plan_id: null, step_count: 0, notes: null });
  inputs("n5").value = 12;
  inputs("n9").image = [refs.n2, 0];
  const plan = await merge(patch);
  expect(plan).toMatchObject({ state: "done", step_count: 2 });
  inputs("key").api_key = SECRET;
  expect(await promptOf(tab)).toEqual(patch);
  await mcp.ok("duddy_rollback_plan", { plan_id: plan.plan_id });
  expect(await tab.snapshot()).toEqual(before);
});

test("a merge is stale on another workflow than the one that was read", async ({ tab, mcp }) => {
  await mcp.ok("duddy_canvas_state");
  await tab.reset();
  const { json } = await mcp.call(IMPORT, { workflow: INVERT, mode: "merge" });
  expect(json.kind).toBe("stale");
  expect(await titles(tab)).toEqual([]);
});

test("a repeated request gets the first plan back, though the canvas has changed", async ({
  tab,
  mcp,
}) => {
  await build(mcp, STUDIO.slice(0, 1));
  const request = { workflow: await saved(tab), request_id: "import-once" };
  const first = await done(mcp, IMPORT, request);
  expect((await done(mcp, IMPORT, request)).plan_id).toBe(first.plan_id);
  expect(await titles(tab)).toHaveLength(2);
  expect((await mcp.call(IMPORT, { ...request, workflow: INVERT })).json.error).toContain(
    "other content",
  );
});

test("a file's secrets reach the new nodes and no reply", async ({ comfy, tab, mcp }) => {
  await build(mcp, [
    create("TestSecret", "own", { widgets: { api_key: `${SECRET}-own` } }),
    create("TestSecret", "fed"),
    create("PrimitiveNode", "key"),
    connect("key", "fed", "api_key"),
    step("set_widget", { ref: "key", widget: "value", value: `${SECRET}-fed` }),
  ]);
  const [workflow, prompt] = [await saved(tab), await promptOf(tab)];
  for (const format of [workflow, prompt]) {
    await tab.reset();
    const plan = await done(mcp, IMPORT, { workflow: format });
    expect(differences(prompt, withIdsOfFile(await promptOf(tab), plan.refs))).toEqual([]);
    const replies = [
      plan,
      (await comfy.get(`/duddy/plan/${plan.plan_id}`)).json,
      tab.frames("review"),
    ];
    expect(JSON.stringify([replies, await mcp.ok("duddy_events")])).not.toContain(SECRET);
  }
});

test("properties are carried over, and their secrets reach no reply", async ({
  comfy,
  tab,
  mcp,
}) => {
  const properties = { camera: [1, 2], config: { api_key: `${SECRET}-deep` }, mirror: SECRET };
  await build(mcp, [create("TestSecret", "own", { widgets: { api_key: SECRET }, properties })]);
  const workflow = await saved(tab);
  workflow.nodes[0].properties.token = "<redacted>";
  await tab.reset();
  const plan = await done(mcp, IMPORT, { workflow });
  const [{ properties: carried }] = (await saved(tab)).nodes;
  expect(carried).toMatchObject(properties);
  expect(carried).not.toHaveProperty("token");
  expect(plan.notes).toContain("`token`");
  const stored = (await comfy.get(`/duddy/plan/${plan.plan_id}`)).json;
  expect(JSON.stringify([plan, stored])).not.toContain(SECRET);

  const steps = [create("TestSecret", "copy", { properties: { config: { a: "<redacted>" } } })];
  expect((await mcp.call("duddy_precheck_plan", { steps })).json.problems).toMatchObject([
    { kind: "invalid_value" },
  ]);
});

test("all that is missing is listed at once, and a model alone only warns", async ({
  tab,
  mcp,
}) => {
  const loader = {
    class_type: "CheckpointLoaderSimple",
    inputs: { ckpt_name: "later.safetensors" },
  };
  const [a, b] = [{ class_type: "FancyA" }, { class_type: "FancyB" }];
  const { json } = await mcp.call(IMPORT, { workflow: { 1: a, 2: a, 3: b, 4: loader } });
  expect(json.problems).toMatchObject([
    { kind: "unknown_node_type", message: expect.stringContaining("FancyA") },
    { kind: "unknown_node_type", message: expect.stringContaining("FancyB") },
    { kind: "missing_model", message: expect.stringContaining("later.safetensors") },
  ]);
  const plan = await done(mcp, IMPORT, { workflow: { 4: loader } });
  expect(plan.warnings).toMatchObject([{ kind: "missing_model" }]);
  expect(Object.values(await promptOf(tab))).toMatchObject([loader]);

  const nodes = [
    { id: 1, type: "FancyA" },
    { id: 2, type: "FancyB", mode: 4 },
  ];
  const refused = await mcp.call(IMPORT, { workflow: { nodes, links: [], version: 0.4 } });
  expect(refused.json.problems).toMatchObject([{ message: expect.stringContaining("FancyA") }]);
});

test("a gap between autogrow inputs stays where it is", async ({ tab, mcp }) => {
  const inputs = { "images.image0": ["1", 0], "images.image4": ["2", 0] };
  const plan = await done(mcp, IMPORT, {
    workflow: { ...INVERT, 3: { class_type: "BatchImagesNode", inputs } },
  });
  expect(withIdsOfFile(await promptOf(tab), plan.refs)[3]?.inputs).toEqual(inputs);
});

test("a link keeps the slots that a newer version of its nodes had", async ({ tab, mcp }) => {
  const slot = (name: string) => ({ name, type: "IMAGE" });
  const nodes = [
    { id: 1, type: "EmptyImage", outputs: [slot("IMAGE"), { ...slot("newer"), links: [1] }] },
    { id: 2, type: "ImageInvert", inputs: [slot("image"), { ...slot("newer"), link: 1 }] },
  ];
  const workflow = { nodes, links: [[1, 1, 1, 2, 1, "IMAGE"]], version: 0.4 };
  const plan = await done(mcp, IMPORT, { workflow });
  expect(plan.warnings).toMatchObject([{ kind: "unknown_slot" }, { kind: "unknown_slot" }]);
  expect(withIdsOfFile(await promptOf(tab), plan.refs)[2]?.inputs).toEqual({ newer: ["1", 1] });
});

test("what cannot be imported is refused with the cause", async ({ tab, mcp }) => {
  const id = "11111111-2222-4333-8444-555555555555";
  const nodes = [{ id: 1, type: id }];
  const cases: [object, RegExp][] = [
    [{}, /either `workflow` or `template`/],
    [{ template: "defualt" }, /template/],
    [{ workflow: { name: "a package" } }, /no workflow.*Expected.*class_type/],
    [{ workflow: { nodes: [] } }, /no nodes/],
    [{ workflow: { nodes }, mode: "merge" }, /merge takes API format/],
    [{ workflow: { nodes, definitions: { subgraphs: [{ id, nodes }] } } }, /over 5000 nodes/],
    [{ workflow: { nodes, version: 0.4, groups: [null] } }, /cannot load this workflow/],
  ];
  for (const [args, cause] of cases)
    expect((await mcp.call(IMPORT, { ...args })).json.error).toMatch(cause);
  await done(mcp, IMPORT, { workflow: JSON.stringify(INVERT) });
  expect(await titles(tab)).toHaveLength(2);
});

function duddyPlan(comfy: Comfy, name: string, content: string | Uint8Array, ...flags: string[]) {
  const args = ["plan", comfy.write(name, content), "--pace", "instant", ...flags];
  const env = { ...cleanEnv(), COMFY_URL: comfy.url };
  return new Promise<{ code: unknown; changes: string; said: string }>((resolve) => {
    execFile(DUDDY, args, { env }, (error, changes, said) =>
      resolve({ code: error?.code ?? 0, changes, said }),
    );
  });
}

/** One grey pixel, with these text chunks. */
function png(texts: Record<string, object>): Buffer {
  const number = (value: number) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const chunk = (type: string, data: Buffer) => {
    const body = Buffer.concat([Buffer.from(type), data]);
    return Buffer.concat([number(data.length), body, number(crc32(body))]);
  };
  const escaped = (letter: string) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const asPython = (json: object) => JSON.stringify(json).replace(/[\u0080-\uffff]/g, escaped);
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.from("00000001000000010800000000", "hex")),
    ...Object.entries(texts).map(([key, json]) =>
      chunk("tEXt", Buffer.from(`${key}\0${asPython(json)}`)),
    ),
    chunk("IDAT", deflateSync(Buffer.from([0, 128]))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

test("files as people save them give the same plan as clean ones", async ({ comfy, tab, mcp }) => {
  await build(mcp, STUDIO.slice(0, 1));
  const workflow = await saved(tab);
  const files: [object, Buffer?][] = [
    [TEXT_TO_IMAGE],
    [INVERT, png({ prompt: INVERT })],
    [workflow, png({ prompt: INVERT, workflow })],
  ];
  for (const [json, picture] of files) {
    const clean = await duddyPlan(comfy, "clean.json", JSON.stringify(json));
    expect(clean).toMatchObject({
      code: 0,
      changes: expect.stringContaining("add "),
      said: expect.stringContaining("Applied"),
    });
    const windows = `\ufeff${JSON.stringify(json, null, "\t").replaceAll("\n", "\r\n")}\r\n`;
    const others = [await duddyPlan(comfy, "我的 工作流 (1).JSON", windows)];
    if (picture) others.push(await duddyPlan(comfy, "Картинка_00001_.PNG", picture));
    for (const other of others) expect(other).toMatchObject({ code: 0, changes: clean.changes });
  }
  expect(await titles(tab)).toEqual(expect.arrayContaining(["空白 Пусто", "源"]));
});

test("a file that holds no plan is refused with the cause", async ({ comfy, tab: _ }) => {
  const wrong = { title: "t", steps: [create("KSamplr", "a")] };
  const cases: [string | Buffer, RegExp][] = [
    ['{"name": "a package"}', /no workflow.*class_type.*A plan is/],
    ['{"1": {\n"class_type" "x"}}', /not JSON.*line 2/],
    [Buffer.from("\ufeff{}", "utf16le"), /Save it as UTF-8/],
    [png({}), /holds no workflow/],
    [png({}).subarray(0, 20), /PNG cannot be read/],
    [JSON.stringify(wrong), /KSamplr.*Did you mean `KSampler`/s],
  ];
  for (const [content, cause] of cases) {
    expect(await duddyPlan(comfy, "file", content)).toMatchObject({
      code: 1,
      said: expect.stringMatching(cause),
    });
  }
});

test("an import waits for the person like any plan, and duddy plan tells their answer", async ({
  comfy,
  tab,
}) => {
  const askFirst = (on: boolean) =>
    tab.page.evaluate(
      (on) => window.app.extensionManager.setting.set("Duddy.Plans.AskFirst", on),
      on,
    );
  await askFirst(true);
  try {
    const running = duddyPlan(comfy, "invert.json", JSON.stringify(INVERT));
    await button(tab, "Reject").click();
    expect(await running).toMatchObject({ code: 1, said: expect.stringContaining("was rejected") });
    expect(await titles(tab)).toEqual([]);
  } finally {
    await askFirst(false);
  }
});

/** What a snapshot of the selection holds, and when one is sent. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type Tab, test } from "./support/index.js";
import { step } from "./support/plans.js";
import {
  choose,
  counts,
  EMPTY_SPOT,
  land,
  nodeIn,
  place,
  prompt,
  SCHEMA,
  seen,
  setting,
  shows,
  textArea,
  textOf,
  titleBar,
} from "./support/selection.js";

const PLAIN = { truncated: false, redacted: false, unsupported: false };

const snapshots = (tab: Tab) => tab.sent.filter((text) => text.startsWith('{"type":"snapshot"'));

for (const vue of [false, true]) {
  test(`clicks and typing on ${vue ? "Vue" : "classic"} nodes are published`, async ({
    tab,
    page,
    mcp,
  }) => {
    await setting(tab, "Comfy.VueNodes.Enabled", vue);
    try {
      const [text, sampler] = await place(tab, prompt("a cat"), ["KSampler"]);
      await expect(page.locator("[data-node-id] textarea")).toHaveCount(vue ? 1 : 0);
      const clicked = await choose(tab, mcp, text);
      await textArea(tab).fill("a dog");
      const typed = await shows(mcp, "text", "a dog");
      expect(typed.snapshot.revision).toBeGreaterThan(clicked.snapshot.revision);
      await land(mcp, typed, "a fox");
      await expect(textArea(tab)).toHaveValue("a fox");

      await page.keyboard.down("Shift");
      await page.mouse.click(...(await titleBar(tab, sampler)));
      await page.keyboard.up("Shift");
      expect((await counts(mcp, 2)).snapshot).toMatchObject({
        workflow: { selection_detail: "names_only" },
        selection: [expect.stringContaining("CLIP Text Encode"), "KSampler"],
      });
      await page.mouse.click(...EMPTY_SPOT);
      expect((await counts(mcp, 0)).snapshot).toMatchObject({
        workflow: { selection_detail: "none" },
        selection: [],
      });
      expect(tab.errors).toEqual([]);
    } finally {
      await setting(tab, "Comfy.VueNodes.Enabled", false);
    }
  });
}

test("a snapshot follows scripts, and nothing is sent while nothing changes", async ({
  tab,
  page,
  mcp,
}) => {
  const [loader, text, sampler] = await place(tab, ["CheckpointLoaderSimple"], prompt("a cat"), [
    "KSampler",
  ]);
  const nodes = await page.evaluateHandle(() => [...window.app.rootGraph.nodes]);
  await nodes.evaluate(([, text]) => window.app.canvas.select(text));
  await shows(mcp, "text", "a cat");
  await nodes.evaluate(([loader, text, sampler]) => {
    loader.connect(1, text, "clip");
    text.connect(0, sampler, "positive");
  });
  const linked = await seen(mcp, (it) => nodeIn(it).outputs[0].links.length, 1);
  const link = { link_id: expect.stringMatching(/^\d+$/), target_slot: expect.any(Number) };
  expect(linked.snapshot).toEqual({
    schema_version: SCHEMA,
    captured_at: expect.stringMatching(/^\d{4}-.*Z$/),
    revision: expect.any(Number),
    workflow: {
      id: expect.any(String),
      title: linked.pages[0].workflow_name,
      selected_count: 1,
      selection_detail: "full",
      selected_limit: 1,
      selection_truncated: false,
    },
    selection: [
      {
        id: text,
        comfyClass: "CLIPTextEncode",
        title: expect.stringContaining("CLIP Text Encode"),
        type: "CLIPTextEncode",
        mode: 0,
        widgets: [{ name: "text", type: "customtext", value: "a cat", ...PLAIN }],
        // Their order differs between frontends.
        inputs: expect.arrayContaining([
          {
            name: "clip",
            type: "CLIP",
            link: { ...link, origin_id: loader, origin_slot: 1, target_id: text, type: "CLIP" },
          },
          { name: "text", type: "STRING", link: null },
        ]),
        outputs: [
          {
            name: "CONDITIONING",
            type: "CONDITIONING",
            links: [
              {
                ...link,
                origin_id: text,
                origin_slot: 0,
                target_id: sampler,
                type: "CONDITIONING",
              },
            ],
          },
        ],
      },
    ],
  });

  // The server may have had that snapshot before the browser has told the test of its frame.
  await expect.poll(() => snapshots(tab).at(-1)).toContain(linked.snapshot.captured_at);
  const before = snapshots(tab).length;
  const [x, y] = await titleBar(tab, text);
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x + 30, y + 200, { steps: 5 });
  await page.mouse.up();
  await nodes.evaluate(([, , sampler]) => {
    sampler.widgets[0].value = 5;
  });
  // The page looks at the selection before any reply, so this stands for every look still to come.
  await mcp.ok("get_widget_text", { widget: "text" });
  expect(snapshots(tab)).toHaveLength(before);

  await nodes.evaluate(([, text]) => {
    text.widgets[0].value = "a dog";
  });
  expect((await shows(mcp, "text", "a dog")).snapshot.revision).toBe(linked.snapshot.revision + 1);
  await nodes.evaluate(([, text]) => {
    text.title = "Subject";
  });
  await seen(mcp, (it) => nodeIn(it).title, "Subject");
  await nodes.evaluate(([, text]) => window.app.rootGraph.remove(text));
  await counts(mcp, 0);
});

test("a snapshot is bounded, whatever is selected", async ({ tab, page, mcp }) => {
  const [id] = await place(tab, ["TestCounter"]);
  await choose(tab, mcp, id);
  const hold = (values: string) =>
    page.evaluate(`{
      const [node] = app.rootGraph.nodes;
      for (const [name, value] of ${values}) node.addCustomWidget({ type: "odd", name, value });
      app.canvas.setDirty(true);
    }`);
  await hold(`Object.entries({
    fits: "😀".repeat(512), long: "😀".repeat(513), map: new Map(), nan: NaN,
    lora: { on: true }, login: { user: "me", password: "hunter2" },
  })`);
  const odd = await shows(mcp, "lora", { on: true });
  expect(nodeIn(odd).widgets.slice(2)).toMatchObject([
    { value: "😀".repeat(512), ...PLAIN },
    { value: "<truncated>", truncated: true, length: 513 },
    { value: "<unsupported>", unsupported: true },
    { value: "<unsupported>", unsupported: true },
    PLAIN,
    { value: "<redacted>", redacted: true },
  ]);
  await hold(`Array.from({ length: 100 }, (_, index) => ["w" + index, "猫".repeat(512)])`);
  const crowded = await seen(mcp, (it) => it.snapshot.workflow.selection_truncated, true);
  expect(nodeIn(crowded).widgets).toHaveLength(64);

  await place(tab, ...Array.from({ length: 69 }, (): [string] => ["ImageInvert"]));
  await page.evaluate(() => window.app.canvas.selectItems());
  const { snapshot } = await counts(mcp, 70);
  expect(snapshot.selection).toHaveLength(64);
  expect(snapshot.workflow.selection_truncated).toBe(true);
  expect(tab.frames("error")).toEqual([]);
});

test("a node inside a subgraph is read and written by its path", async ({ tab, page, mcp }) => {
  const [, inner] = await place(tab, ["CheckpointLoaderSimple"], ["TestCounter", { text: "in" }]);
  const host = await page.evaluate(async () => {
    const { rootGraph, canvas } = window.app;
    const feed = window.LiteGraph.createNode("ImageInvert");
    rootGraph.add(feed);
    const counter = rootGraph.nodes[1];
    feed.connect(0, counter, "image");
    const { subgraph, node } = rootGraph.convertToSubgraph(new Set([counter]));
    canvas.setGraph(subgraph);
    // ComfyUI fits the view to it on the next frame, which would move the node from under a click.
    for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
    return String(node.id);
  });
  const id = `${host}:${inner}`;
  const inside = await choose(tab, mcp, id);
  expect(nodeIn(inside).inputs.find(({ name }) => name === "image").link).toMatchObject({
    origin_id: `${host}:in`,
    target_id: id,
  });
  await land(mcp, inside, "deep");
  expect(await textOf(tab, inner, "text")).toBe("deep");

  await page.evaluate(() => window.app.canvas.setGraph(window.app.rootGraph));
  await counts(mcp, 0);
  expect((await mcp.ok("get_widget_text", { widget: "text", node_id: id })).text).toBe("deep");
});

test("a secret never leaves the page, and undo restores it", async ({ tab, page, mcp, comfy }) => {
  const secret = "sk-0pen5esame-77";
  const [id, feeder] = await place(tab, ["TestSecret"], ["PrimitiveString"], ["TestSecret"]);
  await page.evaluate(() => {
    const [, feeder, fed] = window.app.rootGraph.nodes;
    feeder.connect(0, fed, "api_key");
    feeder.widgets[0].value = "fed-0pen5esame";
  });
  const empty = await choose(tab, mcp, id);
  const [x, y] = await titleBar(tab, id);
  const row = await page.evaluate(() => window.app.rootGraph.nodes[0].widgets[0].y);
  await page.mouse.click(x + 40, y + 15 + row + 10);
  await page.locator(".graphdialog input").pressSequentially(secret);
  await page.keyboard.press("Enter");
  const read = await seen(mcp, (it) => it.snapshot.revision > empty.snapshot.revision, true);
  expect(await textOf(tab, id)).toBe(secret);
  expect(nodeIn(read).widgets).toMatchObject([
    { name: "api_key", value: "<redacted>", redacted: true },
    { name: "max_output_tokens", value: 256, redacted: false },
  ]);

  const told: unknown[] = [read];
  const ask = async (tool: string, args?: Record<string, unknown>) => {
    told.push(await mcp.ok(tool, args));
    return told.at(-1);
  };
  const hidden = { text: "<redacted>", redacted: true };
  expect(await ask("get_widget_text", { widget: "api_key" })).toMatchObject(hidden);
  expect(await ask("get_widget_text", { widget: "value", node_id: feeder })).toMatchObject(hidden);
  await ask("duddy_canvas_state", { include_graph: true });
  await ask("duddy_canvas_state", { include_graph: true, format: "api" });
  await ask("duddy_precheck_plan", { steps: [step("create_node", { copy_of: id })] });

  const written = await land(mcp, read, "replaced", { widget: "api_key" });
  expect(await textOf(tab, id)).toBe("replaced");
  const { plan_id } = written;
  await ask("duddy_rollback_plan", { plan_id });
  expect(await textOf(tab, id)).toBe(secret);
  const steps = [step("delete_node", { node_id: id })];
  const deleted = await mcp.ok("duddy_plan_workflow", { title: "Delete", steps });
  await ask("duddy_rollback_plan", { plan_id: deleted.plan_id });
  expect(await textOf(tab, id)).toBe(secret);

  told.push(written, deleted, await choose(tab, mcp, feeder), comfy.console);
  for (const tool of ["duddy_list_plans", "duddy_events", "duddy_get_logs"]) await ask(tool);
  for (const path of [`plan/${plan_id}`, `plan/${deleted.plan_id}`, "plans", "events"]) {
    told.push((await comfy.get(`/duddy/${path}`)).text);
  }
  const stored = readdirSync(join(comfy.base, "user/__duddy"), { withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(comfy.base, "user/__duddy", entry.name), "latin1"));
  expect(stored.some((text) => text.includes(plan_id))).toBe(true);
  const everything = [JSON.stringify(told), ...tab.sent, ...tab.received, ...stored];
  expect(everything.filter((text) => text.includes("0pen5esame"))).toEqual([]);
});

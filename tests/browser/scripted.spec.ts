// Plans on nodes with scripts. Each test runs on the test pack, and on real packs where they are given.

import { type Board, connect, create, remove, set, step, test } from "./support/board.js";
import { expect, LORA } from "./support/index.js";
import { type Habits, REAL_HABITS, TEST_HABITS } from "./support/packs.js";
import { differences, promptOf, withIdsOfFile } from "./support/prompts.js";

const ROW = { on: true, lora: LORA, strength: 0.6 };
const texts = (lines: { text: string }[]) => lines.map(({ text }) => text).join("\n");
const precheck = (board: Board, steps: object[]) => board.mcp.ok("duddy_precheck_plan", { steps });

async function imported(board: Board, workflow: unknown, mode?: string) {
  const view = await board.mcp.ok("duddy_import_workflow", { workflow, mode, pace: "instant" });
  expect(view.state, view.error).toBe("done");
  return view;
}

/** Shows that the canvas, saved and in API format, is imported with the prompt that it has now. */
async function checkImports(board: Board) {
  const { tab } = board;
  const expected = await promptOf(tab);
  for (const workflow of [await saved(board), expected]) {
    await tab.reset();
    const view = await imported(board, workflow);
    expect(view.warnings).toEqual([]);
    expect(differences(expected, withIdsOfFile(await promptOf(tab), view.refs))).toEqual([]);
    expect((await board.undo(view)).kept).toEqual([]);
    expect(await board.nodeCount()).toBe(0);
  }
}

const saved = (board: Board) =>
  board.tab.page.evaluate(() => JSON.parse(JSON.stringify(window.app.rootGraph.serialize())));

function channels({ send, receive, channel }: Habits) {
  const BUS = [
    create("EmptyImage", "source", { widgets: { width: 64 } }),
    create(send, "send", { widgets: { [channel]: "pic" } }),
    connect("source", "send"),
    create(receive, "receive", { widgets: { [channel]: "pic" } }),
    create("PreviewImage", "show"),
    connect("receive", "show"),
  ];
  const disconnect = step("disconnect", { to_ref: "send" });

  test("the link into a sender comes back, though its socket renames itself", async ({ board }) => {
    expect((await board.build(BUS)).warnings).toEqual([]);
    const splice = [
      create("ImageInvert", "invert"),
      step("splice", { ref: "invert", after: "source" }),
    ];
    for (const [steps, source] of [
      [[disconnect]],
      [[remove("send")]],
      [splice, "invert"],
    ] as const) {
      await board.roundTrip([...steps], (prompt) => {
        expect(prompt[board.ids.show].inputs.images).toEqual(source && board.from(source));
      });
    }
  });

  test("a sender is linked again in the plan that unlinks it", async ({ board }) => {
    await board.build([
      ...BUS,
      create("EmptyImage", "other"),
      create("EmptyLatentImage", "latent"),
    ]);
    for (const to_slot of ["IMAGE", "*", 0]) {
      const link = step("connect", { from_ref: "other", to_ref: "send", to_slot });
      await board.roundTrip([disconnect, link], (prompt, view) => {
        expect(prompt[board.ids.show].inputs.images).toEqual(board.from("other"));
        expect(view.warnings).toEqual([]);
      });
    }
    const retyped = await precheck(board, [disconnect, connect("latent", "send")]);
    expect(retyped.problems).toEqual([]);
  });

  test("renaming a sender tells of its receiver, and undo takes both back", async ({ board }) => {
    await board.build(BUS);
    await board.roundTrip([set("send", channel, "photo")], (_, { unplanned }) => {
      expect(texts(unplanned)).toContain(`#${board.ids.receive}.${channel}: "pic" → "photo"`);
    });
  });

  test("deleting or bypassing a sender warns of its receiver", async ({ board }) => {
    await board.build(BUS);
    for (const one of [remove("send"), step("set_node", { ref: "send", mode: "bypassed" })]) {
      const { warnings } = await precheck(board, [one]);
      expect(warnings).toMatchObject([
        { message: expect.stringContaining(`#${board.ids.receive}`) },
      ]);
    }
  });

  test("a channel is imported as ComfyUI loads it", async ({ board }) => {
    await board.build(BUS);
    await checkImports(board);
  });

  test("an import leaves the person's channel of the same name alone", async ({ board }) => {
    await board.build(BUS);
    const workflow = await saved(board);
    await board.type("source", "width", 32);
    const start = await board.state();
    const view = await imported(board, workflow);
    const { nodes, prompt } = await board.state();
    expect(nodes).toMatchObject(start.nodes);
    const width = (id: string) => prompt[prompt[id].inputs.images[0]].inputs.width;
    expect([board.ids.show, view.refs[`PreviewImage_${board.ids.show}`]].map(width)).toEqual([
      32, 64,
    ]);
    expect((await board.undo(view)).kept).toEqual([]);
    expect(await board.state()).toEqual(start);
  });

  test("a copy of a sender takes none of the original's receivers", async ({ board }) => {
    await board.build(BUS);
    const copy = step("create_node", { copy_of: "send", widgets: { [channel]: "other" } });
    await board.roundTrip([copy], (_, { unplanned }) => expect(unplanned).toEqual([]));
  });
}

function rows({ rows: type }: Habits) {
  const STACK = [create(type, "rows", { widgets: { lora_2: { ...ROW, on: false }, lora_1: ROW } })];

  test("rows are made, merged into and added", async ({ board }) => {
    expect((await board.build(STACK)).warnings).toEqual([]);
    expect(await board.inputs("rows")).toMatchObject({ lora_1: ROW, lora_2: { on: false } });
    await board.roundTrip(
      [set("rows", "lora_1", { on: false }), set("rows", "lora_3", ROW)],
      (prompt) => {
        const { lora_1, lora_3 } = prompt[board.ids.rows].inputs;
        expect([lora_1, lora_3]).toEqual([{ ...ROW, on: false }, ROW]);
      },
    );
  });

  test("a row that cannot work is refused", async ({ board }) => {
    await board.build(STACK);
    const { problems } = await precheck(board, [
      set("rows", "lora_1", { lora: "absent.safetensors" }),
      set("rows", "lora_5", ROW),
      set("rows", "lora_3", { lora: LORA }),
      set("rows", "lora_2", 0.5),
    ]);
    const kinds = ["missing_model", "unknown_widget", "invalid_value", "invalid_value"];
    expect(problems).toMatchObject(kinds.map((kind) => ({ kind })));
  });

  test("a copy with rows goes again once it was drawn", async ({ board, page }) => {
    await board.build(STACK);
    const copy = step("create_node", { copy_of: "rows", ref: "copy", pos: [9000, 0] });
    await board.roundTrip([copy], async (prompt) => {
      expect(prompt[board.ids.copy].inputs.lora_1).toEqual(ROW);
      await page.evaluate(() => window.app.canvas.draw(true, true));
    });
  });

  test("rows are imported, saved or in API format", async ({ board }) => {
    await board.build(STACK);
    await checkImports(board);
  });
}

function controls({ stack, panel, formats, grows }: Habits) {
  test("a button adds an input, in a plan and in an import", async ({ board }) => {
    await board.build([create("EmptyImage", "source"), create(stack.type, "stack")]);
    const [count, link] = [set("stack", stack.count, 3), connect("source", "stack", "image_3")];
    const press = step("press", { ref: "stack", button: "Update inputs" });
    const { problems } = await precheck(board, [count, link, set("stack", "Update inputs", true)]);
    const hint = expect.stringContaining("`press`");
    expect(problems).toMatchObject([
      { kind: "unknown_slot", hint },
      { kind: "invalid_value", hint },
    ]);

    await board.roundTrip([count, press, link], (prompt, { warnings, unplanned, effects }) => {
      expect(prompt[board.ids.stack].inputs.image_3).toEqual(board.from("source"));
      expect([warnings, effects]).toEqual([[], ["edit"]]);
      expect(texts(unplanned)).toContain("image_3");
    });
    await board.build([count, press, link]);
    await checkImports(board);
  });

  test("a switch of a panel bypasses its group", async ({ board, mcp }) => {
    await board.build([
      create("EmptyImage", "main", { pos: [100, 200] }),
      create("EmptyImage", "extra", { pos: [600, 200] }),
      step("group", { title: "Main", refs: ["main"] }),
      step("group", { title: "Extra", refs: ["extra"] }),
      create(panel.type, "panel", { pos: [100, 550] }),
    ]);
    const read = async () =>
      (await mcp.ok("duddy_canvas_state", { node_ids: [board.ids.panel] })).nodes[0];
    const labels = async () => Object.values((await read()).labels ?? {});
    await expect.poll(labels).toEqual(["Enable Main", "Enable Extra"]);

    await board.roundTrip([set("panel", "Enable Extra", false)], (prompt, { unplanned }) => {
      expect(Object.keys(prompt)).toEqual([board.ids.main]);
      expect(texts(unplanned)).toBe(`set the mode of Empty Image #${board.ids.extra}: "bypassed"`);
    });
    await board.build([step("set_node", { ref: "panel", properties: { [panel.match]: "Extra" } })]);
    expect((await read()).properties[panel.match]).toBe("Extra");
    await expect.poll(labels).toEqual(["Enable Extra"]);
  });

  test("a widget that another brings is known to precheck", async ({ board }) => {
    await board.build([create(formats.type, "video")]);
    const steps = [set("video", "format", formats.video), set("video", "crf", 25)];
    await board.roundTrip(steps, (prompt, { warnings, changes }) => {
      expect(prompt[board.ids.video].inputs.crf).toBe(25);
      expect(warnings).toEqual([]);
      expect(texts(changes)).toContain("crf: 19 → 25");
    });
    await board.build(steps);
    await board.roundTrip(
      [set("video", "format", formats.video.includes("/") ? "image/gif" : "gif")],
      (prompt) => {
        expect(prompt[board.ids.video].inputs.crf).toBeUndefined();
      },
    );
    await checkImports(board);
  });

  test("a deleted node gets back a link that only loading would make", async ({ board }) => {
    await board.build([create("TestCounter", "whole"), create(formats.type, "video")]);
    await board.edit(
      "video",
      (video, { rate, id }) => {
        const source = video.graph.getNodeById(id);
        source.outputs[0].type = "*";
        source.connect(0, video, rate);
        source.outputs[0].type = "NUMBER";
      },
      { rate: formats.rate, id: board.ids.whole },
    );
    expect((await board.inputs("video"))[formats.rate]).toEqual(board.from("whole"));
    await board.roundTrip([remove("video")], () => {});
  });

  test("sockets that a timer adds are linked in one plan", async ({ board }) => {
    await board.build([create("EmptyImage", "source"), create(grows.type, "grows")]);
    const links = grows.inputs.map((input) => connect("source", "grows", input));
    await board.roundTrip(links, (prompt, { warnings }) => {
      expect(Object.keys(prompt[board.ids.grows].inputs)).toEqual(grows.inputs);
      expect(warnings).toEqual([]);
    });
    await board.build(links);
    await board.roundTrip([step("disconnect", { to_ref: "grows", to_slot: 0 })], () => {});
    await checkImports(board);
  });
}

function reading({ send, receive, channel, rows, formats, panel }: Habits) {
  test("types that only the page has are found and described", async ({ mcp, board: _ }) => {
    for (const type of [send, panel.type]) {
      const { nodes } = await mcp.ok("duddy_search_nodes", { q: type });
      expect(nodes[0].type).toBe(type);
    }
    const info = (node_type: string) => mcp.ok("duddy_node_info", { node_type });
    expect((await info(send)).widgets).toMatchObject([{ name: channel, type: "STRING" }]);
    expect((await info(panel.type)).properties).toHaveProperty(panel.match);
    expect((await info(rows)).buttons).toHaveLength(1);
  });

  test("API format is what a run would send, and merges back", async ({ board, mcp, tab }) => {
    await board.build([
      create("EmptyImage", "source"),
      create(send, "send", { widgets: { [channel]: "pic" } }),
      connect("source", "send"),
      create(receive, "receive", { widgets: { [channel]: "pic" } }),
      create(formats.type, "video", { widgets: { crf: 22, format: formats.video } }),
      connect("receive", "video"),
      create(rows, "rows", { widgets: { lora_1: ROW } }),
      create("TestSecret", "secret", { widgets: { api_key: "sk-never-leaves" } }),
    ]);
    const { prompt } = await mcp.ok("duddy_canvas_state", { format: "api" });
    const sent = await promptOf(tab);
    Object.assign(sent[board.ids.secret]?.inputs ?? {}, { api_key: "<redacted>" });
    expect(differences(sent, prompt)).toEqual([]);
    expect(prompt[board.ids.video].inputs.crf).toBe(22);

    const unchanged = await mcp.ok("duddy_import_workflow", { workflow: prompt, mode: "merge" });
    expect(unchanged).toMatchObject({ plan_id: null, notes: null });
    prompt[board.ids.video].inputs.crf = 30;
    Object.assign(prompt[board.ids.rows].inputs, { lora_1: { strength: 1 }, lora_2: ROW });
    expect((await imported(board, prompt, "merge")).step_count).toBe(3);
    expect(await board.inputs("rows")).toMatchObject({
      lora_1: { ...ROW, strength: 1 },
      lora_2: ROW,
    });
    expect((await board.inputs("video")).crf).toBe(30);
  });
}

for (const habits of [TEST_HABITS, REAL_HABITS]) {
  test.describe(habits.name, () => {
    test.skip(!!habits.lacking, habits.lacking);
    test.use({ setup: habits.setup });
    for (const describe of [channels, rows, controls, reading]) describe(habits);
  });
}

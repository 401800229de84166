// What scripts do beyond what a plan showed is seen, told and undone, and may not cost a node or a link.

import { eachField, SOCKET_FIELDS } from "../../frontend/graph/sockets.js";
import { CHAIN, connect, create, remove, set, step, test } from "./support/board.js";
import { expect, LORA } from "./support/index.js";
import { toast } from "./support/plans.js";

const MEDDLER = [...CHAIN, create("TestMeddles", "meddles", { pos: [100, 500] })];
const texts = (lines: { text: string }[]) => lines.map(({ text }) => text);

test("changes to other nodes are in the view and the toast", async ({ board, tab }) => {
  await board.build(MEDDLER);
  await board.roundTrip([set("meddles", "act", "retitle")], async (_, { unplanned }) => {
    expect(texts(unplanned)).toEqual([
      `set the title of Empty Image #${board.ids.source}: "Meddled"`,
      expect.stringContaining(`#${board.ids.invert}: "Meddled"`),
      `set the title of Save Image #${board.ids.save}: "Meddled"`,
      'add the group "Meddled"',
    ]);
    await expect(
      toast(tab).getByRole("heading", { name: /scripts made 4 more changes/ }),
    ).toBeVisible();
    await expect(toast(tab).getByText("Meddled").first()).toBeVisible();
    await tab.page.screenshot({ path: test.info().outputPath("unplanned.png") });
  });
});

for (const field of ["pos", "size"]) {
  for (const axis of [0, 1]) {
    test(`a change to ${field}[${axis}] of a node far away is undone`, async ({ board, page }) => {
      await board.build(CHAIN);
      await page.evaluate(
        ({ ids, field, axis }) => {
          const [empty, saver] = [ids.source, ids.save].map((id) =>
            window.app.rootGraph.getNodeById(id),
          );
          empty.widgets[0].callback = (width: number) => {
            if (width === 128) saver[field][axis] += 100;
          };
        },
        { ids: board.ids, field, axis },
      );
      await board.roundTrip([set("source", "width", 128)], () => {});
    });
  }
}

test("a change that comes a moment later is the plan's too", async ({ board }) => {
  await board.build(MEDDLER);
  await board.roundTrip([set("meddles", "act", "mute later")], (prompt, { unplanned }) => {
    expect(Object.keys(prompt)).toEqual([board.ids.meddles]);
    expect(unplanned).toHaveLength(3);
  });
});

for (const act of ["cut", "cut later", "delete"]) {
  test(`a loss that was not shown (${act}) fails the step, which says how to mean it`, async ({
    board,
  }) => {
    await board.build(MEDDLER);
    const start = await board.state();
    const steps = [
      set("source", "width", 128),
      set("meddles", "act", act),
      set("source", "height", 128),
    ];
    const view = await board.plan(steps, { pace: "instant" });
    expect(view).toMatchObject({ state: "failed", failed_step: 1, error_kind: "step_failed" });
    expect(await board.state()).toEqual(start);
    await board.roundTrip([...JSON.parse(view.error.replace(/^[^[]*/, "")), ...steps], () => {});
  });
}

test("a loss that a step on a stock node causes is blamed on that step", async ({
  board,
  page,
}) => {
  await board.build(CHAIN);
  await page.evaluate(({ source, save }) => {
    const [empty, saver] = [source, save].map((id) => window.app.rootGraph.getNodeById(id));
    const [link] = saver.graph.links.values();
    empty.widgets[1].callback = (height) => height === 128 && link.disconnect(saver.graph);
  }, board.ids);
  const start = await board.state();
  const sizes = ["width", "height", "batch_size"].map((name) => set("source", name, 128));
  expect(await board.plan(sizes)).toMatchObject({ state: "failed", failed_step: 1 });
  expect(await board.state()).toEqual(start);
});

test("sockets that a script sorts keep their links, and go back", async ({ board }) => {
  await board.build([...CHAIN, create("TestSorts", "sorts"), connect("source", "sorts", "a")]);
  await board.roundTrip(
    [connect("invert", "sorts", "c"), connect("source", "sorts", "b")],
    (prompt) => {
      const [a, c] = ["source", "invert"].map((ref) => board.from(ref));
      expect(prompt[board.ids.sorts].inputs).toEqual({ a, b: a, c });
    },
  );
});

test("a socket's field that a file spells out as null stays so", async ({ board }) => {
  await board.build([...CHAIN, create("TestSend", "send")]);
  await board.edit("send", ({ inputs }) => void Object.assign(inputs[0], { color_off: null }));
  await board.roundTrip([connect("source", "send")], async () => {
    expect((await board.state()).nodes[board.ids.send].inputs[0].type).toBe("IMAGE");
  });
});

test("state in properties and in a script's own fields goes back", async ({ board }) => {
  await board.build([...CHAIN, create("TestKeeps", "keeps"), connect("source", "keeps")]);
  const properties = { caption: "Hello", loud: "true" };
  const steps = [set("keeps", "level", 5), step("set_node", { ref: "keeps", properties })];
  await board.roundTrip(steps, (_, { changes, unplanned }) => {
    const node = `TestKeeps #${board.ids.keeps}`;
    expect(texts(changes)).toContain(`set ${node}.properties.loud: false → true`);
    expect(texts(unplanned)).toEqual([
      `set ${node}.properties.changes: 0 → 1`,
      `set the title of ${node}: "Hello"`,
    ]);
  });
});

test("a write with no effect is never a silent success", async ({ board }) => {
  await board.build([
    create("TestStubborn", "stubborn"),
    step("group", { title: "Nobody", pos: [2000, 0], size: [300, 300] }),
    create("TestPanel", "panel"),
  ]);
  const outcomeOf = async (...steps) => {
    const { error, outputs } = await board.plan(steps);
    return error ?? outputs[0].adjusted[0];
  };
  expect(await outcomeOf(set("stubborn", "level", 5))).toContain("did not take the value");
  expect(await outcomeOf(set("stubborn", "level", 0))).toContain("already had this value");
  expect(await outcomeOf(set("stubborn", "unsent", 5))).toContain("sends a run the same");
  expect(await outcomeOf(set("panel", "Enable Nobody", false))).toContain("changed no node");
});

test("a menu that adds its choice to a text is done, and tells of the text", async ({ board }) => {
  await board.build([create("TestPicks", "picks", { widgets: { text: "a " } })]);
  await board.roundTrip([set("picks", "word", "fox")], (prompt, view) => {
    expect(prompt[board.ids.picks].inputs.text).toBe("a fox");
    expect(JSON.stringify(view.unplanned)).toContain("a fox");
    expect(view.outputs[0].adjusted[0]).toContain("is a menu");
  });
});

test("a new node goes though its script has filled a hidden widget since", async ({ board }) => {
  const plan = await board.build([create("TestPicks", "picks")]);
  await board.tab.page.evaluate((id) => {
    const [text] = window.app.rootGraph.getNodeById(id).widgets;
    Object.assign(text, { hidden: true, value: '{"boxes": []}' });
  }, board.ids.picks);
  expect((await board.undo(plan)).kept).toEqual([]);
  expect(await board.nodeCount()).toBe(0);
});

test("a button may neither queue a run nor leave a menu open", async ({ board, page }) => {
  await board.build([...CHAIN, create("TestStack", "stack"), create("TestRows", "rows")]);
  const runs: string[] = [];
  page.on(
    "request",
    (request) =>
      request.method() === "POST" && request.url().endsWith("/prompt") && runs.push(request.url()),
  );
  for (const button of ["Run", "Run later"]) {
    expect((await board.plan([step("press", { ref: "stack", button })])).error).toContain(
      "`execute`",
    );
  }
  expect((await board.plan([step("press", { ref: "rows", button: "Add row" })])).error).toContain(
    "opens a menu",
  );
  await expect(page.locator(".litecontextmenu")).toHaveCount(0);
  expect(runs).toEqual([]);
});

test("an input that a script feeds at run time is not called open", async ({ board }) => {
  const preview = [create("PreviewImage", "show")];
  const warnings = async () =>
    (await board.mcp.ok("duddy_precheck_plan", { steps: preview })).warnings;
  await board.build([create("EmptyImage", "source")]);
  expect(await warnings()).toHaveLength(1);
  await board.build([create("TestEverywhere", "all"), connect("source", "all")]);
  expect(await warnings()).toEqual([]);
  await board.build(preview);
  const saved = () =>
    board.tab.page.evaluate(() => JSON.stringify(window.app.rootGraph.serialize()));
  const before = await saved();
  const { prompt } = await board.mcp.ok("duddy_canvas_state", { format: "api" });
  expect(prompt[board.ids.show].inputs.images).toEqual(board.from("source"));
  expect(await saved()).toEqual(before);
});

for (const cause of ["ComfyUI's news", "drawing"]) {
  test(`what ${cause} changes just before the first step is not the plan's`, async ({
    board,
    page,
  }) => {
    await board.build(CHAIN);
    const afterTheRead = ([id, cause]: string[]) => {
      const { send } = WebSocket.prototype;
      WebSocket.prototype.send = function (text) {
        send.call(this, text);
        if (!String(text).includes('"answer":"canvas"')) return;
        WebSocket.prototype.send = send;
        const node = window.app.rootGraph.getNodeById(id);
        const change = () => Object.assign(node.properties, { cause });
        if (cause === "drawing") {
          node.onDrawForeground = change;
          node.setDirtyCanvas(true, true);
        } else {
          window.app.api.dispatchCustomEvent("graphCleared");
          change();
        }
      };
    };
    await page.evaluate(afterTheRead, [board.ids.invert, cause]);
    const plan = await board.build([set("source", "width", 128)]);
    expect(plan.unplanned).toEqual([]);
    await board.undo(plan);
    expect((await board.state()).nodes[board.ids.invert].properties.cause).toBe(cause);
  });
}

test("the canvas is drawn while agents propose without a pause", async ({ board, page }) => {
  let isDrawn = false;
  const propose = async () => {
    while (!isDrawn)
      await board.mcp.call("duddy_plan_workflow", { title: "Wrong", steps: [remove("nothing")] });
  };
  const agents = Promise.all([propose(), propose(), propose()]);
  const frames = await page.evaluateHandle(() => {
    const seen = { count: 0 };
    const frame = () => ++seen.count < 10 && requestAnimationFrame(frame);
    requestAnimationFrame(frame);
    return seen;
  });
  try {
    await expect.poll(() => frames.evaluate(({ count }) => count)).toBe(10);
  } finally {
    isDrawn = true;
    await agents;
  }
});

test("a change behind a getter of a script's own is seen", async ({ board }) => {
  await board.build(CHAIN);
  const wire = (source, id) => {
    const save = source.graph.getNodeById(id);
    let prefix = "before";
    Object.defineProperty(save.widgets[0], "value", {
      get: () => prefix,
      set: (value) => {
        prefix = value;
      },
    });
    source.widgets[0].callback = (width) => {
      if (width === 128) prefix = "after";
    };
  };
  await board.edit("source", wire, board.ids.save);
  await board.roundTrip([set("source", "width", 128)], (_, { unplanned }) => {
    expect(texts(unplanned)).toEqual([expect.stringMatching(/filename_prefix.*before.*after/s)]);
  });
});

test("a trace holds every field that is saved of a socket", () => {
  const seen: unknown[] = [];
  eachField(new Proxy({}, { get: (_, name) => name }) as never, (name) => seen.push(name));
  expect(seen).toEqual(SOCKET_FIELDS);
});

test("a merge of what was read keeps a text that each run draws from", async ({ board, mcp }) => {
  const text = `{${Array.from({ length: 50 }, (_, n) => n).join("|")}}`;
  await board.build([create("CLIPTextEncode", "prompt", { widgets: { text } })]);
  const { prompt } = await mcp.ok("duddy_canvas_state", { format: "api" });
  expect(prompt[board.ids.prompt].inputs.text).toMatch(/^\d+$/);
  expect(
    (await mcp.ok("duddy_import_workflow", { workflow: prompt, mode: "merge" })).plan_id,
  ).toBeNull();
});

test("an import's scripts change no node that was there, nor does precheck", async ({
  board,
  mcp,
}) => {
  await board.build(CHAIN);
  const start = await board.state();
  const widgets = { act: "retitle" };
  await mcp.ok("duddy_precheck_plan", {
    steps: [create("TestMeddles", "m", { widgets }), set("m", "x", 1)],
  });
  expect(await board.state()).toEqual(start);
  const workflow = { 1: { class_type: "TestMeddles", inputs: widgets } };
  expect((await mcp.ok("duddy_import_workflow", { workflow, pace: "instant" })).state).toBe("done");
  expect((await board.state()).nodes).toMatchObject(start.nodes);
});

test("reroute dots come back, with the links that hang from them", async ({ board }) => {
  await board.build(CHAIN);
  await board.edit("invert", (invert) => {
    const { graph } = invert;
    for (const [index, link] of [...graph.links.values()].entries()) {
      graph.createReroute([400 + 300 * index, 400], link);
    }
    invert.connectFloatingReroute([700, 500], invert.outputs[0]);
  });
  for (const steps of [
    [remove("invert")],
    [remove("source"), remove("save")],
    [connect("source", "save")],
  ]) {
    await board.roundTrip(steps, () => {});
  }
});

test.describe("the person's later work on a scripted node", () => {
  test("keeps the socket that it is linked to", async ({ board }) => {
    await board.build([create("EmptyImage", "source"), create("TestStack", "stack")]);
    const plan = await board.build([
      set("stack", "count", 2),
      step("press", { ref: "stack", button: "Update inputs" }),
    ]);
    await board.edit(
      "source",
      (node, id) => node.connect(0, node.graph.getNodeById(id), "image_2"),
      board.ids.stack,
    );
    await board.undo(plan);
    expect(await board.inputs("stack")).toMatchObject({ count: 1, image_2: board.from("source") });
  });

  test("keeps the choice that brings the widget that they set", async ({ board }) => {
    await board.build([create("TestFormats", "video")]);
    const plan = await board.build([set("video", "format", "mp4")]);
    await board.type("video", "crf", 40);
    expect((await board.undo(plan)).kept).toMatchObject([{ what: expect.stringContaining("crf") }]);
    expect(await board.inputs("video")).toMatchObject({ format: "mp4", crf: 40 });
  });

  test("keeps the row that they changed, and no other", async ({ board }) => {
    const row = { on: true, lora: LORA, strength: 1 };
    await board.build([create("TestRows", "rows", { widgets: { lora_1: row } })]);
    const plan = await board.build([
      set("rows", "lora_1", { on: false }),
      set("rows", "lora_2", row),
    ]);
    await board.type("rows", "lora_2", { ...row, strength: 0.2 });
    await board.undo(plan);
    expect(await board.inputs("rows")).toMatchObject({ lora_1: row, lora_2: { strength: 0.2 } });
  });
});

test.describe("a script that closes the gaps between its links", () => {
  const SOURCES = ["a", "b", "c"];
  const FED = [
    create("TestGrows", "grows"),
    ...SOURCES.flatMap((ref, at) => [
      create("EmptyImage", ref),
      connect(ref, "grows", `in_${at + 1}`),
    ]),
  ];
  const unlink = (to_slot: string) => step("disconnect", { to_ref: "grows", to_slot });

  test("does not make a later step take another link than was shown", async ({ board }) => {
    await board.build(FED);
    await board.roundTrip([unlink("in_1"), unlink("in_2")], (prompt, { warnings }) => {
      expect(warnings[0].message).toContain("`in_1`, unless its script closes the gap");
      expect(prompt[board.ids.grows].inputs).toEqual({ in_1: board.from("c") });
    });
    await board.roundTrip([unlink("in_1"), connect("a", "grows", "in_2")], (prompt) => {
      const { inputs } = prompt[board.ids.grows];
      expect(inputs).toEqual({ in_1: board.from("a"), in_2: board.from("c") });
    });
  });

  test("after the plan has ended is undone with it", async ({ board, page }) => {
    await board.build(FED);
    const start = await board.state();
    const open = await page.evaluateHandle((id) => {
      const { promise, resolve } = Promise.withResolvers<void>();
      window.app.rootGraph.getNodeById(id).gate = promise;
      return () => resolve();
    }, board.ids.grows);
    const plan = await board.build([remove("a"), remove("b")]);
    await open.evaluate((open) => open());
    expect(await board.inputs("grows")).toEqual({ in_1: board.from("c") });
    expect((await board.undo(plan)).kept).toEqual([]);
    expect(await board.state()).toEqual(start);
  });
});

test("a run's result in a widget is not the person's work", async ({ board, page }) => {
  const showResult = (text: string) =>
    page.evaluate((detail) => window.app.api.dispatchCustomEvent("executed", detail), {
      node: board.ids.shows,
      display_node: board.ids.shows,
      output: { text: [text] },
    });
  const start = await board.state();
  const untouched = await board.build([create("TestShows", "shows")]);
  await showResult("256 wide");
  expect(await board.inputs("shows")).toEqual({ result: "256 wide" });
  expect((await board.undo(untouched)).kept).toEqual([]);
  expect(await board.state()).toEqual(start);

  const edited = await board.build([create("TestShows", "shows")]);
  await showResult("256 wide");
  await board.type("shows", "result", "256 wide, and too small");
  expect((await board.undo(edited)).kept).toHaveLength(1);
  expect(await board.inputs("shows")).toEqual({ result: "256 wide, and too small" });
});

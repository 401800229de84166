// A plan never stays half done by accident, and undo never costs the person work.

import { boxOf } from "./reviewing.js";
import { CHAIN, connect, create, remove, set, step, test } from "./support/board.js";
import { expect } from "./support/index.js";

const EDITS = [remove("invert"), set("source", "width", 128), connect("source", "save")];

test.describe("a step that fails", () => {
  const failures = {
    "a widget's script throws": [set("throws", "text", "boom"), "step_failed"],
    "a link's script throws": [connect("source", "throws", "trap"), "step_failed"],
    "a script removes the link": [connect("source", "drops"), "connect_rejected"],
    "a new node's script throws": [
      create("TestThrows", "new", { widgets: { text: "boom" } }),
      "step_failed",
    ],
  } as const;

  for (const [name, [last, kind]] of Object.entries(failures)) {
    test(`${name}: the canvas and the history are as before`, async ({ board }) => {
      const others = [create("TestThrows", "throws"), create("TestDropsLink", "drops")];
      await board.build([
        ...CHAIN,
        ...others,
        create("PreviewImage", "show"),
        connect("invert", "show"),
      ]);
      const start = await board.state();
      const steps = [connect("source", "show"), ...EDITS, last];
      const view = await board.plan(steps, { pace: "watch" });
      expect(view).toMatchObject({ state: "failed", failed_step: 4, error_kind: kind });
      expect(view.rollback.kept).toEqual([]);
      expect(await board.state()).toEqual(start);
      expect(await board.historyLength()).toBe(1);
    });
  }

  test("leaves nothing of its own where earlier steps are kept", async ({ board }) => {
    const broken = create("TestThrows", "new", { widgets: { text: "boom" } });
    const view = await board.plan([...CHAIN, broken], { on_failure: "keep" });
    expect(view).toMatchObject({ state: "failed", cursor: CHAIN.length });
    expect(await board.nodeCount()).toBe(3);
  });
});

test.describe("the person's work", () => {
  test("a value that they changed stays, and the rest is undone", async ({ board }) => {
    await board.build(CHAIN);
    const plan = await board.build([set("source", "width", 128), set("source", "height", 128)]);
    await board.type("source", "width", 200);
    await board.type("source", "batch_size", 3);
    expect(await board.undo(plan)).toMatchObject({
      restored: 1,
      kept: [{ what: expect.stringContaining("width of") }],
    });
    expect(await board.inputs("source")).toMatchObject({ width: 200, height: 64, batch_size: 3 });
  });

  test("a new node that they typed in stays; one that they moved goes", async ({ board, page }) => {
    const text = create("CLIPTextEncode", "prompt", { pos: [300, 450] });
    const plan = await board.build([...CHAIN, text]);
    await page.getByPlaceholder("text").fill("my own words");
    await board.edit("source", (node) => {
      node.pos = [50, 50];
    });
    const { kept } = await board.undo(plan);
    expect(kept).toMatchObject([{ why: "Its text was changed after the plan." }]);
    expect(await board.nodeCount()).toBe(1);
    expect(await board.inputs("prompt")).toEqual({ text: "my own words" });
  });

  test("a new node stays for a widget or property of theirs, not a script's", async ({
    board,
    page,
  }) => {
    const plan = await board.build(CHAIN);
    await page.evaluate(() => {
      for (const node of window.app.rootGraph.nodes) {
        node.addWidget("text", "late", "", () => {});
        node.properties.ver = "9.9";
        window.app.canvas.select(node);
      }
    });
    await board.edit("source", (node) => void node.addWidget("text", "lora_1", "fox", () => {}));
    await page.evaluate((id) => {
      window.app.canvas.select(window.app.rootGraph.getNodeById(id));
    }, board.ids.save);
    await board.edit("save", (node) => node.setProperty("mine", true));
    expect((await board.undo(plan)).kept).toMatchObject([
      { why: "Its lora_1 was changed after the plan." },
      { why: "Its properties were changed after the plan." },
    ]);
    expect(await board.nodeCount()).toBe(2);
  });

  test("a new node stays for state that its script saves of their work", async ({
    board,
    page,
  }) => {
    const plan = await board.build([create("TestKeeps", "keeps")]);
    await page.evaluate(() => window.app.canvas.select(window.app.rootGraph.nodes[0]));
    await board.edit("keeps", (node) => void node.past.push("drawn by hand"));
    expect((await board.undo(plan)).kept).toHaveLength(1);
    expect(await board.nodeCount()).toBe(1);
  });

  test("what undo does to a node that they had selected is not their work", async ({
    board,
    page,
  }) => {
    const older = await board.build([create("TestKeeps", "keeps")]);
    const newer = await board.build([set("keeps", "level", 3)]);
    await page.evaluate(() => window.app.canvas.select(window.app.rootGraph.nodes[0]));
    await page.keyboard.press("Shift");
    for (const plan of [newer, older]) expect((await board.undo(plan)).kept).toEqual([]);
    expect(await board.nodeCount()).toBe(0);
  });

  test("a new node that they wired stays", async ({ board }) => {
    await board.build([create("PreviewImage", "show")]);
    const plan = await board.build(CHAIN);
    const wire = (node, id) => node.connect(0, node.graph.getNodeById(id), 0);
    await board.edit("source", wire, board.ids.show);
    expect((await board.undo(plan)).kept).toMatchObject([
      { why: expect.stringContaining("wired") },
    ]);
    expect(await board.nodeCount()).toBe(2);
    expect(await board.inputs("show")).toEqual({ images: board.from("source") });
  });

  test("a subgraph that they edited inside stays whole", async ({ board }) => {
    await board.build(CHAIN);
    const fold = step("subgraph", { title: "Input", refs: ["source", "invert"], ref: "fold" });
    const plan = await board.build([fold]);
    await board.edit("fold", ({ subgraph }) => {
      subgraph.nodes.find(({ type }) => type === "EmptyImage").widgets[0].value = 99;
    });
    const edited = await board.state();
    expect((await board.undo(plan)).kept).toMatchObject([{ what: `Input #${board.ids.fold}` }]);
    expect(await board.state()).toEqual(edited);
  });

  test("an option stays if they set one of its children", async ({ board }) => {
    await board.build([create("ResizeImageMaskNode", "resize")]);
    const plan = await board.build([set("resize", "resize_type", "scale by multiplier")]);
    await board.type("resize", "resize_type.multiplier", 3);
    expect((await board.undo(plan)).kept).toHaveLength(1);
    expect(await board.inputs("resize")).toMatchObject({ "resize_type.multiplier": 3 });
  });

  test("a script that throws during undo spoils nothing else", async ({ board }) => {
    await board.build(CHAIN);
    const start = await board.state();
    const plan = await board.build([...EDITS, create("ImageInvert", "stubborn")]);
    await board.edit("stubborn", (node) => {
      node.onRemoved = () => {
        throw new Error("Not me");
      };
    });
    expect((await board.undo(plan)).kept).toEqual([]);
    expect(await board.state()).toEqual(start);
  });
});

test.describe("Ctrl+Z", () => {
  for (const pace of ["watch", "instant"]) {
    test(`takes back a whole ${pace} plan and nothing earlier`, async ({ board, page }) => {
      await board.build(CHAIN);
      await board.type("source", "height", 96);
      const start = await board.state();
      await board.build([...EDITS, step("subgraph", { title: "All", refs: ["source"] })], { pace });
      expect(await board.historyLength()).toBe(3);
      const workflow = () => window.app.extensionManager.workflow.activeWorkflow.isModified;
      expect(await page.evaluate(workflow)).toBe(true);
      await board.ctrlZ();
      expect((await board.state()).prompt).toEqual(start.prompt);
    });
  }

  test("keeps text that was typed just before the plan", async ({ board, page }) => {
    await board.build([create("CLIPTextEncode", "prompt", { pos: [300, 450] })]);
    await board.entryClosed();
    await page.getByPlaceholder("text").pressSequentially("a fox");
    await board.build(CHAIN);
    await board.ctrlZ();
    expect(await board.nodeCount()).toBe(1);
    expect(await board.inputs("prompt")).toEqual({ text: "a fox" });
  });

  test("has an entry for the person's edit in the middle of a plan", async ({ board }) => {
    await board.build(CHAIN);
    const plan = await board.plan(EDITS, { pace: "step" });
    await board.next(plan);
    await board.edit("save", () => "a click that changes nothing");
    await board.next(plan);
    await board.type("save", "filename_prefix", "mine");
    await board.next(plan);
    expect(await board.historyLength()).toBe(4);
    await board.ctrlZ();
    expect(await board.inputs("save")).toEqual({ filename_prefix: "mine" });
  });

  test("during a plan stops it", async ({ board }) => {
    const plan = await board.plan(CHAIN, { pace: "step" });
    await board.next(plan);
    await board.next(plan);
    await board.ctrlZ();
    await board.reaches(plan, { state: "aborted", cursor: 2 });
    expect(await board.nodeCount()).toBe(0);
  });

  test("leaves Duddy's undo nothing to harm, though an id is used again", async ({ board }) => {
    await board.build(CHAIN);
    const plan = await board.build([
      create("ImageInvert", "added"),
      connect("added", "save"),
      ...EDITS.slice(0, 2),
    ]);
    await board.ctrlZ();
    const reuse = (save, id) => {
      const { graph } = save;
      graph.state.lastNodeId = Number(id) - 1;
      graph.add(window.LiteGraph.createNode("ImageInvert")).connect(0, save, 0);
    };
    await board.edit("save", reuse, board.ids.added);
    const start = await board.state();
    expect(start.order).toContain(board.ids.added);
    expect(await board.undo(plan)).toMatchObject({ restored: 0 });
    expect(await board.state()).toEqual(start);
  });

  test("takes back Duddy's undo in one go", async ({ board }) => {
    await board.build(CHAIN);
    const plan = await board.build(EDITS);
    const { prompt } = await board.state();
    await board.undo(plan);
    await board.ctrlZ();
    expect((await board.state()).prompt).toEqual(prompt);
  });
});

test("a plan is undone after the page was reloaded", async ({ board, tab }) => {
  await board.build([...CHAIN, create("TestSecret", "secret")]);
  await board.type("secret", "api_key", "sk-typed-by-the-person");
  const { prompt, links } = await board.state();
  const plan = await board.build([...EDITS, create("Note", "note"), set("secret", "api_key", "")]);
  await tab.draftSaved();
  await tab.reload();
  await tab.connected();
  await expect.poll(() => board.nodeCount()).toBe(4);
  expect((await board.undo(plan)).kept).toEqual([]);
  expect(await board.state()).toMatchObject({ prompt, links });
  expect(await board.nodeCount()).toBe(4);
});

test("a plan applies and is undone in a tab without frames or timers", async ({ board, page }) => {
  const images = ["a", "b", "c"];
  await board.build([
    create("BatchImagesNode", "batch"),
    ...images.flatMap((ref, row) => [
      create("EmptyImage", ref),
      connect(ref, "batch", `images.image${row}`),
    ]),
  ]);
  const start = await board.state();
  const wake = await page.evaluateHandle(() => {
    const { requestAnimationFrame, setTimeout } = window;
    const missed = [];
    const never = (callback) => -missed.push(callback);
    Object.assign(window, { requestAnimationFrame: never, setTimeout: never });
    const drop = (id) => id < 0 && delete missed[-id - 1];
    const { cancelAnimationFrame, clearTimeout } = window;
    Object.assign(window, { cancelAnimationFrame: drop, clearTimeout: drop });
    return () => {
      Object.assign(window, {
        requestAnimationFrame,
        setTimeout,
        cancelAnimationFrame,
        clearTimeout,
      });
      for (const callback of missed) if (callback) requestAnimationFrame(callback);
    };
  });
  try {
    const steps = [remove("b"), connect("a", "batch", "images.image2")];
    const plan = await board.build(steps, { pace: "watch" });
    expect(Object.values(await board.inputs("batch"))).toEqual(
      ["a", "c", "a"].map((ref) => board.from(ref)),
    );
    expect((await board.undo(plan)).kept).toEqual([]);
  } finally {
    await wake.evaluate((resume) => resume());
  }
  expect(await board.state()).toEqual(start);
});

test("Stop ends a 5,000-step instant plan while it runs", async ({ board, comfy, page }) => {
  const steps = Array.from({ length: 5000 }, (_, n) =>
    create("EmptyImage", `n${n}`, { pos: [n * 300, 0] }),
  );
  // A held button keeps the plan back while Stop is looked for, which would take many slices.
  await page.mouse.move(420, 860);
  await page.mouse.down();
  const { json } = await comfy.post("/duddy/plan", { title: "Many", pace: "instant", steps });
  const stop = page.getByRole("button", { name: "Stop", exact: true });
  await stop.waitFor();
  const { x, y, width, height } = await boxOf(stop);
  await page.mouse.up();
  await expect.poll(async () => (await board.status(json.data)).cursor).toBeGreaterThan(100);
  await page.mouse.click(x + width / 2, y + height / 2);
  const stopped = await board.reaches(json.data, { state: "aborted" });
  const { cursor } = stopped;
  expect(cursor).toBeLessThan(5000);
  expect(JSON.stringify(stopped).length).toBeLessThan(10_500);
  expect(stopped.more).toContain("offset=");
  expect(await board.nodeCount()).toBe(cursor);
  await board.undo(json.data);
  expect(await board.nodeCount()).toBe(0);
});

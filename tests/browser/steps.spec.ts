// Each kind of step takes effect on the real canvas, and undo restores the start exactly.

import { type Board, CHAIN, connect, create, remove, set, step, test } from "./support/board.js";
import { expect } from "./support/index.js";

const BATCH = [
  ...["a", "b", "c"].map((ref) => create("EmptyImage", ref)),
  create("BatchImagesNode", "batch"),
  ...["a", "b", "c"].map((ref, row) => connect(ref, "batch", `images.image${row}`)),
];

const RESIZE = [
  create("EmptyImage", "source"),
  create("ResizeImageMaskNode", "resize", { widgets: { "resize_type.width": 640 } }),
  create("SaveImage", "save"),
  create("LoadImage", "load"),
  connect("source", "resize", "input"),
  connect("resize", "save"),
];

const FOLDED = [
  create("CLIPTextEncode", "prompt", { widgets: { text: "a fox" } }),
  create("KSampler", "sampler"),
  create("EmptyLatentImage", "latent"),
  create("VAEDecode", "decode"),
  connect("prompt", "sampler", "positive"),
  connect("latent", "sampler"),
  connect("sampler", "decode"),
  step("subgraph", { title: "Sampling", refs: ["prompt", "sampler"], ref: "fold" }),
];

/** The id of the node of a type inside the subgraph, as the prompt has it. */
async function inner(board: Board, type: string): Promise<string> {
  const { prompt } = await board.state();
  return Object.keys(prompt).find((id) => id.includes(":") && prompt[id].class_type === type) ?? "";
}

for (const vueNodes of [false, true]) {
  test.describe(vueNodes ? "Vue nodes, light theme" : "classic nodes", () => {
    const settings = { "Comfy.VueNodes.Enabled": true, "Comfy.ColorPalette": "light" };
    if (vueNodes) test.use({ setup: { settings } });

    test("nodes are created, set and wired", async ({ board }) => {
      await board.roundTrip(CHAIN, (prompt) => {
        expect(prompt[board.ids.source].inputs).toMatchObject({ width: 64, height: 64 });
        expect(prompt[board.ids.save].inputs.images).toEqual(board.from("invert"));
      });
    });

    test("a deleted node returns with its id, values, links and reroutes", async ({ board }) => {
      await board.build([...CHAIN, step("set_node", { ref: "source", title: "Mine" })]);
      await board.edit("invert", ({ graph }) => {
        for (const link of [...graph.links.values()]) graph.createReroute([400, 500], link);
      });
      await board.roundTrip([remove("invert"), remove("source")], (prompt) => {
        expect(Object.keys(prompt)).toEqual([board.ids.save]);
      });
    });

    test("a node is moved, renamed, coloured, collapsed, bypassed and grouped", async ({
      board,
    }) => {
      await board.build(CHAIN);
      const looks = { title: "Flip", color: "#322", bgcolor: "#533" };
      const steps = [
        step("move_node", { ref: "invert", pos: [450, 400] }),
        step("set_node", { ref: "invert", ...looks, collapsed: true, mode: "bypassed" }),
        step("set_node", { ref: "source", size: [400, 300] }),
        step("group", { title: "Input", refs: ["source"], color: "#8A8" }),
      ];
      await board.roundTrip(steps, async (prompt) => {
        const { nodes, groups } = await board.state();
        expect(nodes[board.ids.invert]).toMatchObject({ ...looks, pos: [450, 400], mode: 4 });
        expect(nodes[board.ids.invert].flags.collapsed).toBe(true);
        expect(prompt[board.ids.save].inputs.images).toEqual(board.from("source"));
        expect(groups).toMatchObject([{ title: "Input", color: "#8A8" }]);
        const [left, top, width, height] = groups[0].bounding;
        expect([left < 100, top < 170, left + width > 500, top + height > 500]).not.toContain(
          false,
        );
      });
    });

    test("nodes are folded into a subgraph, and that into another", async ({ board }) => {
      await board.build(FOLDED.slice(0, -1));
      const { sampler, latent } = board.ids;
      const steps = [
        ...FOLDED.slice(-1),
        set("fold", "text", "a wolf"),
        step("subgraph", { title: "All", refs: ["fold", "latent"], ref: "all" }),
      ];
      await board.roundTrip(steps, async (prompt) => {
        expect(await board.nodeCount()).toBe(2);
        const folded = Object.keys(prompt).find((id) => id.endsWith(`:${sampler}`)) ?? "";
        expect(folded.split(":")).toHaveLength(3);
        expect(prompt[folded].inputs.latent_image).toEqual([`${board.ids.all}:${latent}`, 0]);
        expect(JSON.stringify(prompt)).toContain("a wolf");
      });
    });

    if (!vueNodes) rarerSteps();
  });
}

function rarerSteps(): void {
  test("a link is replaced, and another cut", async ({ board }) => {
    await board.build(CHAIN);
    const cut = step("disconnect", { to_ref: "invert", to_slot: "image" });
    await board.roundTrip([connect("source", "save"), cut], (prompt) => {
      expect(prompt[board.ids.save].inputs.images).toEqual(board.from("source"));
      expect(prompt[board.ids.invert].inputs).toEqual({});
    });
  });

  test("a node is spliced in", async ({ board }) => {
    await board.build(CHAIN);
    const splice = step("splice", { ref: "second", after: "source" });
    await board.roundTrip([create("ImageInvert", "second"), splice], (prompt) => {
      expect(prompt[board.ids.second].inputs.image).toEqual(board.from("source"));
      expect(prompt[board.ids.invert].inputs.image).toEqual(board.from("second"));
    });
  });

  test("a deleted node is bridged", async ({ board }) => {
    await board.build(CHAIN);
    await board.roundTrip([remove("invert", { bridge: true })], (prompt) => {
      expect(prompt[board.ids.save].inputs.images).toEqual(board.from("source"));
    });
  });

  test("a copy has the values and the incoming links", async ({ board }) => {
    await board.build(RESIZE);
    await board.roundTrip([step("create_node", { copy_of: "resize", ref: "copy" })], (prompt) => {
      expect(prompt[board.ids.copy].inputs).toEqual(prompt[board.ids.resize].inputs);
      expect(prompt[board.ids.copy].inputs["resize_type.width"]).toBe(640);
    });
  });

  test("links that an autogrow input shifts return to their names", async ({ board }) => {
    await board.build(BATCH);
    await board.roundTrip([remove("b")], (prompt) => {
      expect(prompt[board.ids.batch].inputs).toEqual({
        "images.image0": board.from("a"),
        "images.image1": board.from("c"),
      });
    });
    await board.roundTrip([remove("batch"), remove("a")], (prompt) => {
      expect(Object.keys(prompt)).toHaveLength(2);
    });
  });

  test("a dynamic combo's old children return with their values", async ({ board }) => {
    await board.build(RESIZE);
    const steps = [
      set("resize", "resize_type", "scale by multiplier"),
      set("resize", "resize_type.multiplier", 2),
    ];
    await board.roundTrip(steps, (prompt) => {
      expect(prompt[board.ids.resize].inputs["resize_type.multiplier"]).toBe(2);
      expect(Object.keys(prompt[board.ids.resize].inputs)).not.toContain("resize_type.width");
    });
  });

  test("a link that a matched type drops returns", async ({ board }) => {
    await board.build(RESIZE);
    const mask = { from_ref: "load", from_slot: "MASK", to_ref: "resize", to_slot: "input" };
    await board.roundTrip([step("connect", mask)], (prompt) => {
      expect(prompt[board.ids.save].inputs.images).toBeUndefined();
    });
  });

  test("a primitive loses its value with its link, and gets both back", async ({ board }) => {
    await board.build([
      create("EmptyImage", "image"),
      create("PrimitiveNode", "side"),
      connect("side", "image", "width"),
      set("side", "value", 96),
    ]);
    const cut = step("disconnect", { to_ref: "image", to_slot: "width" });
    await board.roundTrip([set("side", "value", 32), cut], async () => {
      expect((await board.state()).nodes[board.ids.side].widgets_values ?? []).toEqual([]);
    });
  });

  test("steps reach inside a subgraph, and its promoted widgets", async ({ board }) => {
    await board.build(FOLDED);
    const [sampler, encode] = [
      await inner(board, "KSampler"),
      await inner(board, "CLIPTextEncode"),
    ];
    const steps = [
      set("fold", "text", "a wolf"),
      step("set_widget", { node_id: sampler, widget: "steps", value: 7 }),
      create("LatentUpscaleBy", "upscale", { parent: "fold" }),
      step("splice", { ref: "upscale", after: sampler }),
    ];
    await board.roundTrip(steps, (prompt) => {
      expect(prompt[encode].inputs.text).toBe("a wolf");
      expect(prompt[sampler].inputs.steps).toBe(7);
      expect(prompt[board.ids.upscale].inputs.samples).toEqual([sampler, 0]);
      expect(prompt[board.ids.decode].inputs.samples).toEqual(board.from("upscale"));
    });
  });

  test("a deleted subgraph node returns with its definition", async ({ board }) => {
    await board.build([...FOLDED, set("fold", "text", "a wolf")]);
    const node_id = await inner(board, "KSampler");
    const steps = [step("set_widget", { node_id, widget: "steps", value: 7 }), remove("fold")];
    await board.roundTrip(steps, async () => {
      expect((await board.state()).subgraphs).toEqual({});
    });
  });

  test("a node whose type is not installed is deleted and returns", async ({ board, page }) => {
    await board.build(CHAIN);
    await page.evaluate(async () => {
      const { app } = window;
      const saved = app.rootGraph.serialize();
      Object.assign(saved.nodes[1], { type: "NotInstalled", widgets_values: ["mine"] });
      await app.loadGraphData(saved, false, false, app.extensionManager.workflow.activeWorkflow);
    });
    const node_id = board.ids.invert;
    await board.roundTrip([step("delete_node", { node_id })], async () => {
      expect(await board.nodeCount()).toBe(2);
    });
  });

  test("a new node has the size that ComfyUI gives it", async ({ board, page }) => {
    const types = ["KSampler", "CLIPTextEncode", "LoadImage", "ResizeImageMaskNode", "TestSecret"];
    const sizes = await page.evaluateHandle(() => {
      const { LiteGraph } = window;
      const [{ createNode }, byPlan] = [LiteGraph, {}];
      LiteGraph.createNode = (type: string) => {
        const node = createNode.call(LiteGraph, type);
        byPlan[type] = [...node.size];
        return node;
      };
      return () => {
        LiteGraph.createNode = createNode;
        const byHand = (type: string) => [type, [...LiteGraph.createNode(type).size]];
        return { byPlan, byHand: Object.fromEntries(Object.keys(byPlan).map(byHand)) };
      };
    });
    await board.build(types.map((type) => create(type, type)));
    const { byPlan, byHand } = await sizes.evaluate((read) => read());
    expect(Object.keys(byPlan).sort()).toEqual(types.toSorted());
    expect(byPlan).toEqual(byHand);
  });

  test("a type that the page has not loaded is fetched", async ({ board, page }) => {
    await page.evaluate(() => window.LiteGraph.unregisterNodeType("ImageInvert"));
    await board.roundTrip(CHAIN, (prompt) => {
      expect(prompt[board.ids.invert].class_type).toBe("ImageInvert");
    });
  });

  test("a secret is set, copied and undone without leaving the page", async ({ board, tab }) => {
    const [key, fed] = ["sk-typed-by-the-person", "sk-fed-by-a-primitive"];
    await board.build([
      create("TestSecret", "one"),
      create("TestSecret", "two"),
      create("PrimitiveString", "text"),
      connect("text", "two", "api_key"),
    ]);
    await board.type("one", "api_key", key);
    await board.type("text", "value", fed);
    const steps = [
      step("create_node", { copy_of: "one", ref: "copy" }),
      set("one", "api_key", "sk-from-the-agent"),
      step("disconnect", { to_ref: "two", to_slot: "api_key" }),
    ];
    await board.roundTrip(steps, (prompt) => {
      expect(prompt[board.ids.copy].inputs.api_key).toBe(key);
      expect(prompt[board.ids.one].inputs.api_key).toBe("sk-from-the-agent");
    });
    await board.edit("two", (node) => {
      for (const name of ["openai_key", "api_keys", "API密钥"]) {
        node.addWidget("text", name, `sk-in-${name}`, () => {});
      }
      const giver = window.LiteGraph.createNode("TestCounter");
      node.graph.add(giver);
      giver.widgets[1].value = "sk-through-a-custom-socket";
      giver.addOutput("out", "API_KEY");
      node.addInput("gemini_key", "API_KEY");
      giver.connect(1, node, "gemini_key");
    });
    await board.build([set("one", "max_output_tokens", 8)]);
    expect(tab.sent.join()).toContain('"secret":');
    expect(tab.sent.join()).not.toContain("sk-");
  });

  test("a script's error does not carry a secret out", async ({ board }) => {
    await board.build([create("TestSecret", "node")]);
    await board.type("node", "api_key", "hunter2");
    await board.edit("node", ({ widgets: [key, tokens] }) => {
      tokens.callback = () => {
        throw new Error(`Refused for ${key.value}`);
      };
    });
    const { error } = await board.plan([set("node", "max_output_tokens", 5)]);
    expect(error).toContain("Refused for <redacted>");
  });

  test("the view follows new nodes, until the person pans", async ({ board, page }) => {
    await page.emulateMedia({ reducedMotion: "no-preference" });
    const isInView = (ref: string) =>
      page.evaluate((id) => {
        const { rootGraph, canvas } = window.app;
        const [x, y] = canvas.ds.convertOffsetToCanvas(rootGraph.getNodeById(id).pos);
        return x > 0 && y > 0 && x < innerWidth && y < innerHeight;
      }, board.ids[ref]);
    const offset = () => page.evaluate(() => [...window.app.canvas.ds.offset]);
    const steps = [
      create("EmptyImage", "far", { pos: [9000, 9000] }),
      create("EmptyImage", "further", { pos: [-9000, 0] }),
    ];
    const plan = await board.plan(steps, { pace: "step" });
    await board.next(plan);
    await expect.poll(() => isInView("far")).toBe(true);

    await page.mouse.move(300, 750);
    await page.mouse.down();
    await page.mouse.move(360, 780, { steps: 3 });
    await page.mouse.up();
    const panned = await offset();
    await board.next(plan);
    await board.state();
    expect(await offset()).toEqual(panned);
    expect(await isInView("further")).toBe(false);
  });
}

test("the server is sent only the nodes that have changed, and knows them all", async ({
  board,
  mcp,
  tab,
}) => {
  await board.build([
    ...CHAIN,
    create("PrimitiveString", "text", { widgets: { value: "open-sesame" } }),
    create("TestSecret", "secret"),
  ]);
  const read = async () => {
    await tab.page.evaluate(() => {});
    tab.sent.length = 0;
    const { nodes } = await mcp.ok("duddy_canvas_state", { include_graph: true });
    const update = () => tab.sent.map((text) => JSON.parse(text).reply?.update).findLast(Boolean);
    await expect.poll(update).toBeDefined();
    return { sent: update().canvas.nodes.map(({ id }) => id), nodes };
  };
  await read();
  expect(await read()).toMatchObject({ sent: [], nodes: { length: 5 } });
  await board.type("source", "width", 96);
  await board.edit("invert", (node) => node.graph.remove(node));
  const { sent, nodes } = await read();
  expect(sent).toEqual([board.ids.source, board.ids.save]);
  expect(nodes).toMatchObject([{ widgets: { width: 96 } }, { inputs: { images: null } }, {}, {}]);
  // The text node is as it was, but a link has made its text a secret.
  await board.edit(
    "text",
    (node, id) => void node.connect(0, node.graph.getNodeById(id), "api_key"),
    board.ids.secret,
  );
  expect((await read()).nodes[2].widgets).toEqual({ value: "<redacted>" });
});

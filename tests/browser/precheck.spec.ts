/** The wrong value and the wrong link: what precheck says, held against the real page. */
import {
  apply,
  attempt,
  connect,
  create,
  liveNodes,
  set,
  shownChanges,
  undo,
} from "./support/graphs.js";
import { CHECKPOINT, expect, type Mcp, type Tab, test } from "./support/index.js";
import { step, toast } from "./support/plans.js";

async function refused(mcp: Mcp, steps: object[]) {
  const { json, isError } = await mcp.call("duddy_plan_workflow", { title: "Refused", steps });
  expect([isError, json.kind]).toEqual([true, "invalid_steps"]);
  return json.problems;
}

const inputs = async (tab: Tab, id: string) => (await tab.snapshot()).prompt[id].inputs;

const removals = async (tab: Tab, plan: { plan_id: string }) =>
  (await shownChanges(tab, plan))
    .filter(({ kind }: { kind: string }) => kind === "remove_link")
    .map(({ link, cause }: { link: { input: string }; cause: string }) => `${link.input} ${cause}`);

/** Applies the steps, lets `check` look, and makes sure that undo restores the canvas. */
async function undone(
  { tab, mcp }: { tab: Tab; mcp: Mcp },
  steps: object[],
  check: (plan: Awaited<ReturnType<typeof apply>>) => Promise<void>,
) {
  const before = await tab.snapshot();
  const plan = await apply(mcp, steps);
  await check(plan);
  await undo(mcp, plan);
  expect(await tab.snapshot()).toEqual(before);
}

const SAMPLING = [
  create("CheckpointLoaderSimple", "model"),
  create("CLIPTextEncode", "text", { widgets: { text: "a fox" } }),
  create("EmptyLatentImage", "latent"),
  create("KSampler", "sampler", { widgets: { seed: 7, steps: 31, sampler_name: "heun" } }),
  create("VAEDecode", "decode"),
  connect("model", "text"),
  connect("model", "sampler"),
  connect("text", "sampler", "positive"),
  connect("text", "sampler", "negative"),
  connect("latent", "sampler"),
  connect("sampler", "decode"),
  connect("model", "decode"),
];

test("three mistakes are three problems with hints, and no toast", async ({ tab, mcp }) => {
  const problems = await refused(mcp, [
    create("CheckpointLoaderSimple", "model"),
    create("CLIPTextEncode", "text"),
    create("KSampler", "sampler", { widgets: { steps: -5 } }),
    create("VAEDecoder", "decode"),
    connect("model", "text", "clip", "MODEL"),
    connect("text", "sampler", "positive"),
    connect("sampler", "decode"),
  ]);
  expect(problems).toMatchObject([
    { step: 2, kind: "invalid_value", hint: expect.stringContaining("1 to 10000") },
    { step: 3, kind: "unknown_node_type", hint: expect.stringContaining("`VAEDecode`") },
    { step: 4, kind: "connect_rejected", hint: expect.stringContaining("`CLIP`") },
  ]);
  await mcp.ok("duddy_canvas_state");
  expect(tab.frames("review")).toEqual([]);
  await expect(toast(tab).filter({ hasText: "Refused" })).toHaveCount(0);
});

test.describe("the wrong value", () => {
  test("a widget's hooks fire, and a run would send the value", async ({ tab, mcp }) => {
    const { refs } = await apply(mcp, [create("TestCounter", "node"), set("node", "value", 5)]);
    const counts = await tab.page.evaluate((id) => {
      const { calls, changes } = window.app.rootGraph.getNodeById(id);
      return [calls, changes];
    }, refs.node);
    expect(counts).toEqual([1, 1]);
    expect((await inputs(tab, refs.node)).value).toBe(5);
  });

  test("a number off its step is shown and reported as the page keeps it", async ({ tab, mcp }) => {
    const plan = await apply(mcp, [create("EmptyLatentImage", "node"), set("node", "width", 1027)]);
    expect((await shownChanges(tab, plan)).at(-1).new).toBe(1024);
    expect(JSON.stringify(plan.outputs)).toMatch(/adjusted.*1024/);
    expect((await inputs(tab, plan.refs.node)).width).toBe(1024);
  });

  test("a seed is held exactly or refused, and one that will change is warned of", async ({
    tab,
    mcp,
  }) => {
    const { refs } = await apply(mcp, SAMPLING);
    const [problem] = await refused(mcp, [set("sampler", "seed", "9007199254740993")]);
    expect(problem.message).toContain("cannot hold");
    const { warnings } = await apply(mcp, [set("sampler", "seed", 2 ** 53)]);
    expect(warnings).toMatchObject([{ message: expect.stringContaining("next run changes") }]);
    expect((await inputs(tab, refs.sampler)).seed).toBe(2 ** 53);
    const fixed = [set("sampler", "seed", 1), set("sampler", "control_after_generate", "fixed")];
    expect((await apply(mcp, fixed)).warnings).toEqual([]);
  });

  test("text for a number, steps as text, zero, false and the empty text are taken", async ({
    tab,
    mcp,
  }) => {
    const { refs } = await apply(mcp, [
      ...SAMPLING,
      step("create_node", { type: "TestSwitch", ref: "switch" }),
    ]);
    const steps = [
      set("switch", "on", false),
      set("sampler", "steps", "20"),
      set("sampler", "cfg", 0),
      set("text", "text", ""),
    ];
    await mcp.ok("duddy_plan_workflow", {
      title: "Test",
      pace: "instant",
      steps: JSON.stringify(steps),
    });
    expect(await inputs(tab, refs.sampler)).toMatchObject({ steps: 20, cfg: 0 });
    expect((await inputs(tab, refs.text)).text).toBe("");
    expect((await inputs(tab, refs.switch)).on).toBe(false);
  });

  test("a model is found as it is installed, even a moment ago", async ({ tab, mcp, comfy }) => {
    const { refs } = await apply(mcp, [create("CheckpointLoaderSimple", "model")]);
    expect(
      await refused(mcp, [set("model", "ckpt_name", "v1-5-pruned.safetensors")]),
    ).toMatchObject([{ kind: "missing_model", hint: expect.stringContaining(CHECKPOINT) }]);
    comfy.write("models/checkpoints/xl/fresh.safetensors");
    await apply(mcp, [set("model", "ckpt_name", "xl\\fresh.safetensors")]);
    expect((await inputs(tab, refs.model)).ckpt_name).toBe("xl/fresh.safetensors");
  });

  test("a widget that a link feeds is a problem that names the source", async ({ tab: _, mcp }) => {
    const source = create("PrimitiveString", "source", { title: "Subject" });
    await apply(mcp, [create("CLIPTextEncode", "text"), source, connect("source", "text", "text")]);
    const [problem] = await refused(mcp, [set("text", "text", "an owl")]);
    expect(problem.message).toContain("Subject #");
  });

  test("a dynamic combo brings new widgets, and undo the old with their values", async ({
    tab,
    mcp,
  }) => {
    const widgets = { "resize_type.width": 640 };
    const { refs } = await apply(mcp, [create("ResizeImageMaskNode", "node", { widgets })]);
    const steps = [
      set("node", "resize_type", "scale by multiplier"),
      set("node", "resize_type.multiplier", 2),
    ];
    await undone({ tab, mcp }, steps, async () => {
      expect((await inputs(tab, refs.node))["resize_type.multiplier"]).toBe(2);
    });
    expect(await inputs(tab, refs.node)).toMatchObject(widgets);
  });

  test("a promoted widget is checked by the one inside, and set outside", async ({ tab, mcp }) => {
    await apply(mcp, SAMPLING);
    const fold = step("subgraph", { title: "Core", refs: ["sampler", "text"], ref: "core" });
    const { refs } = await apply(mcp, [fold]);
    const sampler = (await liveNodes(tab)).find(({ type }) => type === "KSampler");
    const node_id = `${refs.core}:${sampler?.id}`;
    const problems = await refused(mcp, [
      set("core", "seed", -1),
      step("set_widget", { node_id, widget: "seed", value: 1 }),
    ]);
    expect(problems.map(({ hint }: { hint: string }) => hint)).toEqual([
      "Use a number of 0 or more.",
      `Set \`seed\` on node ${refs.core} instead.`,
    ]);
    const steps = [
      set("core", "seed", 99),
      step("set_widget", { node_id, widget: "steps", value: 4 }),
    ];
    await undone({ tab, mcp }, steps, async () => {
      expect(await inputs(tab, node_id)).toMatchObject({ seed: 99, steps: 4 });
    });
  });

  test("what only a script knows is asked of the page", async ({ tab, mcp }) => {
    const { refs, warnings } = await apply(mcp, [
      create("TestCustomWidget", "custom", { widgets: { colour: "#ff0000" } }),
      create("TestScriptSlots", "scripted"),
      connect("custom", "scripted", "extra_in"),
    ]);
    expect(warnings).toEqual([]);
    expect((await inputs(tab, refs.custom)).colour).toBe("#ff0000");
    const absent = await attempt(mcp, [
      create("TestScriptSlots", "other", { widgets: { zoom: 2 } }),
    ]);
    expect(absent).toMatchObject({ state: "failed", error_kind: "unknown_widget" });
  });
});

test.describe("the wrong link", () => {
  const PICTURES = ["a", "b", "c"].map((ref) => create("EmptyImage", ref));

  test("a link that a hook removes fails the step", async ({ tab: _, mcp }) => {
    const plan = await attempt(mcp, [
      ...PICTURES,
      create("TestDropsLink", "node"),
      connect("a", "node"),
    ]);
    expect(plan).toMatchObject({ state: "failed", error_kind: "connect_rejected", failed_step: 4 });
  });

  test("a taken input shows the link that is replaced", async ({ tab, mcp }) => {
    const { refs } = await apply(mcp, [
      ...PICTURES,
      create("ImageInvert", "node"),
      connect("a", "node"),
    ]);
    await undone({ tab, mcp }, [connect("b", "node")], async (plan) => {
      expect(await removals(tab, plan)).toEqual(["image replaced"]);
      expect((await inputs(tab, refs.node)).image).toEqual([refs.b, 0]);
    });
  });

  test("autogrow names follow the page as rows close up", async ({ tab, mcp }) => {
    const links = ["a", "b", "c", "a"].map((ref) => connect(ref, "batch"));
    const { refs } = await apply(mcp, [...PICTURES, create("BatchImagesNode", "batch"), ...links]);
    const steps = [step("delete_node", { ref: "a" }), connect("b", "batch", "images.image2")];
    await undone({ tab, mcp }, steps, async () => {
      expect(await inputs(tab, refs.batch)).toEqual({
        "images.image0": [refs.b, 0],
        "images.image1": [refs.c, 0],
        "images.image2": [refs.b, 0],
      });
    });
  });

  test("links that a new type or option drops are shown as lost", async ({ tab, mcp }) => {
    const { refs } = await apply(mcp, [
      create("LoadImage", "load"),
      create("ResizeImageMaskNode", "resize", { widgets: { resize_type: "match size" } }),
      create("ImageInvert", "invert"),
      connect("load", "resize", "input", "IMAGE"),
      connect("load", "resize", "resize_type.match", "IMAGE"),
      connect("resize", "invert"),
    ]);
    const steps = [
      connect("load", "resize", 0, "MASK"),
      set("resize", "resize_type", "scale width"),
    ];
    await undone({ tab, mcp }, steps, async (plan) => {
      expect(await removals(tab, plan)).toEqual([
        "input replaced",
        "image lost",
        "resize_type.match lost",
      ]);
      expect(await inputs(tab, refs.invert)).toEqual({});
    });
  });

  test("wildcards, comma lists and matched types fit as they do in the page", async ({
    tab,
    mcp,
  }) => {
    const sources = ["LoadImage", "EmptyLatentImage", "Reroute", "ResizeImageMaskNode"];
    const targets = ["ImageInvert", "VAEDecode", "Reroute", "ResizeImageMaskNode"];
    for (const [from, to] of sources.flatMap((from) => targets.map((to) => [from, to] as const))) {
      const steps = [create(from, "from"), create(to, "to"), connect("from", "to", 0, 0)];
      const { passed } = await mcp.ok("duddy_precheck_plan", { steps });
      const linked = await tab.page.evaluate(
        (types) => {
          const [from, to] = types.map((type) => window.LiteGraph.createNode(type));
          for (const node of [from, to]) window.app.rootGraph.add(node);
          return Boolean(from.connect(0, to, 0));
        },
        [from, to],
      );
      expect(passed, `${from} to ${to}`).toBe(linked);
    }
  });

  test("a note, a reroute and a primitive are made and wired", async ({ tab, mcp }) => {
    const { refs } = await apply(mcp, SAMPLING);
    const steps = [
      create("Note", "note", { widgets: { text: "Remember" } }),
      create("Reroute", "reroute"),
      step("splice", { ref: "reroute", after: "latent" }),
      create("PrimitiveNode", "primitive"),
      connect("primitive", "sampler", "steps"),
      set("primitive", "value", 12),
    ];
    await undone({ tab, mcp }, steps, async () => {
      expect(await inputs(tab, refs.sampler)).toMatchObject({
        steps: 12,
        latent_image: [refs.latent, 0],
      });
      expect((await liveNodes(tab)).map(({ widgets }) => widgets.text)).toContain("Remember");
    });
  });

  test("a link that would close a cycle is a problem", async ({ tab: _, mcp }) => {
    await apply(mcp, SAMPLING);
    const steps = [
      create("VAEEncode", "back"),
      connect("decode", "back"),
      connect("back", "sampler"),
    ];
    expect(await refused(mcp, steps)).toMatchObject([
      { step: 2, message: expect.stringContaining("cycle") },
    ]);
  });
});

test("a LoRA is two steps, and a bridge takes it out again", async ({ tab, mcp }) => {
  const { refs } = await apply(mcp, SAMPLING);
  const { prompt } = await tab.snapshot();
  const lora = await apply(mcp, [
    create("LoraLoader", "lora"),
    step("splice", { ref: "lora", after: "model" }),
  ]);
  expect((await inputs(tab, refs.sampler)).model).toEqual([lora.refs.lora, 0]);
  expect((await inputs(tab, refs.text)).clip).toEqual([lora.refs.lora, 1]);
  await undone({ tab, mcp }, [step("delete_node", { ref: "lora", bridge: true })], async () => {
    expect((await tab.snapshot()).prompt).toEqual(prompt);
  });
});

test("a hires pass retypes no sampler setting", async ({ tab, mcp }) => {
  const { refs } = await apply(mcp, SAMPLING);
  const steps = [
    create("LatentUpscaleBy", "up"),
    step("create_node", { copy_of: "sampler", ref: "second", widgets: { denoise: 0.5 } }),
    connect("sampler", "up"),
    connect("up", "second"),
    connect("second", "decode"),
  ];
  await undone({ tab, mcp }, steps, async ({ refs: { up, second }, warnings }) => {
    const first = await inputs(tab, refs.sampler);
    expect(await inputs(tab, second)).toEqual({ ...first, denoise: 0.5, latent_image: [up, 0] });
    expect(warnings).toEqual([]);
  });
});

test("one plan folds nodes, then works inside the subgraph and on its slots", async ({
  tab,
  mcp,
}) => {
  const { refs } = await apply(mcp, SAMPLING);
  const steps = [
    step("subgraph", { title: "Core", refs: ["latent", "sampler"], ref: "core" }),
    create("LatentUpscaleBy", "up", { parent: "core" }),
    step("splice", { ref: "up", after: "sampler" }),
    set("core", "seed", 5),
    set("sampler", "cfg", 3),
    create("VAEDecode", "second"),
    connect("core", "second"),
    step("group", { title: "Output", refs: ["decode", "second"], color: "green" }),
    step("set_node", { ref: "decode", title: "First", color: "red", collapsed: true }),
  ];
  await undone({ tab, mcp }, steps, async ({ refs: { core, up, second } }) => {
    expect(await inputs(tab, `${core}:${refs.sampler}`)).toMatchObject({ seed: 5, cfg: 3 });
    expect((await inputs(tab, second)).samples).toEqual([up, 0]);
    expect((await mcp.ok("duddy_canvas_state", { format: "api" })).prompt).toEqual(
      (await tab.snapshot()).prompt,
    );
  });
});

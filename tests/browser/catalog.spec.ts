/** The catalog against the page: search, node info, and every type that ComfyUI ships. */
import { existsSync } from "node:fs";
import { apply, create, type LiveNode, liveNodes, shownChanges, undo } from "./support/graphs.js";
import { expect, FULL_CATALOG, REAL_COMFYUI, test } from "./support/index.js";

const BATCH = 100;

const PLAYER = ["widget audioUI"];
const TEXT_PREVIEW = ["widget preview_text", "widget preview_mode"];
const VIEWER = ["widget image"];
/** What a script of the frontend adds to a node, beyond its entry in the catalog. */
const SCRIPTED: Record<string, string[]> = {
  CustomCombo: ["widget index", "widget option1"],
  ImageCropV2: ["widget x", "widget y", "widget width", "widget height"],
  LoadAudio: PLAYER,
  LoadImageOutput: ["widget Auto-refresh after generation"],
  Preview3D: VIEWER,
  PreviewAny: TEXT_PREVIEW,
  PreviewAudio: PLAYER,
  RecordAudio: ["widget audio#1"],
  SaveAudio: PLAYER,
  SaveAudioAdvanced: PLAYER,
  SaveAudioMP3: PLAYER,
  SaveAudioOpus: PLAYER,
  SaveGLB: VIEWER,
  SaveText: TEXT_PREVIEW,
};

interface Field {
  name: string;
  type: string;
  default?: unknown;
  control_after_generate?: string;
}

/** The names on which the prediction and the page disagree. */
function differences(info: Record<string, Field[]>, sockets: string[], node: LiveNode): string[] {
  const { inputs = [], widgets = [], outputs = [] } = info;
  const plain = ({ type, default: value }: Field) =>
    /^(INT|FLOAT|STRING|BOOLEAN|COMBO)$/.test(type) && value !== undefined;
  const predicted = [
    ...sockets.map((name) => `socket ${name}`),
    ...inputs.map(({ name, type }) => `socket ${name}: ${type}`),
    ...widgets.map(({ name }) => `widget ${name}`),
    ...widgets.flatMap((it) =>
      it.control_after_generate ? [`control ${it.control_after_generate}`] : [],
    ),
    ...outputs.map(({ name, type }, index) => `output ${index} ${name}: ${type}`),
  ];
  // Sockets that some frontends keep for their own use, and never show.
  const internal = /^COMFY_AUTOGROW_V3$|UPLOAD$/;
  const isControl = (name: string) => /^(control_after_generate|fixed$)/.test(name);
  const real = [
    ...Object.entries(node.inputs)
      .filter(([name, { type }]) => !(name in node.widgets || internal.test(type)))
      .flatMap(([name, { type }]) => [`socket ${name}`, `socket ${name}: ${type}`]),
    ...Object.entries(node.widgets).map(([name, value]) =>
      isControl(name) ? `control ${value}` : `widget ${name}`,
    ),
    ...node.outputs.map(({ name, type }, index) => `output ${index} ${name}: ${type}`),
  ];
  const otherDefaults = widgets.filter(
    (it) =>
      plain(it) &&
      it.default !== node.widgets[it.name] &&
      !String(it.default).endsWith("<truncated>"),
  );
  return [
    ...predicted.filter((item) => !real.includes(item)).map((item) => `no ${item}`),
    ...real.filter((item) => !predicted.includes(item)),
    ...otherDefaults.map(({ name }) => `default of ${name}`),
  ];
}

test("any view of 2,000 nodes stays near 10 KB and says how to narrow down", async ({
  tab,
  mcp,
}) => {
  // Reroutes are the cheapest nodes for the frontend to make.
  await tab.page.evaluate(() => {
    for (let index = 0; index < 2000; index++) {
      const node = window.LiteGraph.createNode("Reroute");
      Object.assign(node, { title: `Point ${index}`, pos: [5000 + index * 100, 0] });
      window.app.rootGraph.add(node, true);
    }
  });
  for (const view of [{}, { include_graph: true }, { query: "point" }]) {
    const { text, json } = await mcp.call("duddy_canvas_state", view);
    expect(text.length).toBeLessThan(10_000);
    expect(json).toMatchObject({
      node_count: 2000,
      more: expect.stringContaining("query or node_ids"),
    });
  }
  const { nodes } = await mcp.ok("duddy_canvas_state", { node_ids: [7], query: "point" });
  expect(nodes).toMatchObject([{ id: "7", title: "Point 6" }]);
  await tab.page.evaluate(() => window.app.rootGraph.clear());
});

test("an unknown type is answered with the nearest", async ({ mcp }) => {
  const { json } = await mcp.call("duddy_node_info", { node_type: "KSamplr" });
  expect(json).toMatchObject({ kind: "not_found", error: expect.stringContaining("`KSampler`") });
});

test.describe("ComfyUI's whole catalog", () => {
  test.skip(!REAL_COMFYUI && !existsSync(FULL_CATALOG), `Needs real ComfyUI or ${FULL_CATALOG}.`);
  test.use({ setup: { catalog: FULL_CATALOG } });

  test("plain searches find the node that a user means", async ({ mcp }) => {
    const meant = {
      "load checkpoint": "CheckpointLoaderSimple",
      lora: "LoraLoader",
      "upscale image": "ImageScale",
      prompt: "CLIPTextEncode",
      "save image": "SaveImage",
      "empty latent": "EmptyLatentImage",
    };
    for (const [q, type] of Object.entries(meant)) {
      const { nodes } = await mcp.ok("duddy_search_nodes", { q, limit: 3 });
      expect(nodes, q).toContainEqual(expect.objectContaining({ type }));
    }
  });

  // A ninth of them, or all with DUDDY_THOROUGH=1.
  test("each type is created as predicted, and undone", async ({ comfy, tab, mcp }) => {
    test.setTimeout(1_200_000);
    const catalog: Record<string, { python_module: string }> = (await comfy.get("/object_info"))
      .json;
    const all = Object.keys(catalog).filter(
      (it) => !catalog[it].python_module.startsWith("custom_nodes."),
    );
    const types = all.filter((_, index) => process.env.DUDDY_THOROUGH || index % 9 === 0);
    const blank = await tab.snapshot();
    const found: Record<string, string[]> = {};
    for (let first = 0; first < types.length; first += BATCH) {
      const batch = types.slice(first, first + BATCH);
      const plan = await apply(
        mcp,
        batch.map((type) => create(type, type)),
      );
      const [changes, nodes] = [await shownChanges(tab, plan), await liveNodes(tab)];
      expect(nodes.map(({ type }) => type)).toEqual(batch);
      for (const [index, node] of nodes.entries()) {
        const info = await mcp.ok("duddy_node_info", { node_type: node.type });
        const { inputs, area } = changes[index];
        const differing = differences(info, inputs, node);
        const [, , width, height] = node.area;
        // Layout leaves 30 between nodes.
        if (width > area.size[0] + 29 || height > area.size[1] + 29)
          differing.push(`${width} by ${height}, not ${area.size}`);
        if (differing.length) found[node.type] = differing;
      }
      await undo(mcp, plan);
      expect(await tab.snapshot()).toEqual(blank);
    }

    // Older frontends lack some of the scripts.
    for (const [type, differing] of Object.entries(found)) {
      expect
        .soft(
          differing.filter((item) => !SCRIPTED[type]?.includes(item)),
          type,
        )
        .toEqual([]);
    }
  });
});

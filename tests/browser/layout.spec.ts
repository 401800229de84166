/** Laid-out graphs in both renderers. Each test leaves a screenshot in its output folder. */
import { apply, connect, create, liveNodes, shownChanges } from "./support/graphs.js";
import { expect, type Mcp, type Tab, test } from "./support/index.js";
import { step, TEXT_TO_IMAGE } from "./support/plans.js";

type Area = [number, number, number, number];

const overlap = ([x, y, width, height]: Area, [left, top, across, down]: Area) =>
  x < left + across && left < x + width && y < top + down && top < y + height;

/** Four looks from one checkpoint, each with a hires pass: 40 nodes. */
function fourLooks(): object[] {
  const look = (n: number) => {
    const ref = (name: string) => `${name}${n}`;
    const sampler = (name: string, latent: string) => [
      create("KSampler", ref(name)),
      connect(ref("lora"), ref(name)),
      connect(ref("good"), ref(name), "positive"),
      connect(ref("bad"), ref(name), "negative"),
      connect(latent, ref(name)),
    ];
    return [
      create("LoraLoader", ref("lora")),
      connect("model", ref("lora"), "model"),
      connect("model", ref("lora"), "clip"),
      ...["good", "bad"].flatMap((name) => [
        create("CLIPTextEncode", ref(name)),
        connect(ref("lora"), ref(name)),
      ]),
      create("EmptyLatentImage", ref("latent")),
      ...sampler("first", ref("latent")),
      create("LatentUpscaleBy", ref("up")),
      connect(ref("first"), ref("up")),
      ...sampler("second", ref("up")),
      create("VAEDecode", ref("decode")),
      connect(ref("second"), ref("decode")),
      connect("model", ref("decode")),
      connect(ref("decode"), "batch"),
      create("PreviewImage", ref("preview")),
      connect(ref("decode"), ref("preview")),
    ];
  };
  return [
    create("CheckpointLoaderSimple", "model"),
    create("BatchImagesNode", "batch"),
    create("ResizeImageMaskNode", "resize"),
    create("SaveImage", "save"),
    ...[1, 2, 3, 4].flatMap(look),
    connect("batch", "resize"),
    connect("resize", "save"),
  ];
}

/** What each node covers on the canvas, title bar included, as its renderer drew it. */
async function drawnAreas(tab: Tab): Promise<Area[]> {
  await tab.page.evaluate(() =>
    window.app.extensionManager.command.execute("Comfy.Canvas.FitView"),
  );
  let last = "";
  const isStill = async () => {
    const view = await tab.page.evaluate(async () => {
      for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
      return String(window.app.canvas.ds.visible_area);
    });
    const same = view === last;
    last = view;
    return same;
  };
  await expect.poll(isStill).toBe(true);
  return tab.page.evaluate(() => {
    const { canvas, rootGraph } = window.app;
    return rootGraph.nodes.map(
      ({ id, pos, size }: { id: string; pos: [number, number]; size: [number, number] }) => {
        const element = document.querySelector(`.lg-node[data-node-id="${id}"]`);
        const { width, height } = element?.getBoundingClientRect() ?? {};
        const drawn =
          width && height
            ? [width / canvas.ds.scale, height / canvas.ds.scale]
            : [size[0], size[1] + 30];
        return [pos[0], pos[1] - 30, ...drawn];
      },
    );
  });
}

async function expectTidy(tab: Tab, mcp: Mcp, name: string, steps: object[]): Promise<void> {
  const corners = async () => (await liveNodes(tab)).map(({ area }) => area.slice(0, 2));
  const theirs = await corners();
  const plan = await apply(mcp, steps);
  const ghosts = (await shownChanges(tab, plan)).filter(
    ({ kind }: { kind: string }) => kind === "add_node",
  );
  expect(await corners()).toEqual([
    ...theirs,
    ...ghosts.map(({ area }: { area: { pos: number[] } }) => area.pos),
  ]);
  const areas = await drawnAreas(tab);
  await tab.page.screenshot({
    path: test.info().outputPath(`${name}.png`),
    style: "[role=dialog] { display: none !important }",
  });
  const covered = areas.filter((area, index) =>
    areas.slice(index + 1).some((other) => overlap(area, other)),
  );
  expect(covered).toEqual([]);
}

for (const vueNodes of [false, true]) {
  test.describe(vueNodes ? "Vue nodes" : "classic nodes", () => {
    const useRenderer = (tab: Tab, on: boolean) =>
      tab.page.evaluate(
        (on) => window.app.extensionManager.setting.set("Comfy.VueNodes.Enabled", on),
        on,
      );
    test.beforeEach(({ tab }) => useRenderer(tab, vueNodes));
    test.afterEach(({ tab }) => useRenderer(tab, false));

    test("text to image, then a LoRA and a hires pass in it", async ({ tab, mcp }) => {
      await expectTidy(tab, mcp, "text-to-image", TEXT_TO_IMAGE.steps);
      const nodes = await liveNodes(tab);
      const idOf = (type: string) => nodes.find((node) => node.type === type)?.id;
      await expectTidy(tab, mcp, "lora", [
        create("LoraLoader", "lora"),
        step("splice", { ref: "lora", after: idOf("CheckpointLoaderSimple") }),
      ]);
      await expectTidy(tab, mcp, "hires", [
        create("LatentUpscaleBy", "up"),
        step("create_node", { copy_of: idOf("KSampler"), ref: "second" }),
        step("connect", { from_node_id: idOf("KSampler"), to_ref: "up" }),
        connect("up", "second"),
        step("connect", { from_ref: "second", to_node_id: idOf("VAEDecode") }),
        step("group", { title: "Hires", refs: ["up", "second"] }),
      ]);
    });

    test("forty nodes", async ({ tab, mcp }) => {
      await expectTidy(tab, mcp, "forty", fourLooks());
      const nodes = new Map((await liveNodes(tab)).map((node) => [node.id, node]));
      expect(nodes.size).toBe(40);
      for (const { area, inputs } of nodes.values()) {
        const sources = Object.values(inputs).flatMap(({ from = "" }) => nodes.get(from) ?? []);
        for (const {
          area: [left, , width],
        } of sources)
          expect(left + width).toBeLessThan(area[0]);
      }
    });
  });
}

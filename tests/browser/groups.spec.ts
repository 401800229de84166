// Groups, `arrange` and `unpack_subgraph` on the real litegraph, each undone exactly.

import { existsSync } from "node:fs";
import type { Page } from "@playwright/test";
import { CHAIN, create, set, step, test } from "./support/board.js";
import { expect, FULL_CATALOG, REAL_COMFYUI } from "./support/index.js";
import { TEXT_TO_IMAGE } from "./support/plans.js";

const GROUPED = [
  ...CHAIN,
  step("group", { title: "Make", refs: ["source", "invert"] }),
  step("group", { title: "Keep", refs: ["save"] }),
];

/** For every graph, as litegraph itself tells: each group's members, and the nodes that overlap. */
function survey(page: Page) {
  return page.evaluate(() => {
    const { rootGraph, canvas } = window.app;
    const [members, overlaps] = [{} as Record<string, string[]>, [] as string[]];
    for (const graph of [rootGraph, ...rootGraph.subgraphs.values()]) {
      for (const node of graph.nodes) node.updateArea(canvas.ctx);
      const groups = [...graph.groups];
      for (const group of groups) {
        group.recomputeInsideNodes();
        members[`${group.title}${graph === rootGraph ? "" : graph.id} ${group.id}`] =
          group.nodes.map(({ id }) => String(id));
      }
      graph.groups.splice(0, groups.length, ...groups);
      for (const [at, { id, boundingRect: a }] of graph.nodes.entries()) {
        for (const { id: other, boundingRect: b } of graph.nodes.slice(0, at)) {
          if ([0, 1].every((i) => a[i] < b[i] + b[i + 2] && b[i] < a[i] + a[i + 2]))
            overlaps.push(`${id} ${other}`);
        }
      }
    }
    return { members, overlaps };
  });
}

test("a group is switched off with the node that was spliced into it", async ({ board, page }) => {
  await board.build(GROUPED);
  const steps = [
    create("ImageInvert", "extra"),
    step("splice", { ref: "extra", after: "source" }),
    step("set_group", { group: "Make", mode: "muted", color: "red" }),
  ];
  await board.roundTrip(steps, async (prompt, view) => {
    const { source, invert, extra, save } = board.ids;
    expect(Object.keys(prompt)).toEqual([save]);
    const { members, overlaps } = await survey(page);
    expect([Object.values(members), overlaps]).toEqual([[[source, invert, extra], [save]], []]);
    expect(view.unplanned).toEqual([]);
  });
});

test("groups are moved, filled, fitted and deleted", async ({ board, page }) => {
  await board.build([...GROUPED, create("ImageInvert", "far", { pos: [1400, 200] })]);
  const { source, invert, save, far } = board.ids;
  const steps = [
    step("set_group", { group: "Make", add: ["far"] }),
    step("set_group", { group: "Make", pos: [0, 900], fit: true, title: "Made" }),
  ];
  await board.roundTrip(steps, async () => {
    expect((await survey(page)).members).toEqual({
      "Made 1": [source, invert, far],
      "Keep 2": [save],
    });
  });
  const doom = [
    step("delete_group", { group: "Make", with_nodes: true }),
    step("delete_group", { group: "Keep" }),
  ];
  await board.roundTrip(doom, async (prompt) => {
    expect([Object.keys(prompt), (await survey(page)).members]).toEqual([[save, far], {}]);
  });
});

test("a group that the person has moved since is left to them", async ({ board, page }) => {
  await board.build(GROUPED);
  const plan = await board.plan([step("set_group", { group: "Keep", pos: [0, 900] })], {
    pace: "step",
  });
  await page.evaluate(() => window.app.rootGraph.groups[1].move(50, 0, true));
  expect(await board.next(plan)).toMatchObject({ state: "failed", error_kind: "stale" });
});

test("unpacking keeps the subgraph node's values and links, and makes room", async ({
  board,
  page,
}) => {
  await board.build([
    ...TEXT_TO_IMAGE.steps,
    step("subgraph", { title: "Core", refs: ["sampler", "positive", "negative"], ref: "core" }),
    set("core", "seed", 77),
    step("group", { title: "Around", refs: ["core"] }),
    step("arrange"),
  ]);
  const kinds = (prompt: object) =>
    Object.values(prompt)
      .map(({ class_type, inputs }) =>
        JSON.stringify([class_type, inputs], (_, it) =>
          it?.length === 2 && typeof it[1] === "number" ? it[1] : it,
        ),
      )
      .sort();
  const before = kinds((await board.state()).prompt);
  await board.roundTrip([step("unpack_subgraph", { ref: "core" })], async (prompt, view) => {
    expect(kinds(prompt)).toEqual(before);
    expect(Object.keys(prompt).join()).not.toContain(":");
    expect(JSON.stringify(view.changes)).not.toContain("#+");
    expect([view.unplanned, (await survey(page)).overlaps]).toEqual([[], []]);
  });
});

test("arranging takes reroute dots along, and leaves a pinned node", async ({ board, page }) => {
  await board.build([...CHAIN, create("ImageInvert", "pinned", { pos: [420, 210] })]);
  await board.edit("pinned", (node) => node.pin());
  await board.edit("save", (node) => node.graph.createReroute([-900, -900], node.getInputLink(0)));
  await board.roundTrip([step("arrange")], async (_, view) => {
    const { dot, pinned, invert, save } = await page.evaluate((ids) => {
      const graph = window.app.rootGraph;
      const at = (ref: string) => [...graph.getNodeById(ids[ref]).pos];
      return {
        dot: [...[...graph.reroutes.values()][0].pos],
        pinned: at("pinned"),
        invert: at("invert"),
        save: at("save"),
      };
    }, board.ids);
    expect(pinned).toEqual([420, 210]);
    expect(invert[0] < dot[0] && dot[0] < save[0]).toBe(true);
    expect([view.unplanned, (await survey(page)).overlaps]).toEqual([[], []]);
  });
});

/** DUDDY_ARRANGE is `all`, or how many of the largest templates to take. It saves a picture of each of those. */
test.describe("templates with their nodes scrambled", () => {
  const { DUDDY_ARRANGE } = process.env;
  test.skip(!DUDDY_ARRANGE || (!REAL_COMFYUI && !existsSync(FULL_CATALOG)), "Needs DUDDY_ARRANGE.");
  test.use({ setup: { catalog: FULL_CATALOG } });

  test("are arranged and undone", async ({ board, comfy, page, tab }, info) => {
    test.setTimeout(0);
    const index: { templates: { name: string }[] }[] = (await comfy.get("/templates/index.json"))
      .json;
    const all = [];
    for (const name of new Set(index.flatMap(({ templates }) => templates.map((it) => it.name))))
      all.push({ name, saved: (await comfy.get(`/templates/${name}.json`)).json });
    all.sort((a, b) => b.saved.nodes.length - a.saved.nodes.length);
    const most = Number(DUDDY_ARRANGE) || undefined;
    await page.route("**/upload/image", (route) => route.fulfill({ json: { name: "scene.png" } }));
    // A 3D node's camera moves in its last digits with each frame that is drawn.
    const round = (_: string, it: unknown) => (typeof it === "number" ? it.toFixed(6) : it);
    const state = async () => JSON.parse(JSON.stringify(await board.state(), round));
    for (const [at, { name, saved }] of all.slice(0, most).entries()) {
      if (at % 80 === 79) await tab.reset().then(() => tab.reload());
      await page.evaluate(loadScrambled, JSON.stringify(saved));
      await board.mcp.ok("duddy_canvas_state");
      const [start, { members }] = [await state(), await survey(page)];
      const plan = await board.build([step("arrange")]);
      expect.soft(await survey(page), name).toEqual({ members, overlaps: [] });
      expect.soft((await state()).prompt, name).toEqual(start.prompt);
      if (most) {
        await page.evaluate(async () => {
          window.app.canvas.pause_rendering = false;
          await window.app.extensionManager.command.execute("Comfy.Canvas.FitView");
          await new Promise((done) => setTimeout(done, 500));
        });
        await page.screenshot({
          path: info.outputPath(`${name}.png`),
          style: ".duddy { display: none }",
        });
      }
      await board.undo(plan);
      expect.soft(await state(), name).toEqual(start);
      for (const frames of [tab.received, tab.sent]) frames.length = 0;
      if (!most) console.log(`${at + 1}. ${name}`);
    }
  });
});

/** Nodes of the same groups trade their centres, so that each group keeps its members. */
async function loadScrambled(text: string): Promise<void> {
  const { app } = window;
  app.canvas.pause_rendering = true;
  const shown = app.extensionManager.workflow.activeWorkflow;
  await app.loadGraphData(JSON.parse(text), true, false, shown, {
    skipAssetScans: true,
    deferWarnings: true,
  });
  for (let frame = 0; frame < 2; frame += 1) await new Promise(requestAnimationFrame);
  const { nodes, groups } = app.rootGraph;
  for (const node of nodes) node.updateArea(app.canvas.ctx);
  const centre = ({ boundingRect: [x, y, width, height] }) => [x + width / 2, y + height / 2];
  const homes = (node) => String(groups.map((group) => group.isPointInside(...centre(node))));
  for (const peers of Object.values(Object.groupBy(nodes, homes)) as (typeof nodes)[]) {
    const centres = peers.map(centre);
    for (const [at, node] of peers.entries()) {
      const [from, to] = [centres[at], centres[(at * 101 + 7) % peers.length]];
      node.pos = [node.pos[0] + to[0] - from[0], node.pos[1] + to[1] - from[1]];
    }
  }
}

// Inputs, workflows in files, and saving and opening.

import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { Board, CHAIN, create, set, step, test } from "./support/board.js";
import { expect, NO_SETTING, REAL_COMFYUI } from "./support/index.js";
import { button, toast } from "./support/plans.js";

test.use({ setup: { env: NO_SETTING, args: ["--max-upload-size", "6"] } });

const own = mkdtempSync(join(tmpdir(), "duddy-agent-"));
test.afterAll(() => rmSync(own, { recursive: true, force: true }));

function ownFile(name: string, content: string | Buffer): string {
  writeFileSync(join(own, name), content);
  return join(own, name);
}

/** One red pixel, and bytes after its end. */
const picture = (more = 0) =>
  Buffer.concat([
    Buffer.from(
      "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC",
      "base64",
    ),
    Buffer.alloc(more),
  ]);

const load = (file: string, ref = "load") => step("load_input", { ref, file });

const tabs = (page: Page) =>
  page.evaluate(() => {
    const { openWorkflows, activeWorkflow } = window.app.extensionManager.workflow;
    return openWorkflows.map(
      (it) =>
        `${it === activeWorkflow ? ">" : ""}${it.isPersisted ? it.filename : "unsaved"}${it.isModified ? "*" : ""}`,
    );
  });

test("the last output becomes the input, and undo removes the copy", async ({
  board,
  comfy,
  mcp,
}) => {
  comfy.write("input/last.png", picture(1));
  // A new node shows the first file, and is small only if that is no picture.
  comfy.write("input/a blank.png");
  comfy.write("output/a/last.png", picture(2));
  await board.build([create("LoadImage", "load"), create("LoadImage", "other")]);
  const { files } = await mcp.ok("duddy_list_files", { kind: "outputs" });
  const copy = join(comfy.base, "input/last (1).png");
  await board.roundTrip([load(files[0].file)], (prompt) => {
    expect(prompt[board.ids.load].inputs.image).toBe("last (1).png");
    expect(readFileSync(copy)).toEqual(picture(2));
  });
  expect(existsSync(copy)).toBe(false);

  // The node grows once its picture has loaded.
  const hasGrown = (id: string) => window.app.rootGraph.getNodeById(id).size[1] > 300;
  await board.roundTrip([load(files[0].file)], () =>
    board.tab.page.waitForFunction(hasGrown, board.ids.load),
  );

  const first = await board.build([load(files[0].file)]);
  // A taller video makes a node grow that had a preview already.
  await board.tab.page.waitForFunction(hasGrown, board.ids.load);
  await board.roundTrip([load("input/last.png")], () =>
    board.tab.page.evaluate((id) => {
      const node = window.app.rootGraph.getNodeById(id);
      node.widgets.at(-1).computeLayoutSize = () => ({ minHeight: 900, minWidth: 1 });
      window.app.canvas.draw(true, true);
    }, board.ids.load),
  );
  const second = await board.build([load(files[0].file, "other")]);
  await board.undo(first);
  expect(existsSync(copy)).toBe(true);
  await board.undo(second);
  expect(existsSync(copy)).toBe(false);
});

test("a file from the agent's machine is shown, and not served before Approve", async ({
  tab,
  comfy,
  stdioMcp,
}, info) => {
  await tab.connected();
  const board = new Board(tab, stdioMcp);
  const file = ownFile("我的 cat.html", picture(5 << 20));
  const proposing = board.plan([create("LoadImage", "load"), load(file)]);
  await expect(toast(tab)).toContainText(file);
  if (REAL_COMFYUI) await expect(toast(tab).locator("img[src^='data:image/']")).toBeVisible();
  await toast(tab).screenshot({ path: info.outputPath("upload.png") });
  const copy = join(comfy.base, "input/我的 cat.png");
  expect(existsSync(copy)).toBe(false);
  await button(tab, "Approve").click();
  const plan = await board.reaches(await proposing, { state: "done" });
  expect(plan.effects).toContain("upload");
  expect(readFileSync(copy).equals(picture(5 << 20))).toBe(true);
  await button(tab, "Undo plan").click();
  await expect.poll(() => existsSync(copy)).toBe(false);
});

test("a bad file or name is a problem with the nearest choices", async ({
  board,
  comfy,
  mcp,
  stdioMcp,
}) => {
  comfy.write("output/sunset.png", picture());
  comfy.write("user/default/workflows/taken.json", '{"nodes": []}');
  ownFile("holiday.png", picture());
  await board.build([create("LoadImage", "load"), ...CHAIN]);
  const cases: [ReturnType<typeof step>, RegExp][] = [
    [load("output/sunsett.png"), /no file.*output\/sunset\.png/],
    [load("output/../output/sunset.png"), /`\.\.`/],
    [load("/??/sunset.png"), /network path/],
    [load("~//sunset.png"), /network path/],
    [load(join(own, "holyday.png")), /no file on your machine.*holiday\.png/],
    [load(ownFile("notes.png", "some text")), /by its content/],
    [load(ownFile("large.png", picture(7 << 20))), /upload limit is 6\.0 MB/],
    [load(ownFile("tune.flac", "fLaC and so on")), /takes a picture, and the file is a sound/],
    [load("output/sunset.png", "invert"), /no widget that loads a file.*Load Image/],
    [step("save_workflow"), /`name` is needed/],
    [step("save_workflow", { name: "../x" }), /`\.\.`/],
    [step("save_workflow", { name: "taken" }), /overwrite/],
  ];
  const problems = async (steps: object[], by = stdioMcp) =>
    (await by.ok("duddy_precheck_plan", { steps })).problems.map(
      (it) => `${it.message} ${it.hint}`,
    );
  expect(await problems(cases.map(([it]) => it))).toEqual(
    cases.map(([, it]) => expect.stringMatching(it)),
  );
  const later = [set("x", "y", 1), load("output/sunset.png")];
  expect(await problems([step("open_workflow", { name: "takn" }), ...later])).toEqual([
    expect.stringMatching(/no saved workflow.*`taken`/),
  ]);
  expect(await problems([load(ownFile("unsent.png", picture()))], mcp)).toEqual([
    expect.stringContaining("was not sent"),
  ]);
  const { text } = await mcp.call("duddy_import_workflow", { file: "output/sunset.png" });
  expect(text).toContain("holds no workflow");
});

test("saving is undone, and replacing a file waits", async ({ board, comfy, page, tab }) => {
  const file = join(comfy.base, "user/default/workflows/people/portrait.json");
  await board.build(CHAIN);
  const saving = [set("source", "width", 128), step("save_workflow", { name: "people/portrait" })];
  await board.roundTrip(saving, async () => {
    expect(await tabs(page)).toEqual([">portrait"]);
    expect(JSON.parse(readFileSync(file, "utf8")).nodes[0].widgets_values[0]).toBe(128);
  });
  expect([existsSync(file), await tabs(page)]).toEqual([false, [">unsaved*"]]);

  await board.build(saving);
  const first = readFileSync(file, "utf8");
  const replacing = board.plan([set("source", "width", 256), step("save_workflow")]);
  await expect(toast(tab)).toContainText("Replaces a saved workflow");
  await button(tab, "Approve").click();
  await board.reaches(await replacing, { state: "done" });
  expect(readFileSync(file, "utf8")).not.toBe(first);
  await button(tab, "Undo plan").click();
  await board.reaches(await replacing, { state: "rolled_back" });
  expect([readFileSync(file, "utf8"), await tabs(page)]).toEqual([first, [">portrait"]]);

  const copying = await board.build([step("save_workflow", { name: "second" })]);
  expect([readFileSync(file, "utf8"), await tabs(page)]).toEqual([first, [">second"]]);
  await board.undo(copying);
  expect(await tabs(page)).toEqual([">portrait"]);
});

test("a saved workflow is read, imported and opened, and unsaved work stays", async ({
  board,
  comfy,
  mcp,
  page,
}) => {
  await board.build(CHAIN);
  const saved = await page.evaluate(() => window.app.rootGraph.serialize());
  comfy.write(
    "user/default/workflows/chain.json",
    JSON.stringify({ ...saved, id: crypto.randomUUID() }),
  );
  await board.build([set("source", "width", 512)]);
  const { source } = board.ids;
  const start = await board.state();
  const read = await mcp.call("duddy_canvas_state", { saved: "chain", node_ids: [source] });
  expect(read.text).toContain('"width":64');
  expect([await board.state(), await tabs(page)]).toEqual([start, [">unsaved*"]]);

  const opening = (widget: string) => [
    step("open_workflow", { name: "chain" }),
    step("set_widget", { node_id: source, widget, value: 96 }),
  ];
  const plan = await board.build(opening("height"));
  expect(await tabs(page)).toEqual(["unsaved*", ">chain*"]);
  expect(await board.inputs(source)).toMatchObject({ width: 64, height: 96 });

  await board.build([step("open_workflow"), create("ImageInvert", "only")]);
  expect(await board.nodeCount()).toBe(1);
  const imported = await mcp.ok("duddy_import_workflow", {
    file: "workflows/chain.json",
    pace: "instant",
  });
  expect([imported.state, await board.nodeCount()]).toEqual(["done", 4]);

  comfy.write("user/default/workflows/cut.json");
  const cut = await mcp.call("duddy_import_workflow", { file: "workflows/cut.json" });
  expect(cut.text).toContain("is empty");

  await board.build(opening("width"));
  expect(await board.inputs(source)).toMatchObject({ width: 96, height: 96 });
  await board.undo(plan);
  expect(await board.inputs(source)).toMatchObject({ width: 96, height: 64 });
});

test("the workflow is read from each format that ComfyUI saves", async ({
  board,
  comfy,
  mcp,
  stdioMcp,
  tab,
}, info) => {
  test.skip(!REAL_COMFYUI, "The sandbox runs nothing.");
  test.slow();
  const savers = ["SaveAnimatedPNG", "SaveAnimatedWEBP", "SaveWEBM", "CreateVideo"];
  const link = (from_ref: string, to_ref: string) => step("connect", { from_ref, to_ref });
  await board.build([
    ...CHAIN,
    set("source", "batch_size", 4),
    step("set_node", { ref: "source", title: "源 é" }),
    ...savers.flatMap((type) => [create(type, type), link("invert", type)]),
    create("SaveVideo", "video"),
    link("CreateVideo", "video"),
  ]);
  const run = await board.build([step("execute")]);
  const status = await mcp.call("duddy_run_status", {
    plan_id: run.plan_id,
    wait_s: 45,
    images: true,
  });
  await info.attach("status", { body: status.text });
  const { files } = await mcp.ok("duddy_list_files", { kind: "outputs", q: "ComfyUI_" });
  const endings = new Set(files.map(({ file }) => file.split(".").at(-1)));
  expect([...endings].sort()).toEqual(["mp4", "png", "webm", "webp"]);
  for (const { file } of files) {
    await board.build([step("open_workflow")]);
    const plan = await mcp.ok("duddy_import_workflow", { file, pace: "instant" });
    expect([file, plan.state, await board.nodeCount()]).toEqual([file, "done", 8]);
    expect((await mcp.call("duddy_canvas_state", { query: "源" })).text).toContain("源 é");
  }
  const video = files.find(({ file }) => file.endsWith(".mp4")).file;
  const frames = await mcp.call("duddy_run_status", { file: video });
  expect(frames.content.at(-1)?.type).toBe("image");
  const proposing = stdioMcp.ok("duddy_import_workflow", {
    file: ownFile("clip", readFileSync(join(comfy.base, video))),
  });
  await expect(toast(tab).locator("img[src^='data:image/']")).toBeVisible();
  await button(tab, "Reject").click();
  expect((await proposing).effects).toContain("upload");
});

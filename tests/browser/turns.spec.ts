// biome-ignore-all lint/suspicious/noExplicitAny: tests assert the shape
/** Plans that go on after a restart or a reload of the page, and a page that follows ComfyUI's types. */
import { type Board, connect, create, set, step, test } from "./support/board.js";
import { expect, REAL_COMFYUI } from "./support/index.js";
import { button, toast } from "./support/plans.js";
import { tint, tinted, write } from "./support/tint.js";

const WEB = 'WEB_DIRECTORY = "web"\n';
const script = (name: string, body: string) => `import { app } from "../../scripts/app.js";
app.registerExtension({ name: "${name}", nodeCreated(node) {
  if (node.comfyClass === "${name}") ${body};
} });
`;

test.use({
  setup: {
    // So that only Duddy can bring unsaved work through a reload.
    settings: { "Comfy.Workflow.Persist": false },
    files: {
      "custom_nodes/tint/__init__.py": tint("Tint") + WEB,
      "custom_nodes/tint/web/main.js": "",
      "custom_nodes/lossy/__init__.py": tint("Lossy"),
    },
  },
});
test.describe.configure({ timeout: REAL_COMFYUI ? 400_000 : 150_000 });

/** Calls fail while ComfyUI is down. */
async function outlasts(
  board: Board,
  plan: { plan_id: string },
  expected: Record<string, unknown>,
) {
  await expect(async () => {
    const view = await board.status(plan);
    expect(view, view.error).toMatchObject(expected);
  }).toPass({ timeout: REAL_COMFYUI ? 200_000 : 60_000, intervals: [250] });
  return board.status(plan);
}

test("one Approve changes a node's shape, restarts, and uses the new shape", async ({
  board,
  tab,
  mcp,
  stdioMcp,
}) => {
  await board.build([...tinted("Tint"), create("Tint", "other", { widgets: { blue: 0.5 } })]);
  const before = await board.state();
  const shape = { widgets: ["red", "green", "blue"], outputs: ["first", "tinted"] };
  const plan = await board.plan([
    write("tint/__init__.py", tint("Tint", shape) + WEB),
    create("ImageInvert", "early"),
    step("restart"),
    step("update_node", { ref: "tint" }),
    set("tint", "green", 0.75),
    create("Tint", "new", { widgets: { green: 0.5 } }),
    connect("early", "new"),
  ]);
  await button(tab, "Approve").click();
  await expect(toast(tab)).toContainText("Restarting ComfyUI");
  await expect
    .poll(
      async () =>
        (await stdioMcp.ok("duddy_plan_status", { plan_id: plan.plan_id, wait_s: 45 })).state,
      { timeout: 200_000 },
    )
    .toBe("done");
  expect(await board.status(plan)).toMatchObject({ unplanned: [], on_canvas: "all" });
  expect(await board.inputs("tint")).toEqual({
    image: board.from("source"),
    red: 1,
    green: 0.75,
    blue: 0.25,
  });
  expect(await board.inputs("preview")).toEqual({ images: [board.ids.tint, 1] });
  expect(await board.inputs("new")).toMatchObject({ image: board.from("early"), green: 0.5 });
  expect((await mcp.ok("duddy_canvas_state")).outdated).toEqual([board.ids.other]);

  expect((await board.undo(plan)).kept).toEqual([]);
  expect((await board.state()).prompt).toEqual(before.prompt);
  expect((await mcp.ok("duddy_canvas_state")).outdated).toHaveLength(2);

  // Ctrl+Z loads every node from its saved form, in which values and outputs go by position.
  await board.build([create("ImageInvert", "spare")]);
  await board.ctrlZ();
  expect(await board.inputs("other")).toEqual({ red: 1, green: 1, blue: 0.5 });
  expect(await board.inputs("preview")).toEqual({ images: [board.ids.tint, 1] });
});

test("a plan asks again when the restart makes it lose what was not shown", async ({
  board,
  tab,
  comfy,
}, info) => {
  await board.build(tinted("Lossy"));
  const plan = await board.plan([
    write("lossy/__init__.py", tint("Lossy", { widgets: ["red"] })),
    step("restart"),
    step("update_node", { ref: "tint" }),
  ]);
  await button(tab, "Approve").click();
  await outlasts(board, plan, { state: "proposed", cursor: 2 });
  await comfy.killServer();
  await expect(toast(tab)).toContainText(
    /more than you were shown.*no place for `blue` \(0\.25\)/s,
  );
  await expect(toast(tab)).not.toContainText("Restarts ComfyUI");
  await tab.page.screenshot({ path: info.outputPath("asks-again.png") });
  expect(await board.inputs("tint")).toMatchObject({ blue: 0.25 });
  await button(tab, "Approve").click();
  await board.reaches(plan, { state: "done" });
  expect(await board.inputs("tint")).toEqual({ image: board.from("source"), red: 1 });
  expect((await board.undo(plan)).kept).toEqual([]);
  expect(await board.inputs("tint")).toMatchObject({ blue: 0.25 });
});

test("a new pack's scripts arrive with its restart, and all unsaved work stays", async ({
  board,
  tab,
  mcp,
}) => {
  const { page } = tab;
  await board.build([create("EmptyImage", "behind", { widgets: { width: 72 } })]);
  await page.evaluate(() => window.app.extensionManager.command.execute("Comfy.NewBlankWorkflow"));
  await mcp.ok("duddy_canvas_state");
  const earlier = await board.build([create("EmptyImage", "source", { widgets: { width: 80 } })]);
  await page.evaluate(() => {
    const saved = window.app.rootGraph.serialize();
    saved.nodes.push({
      id: 90,
      type: "Fresh",
      pos: [9, 9],
      size: [200, 90],
      widgets_values: [0.5, 0.25],
    });
    return window.app.loadGraphData(
      saved,
      false,
      false,
      window.app.extensionManager.workflow.activeWorkflow,
    );
  });
  await page.keyboard.press("Escape");
  const tabs = () =>
    page.evaluate(() =>
      window.app.extensionManager.workflow.openWorkflows.map((it: any) => [
        it.path,
        it.activeState.nodes[0].widgets_values[0],
      ]),
    );
  const open = await tabs();
  const plan = await board.plan([
    write("fresh/__init__.py", tint("Fresh") + WEB),
    write("fresh/web/main.js", script("Fresh", 'node.properties.badge = "here"')),
    step("restart"),
    create("Fresh", "fresh", { widgets: { blue: 0.75 } }),
    connect("source", "fresh"),
  ]);
  await button(tab, "Approve").click();
  expect((await outlasts(board, plan, { state: "done" })).warnings).toEqual([]);
  expect(await tabs()).toEqual(open);
  expect(await board.inputs("fresh")).toEqual({ image: board.from("source"), red: 1, blue: 0.75 });
  expect(await board.inputs("90")).toEqual({ red: 0.5, blue: 0.25 });
  const { nodes } = await mcp.ok("duddy_canvas_state", { node_ids: [board.ids.fresh] });
  expect(nodes[0].properties).toMatchObject({ badge: "here" });
  expect(await board.status(earlier)).toMatchObject({ can_undo: true });
});

test("a page script's errors come with file and line, as warnings on the plan that met them", async ({
  board,
  tab,
  mcp,
}) => {
  await board.build([create("EmptyImage", "source")]);
  const plan = await board.plan([
    write("tint/web/typo.js", "// A badge.\nconst a = (;\n"),
    write(
      "tint/web/main.js",
      script("Tint", 'throw new Error("no sk-proj-abcdefghijklmnopqrstuvwxyz0123456789")'),
    ),
    step("reload_page"),
    create("Tint", "tint"),
    connect("source", "tint"),
  ]);
  await button(tab, "Approve").click();
  const { warnings } = await outlasts(board, plan, { state: "done" });
  const told = (text: string) => expect.stringContaining(text);
  const [typo, thrown] = [
    "tint/web/typo.js:2: SyntaxError",
    "tint/web/main.js:3: Error: no <redacted>",
  ];
  expect(warnings).toContainEqual(expect.objectContaining({ step: 2, message: told(typo) }));
  expect(warnings).toContainEqual(expect.objectContaining({ step: 3, message: told(thrown) }));
  const { lines } = await mcp.ok("duddy_get_logs", { source: "page", contains: "tint/web" });
  expect(lines.map((it: any) => it.text)).toEqual(
    expect.arrayContaining([told(typo), told(thrown)]),
  );
  expect((await mcp.call("duddy_get_logs", { source: "server" })).text).not.toContain("typo.js:2");
  await tab.page.evaluate(() =>
    window.app.extensionManager.command.execute("Workspace.ToggleSidebarTab.duddy"),
  );
  await expect(tab.page.getByRole("log")).toContainText(typo);
});

test("a restart that leaves a pack unloaded says so, with the traceback", async ({
  board,
  tab,
  mcp,
  stdioMcp,
}) => {
  const plan = await board.plan([write("broken/__init__.py", "import torch(\n"), step("restart")]);
  await button(tab, "Approve").click();
  await stdioMcp.ok("duddy_plan_status", { plan_id: plan.plan_id, wait_s: 45 });
  await expect
    .poll(() => stdioMcp.ok("duddy_ping", { wait_s: 45 }), { timeout: 200_000 })
    .toMatchObject({
      connected: true,
      unloaded_packs: [
        { pack: "broken", traceback: expect.stringMatching(/line 1.*SyntaxError/s) },
      ],
    });
  const { warnings } = await mcp.ok("duddy_plan_status", { plan_id: plan.plan_id });
  expect(warnings).toMatchObject([
    { message: expect.stringContaining("broken did not load: SyntaxError") },
  ]);
});

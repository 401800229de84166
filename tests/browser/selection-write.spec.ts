/** Writing into the selection, at once or behind the gate. */
import { approveUnseen } from "./reviewing.js";
import { expect, LORA, test } from "./support/index.js";
import { button, ended, step, toast } from "./support/plans.js";
import {
  choose,
  counts,
  EMPTY_SPOT,
  land,
  nodeIn,
  place,
  prompt,
  refusal,
  setting,
  shows,
  textArea,
  textOf,
  titleBar,
  widgetIn,
  write,
} from "./support/selection.js";

test("each refusal has its wording, and writes nothing", async ({ tab, page, mcp, comfy }) => {
  const [first, second, sampler] = await place(tab, prompt("one"), prompt("two"), ["KSampler"]);
  const before = await tab.snapshot();
  const bothRefuse = async (envelope: object, widget: string, phrase: string) => {
    expect((await refusal(write(mcp, envelope, "x", { widget }))).error).toBe(phrase);
    const read = await comfy.get(`/ai-assistant/widget-text?widget=${widget}`);
    expect(read).toMatchObject({ status: 404, json: { error: phrase, hint: expect.any(String) } });
  };
  await bothRefuse(await counts(mcp, 0), "text", "no node selected");
  const onSampler = await choose(tab, mcp, sampler);
  await bothRefuse(onSampler, "text", "unknown widget");
  await bothRefuse(onSampler, "steps", "widget is not text-like");
  await bothRefuse(onSampler, "sampler_name", "widget is not text-like");

  const read = await choose(tab, mcp, first);
  const invalid = [
    { expected_revision: undefined },
    { expected_page: undefined },
    { expected_revision: -1 },
    { extra: 1 },
    ...[5, "x".repeat(8193), "<truncated>", "<redacted>", "<unsupported>"].map((text) => ({
      text,
    })),
  ];
  for (const more of invalid) {
    expect((await refusal(write(mcp, read, "x", more))).error).toMatch(/^invalid params/);
  }
  expect((await comfy.get("/ai-assistant/widget-text?widget=text&limit=0")).status).toBe(400);
  const gone = mcp.call("get_widget_text", { widget: "text", node_id: 99 });
  expect((await refusal(gone)).error).toBe("unknown node");

  const clickedSince = await choose(tab, mcp, second);
  const { revision } = clickedSince.snapshot;
  expect(await refusal(write(mcp, read, "x"))).toMatchObject({
    error: "revision mismatch",
    current_revision: revision,
  });
  expect(await refusal(write(mcp, clickedSince, "x", { expected_page: "other" }))).toMatchObject({
    error: "active page changed",
    current_revision: revision,
  });
  await page.evaluate(() => window.app.canvas.selectItems());
  await bothRefuse(await counts(mcp, 3), "text", "multiple nodes selected");
  expect((await tab.snapshot()).prompt).toEqual(before.prompt);
});

test("a write is as quiet as a hand edit, and Undo or Ctrl+Z takes it back", async ({
  tab,
  page,
  mcp,
}) => {
  const [id] = await place(tab, prompt("a cat"));
  const read = await choose(tab, mcp, id);
  const workflow = await page.evaluateHandle(() => window.app.extensionManager.workflow);
  await workflow.evaluate(({ activeWorkflow }) => {
    activeWorkflow.changeTracker.reset();
    activeWorkflow.isModified = false;
  });
  const { json } = await write(mcp, read, "a dog");
  const revision = read.snapshot.revision + 1;
  expect(json).toEqual({
    status: "applied",
    revision,
    widget: "text",
    plan_id: expect.any(String),
  });
  expect(await textOf(tab, id)).toBe("a dog");
  expect(await workflow.evaluate(({ activeWorkflow }) => activeWorkflow.isModified)).toBe(true);
  await expect(toast(tab).locator("ins:visible")).toHaveCount(0);
  await button(tab, "Undo plan").click();
  const undone = await shows(mcp, "text", "a cat");

  const { json: second } = await write(mcp, undone, "a fox");
  const chained = await write(mcp, undone, "an owl", { expected_revision: second.revision });
  expect(chained.json.status).toBe("applied");
  await page.mouse.click(...EMPTY_SPOT);
  await page.keyboard.press("Control+z");
  await expect.poll(() => textOf(tab, id)).toBe("a fox");
});

test("a long prompt is read whole and written back unchanged", async ({ tab, mcp, comfy }) => {
  const characters = [...'一只猫 🐈‍⬛ "on" a\\mat 👍🏽\n'.repeat(300)].slice(0, 5000);
  const long = characters.join("");
  const [source, target] = await place(tab, prompt(long), prompt(""));
  const read = await choose(tab, mcp, source);
  expect(widgetIn(read, "text")).toMatchObject({ value: "<truncated>", length: 5000 });
  const whole = await mcp.ok("get_widget_text", { widget: "text" });
  expect(whole).toEqual({
    widget: "text",
    text: long,
    offset: 0,
    limit: 32_768,
    total_chars: 5000,
    length: 5000,
    truncated: false,
    redacted: false,
    revision: read.snapshot.revision,
  });
  const { json: part } = await comfy.get("/ai-assistant/widget-text?widget=text&offset=4&limit=9");
  expect(part).toMatchObject({ text: characters.slice(4, 13).join(""), truncated: true });
  await land(mcp, read, whole.text);
  expect(await textOf(tab, source)).toBe(long);

  // The snapshot looks the same after this keystroke.
  await textArea(tab).press("!");
  expect((await refusal(write(mcp, read, whole.text))).error).toBe("revision mismatch");

  await land(mcp, await choose(tab, mcp, target), long);
  expect(await textOf(tab, target)).toBe(long);
});

test("`applied` is never answered for a write that did not happen", async ({ tab, page, mcp }) => {
  const [id, throwing] = await place(tab, prompt("a cat"), ["TestThrows"]);
  await choose(tab, mcp, id);
  for (const ask of ["read_canvas", "apply"]) {
    const read = await mcp.ok("get_selection");
    // The person's keystroke lands in the very task in which this request arrives.
    await page.evaluate(
      ([ask, id]) => {
        const { parse } = JSON;
        JSON.parse = (text, reviver) => {
          if (String(text).includes(`"ask":"${ask}"`)) {
            JSON.parse = parse;
            window.app.rootGraph.getNodeById(id).widgets[0].value = `typed at ${ask}`;
          }
          return parse(text, reviver);
        };
      },
      [ask, id],
    );
    expect(await refusal(write(mcp, read, "a dog"))).toMatchObject({
      error: "revision mismatch",
      current_revision: read.snapshot.revision + 1,
    });
    expect(await textOf(tab, id)).toBe(`typed at ${ask}`);
  }

  await page.mouse.move(...(await titleBar(tab, id)));
  await page.mouse.down();
  const { json: held } = await write(mcp, await mcp.ok("get_selection"), "a dog");
  expect(held.status).toBe("queued");
  expect(await textOf(tab, id)).toBe("typed at apply");
  await page.mouse.up();
  expect((await ended(mcp, held)).state).toBe("done");
  expect(await textOf(tab, id)).toBe("a dog");

  const broken = await refusal(write(mcp, await choose(tab, mcp, throwing), "boom"));
  expect(broken).toMatchObject({ kind: "step_failed", error: expect.stringContaining("boom") });
  expect(await textOf(tab, throwing)).toBe("calm");
});

test("one plan adds a LoRA after the selected loader", async ({ tab, page, mcp }) => {
  const [, loader] = await place(
    tab,
    ["CheckpointLoaderSimple"],
    ["CheckpointLoaderSimple"],
    ["KSampler"],
  );
  await page.evaluate(() => {
    const [, loader, sampler] = window.app.rootGraph.nodes;
    loader.connect(0, sampler, "model");
  });
  await choose(tab, mcp, loader);
  const steps = [
    step("get_selection", { ref: "loader" }),
    step("create_node", { type: "LoraLoader", ref: "lora", widgets: { lora_name: LORA } }),
    step("splice", { ref: "lora", after: "loader" }),
  ];
  const plan = await mcp.ok("duddy_plan_workflow", { title: "LoRA", pace: "instant", steps });
  expect(plan.state).toBe("done");
  expect(nodeIn(await mcp.ok("get_selection")).outputs[0].links).toMatchObject([
    { origin_id: loader, target_id: plan.refs.lora },
  ]);
});

test.describe("when plans wait for approval", () => {
  test.beforeEach(({ tab }) => setting(tab, "Duddy.Plans.AskFirst", true));
  test.afterEach(({ tab }) => setting(tab, "Duddy.Plans.AskFirst", false));

  test("a write waits behind a diff of its words", async ({ tab, page, mcp }) => {
    const [id, other] = await place(tab, prompt("a black cat on a mat"), prompt("other"));
    const { json } = await write(mcp, await choose(tab, mcp, id), "a white cat on a mat");
    expect(json).toMatchObject({ status: "proposed", widget: "text" });
    await expect(toast(tab).locator("del")).toHaveText("black");
    await expect(toast(tab).locator("ins")).toHaveText("white");
    expect(await textOf(tab, id)).toBe("a black cat on a mat");

    // What was shown is what is applied, whatever is selected by then.
    await choose(tab, mcp, other);
    await button(tab, "Approve").click();
    expect((await ended(mcp, json)).state).toBe("done");
    expect(await textOf(tab, id)).toBe("a white cat on a mat");
    expect(await textOf(tab, other)).toBe("other");
    await page.keyboard.press("Control+z");
    await expect.poll(() => textOf(tab, id)).toBe("a black cat on a mat");
  });

  test("what the person types while a write waits survives", async ({ tab, mcp }) => {
    const [id] = await place(tab, prompt("a cat"));
    const { json } = await write(mcp, await choose(tab, mcp, id), "a dog");
    await textArea(tab).fill("my own words");
    await expect(toast(tab).locator("del")).toContainText(["my"]);
    await expect(button(tab, "Approve")).toBeDisabled();
    await approveUnseen(tab, json);
    expect(await ended(mcp, json)).toMatchObject({ state: "failed", error_kind: "stale" });
    expect(await textOf(tab, id)).toBe("my own words");
  });
});

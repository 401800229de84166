/**
 * Every node type of the installed packs is created, linked, changed, copied and deleted, and each of
 * those is undone. With `DUDDY_REAL_PACKS` it takes those packs too; `DUDDY_TYPES` is a pattern to
 * choose by.
 */
import { isDeepStrictEqual } from "node:util";
import { type Board, create, remove, type Step, set, step, test } from "./support/board.js";
import { liveNodes } from "./support/graphs.js";
import { expect } from "./support/index.js";
import { REAL_HABITS } from "./support/packs.js";
import { normalise } from "./support/snapshot.js";

/** Their scripts refuse a step on purpose. */
const REFUSING = ["TestDropsLink", "TestStubborn", "TestThrows"];
/** The frontend keeps something of every node that it has made, and slows down. */
const PER_PAGE = 120;
const CHOSEN = new RegExp(process.env.DUDDY_TYPES ?? "");

test.use({ setup: REAL_HABITS.lacking ? {} : REAL_HABITS.setup });

test("every type of a pack comes back exactly", async ({ board, tab }) => {
  const all: string[] = await tab.page.evaluate(() => {
    const isStock = /^(Note|MarkdownNote|Reroute|PrimitiveNode)$/;
    return Object.entries<{ nodeData?: { python_module: string } }>(
      window.LiteGraph.registered_node_types,
    )
      .filter(
        ([name, { nodeData }]) =>
          nodeData?.python_module.startsWith("custom_nodes") ?? !isStock.test(name),
      )
      .map(([name]) => name);
  });
  const types = all.filter((type) => CHOSEN.test(type) && !REFUSING.includes(type));
  test.setTimeout(120_000 + types.length * 20_000);
  const failures: string[] = [];
  for (const [index, type] of types.entries()) {
    if (index % PER_PAGE === PER_PAGE - 1) await tab.reset().then(() => tab.reload());
    // Without a GPU, drawing after each edit would take most of the time.
    await tab.page.evaluate(() => {
      window.app.canvas.pause_rendering = true;
      for (const node of [...window.app.rootGraph.nodes]) node.graph.remove(node);
    });
    for (const frames of [tab.received, tab.sent]) frames.length = 0;
    const fault = await check(board, type).catch((error) => String(error.message));
    if (!fault) continue;
    failures.push(type);
    console.log(`${type}: ${fault.slice(0, 600)}`);
  }
  await tab.page.evaluate("app.canvas.pause_rendering = false");
  console.log(`${types.length - failures.length} of ${types.length} types come back exactly.`);
  expect(types.length).toBeGreaterThan(0);
  expect(failures).toEqual([]);
});

/** Gives what went wrong, if anything. */
async function check(board: Board, type: string): Promise<string | undefined> {
  const stages: [string, () => Promise<Step[]> | Step[]][] = [
    ["create", () => [create(type, "it", { pos: [500, 200] })]],
    ["link", () => links(board)],
    ["change", () => change(board)],
    ["copy", () => [step("create_node", { copy_of: "it", pos: [500, 600] })]],
    ["delete", () => [remove("it")]],
  ];
  for (const [name, stepsOf] of stages) {
    const steps = await stepsOf();
    if (steps.length === 0) continue;
    const start = await stateOf(board);
    const plan = await board.plan(steps);
    if (plan.state !== "done") return `${name} failed: ${plan.error}`;
    if (name === "copy") await board.tab.page.evaluate(() => window.app.canvas.draw(true, true));
    const { kept } = await board.undo(plan);
    if (kept.length > 0) return `the undo of ${name} kept ${JSON.stringify(kept)}`;
    const difference = differenceOf(start, await stateOf(board));
    if (difference) return `the undo of ${name} left ${difference}`;
    if (name !== "copy" && name !== "delete") await board.build(steps);
  }
  return undefined;
}

/** Some scripts draw a number for each prompt, and some give none until they are set up. */
async function stateOf({ tab }: Board) {
  const text = await tab.page.evaluate(async () => {
    const { random } = Math;
    Math.random = () => 0.5;
    const { output } = await window.app.graphToPrompt().catch(() => ({ output: {} }));
    Math.random = random;
    return JSON.stringify({ graph: window.app.rootGraph.serialize(), prompt: output });
  });
  return normalise(JSON.parse(text));
}

/** From a node that gives any type into its first socket, and from its first output to one that takes any. */
async function links(board: Board): Promise<Step[]> {
  const node = (await liveNodes(board.tab)).find(({ id }) => id === board.ids.it);
  const socket = Object.entries(node?.inputs ?? {}).find(
    ([name]) => !(name in (node?.widgets ?? {})),
  );
  const source = socket && { from_ref: "source", to_ref: "it", to_slot: socket[0], from_slot: 0 };
  const sourceType = /^(\*|IMAGE)$/.test(socket?.[1].type ?? "") ? "EmptyImage" : "TestAnything";
  const target = node?.outputs[0] && { from_ref: "it", from_slot: 0, to_ref: "target", to_slot: 0 };
  await board.build([
    create(sourceType, "source", { pos: [100, 200] }),
    create("TestAnything", "target", { pos: [1000, 200] }),
  ]);
  const steps = [source, target].flatMap((args) => (args ? [step("connect", args)] : []));
  const works = async (links: Step[]) => {
    const plan = await board.plan(links).catch(() => undefined);
    if (plan?.state === "done") await board.undo(plan);
    return plan?.state === "done";
  };
  // Some nodes take only their own kind, and refuse others by script.
  if (await works(steps)) return steps;
  for (const link of steps) if (await works([link])) return [link];
  if (steps.length > 0) console.log(`${node?.type} takes no link from the test's nodes.`);
  return [];
}

/** Another value for the first widget that can have one, a choice if there is any. */
async function change(board: Board): Promise<Step[]> {
  const choices: [string, unknown][] = await board.tab.page.evaluate((id) => {
    const node = window.app.rootGraph.getNodeById(id);
    const other = ({ value, options }) => {
      const { values, max = Infinity, step2 = 1 } = options ?? {};
      const listed = typeof values === "function" ? values() : values;
      if (Array.isArray(listed)) return listed.find((it) => it !== value);
      if (typeof value === "number") return value + (value + step2 > max ? -step2 : step2);
      return typeof value === "boolean"
        ? !value
        : typeof value === "string" && !/^[[{]/.test(value)
          ? `${value}1`
          : undefined;
    };
    const widgets = (node.widgets ?? []).filter(
      ({ type, disabled }) => type !== "button" && !disabled,
    );
    widgets.sort((a, b) => Number(b.type === "combo") - Number(a.type === "combo"));
    return widgets
      .map((widget) => [widget.name, other(widget)])
      .filter(([, value]) => value !== undefined);
  }, board.ids.it);
  for (const [widget, value] of choices) {
    const steps = [set("it", widget, value)];
    if ((await board.mcp.ok("duddy_precheck_plan", { steps })).passed) return steps;
  }
  return [step("set_node", { ref: "it", title: "Changed" })];
}

function differenceOf(a: unknown, b: unknown, path = ""): string | undefined {
  if (isDeepStrictEqual(a, b)) return undefined;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) {
    return `${path}: ${JSON.stringify(b)?.slice(0, 150)}, not ${JSON.stringify(a)?.slice(0, 150)}`;
  }
  const names = new Set([...Object.keys(a), ...Object.keys(b)]);
  return [...names]
    .flatMap((name) => differenceOf(a[name], b[name], `${path}/${name}`) ?? [])
    .join("; ");
}

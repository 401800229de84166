/**
 * Random plans on random graphs: what precheck passes, the page applies as predicted, and undo
 * takes back. Even seeds add the test pack's scripted nodes, and every third begins by building. Two
 * seeds of ten wait, and random parts are left out, corrected, and undone first.
 * `SEEDS=100-300` tries other seeds. Each seed's graph and plan are in the output folder.
 */
import { writeFileSync } from "node:fs";
import { buttonOf, setSetting, toastOf } from "./reviewing.js";
import { dice as plainDice } from "./support/dice.js";
import { apply, create, type LiveNode, liveNodes, shownChanges, undo } from "./support/graphs.js";
import { type Comfy, expect, LORA, type Mcp, type Tab, test } from "./support/index.js";
import { ended, step } from "./support/plans.js";

const SEEDS = process.env.SEEDS ?? (process.env.DUDDY_THOROUGH ? "1-120" : "1-6");
const [FIRST = 1, LAST = FIRST] = SEEDS.split("-").map(Number);

const PICTURES = [
  "LoadImage",
  "EmptyImage",
  "ImageInvert",
  "BatchImagesNode",
  "ResizeImageMaskNode",
];
const SAMPLING = [
  "CheckpointLoaderSimple",
  "LoraLoader",
  "CLIPTextEncode",
  "KSampler",
  "VAEDecode",
];
const TYPES = [...PICTURES, ...PICTURES, ...SAMPLING, "Reroute", "PrimitiveNode", "Note"];
const SCRIPTED = [
  ...[
    "EmptyImage",
    "EmptyImage",
    "ImageInvert",
    "BatchImagesNode",
    "Reroute",
    "TestSend",
    "TestSend",
  ],
  ...[
    "TestReceive",
    "TestRows",
    "TestStack",
    "TestGrows",
    "TestSorts",
    "TestFormats",
    "TestKeeps",
    "TestMeddles",
  ],
];
const ROW = { on: true, lora: LORA, strength: 1 };
const SCRIPTED_VALUES: Values = [
  ["channel", "pic", "mask"],
  ["lora_1", ROW, { ...ROW, on: false }],
  ["count", 1, 3],
  ["format", "gif", "mp4", "webm"],
  ["crf", 10, 40],
  ["level", 1, 2],
  ["act", "retitle", "mute later"],
];
type Values = [string, ...unknown[]][];
const VALUES: Values = [
  ["resize_type", "scale width", "match size", "scale by multiplier", "scale dimensions"],
  ["width", 64, 640],
  ["text", "", "a fox"],
  ["seed", 0, 12345],
  ["value", 3, 64],
  ["sampler_name", "heun", "ddim"],
];
/** Warnings about the finished graph, which cast no doubt on the steps. */
const ADVICE =
  /left without a link|next run changes|lose its source|also holds|^Nothing that feeds/;

function dice(seed: number) {
  const isScripted = seed % 2 === 0;
  const buildsFirst = seed % 3 === 0;
  return { ...plainDice(seed), isScripted, buildsFirst, kinds: isScripted ? SCRIPTED : TYPES };
}
type Dice = ReturnType<typeof dice>;

/** Builds a graph as a person would, without Duddy. */
async function scatter(tab: Tab, { below, pick, some, kinds }: Dice): Promise<void> {
  const types = some(10, () => pick(kinds.filter((type) => type !== "PrimitiveNode")));
  const wires = some(70, () => [below(10), below(10), below(3), below(4)] as const);
  const folded = below(3) ? [] : [below(10), below(10)];
  await tab.page.evaluate(
    async ({ types, wires, folded }) => {
      const graph = window.app.rootGraph;
      const nodes = types.map((type, index) => {
        const node = window.LiteGraph.createNode(type);
        node.pos = [450 * (index % 4), 350 * Math.floor(index / 4)];
        return graph.add(node);
      });
      const frames = async () => {
        for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
      };
      await frames();
      for (const [a, b, output, slot] of wires.filter(([a, b]) => a < b)) {
        const inputs = nodes[b].inputs.filter(
          ({ type }: { type: string }) => !/^COMFY_|UPLOAD/.test(type),
        );
        const input = inputs[slot];
        if (input && input.link == null && nodes[a].outputs[output]) {
          nodes[a].connect(output, nodes[b], nodes[b].inputs.indexOf(input));
        }
      }
      await frames();
      if (folded.length) graph.convertToSubgraph(new Set(folded.map((index) => nodes[index])));
      await frames();
    },
    { types, wires, folded },
  );
}

function randomSteps(nodes: LiveNode[], random: Dice): object[] {
  const { below, pick, some, isScripted } = random;
  const names = nodes.map(({ id, parent }) => (parent ? `${parent}:${id}` : id));
  const node = (prefix = "") => {
    const name = pick(names);
    return { [prefix + (/^\d/.test(name) ? "node_id" : "ref")]: name };
  };
  const made = (index: number) => names[names.push(`n${index}`) - 1] as string;
  const slot = () => (below(2) ? undefined : below(4));
  const link = () =>
    step("connect", { ...node("from_"), ...node("to_"), from_slot: slot(), to_slot: slot() });
  const value = () => {
    const [widget, ...values] = pick(isScripted ? SCRIPTED_VALUES : VALUES);
    return step("set_widget", { ...node(), widget, value: pick(values) });
  };
  const members = () => ({ title: "Some", node_ids: some(2, () => pick(nodes).id) });
  const rare = [
    () => step("delete_node", { ...node(), bridge: below(2) === 0 }),
    () => step("move_node", { ...node(), pos: [below(900), below(900)] }),
    () => step("set_node", { ...node(), title: "Renamed", mode: pick(["muted", "bypassed"]) }),
    (index: number) => step("create_node", { copy_of: pick(names), ref: made(index) }),
    () => step(pick(["group", "subgraph"]), members()),
  ];
  const kinds = [
    ...some(8, () => link),
    ...some(isScripted ? 12 : 4, () => value),
    () => step("press", { ...node(), button: "Update inputs" }),
    () => step("set_node", { ...node(), properties: { caption: pick(["One", "Two"]) } }),
    (index: number) => create(pick(random.kinds), made(index)),
    () => step("splice", { ...node(), after: pick(names) }),
    () => step("disconnect", { ...node("to_"), to_slot: below(3) }),
    (index: number) => pick(rare)(index),
  ];
  const start = random.buildsFirst ? buildingSteps(random, made) : [];
  return [...start, ...some(isScripted ? 200 : 120, (index) => pick(kinds)(index))];
}

/** New stock nodes that are linked to each other and given values, as a new workflow begins. */
function buildingSteps({ below, pick, some }: Dice, made: (index: number) => string): object[] {
  const refs = some(8, (index) => made(1000 + index));
  const link = () =>
    step("connect", { from_ref: pick(refs), to_ref: pick(refs), to_slot: below(2) });
  const value = () => {
    const [widget, ...values] = pick(VALUES);
    return step("set_widget", { ref: pick(refs), widget, value: pick(values) });
  };
  return [
    ...refs.map((ref) => create(pick(PICTURES), ref)),
    ...some(40, () => pick([link, value])()),
  ];
}

/** Drops the steps that precheck refuses or doubts, until it has nothing against the rest. */
async function passing(comfy: Comfy, mcp: Mcp, steps: object[]): Promise<object[]> {
  const { problems, warnings } = await mcp.ok("duddy_precheck_plan", { steps });
  // The tool's list is cut short; a refusal over HTTP has all of them.
  const all =
    problems.length && (await comfy.post("/duddy/plan", { title: "Random", steps })).json.problems;
  const doubts =
    all || warnings.filter(({ message }: { message: string }) => !ADVICE.test(message));
  const dropped = new Set(doubts.map(({ step }: { step: number }) => step));
  return dropped.size
    ? passing(
        comfy,
        mcp,
        steps.filter((_, index) => !dropped.has(index)),
      )
    : steps;
}

/** A link by its ends. Rows are renumbered as others go, and scripts call sockets by their types. */
const wire = (from: string, output: unknown, to: string, input: string) =>
  `${from}${from === "in" ? "" : `[${output}]`} → ${to}.${input.replace(/(\.\D+|^in_)\d+$|^[A-Z*]+$/, "$1")}`;

const wiresOf = (nodes: LiveNode[]) =>
  nodes.flatMap(({ id, inputs }) =>
    Object.entries(inputs).flatMap(([name, { from, output }]) =>
      from ? [wire(from, output, id, name)] : [],
    ),
  );

/** The nodes, links and values that the changes say there will be. */
function predict(before: LiveNode[], changes: ReturnType<typeof shownChanges>, made: string[]) {
  const real = ({ id }: { id: string }) => {
    const leaf = id.split(":").at(-1) ?? id;
    return leaf.startsWith("+") ? (made[Number(leaf)] ?? leaf) : leaf;
  };
  const ids = new Set(before.map(({ id }) => id));
  const wires = wiresOf(before);
  const told = new Map<string, unknown>();
  for (const { kind, node, link, widget, new: value } of changes) {
    const text = link && wire(real(link.from), link.output_index, real(link.to), link.input);
    if (kind === "add_node" || kind === "fold") ids.add(real(node));
    if (kind === "delete_node") ids.delete(real(node));
    if (kind === "add_link" && real(link.to) !== "out") wires.push(text);
    if (kind === "remove_link" && wires.includes(text)) wires.splice(wires.indexOf(text), 1);
    if (kind === "set_property") told.set(`${real(node)} ${value.name}`, value.value);
    if (kind === "reshape") told.set(`${real(node)} shape`, undefined);
    if (kind !== "set_value") continue;
    const name = `${real(node)} ${widget}`;
    for (const child of told.keys()) if (child.startsWith(`${name}.`)) told.delete(child);
    told.set(name, value);
  }
  return { ids, wires, told };
}

/** A node's values, title, mode and properties, and the shape that only a script would alter. */
function factsOf({ type, title, mode, widgets, properties, inputs, outputs }: LiveNode) {
  // A Primitive and a linked widget only mirror another's value.
  const own = Object.entries(widgets).filter(
    ([name]) => type !== "PrimitiveNode" && !inputs[name]?.from,
  );
  const settings = Object.entries(properties).map(
    ([name, it]) => [`properties.${name}`, it] as const,
  );
  const sockets = [
    Object.entries(inputs).map(([name, it]) => [name, it.type]),
    outputs,
    Object.keys(widgets),
  ];
  const shape = type.startsWith("Test") ? JSON.stringify(sockets) : "";
  return new Map<string, unknown>([...own, ...settings, ...Object.entries({ title, mode, shape })]);
}

/** Each value is as the changes tell, and one that they tell nothing of is as it was. */
function checkFacts(before: LiveNode[], after: LiveNode[], told: Map<string, unknown>): void {
  for (const node of after) {
    const original = before.find(({ id, type }) => id === node.id && type === node.type);
    const earlier = original && factsOf(original);
    for (const [name, value] of factsOf(node)) {
      const key = `${node.id} ${name}`;
      const isAnswered =
        name === "shape" ||
        told.has(`${node.id} shape`) ||
        (name.includes(".") && !name.startsWith("properties."));
      const expected = told.has(key)
        ? told.get(key)
        : isAnswered && name !== "shape"
          ? undefined
          : earlier?.get(name);
      if (expected === undefined) continue;
      if (typeof expected === "object" && expected)
        expect(value, key).toMatchObject(expected as object);
      else expect(value, key).toEqual(expected);
    }
  }
}

/** Unticks some parts, corrects some numbers and approves, as a person would. */
async function chooseAtRandom({ page }: Tab, { below }: Dice): Promise<void> {
  const toast = toastOf(page);
  const approve = buttonOf(page, "Approve");
  await expect(approve).toBeEnabled();
  const unfold = (all: Element[]) => all.map((it) => it.setAttribute("open", ""));
  await toast.locator(".duddy-shelf > details").evaluateAll(unfold);
  const boxes = toast.locator(".duddy-row > input");
  await expect(boxes.first()).toBeVisible();
  for (const _ of [1, 2, 3, 4]) {
    const box = boxes.nth(below(await boxes.count()));
    await box.dispatchEvent("click");
    if ((await toast.getByText("No part is left").count()) > 0) await box.dispatchEvent("click");
    await expect(approve).toBeEnabled();
  }
  const pencils = toast.locator(".duddy-pencil:visible");
  for (const pencil of (await pencils.all()).filter(() => below(2)).slice(0, 3)) {
    await pencil.dispatchEvent("click");
  }
  await expect(toast.locator(".duddy-editor:empty")).toHaveCount(0);
  for (const field of await toast.getByRole("spinbutton").all()) {
    await field.press(below(2) ? "ArrowUp" : "ArrowDown");
  }
  await approve.click();
}

/** Undoes one part, if the plan has several. */
async function undoAtRandom({ page }: Tab, { below }: Dice): Promise<void> {
  const toast = toastOf(page);
  await toast.locator(".duddy-body > details > summary").click();
  await expect(toast.locator(".duddy-changes").first()).toBeVisible();
  const buttons = await toast.getByRole("button", { name: /^Undo this/ }).all();
  if (buttons.length === 0) return;
  await buttons[below(buttons.length)]?.dispatchEvent("click");
  await expect(toast).toContainText(/taken back|kept/);
}

async function round(
  seed: number,
  tab: Tab,
  mcp: Mcp,
  comfy: Comfy,
  rest?: object[],
): Promise<void> {
  const random = dice(seed);
  if (!rest) await scatter(tab, random);
  // Any plan lets the scripts finish what the scattering set off.
  await apply(mcp, [step("note")]);
  const [start, before] = [await tab.snapshot(), await liveNodes(tab)];
  const { workflow } = await mcp.ok("duddy_canvas_state");
  const steps = await passing(comfy, mcp, rest ?? randomSteps(before, random));
  expect(steps.length).toBeGreaterThan(5);

  const proposal = { title: "Random", pace: "instant", workflow, steps };
  const chooses = [2, 3].includes(seed % 10);
  await setSetting(tab.page, "Duddy.Plans.AskFirst", chooses);
  const proposed = await mcp.ok("duddy_plan_workflow", proposal);
  await setSetting(tab.page, "Duddy.Plans.AskFirst", false);
  if (chooses) await chooseAtRandom(tab, random);
  const plan = await ended(mcp, proposed);
  const story = steps.map((step, index) => `${index} ${JSON.stringify(step)}`).join("\n");
  const graph = before.map(({ id, type, parent }) => `${parent ? `${parent}:` : ""}${id} ${type}`);
  writeFileSync(
    test.info().outputPath(`${seed}.txt`),
    [...graph, ...wiresOf(before), story].join("\n"),
  );
  // Precheck cannot know that a script will refuse a step. The plan is then taken back whole.
  if (random.isScripted && plan.state === "failed") {
    expect(await tab.snapshot(), plan.error).toEqual(start);
    return round(seed, tab, mcp, comfy, steps.toSpliced(plan.failed_step, 1));
  }
  expect(plan.error ?? plan.state, JSON.stringify(steps[plan.failed_step])).toBe("done");

  const { results } = (await comfy.get(`/duddy/plan/${plan.plan_id}`)).json.data;
  const made = results.map(({ detail }: { detail: { node_id?: string } }) =>
    detail.node_id?.split(":").at(-1),
  );
  const heard = () => tab.frames("progress").at(-1).progress;
  await expect.poll(heard).toMatchObject({ plan_id: plan.plan_id, state: "done" });
  const [changes, after] = [await shownChanges(tab, plan), await liveNodes(tab)];
  writeFileSync(test.info().outputPath(`${seed}.json`), JSON.stringify(changes));
  const { ids, wires, told } = predict(before, changes, made);
  // A fold, and a subgraph that is copied or deleted, move links and nodes without listing each.
  const homes = (nodes: LiveNode[]) =>
    nodes.filter(({ type }) => type === "Subgraph").map(({ id }) => id);
  const folds = changes.some(({ kind }: { kind: string }) => kind === "fold");
  if (!folds && String(homes(before)) === String(homes(after))) {
    expect(after.map(({ id }) => id).sort()).toEqual([...ids].sort());
    expect(wiresOf(after).sort()).toEqual(wires.sort());
  }
  checkFacts(before, after, told);

  expect(await ended(mcp, plan)).toMatchObject({ on_canvas: "all", can_undo: true });
  if (chooses) await undoAtRandom(tab, random);
  if ((await ended(mcp, plan)).can_undo) await undo(mcp, plan);
  expect(await tab.snapshot()).toEqual(start);
}

test(`seeds ${SEEDS} apply as predicted and are undone`, async ({ tab, mcp, comfy }) => {
  test.setTimeout(120_000 + 30_000 * (LAST - FIRST));
  const failures: string[] = [];
  for (let seed = FIRST; seed <= LAST; seed++) {
    await round(seed, tab, mcp, comfy).catch((error) =>
      failures.push(`Seed ${seed}: ${error.message}`),
    );
    await tab.reset();
  }
  if (failures.length) throw new Error(failures.join("\n\n"));
});

/**
 * ComfyUI's official templates, each imported on an empty canvas and undone again.
 *
 *     DUDDY_CORPUS=all tests/run browser corpus.spec
 *
 * DUDDY_CORPUS is `all`, the size of a seeded sample (12), or names with commas between them.
 * DUDDY_CORPUS_CACHE is a folder that keeps what ComfyUI's own loading gave between runs.
 */
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type Comfy, expect, FULL_CATALOG, REAL_COMFYUI, type Tab, test } from "./support/index.js";
import { loadAsComfyUI, mismatches, savedAndSent, withoutIds } from "./support/saved.js";

const { DUDDY_CORPUS = "12", DUDDY_CORPUS_CACHE } = process.env;
/** The frontend keeps something of every workflow that it loads, and slows down. */
const PER_PAGE = 80;
const UPLOADS = "**/upload/image";
/** Each has a rare trait: a Primitive that feeds two widgets, and spare rows of sockets. */
const ALWAYS = ["audio_ace_step_1_5_checkpoint", "basic_image_color_adjustment"];
const BLANK = { nodes: [], links: [], groups: [], version: 0.4 };
const EMPTY = { nodes: {}, links: {}, groups: [], reroutes: {}, subgraphs: {}, prompt: {} };

test.skip(!REAL_COMFYUI && !existsSync(FULL_CATALOG), `Needs real ComfyUI or ${FULL_CATALOG}.`);
test.use({ setup: { catalog: FULL_CATALOG } });

test("templates save and run as ComfyUI's own loading has them, and are undone", async ({
  comfy,
  tab,
}) => {
  const names = await chosenTemplates(comfy);
  test.setTimeout(120_000 + names.length * 60_000);
  // A 3D node uploads pictures of its scene for each prompt, under names that never repeat.
  await tab.page.route(UPLOADS, (route) => route.fulfill({ json: { name: "scene.png" } }));
  const failures: string[] = [];
  const counts = { known: 0, withPlaceholders: 0 };
  for (let first = 0; first < names.length; first += PER_PAGE) {
    if (first > 0) await tab.reset().then(() => tab.reload());
    await draw(tab, false);
    const expected = new Map<string, Loaded>();
    for (const name of names.slice(first, first + PER_PAGE)) {
      expected.set(name, await loaded(comfy, tab, name));
    }
    await loadAsComfyUI(tab, BLANK);
    for (const [name, saved] of expected) {
      const { faults, kind } = await check(comfy, tab, name, saved).catch((error) => ({
        faults: [String(error)],
        kind: undefined,
      }));
      for (const frames of [tab.received, tab.sent]) frames.length = 0;
      if (kind && faults.length === 0) {
        counts[kind] += 1;
        continue;
      }
      failures.push(name);
      console.log(
        [`${name} fails:`, ...faults.slice(0, 5).map((it) => it.slice(0, 400))].join("\n    "),
      );
      await loadAsComfyUI(tab, BLANK);
    }
    console.log(
      `${counts.known} with known types and ${counts.withPlaceholders} with placeholders pass, ${failures.length} fail.`,
    );
  }
  await draw(tab, true);
  await tab.page.unroute(UPLOADS);
  expect(names.length).toBeGreaterThan(0);
  expect(failures).toEqual([]);
});

type Loaded = Awaited<ReturnType<typeof savedAndSent>>;

/** Without a GPU, drawing would take most of the time. */
function draw(tab: Tab, on: boolean): Promise<void> {
  return tab.page.evaluate((on) => {
    window.app.canvas.pause_rendering = !on;
  }, on);
}

async function check(comfy: Comfy, tab: Tab, name: string, expected: Loaded) {
  const request = { template: name, pace: "instant", missing: "keep" };
  const plan = await applied(comfy, "/duddy/import", request);
  const found = await savedAndSent(tab);
  const faults = mismatches(withoutIds(expected), withoutIds(found));
  faults.push(...plan.unplanned.map((it: unknown) => `Unplanned: ${JSON.stringify(it)}`));
  await applied(comfy, `/duddy/plan/${plan.plan_id}/rollback`);
  const left = await tab.snapshot();
  if (!isDeepStrictEqual(left, EMPTY)) faults.unshift(`Undo left ${JSON.stringify(left)}`);
  return { faults, kind: plan.missing.packs.length > 0 ? "withPlaceholders" : "known" } as const;
}

async function applied(comfy: Comfy, route: string, body?: object) {
  const { json, text } = await comfy.post(route, body);
  if (!json?.ok) throw new Error(text);
  const call = { name: "duddy_plan_status", arguments: { plan_id: json.data.plan_id, wait_s: 45 } };
  let plan = json.data;
  while (["approved", "applying"].includes(plan.state)) {
    await comfy.post("/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params: call });
    plan = (await comfy.get(`/duddy/plan/${plan.plan_id}`)).json.data;
  }
  if (plan.state !== "done") throw new Error(`${plan.title} is ${plan.state}: ${plan.error}`);
  return { ...json.data, ...plan };
}

async function loaded(comfy: Comfy, tab: Tab, name: string): Promise<Loaded> {
  const file = DUDDY_CORPUS_CACHE && join(DUDDY_CORPUS_CACHE, `${name}.json`);
  if (file && existsSync(file)) return JSON.parse(readFileSync(file, "utf8"));
  await loadAsComfyUI(tab, (await comfy.get(`/templates/${name}.json`)).json);
  const saved = await savedAndSent(tab);
  if (DUDDY_CORPUS_CACHE) mkdirSync(DUDDY_CORPUS_CACHE, { recursive: true });
  if (file) writeFileSync(file, JSON.stringify(saved));
  return saved;
}

async function chosenTemplates(comfy: Comfy): Promise<string[]> {
  const most = Number(DUDDY_CORPUS) || Infinity;
  if (most === Infinity && DUDDY_CORPUS !== "all") return DUDDY_CORPUS.split(",");
  const index: { templates: { name: string }[] }[] = (await comfy.get("/templates/index.json"))
    .json;
  const rank = (name: string) => createHash("sha256").update(name).digest("hex");
  const all = [...new Set(index.flatMap(({ templates }) => templates.map(({ name }) => name)))];
  const sample = all.sort((a, b) => rank(a).localeCompare(rank(b))).slice(0, most);
  return [...new Set([...sample, ...ALWAYS.filter((name) => all.includes(name))])];
}

/**
 * Random plans on the canvas and on files, the person's edits, Ctrl+Z, a reload, and undos in any
 * order. `SEEDS=100-120` tries other seeds; in the odd ones the person edits.
 */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { handmade } from "./reviewing.js";
import { type Board, type Step, step, test } from "./support/board.js";
import { type Dice, dice } from "./support/dice.js";
import { type Comfy, expect } from "./support/index.js";

const SEEDS = process.env.SEEDS ?? (process.env.DUDDY_THOROUGH ? "1-16" : "1-2");
const [FIRST = 1, LAST = FIRST] = SEEDS.split("-").map(Number);
const TURNS = 24;
const FILES = ["model/a.txt", "model/b.txt"];
/** Few, so that plans often set what an earlier one found or left. The person's are larger. */
const WIDTHS = [64, 128, 192];

/** The nodes by their titles, which are unique. */
type Scene = Record<string, { id: string; width?: number; source?: string }>;

interface Deed {
  step: Step;
  /** Whether the canvas shows it. */
  holds?: (scene: Scene) => boolean;
}

interface Plan {
  plan_id: string;
  deeds: Deed[];
  wasUndone: boolean;
}

class Model {
  readonly story: string[] = [];
  readonly plans: Plan[] = [];

  constructor(
    readonly board: Board,
    readonly comfy: Comfy,
    readonly random: Dice,
  ) {}

  async scene(): Promise<Scene> {
    const { prompt } = await this.board.tab.snapshot();
    const nodes = Object.entries(prompt).map(([id, { _meta, inputs }]) => {
      const source = prompt[inputs.images?.[0]]?._meta.title;
      return [_meta.title, { id, width: inputs.width, source }];
    });
    return Object.fromEntries(nodes);
  }

  files(): string[] {
    return FILES.map((file) => readFileSync(join(this.comfy.base, "custom_nodes", file), "utf8"));
  }

  /** A step on the node with this title, or on none. */
  deed(scene: Scene, title: string, source: string | undefined): Deed {
    const { pick, below } = this.random;
    const node_id = scene[title]?.id;
    const kind = node_id ? below(6) : below(2);
    if (kind === 0) {
      const write = { action: "write", path: pick(FILES), content: `${below(3)}`, overwrite: true };
      return { step: step("node_pack", write) };
    }
    if (kind === 1) {
      const made = `Image ${this.story.length} for ${title}`;
      return {
        step: step("create_node", { type: "EmptyImage", title: made }),
        holds: (it) => made in it,
      };
    }
    if (kind === 2)
      return { step: step("delete_node", { node_id }), holds: (it) => !(title in it) };
    if (title.startsWith("Image")) {
      const value = pick(WIDTHS.filter((width) => width !== scene[title]?.width));
      return {
        step: step("set_widget", { node_id, widget: "width", value }),
        holds: (it) => it[title]?.width === value,
      };
    }
    if (!source || source === scene[title]?.source) return this.deed({}, title, source);
    const link = { from_node_id: scene[source]?.id, to_node_id: node_id };
    return { step: step("connect", link), holds: (it) => it[title]?.source === source };
  }

  async plan(): Promise<void> {
    const [scene, { pick, some, below }] = [await this.scene(), this.random];
    const titles = [...new Set(some(1 + below(3), () => pick([...Object.keys(scene), "none"])))];
    const sources = Object.keys(scene).filter(
      (it) => it.startsWith("Image") && !titles.includes(it),
    );
    const deeds = titles.map((title) => this.deed(scene, title, pick(sources)));
    this.story.push(`plan ${this.plans.length} ${JSON.stringify(deeds.map((it) => it.step))}`);
    const { workflow } = await this.board.mcp.ok("duddy_canvas_state");
    const { plan_id } = await this.board.build(
      deeds.map((it) => it.step),
      { workflow },
    );
    this.plans.push({ plan_id, deeds, wasUndone: false });
  }

  async edit(): Promise<void> {
    const mine = 1000 + 8 * this.story.length;
    const images = Object.values(await this.scene()).filter(({ width }) => width);
    const node = this.random.below(3) ? this.random.pick(images) : undefined;
    this.story.push(`edit ${node?.id ?? "a file"}`);
    if (!node) return void this.comfy.write(`custom_nodes/${this.random.pick(FILES)}`, `${mine}`);
    this.board.ids.edited = node.id;
    await this.board.type("edited", "width", mine);
  }

  async personsWork(): Promise<number[]> {
    const widths = Object.values(await this.scene()).map(({ width }) => Number(width));
    return [...widths, ...this.files().map(Number)].filter((value) => value >= 1000);
  }

  async undoable(): Promise<Plan[]> {
    const views = await Promise.all(this.plans.map((plan) => this.board.status(plan)));
    return this.plans.filter((_, index) => views[index].can_undo);
  }

  /** Says whether there was a plan to undo. */
  async undo(): Promise<boolean> {
    const plan = this.random.pick(await this.undoable());
    if (!plan) return false;
    const before = await this.personsWork();
    this.story.push(`undo ${this.plans.indexOf(plan)}`);
    const { kept } = await this.board.undo(plan);
    this.story.push(`  kept ${JSON.stringify(kept)}`);
    plan.wasUndone = true;
    expect(await this.personsWork()).toEqual(expect.arrayContaining(before));
    if (kept.length > 0) expect((await this.board.status(plan)).can_undo).toBe(true);
    return true;
  }

  async reload(): Promise<void> {
    this.story.push("reload");
    const [{ tab }, before] = [this.board, await this.scene()];
    // ComfyUI's draft is told by its nodes, so one more marks the moment.
    const [id] = await handmade(tab.page, [{ type: "Note" }]);
    await tab.draftSaved();
    await tab.reload();
    await expect.poll(() => this.scene()).toEqual(before);
    this.board.ids.mark = String(id);
    await this.board.edit("mark", (node) => node.graph.remove(node));
  }

  async checkViews(): Promise<void> {
    const scene = await this.scene();
    for (const [index, { plan_id, deeds, wasUndone }] of this.plans.entries()) {
      const held = deeds.flatMap(({ holds }) => holds?.(scene) ?? []);
      const truth =
        held.length === 0
          ? null
          : ["none", "part", "all"][+held.includes(true) + +!held.includes(false)];
      // What was undone, or deleted and then unmade by Ctrl+Z, may look like the plan's work and not be.
      const isExact = !wasUndone && deeds.every((it) => it.step.kind !== "delete_node");
      const allowed = isExact
        ? [truth]
        : [
            truth,
            ...(truth === "all" ? ["part"] : []),
            "none",
            ...(truth === "none" && wasUndone ? ["part"] : []),
          ];
      await expect(async () => {
        const { on_canvas, can_undo } = await this.board.status({ plan_id });
        expect(allowed, `plan ${index}`).toContain(on_canvas);
        const hasFiles = !wasUndone && deeds.some(({ holds }) => !holds);
        if (hasFiles || /all|part/.test(on_canvas)) expect(can_undo, `plan ${index}`).toBe(true);
      }).toPass({ timeout: 15_000, intervals: [50, 100, 250] });
    }
  }
}

for (let seed = FIRST; seed <= LAST; seed++) {
  test(`seed ${seed}: undo in any order loses nothing`, async ({ board, comfy, page }) => {
    const [model, personEdits] = [new Model(board, comfy, dice(seed)), seed % 2 === 1];
    for (const file of FILES) comfy.write(`custom_nodes/${file}`, "0");
    const images = ["A", "B", "C"].map((it) => ({
      type: "EmptyImage",
      title: `Image ${it}`,
      values: { width: 64 },
    }));
    const previews = [0, 1].map((it) => ({
      type: "PreviewImage",
      title: `Preview ${it}`,
      inputs: { images: [it, 0] as [number, number] },
    }));
    await handmade(page, [...images, ...previews]);
    // Loading tidies a graph a little, so the start is one that was loaded.
    await model.board.entryClosed();
    await handmade(page, [{ type: "Note" }]);
    await board.ctrlZ();
    const [start, files] = [await board.tab.snapshot(), model.files()];
    let floor = await board.historyLength();

    try {
      for (let turn = 0; turn < TURNS; turn++) {
        const move = model.random.below(8);
        await board.entryClosed();
        if (turn === TURNS / 2) {
          await model.reload();
          floor = await board.historyLength();
        } else if (move === 0 && (await board.historyLength()) > floor) {
          model.story.push("Ctrl+Z");
          await board.ctrlZ();
        } else if (move === 1 && personEdits) await model.edit();
        else if (move > 4 || !(move > 1 && (await model.undo()))) await model.plan();
        await model.checkViews();
      }
      for (let left = personEdits ? TURNS : 20 * TURNS; left > 0 && (await model.undo()); ) left--;
      await model.checkViews();
      if (personEdits) return;
      expect(await model.undoable()).toEqual([]);
      expect([await board.tab.snapshot(), model.files()]).toEqual([start, files]);
    } catch (error) {
      console.log(model.story.join("\n"));
      throw error;
    }
  });
}

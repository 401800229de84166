// biome-ignore-all lint/suspicious/noExplicitAny: tests assert the shape
import { test as base, expect, type Mcp, type Tab } from "./index.js";

export interface Step {
  kind: string;
  args: Record<string, unknown>;
}

export const step = (kind: string, args: Step["args"] = {}): Step => ({ kind, args });

export const create = (type: string, ref: string, more: Step["args"] = {}) =>
  step("create_node", { type, ref, ...more });

export const connect = (from_ref: string, to_ref: string, to_slot?: string) =>
  step("connect", { from_ref, to_ref, to_slot });

export const set = (ref: string, widget: string, value: unknown) =>
  step("set_widget", { ref, widget, value });

export const remove = (ref: string, more: Step["args"] = {}) =>
  step("delete_node", { ref, ...more });

/** EmptyImage → ImageInvert → SaveImage, which runs without models. */
export const CHAIN = [
  create("EmptyImage", "source", { pos: [100, 200], widgets: { width: 64, height: 64 } }),
  create("ImageInvert", "invert", { pos: [450, 200] }),
  create("SaveImage", "save", { pos: [750, 200] }),
  connect("source", "invert"),
  connect("invert", "save"),
];

/** A canvas with an agent on one side and a person on the other. Nodes go by their refs. */
export class Board {
  readonly ids: Record<string, string> = {};

  constructor(
    readonly tab: Tab,
    readonly mcp: Mcp,
  ) {}

  /** Proposes a plan for the workflow that is shown, and returns its view, whatever came of it. */
  async plan(steps: Step[], options: Record<string, unknown> = {}): Promise<any> {
    const proposal = { title: "A plan", pace: "instant", steps, ...options };
    const { json, text } = await this.mcp.call("duddy_plan_workflow", proposal);
    expect(json.plan_id, text).toBeDefined();
    Object.assign(this.ids, json.refs);
    return json;
  }

  async build(steps: Step[], options?: Record<string, unknown>): Promise<any> {
    const view = await this.plan(steps, options);
    expect(view.state, view.error).toBe("done");
    return view;
  }

  async status(plan: { plan_id: string }): Promise<any> {
    const { json } = await this.mcp.call("duddy_plan_status", { plan_id: plan.plan_id, wait_s: 0 });
    Object.assign(this.ids, json.refs);
    return json;
  }

  async reaches(plan: { plan_id: string }, expected: Record<string, unknown>): Promise<any> {
    let view: any;
    await expect(async () => {
      view = await this.status(plan);
      expect(view, view.error).toMatchObject(expected);
    }).toPass({ timeout: 30_000 });
    return view;
  }

  /** Applies the next step of a plan whose pace is `step`. */
  async next(plan: { plan_id: string }): Promise<any> {
    await this.mcp.call("duddy_apply_step", { plan_id: plan.plan_id });
    return this.status(plan);
  }

  /** Returns the report of what was restored and kept. */
  async undo(plan: { plan_id: string }): Promise<any> {
    const view = await this.mcp.ok("duddy_rollback_plan", { plan_id: plan.plan_id });
    expect(view.state, view.error).toBe("done");
    return (await this.status(plan)).rollback;
  }

  /** Applies `steps`, lets `check` look at the prompt, and shows that undo restores the start. */
  async roundTrip(steps: Step[], check: (prompt: any, view: any) => unknown): Promise<void> {
    const start = await this.state();
    const view = await this.build(steps);
    const applied = await this.state();
    expect(applied).not.toEqual(start);
    await check(applied.prompt, view);
    expect(await this.status(view)).toMatchObject({ on_canvas: "all", can_undo: true });
    expect((await this.undo(view)).kept).toEqual([]);
    expect(await this.state()).toEqual(start);
    expect(await this.status(view)).toMatchObject({ on_canvas: "none", can_undo: false });
  }

  /** The snapshot and the order of the nodes, once the frontend has done what it puts off. */
  async state() {
    const order = await this.tab.page.evaluate(async () => {
      for (let frame = 0; frame < 2; frame += 1) await new Promise(requestAnimationFrame);
      return window.app.rootGraph.nodes.map((node: any) => String(node.id));
    });
    return { ...(await this.tab.snapshot()), order };
  }

  /** The inputs of a node, as a run would send them. */
  async inputs(ref: string): Promise<any> {
    return (await this.tab.snapshot()).prompt[this.ids[ref] ?? ref]?.inputs;
  }

  /** A link from the first output of a node, as the prompt has it. */
  from(ref: string): [string | undefined, number] {
    return [this.ids[ref], 0];
  }

  nodeCount(): Promise<number> {
    return this.tab.page.evaluate(() => window.app.rootGraph.nodes.length);
  }

  /** Edits a node from outside any plan, and ends with the click that makes ComfyUI record it. */
  async edit<T>(ref: string, change: (node: any, argument: T) => unknown, argument?: T) {
    const { page } = this.tab;
    const id = this.ids[ref];
    const node = await page.evaluateHandle((id) => window.app.rootGraph.getNodeById(id), id);
    await page.mouse.move(...EMPTY_SPOT);
    await page.mouse.down();
    await this.entryClosed();
    await node.evaluateHandle(change as any, argument);
    await page.mouse.up();
  }

  type(ref: string, name: string, value: unknown): Promise<void> {
    return this.edit(
      ref,
      (node, { name, value }) => {
        const widget = node.widgets.find((candidate: any) => candidate.name === name);
        widget.value = value;
        widget.callback?.(value);
      },
      { name, value },
    );
  }

  /** Presses Ctrl+Z, and waits until the graph has been loaded again. */
  ctrlZ(): Promise<void> {
    return this.travel("z", 1);
  }

  ctrlY(): Promise<void> {
    return this.travel("y", -1);
  }

  private async travel(letter: string, moreRedos: number): Promise<void> {
    const { page } = this.tab;
    const history = await page.evaluateHandle(
      () => window.app.extensionManager.workflow.activeWorkflow.changeTracker,
    );
    const redos = await history.evaluate((tracker) => tracker.redoQueue.length);
    await page.locator("#graph-canvas").focus();
    // ComfyUI undoes on the next frame, and records the graph when a key comes up before that.
    for (const key of ["Control", letter]) await page.keyboard.down(key);
    await expect
      .poll(() =>
        history.evaluate((tracker) => !tracker._restoringState && tracker.redoQueue.length),
      )
      .toBe(redos + moreRedos);
    for (const key of [letter, "Control"]) await page.keyboard.up(key);
  }

  /** ComfyUI counts what changes in the 50 ms after an entry as a part of it. No person is so quick. */
  entryClosed(): Promise<void> {
    return this.tab.page.evaluate(() =>
      window.app.extensionManager.workflow.activeWorkflow.changeTracker.squashState?.(),
    );
  }

  historyLength(): Promise<number> {
    return this.tab.page.evaluate(
      () => window.app.extensionManager.workflow.activeWorkflow.changeTracker.undoQueue.length,
    );
  }
}

/** On the canvas, clear of ComfyUI's bars, the toast and the tests' nodes. */
const EMPTY_SPOT = [420, 860] as const;

export const test = base.extend<{ board: Board }>({
  board: async ({ tab, mcp }, use) => {
    await tab.connected();
    await use(new Board(tab, mcp));
  },
});

/** Building graphs by plan, and reading them straight from litegraph. */
import { expect } from "@playwright/test";
import type { Mcp } from "./mcp.js";
import { ended, step } from "./plans.js";
import type { Tab } from "./tab.js";

export const create = (type: string, ref: string, more: object = {}) =>
  step("create_node", { type, ref, ...more });

export const connect = (from_ref: string, to_ref: string, to_slot?: Slot, from_slot?: Slot) =>
  step("connect", { from_ref, to_ref, to_slot, from_slot });

export const set = (ref: string, widget: string, value: unknown) =>
  step("set_widget", { ref, widget, value });

type Slot = string | number;

/** Submits the steps in auto mode, and gives the plan once it has ended, however it did. */
export async function attempt(mcp: Mcp, steps: object[]) {
  let plan = await mcp.ok("duddy_plan_workflow", { title: "Test", pace: "instant", steps });
  while (plan.can_apply) plan = await ended(mcp, plan);
  return plan;
}

export async function apply(mcp: Mcp, steps: object[]) {
  const plan = await attempt(mcp, steps);
  expect(plan.error ?? plan.state).toBe("done");
  return plan;
}

/** Rolls a plan back, all of it. */
export async function undo(mcp: Mcp, { plan_id }: { plan_id: string }): Promise<void> {
  let rollback = await mcp.ok("duddy_rollback_plan", { plan_id });
  while (rollback.can_apply) rollback = await ended(mcp, rollback);
  expect(rollback.error ?? rollback.state).toBe("done");
  expect((await ended(mcp, { plan_id })).rollback.kept).toEqual([]);
}

/** The changes of a plan as the page was given them to show, and after each step's, the unplanned. */
export async function shownChanges(tab: Tab, { plan_id }: { plan_id: string }) {
  const whole = () =>
    [...tab.frames("review"), ...tab.frames("details")].findLast(
      ({ review }) => review.plan_id === plan_id && review.details === "whole",
    );
  await expect.poll(whole).toBeDefined();
  const { review } = whole();
  const unplanned = tab.frames("unplanned").findLast((frame) => frame.plan_id === plan_id);
  const { chosen } = tab.frames("chosen").findLast((frame) => frame.plan_id === plan_id) ?? {};
  const all = [...(chosen ?? review).changes, ...(unplanned?.changes ?? [])];
  return all.sort((a, b) => a.step - b.step).map(({ what }) => what);
}

export interface LiveNode {
  id: string;
  /** The id of the subgraph node that holds it. */
  parent?: string;
  type: string;
  title: string;
  mode: string;
  properties: Record<string, unknown>;
  /** Left, top, width and height of the body. */
  area: [number, number, number, number];
  widgets: Record<string, unknown>;
  /** Each input with its type, and the node and output that feed it. */
  inputs: Record<string, { type: string; from?: string; output?: number }>;
  outputs: { name: string; type: string }[];
}

/** Every node, those in subgraphs too. A subgraph's edges are called `in` and `out`. */
export function liveNodes(tab: Tab): Promise<LiveNode[]> {
  return tab.page.evaluate(() => {
    // biome-ignore lint/suspicious/noExplicitAny: litegraph's objects
    type Live = any;
    const end = (link: Live) =>
      link && {
        from: link.originIsIoNode ? "in" : String(link.origin_id),
        output: link.origin_slot,
      };
    const read = (graph: Live, parent?: string): LiveNode[] =>
      graph.nodes.flatMap((node: Live) => {
        const widgets = (node.widgets ?? []).filter(({ type }: Live) => type !== "button");
        const inputs = node.inputs.map(({ name, type, link }: Live) => [
          name,
          { type: String(type), ...end(link == null ? undefined : graph.getLink(link)) },
        ]);
        const own = {
          id: String(node.id),
          parent,
          type: node.subgraph ? "Subgraph" : node.type,
          title: node.title,
          mode: { 2: "muted", 4: "bypassed" }[node.mode as number] ?? "active",
          properties: node.properties ?? {},
          area: [...node.pos, ...node.size],
          widgets: Object.fromEntries(
            widgets.map(({ name, value }: Live) => [name, value ?? null]),
          ),
          inputs: Object.fromEntries(inputs),
          outputs: node.outputs.map(({ name, type }: Live) => ({ name, type: String(type) })),
        };
        return [own, ...(node.subgraph ? read(node.subgraph, own.id) : [])];
      });
    return JSON.parse(JSON.stringify(read(window.app.rootGraph)));
  });
}

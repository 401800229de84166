// What the specs of the toast, the preview and the sidebar share.

import { AxeBuilder } from "@axe-core/playwright";
import type { Locator, Page } from "@playwright/test";
import { expect, type Mcp, type Tab, test } from "./support/index.js";
import { tokens } from "./support/plans.js";

/** Makes plans wait by ComfyUI's own setting, which unlike the server's mode needs no new boot. */
export function askFirstInEachTest(): void {
  test.beforeEach(({ page }) => setSetting(page, "Duddy.Plans.AskFirst", true));
  test.afterEach(({ page }) => setSetting(page, "Duddy.Plans.AskFirst", false));
}

export type Step = { kind: string; args?: object; title?: string; why?: string };

export const step = (kind: string, args: object = {}): Step => ({ kind, args });

export const toastOf = (page: Page) => page.getByRole("dialog", { name: /^Duddy/ });

export const buttonOf = (page: Page, name: string) => toastOf(page).getByRole("button", { name });

/** Submits a plan for the workflow that is shown, and gives its id. */
export async function propose(mcp: Mcp, title: string, steps: Step[], more: object = {}) {
  const { workflow } = await mcp.ok("duddy_canvas_state");
  const plan = await mcp.ok("duddy_plan_workflow", { title, steps, workflow, ...more });
  return plan.plan_id as string;
}

export const partOf = (page: Page, name: string | RegExp) =>
  toastOf(page).getByRole("checkbox", { name });

/** As if the click had come before the toast could mark a conflict. */
export async function approveUnseen(tab: Tab, plan: { plan_id: string }): Promise<void> {
  const token = (await tokens(tab, plan)).at(-1);
  const url = new URL(`/duddy/plan/${plan.plan_id}/approve`, tab.page.url());
  await tab.page.request.post(url.href, { data: { token } });
}

export async function expectState(mcp: Mcp, plan_id: string, state: string): Promise<void> {
  await expect.poll(async () => (await mcp.ok("duddy_plan_status", { plan_id })).state).toBe(state);
}

export interface Handmade {
  type: string;
  pos?: [number, number];
  title?: string;
  values?: Record<string, unknown>;
  /** By input name: the index of an earlier node in the list, and its output. */
  inputs?: Record<string, [number, number]>;
}

/** Builds nodes as the person's own work, and gives their ids. */
export function handmade(page: Page, nodes: Handmade[]): Promise<string[]> {
  return page.evaluate((nodes) => {
    const made = nodes.map(({ type, pos, title, values = {} }, index) => {
      const node = window.LiteGraph.createNode(type);
      node.pos = pos ?? [100 + (index % 3) * 300, 140 + Math.floor(index / 3) * 180];
      window.app.rootGraph.add(node);
      if (title) node.title = title;
      for (const widget of node.widgets ?? []) widget.value = values[widget.name] ?? widget.value;
      return node;
    });
    for (const [index, { inputs = {} }] of nodes.entries()) {
      for (const [name, [from, output]] of Object.entries(inputs)) {
        made[from].connect(output, made[index], name);
      }
    }
    window.app.extensionManager.workflow.activeWorkflow.changeTracker.captureCanvasState();
    window.app.canvas.setDirty(true, true);
    return made.map((node) => String(node.id));
  }, nodes);
}

export function command(page: Page, id: string): Promise<void> {
  return page.evaluate((id) => window.app.extensionManager.command.execute(id), id);
}

export function setSetting(page: Page, id: string, value: unknown): Promise<void> {
  return page.evaluate(({ id, value }) => window.app.extensionManager.setting.set(id, value), {
    id,
    value,
  });
}

/** Runs `body` under one of ComfyUI's settings, and leaves the shared tab as it was. */
export async function withSetting(
  page: Page,
  id: string,
  value: unknown,
  body: () => Promise<void>,
) {
  const before = await page.evaluate((id) => window.app.extensionManager.setting.get(id), id);
  await setSetting(page, id, value);
  try {
    await body();
  } finally {
    await setSetting(page, id, before);
  }
}

/** In both themes, since contrast is what differs. */
export async function expectAccessible(page: Page, selector: string): Promise<void> {
  const check = async () => {
    await page.locator(selector).evaluate(async (element) => {
      await Promise.allSettled(element.getAnimations({ subtree: true }).map((one) => one.finished));
    });
    const { violations, passes } = await new AxeBuilder({ page }).include(selector).analyze();
    const found = violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
    );
    expect(found).toEqual([]);
    expect(passes.map(({ id }) => id)).toContain("color-contrast");
  };
  // axe measures no contrast under ComfyUI's clear layer of controls.
  const raised = await page.addStyleTag({ content: `${selector} { z-index: 1000 !important; }` });
  await check();
  await withSetting(page, "Comfy.ColorPalette", "light", check);
  await raised.evaluate((style) => style.parentNode?.removeChild(style));
}

export async function boxOf(locator: Locator) {
  const box = await locator.boundingBox();
  if (!box) throw new Error(`${locator} is not shown.`);
  return box;
}

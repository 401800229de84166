import type { Page } from "@playwright/test";
import { command, expectAccessible, handmade, propose, step } from "./reviewing.js";
import { expect, test } from "./support/index.js";

const sidebarOf = (page: Page) => page.locator(".duddy-sidebar");
const iconOf = (page: Page) => page.getByRole("button", { name: "Duddy", exact: true });
const labelOf = (page: Page) => page.getByRole("button", { name: /^AI-[0-9A-F]{4}$/ });

/** Acts out a run and writes to the log, since the sandbox runs nothing. */
const ACTOR = `
import logging
from aiohttp import web
from server import PromptServer

server = PromptServer.instance
NODE_CLASS_MAPPINGS = {}

@server.routes.post("/act/{step}")
async def act(request):
    step = int(request.match_info["step"])
    running = [(0, "run", {"3": {"class_type": "KSampler"}})]
    server.prompt_queue.get_current_queue_volatile = lambda: (running, [])
    server.send_sync("status", {"status": {"exec_info": {"queue_remaining": 1}}})
    node = {"state": "running", "node_id": "3", "display_node_id": "3", "value": step, "max": 500}
    server.send_sync("progress_state", {"prompt_id": "run", "nodes": {"3": node}})
    logging.info(f"<b>calm</b> {step}")
    logging.warning(f"uneasy {step}")
    logging.error(f"alarmed {step}")
    return web.Response()
`;

const files = {
  "custom_nodes/actor/__init__.py": ACTOR,
  "custom_nodes/broken/__init__.py": "import no_such_module",
};
test.use({ setup: { files } });

test.beforeEach(({ page }) => iconOf(page).click());

test.afterEach(async ({ page }) => {
  await iconOf(page).click();
  await expect(sidebarOf(page)).toBeHidden();
});

test("it shows the tab's label, and how to connect an agent", async ({ page, mcp, comfy }) => {
  const { active_page } = await mcp.ok("get_selection");
  // Frontend 1.62 hides its top bar while the canvas is empty.
  await handmade(page, [{ type: "EmptyImage" }]);
  await expect(labelOf(page)).toHaveText(active_page.page_label);
  for (const visible of [false, true]) {
    await labelOf(page).click();
    await expect(sidebarOf(page)).toBeVisible({ visible });
  }
  const sidebar = sidebarOf(page);
  await expect(sidebar).toContainText(`Connected ${active_page.page_label}`);
  await sidebar.getByText("Connect an agent").click();
  await expect(sidebar.getByRole("code")).toHaveText(
    `claude mcp add --transport http duddy ${comfy.url}/mcp`,
  );
});

test("it lists this workflow's plans, and undoes an earlier one", async ({ tab, mcp }) => {
  const { page } = tab;
  const add = (type: string) =>
    propose(mcp, `Add ${type}`, [step("create_node", { type })], { pace: "instant" });
  await add("KSampler");
  await add("VAEDecode");
  const items = sidebarOf(page).locator(".duddy-item");
  await expect(items).toHaveText([/Add VAEDecode.*Applied/, /Add KSampler.*Applied/]);
  await items.last().getByText("Add KSampler").click();
  await expect(items.last().getByRole("heading", { name: "Adds 1 node" })).toBeVisible();
  await expectAccessible(page, ".duddy-sidebar");

  await items.last().getByRole("button", { name: "Undo" }).click();
  await expect(items.last()).toContainText(/Undone.*1 change taken back/s);
  await expect(items.getByRole("button", { name: "Undo" })).toHaveCount(1);
  expect(Object.values((await tab.snapshot()).nodes)).toMatchObject([{ type: "VAEDecode" }]);

  await command(page, "Comfy.NewBlankWorkflow");
  await expect(sidebarOf(page).getByText("No plans for this workflow yet")).toBeVisible();
  await command(page, "Workspace.PreviousOpenedWorkflow");
  await expect(items).toHaveText([/Add VAEDecode.*Applied/, /Add KSampler.*Undone/]);
});

test("it follows the run and the log, and only while it is open", async ({ tab, comfy }) => {
  const { page } = tab;
  const sidebar = sidebarOf(page);
  await expect(sidebar).toContainText("Nothing is running.");
  await expect(sidebar.getByRole("log")).toContainText("no_such_module");
  let steps = 0;
  await expect(async () => {
    await comfy.post(`/act/${++steps}`);
    expect(await sidebar.textContent()).toMatch(/Running KSampler\d+\/500 · about \d+ \w+ left/);
  }).toPass();

  const lines = sidebar.getByRole("log").getByText(/ 1$/).filter({ visible: true });
  await expect(lines).toContainText(["<b>calm</b> 1", "uneasy 1", "alarmed 1"]);
  await expectAccessible(page, ".duddy-sidebar");
  await sidebar.getByRole("combobox").selectOption("Warnings");
  await expect(lines).toHaveText(["uneasy 1", "alarmed 1"]);
  await sidebar.getByRole("combobox").selectOption("Errors");
  await expect(lines).toHaveText(["alarmed 1"]);

  await iconOf(page).click();
  await expect.poll(() => tab.sent).toContain('{"type":"follow","on":false}');
  await comfy.post("/act/499");
  await iconOf(page).click();
  await expect(sidebar.getByText("alarmed 499")).toHaveCount(1);
});

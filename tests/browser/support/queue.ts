import type { Page } from "@playwright/test";

/** Accepts every run in ComfyUI's place, as the sandbox cannot, and returns what was sent. */
export async function acceptRuns(page: Page) {
  const runs = [];
  await page.route("**/api/prompt", (route) => {
    if (route.request().method() !== "POST") return route.fallback();
    const prompt_id = `run-${runs.push(route.request().postDataJSON())}`;
    return route.fulfill({ json: { prompt_id, number: runs.length, node_errors: {} } });
  });
  return runs;
}

export const setAutoQueue = (page: Page, mode: string) =>
  page.evaluate((mode) => {
    window.app.extensionManager.queueSettings.mode = mode;
  }, mode);

/** Tells the page that a run has come and gone, which is when "instant" starts the next. */
export const drainQueue = (page: Page) =>
  page.evaluate(async () => {
    for (const queue_remaining of [1, 0]) {
      window.app.api.dispatchCustomEvent("status", { exec_info: { queue_remaining } });
      await new Promise(requestAnimationFrame);
    }
  });

export async function resetQueue({ page }: { page: Page }): Promise<void> {
  await setAutoQueue(page, "disabled");
  await drainQueue(page);
  await page.unroute("**/api/prompt");
}

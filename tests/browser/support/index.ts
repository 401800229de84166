/**
 * What a spec imports.
 *
 *     test.use({ setup: { env: { DUDDY_REQUIRE_APPROVAL: "1" } } });
 *     test("…", async ({ tab, mcp, comfy }) => { … });
 *
 * A change of `setup` costs a new ComfyUI and a page boot, so keep tests with the same one together.
 */
import { test as base } from "@playwright/test";
import type { Comfy, Setup } from "./comfy.js";
import { Mcp } from "./mcp.js";
import { Stage } from "./stage.js";
import type { Tab } from "./tab.js";

export { expect } from "@playwright/test";
export { CHECKPOINT, Comfy, LORA, NO_SETTING, REAL_COMFYUI, type Setup } from "./comfy.js";
export { Mcp } from "./mcp.js";
export { DUDDY, FULL_CATALOG, ROOT } from "./paths.js";
export type { Snapshot } from "./snapshot.js";
export { Tab } from "./tab.js";

interface Fixtures {
  setup: Setup;
  comfy: Comfy;
  /** The shared tab, on a new blank workflow. Playwright's `page` is its page. */
  tab: Tab;
  /** Boots one more tab, which is closed after the test. */
  openTab: Stage["openTab"];
  mcp: Mcp;
  stdioMcp: Mcp;
}

/** Real ComfyUI can take minutes to start, which does not count against the test that waits. */
const BOOTING = { timeout: 300_000 };

export const test = base.extend<Fixtures, { stage: Stage }>({
  setup: [{}, { option: true }],
  stage: [
    async ({ browser }, use) => {
      const stage = new Stage(browser);
      await use(stage);
      await stage.clear();
    },
    { scope: "worker" },
  ],
  comfy: [
    async ({ stage, setup }, use, info) => {
      const comfy = await stage.comfy(setup, info.project.name || info.file);
      await use(comfy);
      if (info.status !== info.expectedStatus) {
        await info.attach("console", { path: comfy.write("console.txt", comfy.console) });
      }
      await stage.tidy();
    },
    BOOTING,
  ],
  tab: [
    async ({ stage, contextOptions, comfy: _ }, use, info) => {
      const tab = await stage.sharedTab(contextOptions);
      await use(tab);
      if (info.status !== info.expectedStatus && !tab.page.isClosed()) {
        await tab.page.screenshot({ path: info.outputPath("failure.png") });
        for (const error of tab.errors) console.error("In the page:", error);
      }
    },
    BOOTING,
  ],
  page: ({ tab }, use) => use(tab.page),
  openTab: ({ stage, comfy: _ }, use) => use(stage.openTab.bind(stage)),
  mcp: async ({ comfy }, use) => {
    const mcp = await Mcp.overHttp(comfy.url, comfy.keyed);
    await use(mcp);
    await mcp.close();
  },
  stdioMcp: async ({ comfy }, use) => {
    const mcp = await Mcp.overStdio(comfy.url);
    await use(mcp);
    await mcp.close();
  },
});

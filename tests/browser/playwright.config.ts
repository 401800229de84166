import { defineConfig } from "@playwright/test";
import { launchOptions } from "./support/chromium.js";

/**
 * Booting a page costs more than most specs do, so the files of a lane share one. They run in one
 * worker and in the order of their names, and must put back the settings that they change.
 */
const LANES = {
  canvas: [
    ...["conformance", "groups", "import", "layout", "precheck", "preview", "property", "run-step"],
    ...["scripted", "secrets", "selection-read", "selection-write", "steps", "sweep", "undo"],
    ...["building", "unplanned"],
  ],
  review: [
    ...["every-type", "model", "parts", "parts-scripted", "remainder", "reviewing"],
    ...["selection-pages", "toast"],
  ],
};

const specs = (names: string[]) => names.map((name) => `${name}.spec.ts`);

export const common = defineConfig({
  outputDir: "../../target/browser-tests",
  // A test waits for a third of its time, so three workers fill two cores.
  workers: 3,
  timeout: 120_000,
  expect: { timeout: 15_000 },
  forbidOnly: Boolean(process.env.CI),
  reporter: "list",
  use: { launchOptions: launchOptions() },
});

export default defineConfig(common, {
  // Without a GPU, animations double what a plan costs. A spec may switch them back on.
  use: { contextOptions: { reducedMotion: "reduce" } },
  projects: [
    ...Object.entries(LANES).map(([name, all]) => ({ name, testMatch: specs(all), workers: 1 })),
    { testIgnore: specs(Object.values(LANES).flat()) },
  ],
});

import { defineConfig } from "@playwright/test";
import { launchOptions } from "./support/chromium.js";

export default defineConfig({
  outputDir: "../../target/browser-tests",
  // One ComfyUI and one booted page serve all the tests of a file that ask for the same set-up.
  // A test waits for a third of its time, so three workers fill two cores.
  workers: 3,
  timeout: 120_000,
  expect: { timeout: 15_000 },
  forbidOnly: Boolean(process.env.CI),
  reporter: "list",
  use: { launchOptions: launchOptions() },
});

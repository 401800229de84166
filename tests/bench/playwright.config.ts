import { defineConfig } from "@playwright/test";
import { common } from "../browser/playwright.config.js";

export default defineConfig(common, {
  testDir: ".",
  testMatch: "*.bench.ts",
  workers: 1,
  timeout: 1_800_000,
});

import { defineConfig } from "@playwright/test";
import browserTests from "../browser/playwright.config.js";

export default defineConfig(browserTests, {
  testDir: ".",
  testMatch: "*.bench.ts",
  workers: 1,
  timeout: 1_800_000,
});

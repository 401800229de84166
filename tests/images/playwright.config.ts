import { defineConfig } from "@playwright/test";
import { common } from "../browser/playwright.config.js";

export default defineConfig({ ...common, outputDir: "../../target/images" });

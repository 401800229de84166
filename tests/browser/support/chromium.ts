import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { LaunchOptions } from "@playwright/test";

const NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];
/** A name for this machine that a page takes for another's. */
export const REMOTE_NAME = "gpu.example";

/** `CHROMIUM`, or the first one on PATH, or else Playwright's own. It reaches only this machine. */
export function launchOptions(): LaunchOptions {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  return {
    executablePath: process.env.CHROMIUM ?? onPath.find(existsSync),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      `--host-resolver-rules=MAP ${REMOTE_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost`,
    ],
  };
}

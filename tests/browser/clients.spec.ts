/** Real chat clients, each in an empty home, on the entry that Duddy wrote. `tests/clients` runs this. */
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { DUDDY, expect, test } from "./support/index.js";

const PROGRAMS = process.env.DUDDY_CLIENTS;
test.skip(!PROGRAMS, "Run tests/clients.");

/** By `--client`: a command that needs no account, and what it says of a server that answers. */
const CLIENTS: Record<string, [string, RegExp]> = {
  "claude-code": ["claude mcp list", /duddy: .* Connected/],
  gemini: ["gemini mcp list", /duddy: .* Connected/],
  opencode: ["opencode mcp list", /duddy.*connected/],
  hermes: ["hermes mcp test duddy", /Connected.*duddy_ping/s],
  // It reads the entry, and starts it only in a chat.
  codex: ["codex mcp list", /duddy +\S*bin\/duddy +mcp .* enabled/],
};

for (const [client, [command, answer]] of Object.entries(CLIENTS)) {
  test(client, async ({ comfy }) => {
    const HOME = join(comfy.base, `home of ${client}`);
    mkdirSync(HOME);
    const install = ["install", "--comfy", comfy.base, "--client", client];
    execFileSync(DUDDY, install, { env: { HOME, COMFY_URL: comfy.url } });
    const [program = "", ...args] = command.split(" ");
    const env = { HOME, PATH: `${PROGRAMS}:${process.env.PATH}`, ...OFFLINE };
    const { stdout, stderr } = spawnSync(program, args, { cwd: HOME, env, timeout: 100_000 });
    expect(`${stdout}${stderr}`).toMatch(answer);
  });
}

const OFFLINE = {
  NO_COLOR: "1",
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  OPENCODE_DISABLE_MODELS_FETCH: "1",
  OPENCODE_DISABLE_AUTOUPDATE: "1",
  GEMINI_CLI_TRUST_WORKSPACE: "true",
};

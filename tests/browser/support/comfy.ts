import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect } from "@playwright/test";
import { DUDDY, ROOT, SANDBOX_PYTHON, TEST_PACK } from "./paths.js";
import { childrenOf, isAlive } from "./processes.js";

export const REAL_COMFYUI = Boolean(process.env.COMFYUI_DIR);
export const CHECKPOINT = "v1-5-pruned-emaonly.safetensors";
export const LORA = "detail.safetensors";
const MODELS = [`checkpoints/${CHECKPOINT}`, "checkpoints/xl/base.safetensors", `loras/${LORA}`];
const POLL = { intervals: [50, 100], timeout: 280_000 };

/** Most specs write files with no page to approve on. A blank value gives Duddy's own default. */
const ONLY_CODE_WAITS = { DUDDY_REQUIRE_APPROVAL: "code" };
export const NO_SETTING = { DUDDY_REQUIRE_APPROVAL: "" };
const KEYS = "user/__duddy/keys.json";

export interface Setup {
  env?: Record<string, string>;
  /** ComfyUI's own settings, such as `Comfy.VueNodes.Enabled`. */
  settings?: Record<string, unknown>;
  /** A saved `/object_info` for the sandbox. Real ComfyUI has its own. */
  catalog?: string;
  /** A folder of node packs to install. */
  packs?: string;
  /** Flags for Python itself. */
  flags?: string[];
  /** More command-line arguments for ComfyUI. */
  args?: string[];
  /** Texts by path under the base folder, written before ComfyUI starts. */
  files?: Record<string, string>;
}

export interface Reply {
  status: number;
  headers: Headers;
  text: string;
  // biome-ignore lint/suspicious/noExplicitAny: tests assert the shape
  json: any;
}

/** The sandbox, or the ComfyUI in `COMFYUI_DIR`, with Duddy installed, in a folder of its own. */
export class Comfy {
  readonly base = mkdtempSync(join(tmpdir(), "duddy-test-"));
  /** All that ComfyUI and Duddy's server have printed. */
  console = "";
  private process?: ChildProcess;

  private constructor(
    readonly port: number,
    /** Where this ComfyUI takes Hugging Face to be. A test that needs it listens there. */
    readonly hubPort: number,
    private readonly setup: Setup,
  ) {}

  static async launch(setup: Setup = {}): Promise<Comfy> {
    const comfy = new Comfy(await freePort(), await freePort(), setup);
    try {
      comfy.install();
      await comfy.start();
    } catch (error) {
      await comfy.dispose();
      throw error;
    }
    return comfy;
  }

  get url(): string {
    const scheme = this.setup.args?.includes("--tls-certfile") ? "https" : "http";
    return `${scheme}://127.0.0.1:${this.port}`;
  }

  get running(): boolean {
    return this.process?.exitCode === null && this.process.signalCode === null;
  }

  /** The header with the agent key. `get` and `post` send it, and `fetch` does not. */
  get keyed(): Record<string, string> {
    const key = JSON.parse(readFileSync(join(this.base, KEYS), "utf8")).agent_key;
    return key ? { "duddy-key": key } : {};
  }

  /** Writes a file under the base folder and gives its full path. */
  write(path: string, content: string | Uint8Array = ""): string {
    const file = join(this.base, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
    return file;
  }

  async fetch(path: string, init?: RequestInit): Promise<Reply> {
    const response = await fetch(this.url + path, init);
    const text = await response.text();
    const isJson = text && response.headers.get("content-type")?.includes("json");
    const json = isJson ? JSON.parse(text) : undefined;
    return { status: response.status, headers: response.headers, text, json };
  }

  get(path: string, headers?: Record<string, string>): Promise<Reply> {
    return this.fetch(path, { headers: { ...this.keyed, ...headers } });
  }

  post(path: string, body: unknown = {}, headers?: Record<string, string>): Promise<Reply> {
    const all = { "content-type": "application/json", ...this.keyed, ...headers };
    return this.fetch(path, { method: "POST", body: JSON.stringify(body), headers: all });
  }

  /** Starts ComfyUI on its port. `env` and `more` are added to the set-up's for this start only. */
  async start(env: Record<string, string> = {}, more: string[] = []): Promise<void> {
    const { COMFYUI_DIR, COMFYUI_PYTHON, COMFYUI_FRONTEND } = process.env;
    const python = COMFYUI_DIR ? (COMFYUI_PYTHON ?? "python3") : SANDBOX_PYTHON;
    const args = [
      ...(this.setup.flags ?? []),
      join(COMFYUI_DIR ?? join(ROOT, "install/sandbox"), "main.py"),
      ...["--cpu", "--port", String(this.port), "--base-directory", this.base],
      ...(COMFYUI_FRONTEND ? ["--front-end-root", COMFYUI_FRONTEND] : []),
      ...(COMFYUI_DIR ? ["--database-url", "sqlite:///:memory:"] : []),
      ...(!COMFYUI_DIR && this.setup.catalog ? ["--catalog", this.setup.catalog] : []),
      ...(this.setup.args ?? []),
      ...more,
    ];
    const all = {
      ...cleanEnv(),
      PYTHONUNBUFFERED: "1",
      HF_ENDPOINT: `http://127.0.0.1:${this.hubPort}`,
      HF_TOKEN_PATH: join(this.base, "hf-token"),
      ...ONLY_CODE_WAITS,
      ...this.setup.env,
      ...env,
    };
    this.process = spawn(python, args, { cwd: this.base, env: all });
    this.process.on("error", (error) => {
      this.console += `${error}\n`;
    });
    for (const stream of [this.process.stdout, this.process.stderr]) {
      stream?.setEncoding("utf8").on("data", (text) => {
        this.console += text;
      });
    }
    await this.ready();
  }

  /** Waits until the pack answers, which it does once Duddy's server is up or has refused to be. */
  async ready(): Promise<void> {
    const answered = () => this.get("/duddy/ping").then(Boolean, () => !this.running);
    await expect.poll(answered, POLL).toBe(true);
    if (!this.running) throw new Error(`ComfyUI did not start:\n${this.console}`);
  }

  async stop(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    if (!this.process || !this.running) return;
    const [server, exited] = [this.serverPid(), once(this.process, "exit")];
    this.process.kill(signal);
    await exited;
    if (server) await expect.poll(() => isAlive(server), POLL).toBe(false);
  }

  async restart(env?: Record<string, string>): Promise<void> {
    await this.stop();
    await this.start(env);
  }

  /** The process id of `duddy serve`, if it is running. */
  serverPid(): number | undefined {
    return childrenOf(this.process?.pid).find(({ command }) => /duddy serve$/.test(command))?.pid;
  }

  /** Kills `duddy serve`, and waits until the pack has started the next one. */
  async killServer(): Promise<void> {
    const pid = this.serverPid();
    if (!pid) throw new Error("Duddy's server is not running.");
    process.kill(pid, "SIGKILL");
    await expect.poll(() => isAlive(pid), POLL).toBe(false);
    await expect.poll(async () => (await this.get("/duddy/ping")).status, POLL).not.toBe(503);
  }

  async dispose(): Promise<void> {
    await this.stop();
    rmSync(this.base, { recursive: true, force: true });
  }

  private install(): void {
    const settings = {
      "Comfy.TutorialCompleted": true,
      // Tests click faster than people, and two of their clicks are never meant as one.
      "Comfy.Pointer.DoubleClickTime": 0,
      ...this.setup.settings,
    };
    this.write("user/default/comfy.settings.json", JSON.stringify(settings));
    this.write(KEYS, JSON.stringify({ agent_key: "5eed".repeat(16), browsers: [], codes: [] }));
    for (const model of MODELS) this.write(`models/${model}`);
    cpSync(TEST_PACK, join(this.base, "custom_nodes/test-pack"), { recursive: true });
    if (this.setup.packs) {
      const copy = { recursive: true, dereference: true };
      cpSync(this.setup.packs, join(this.base, "custom_nodes"), copy);
    }
    execFileSync(DUDDY, ["install", "--comfy", this.base, "--no-mcp"], { env: cleanEnv() });
    for (const [path, text] of Object.entries(this.setup.files ?? {})) this.write(path, text);
  }
}

/** This process's environment without the developer's own Duddy settings. */
export function cleanEnv(): Record<string, string> {
  const kept = Object.entries(process.env).filter(
    ([name]) => !/^(DUDDY_|COMFYUI_MCP_|COMFY_URL$|HF_TOKEN$|CIVITAI_|FORCE_COLOR$)/.test(name),
  );
  return Object.fromEntries(kept) as Record<string, string>;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

import { join } from "node:path";
import { type BrowserContext, expect, type Page } from "@playwright/test";
import { build } from "esbuild";
import { ROOT } from "./paths.js";
import { normalise, type Snapshot } from "./snapshot.js";

const BOOT = { timeout: 90_000, polling: 100 };

/** One browser tab showing ComfyUI. Inside `page.evaluate`, `window.app` is ComfyUI's. */
export class Tab {
  /** The text frames of Duddy's socket since the test began. */
  readonly received: string[] = [];
  readonly sent: string[] = [];
  /** The page's uncaught errors since the test began. */
  readonly errors: Error[] = [];
  /** `ready` once the server can send the page a plan, or has told it why not. */
  private link: "unopened" | "opening" | "ready" | "closed" = "unopened";

  private constructor(readonly page: Page) {
    page.on("pageerror", (error) => this.errors.push(error));
    page.on("websocket", (socket) => {
      if (!/\/(duddy|ai-assistant)\/ws/.test(socket.url())) return;
      this.link = "opening";
      socket.on("framesent", ({ payload }) => {
        if (String(payload).startsWith('{"type":"hello"')) this.link = "ready";
        this.sent.push(String(payload));
      });
      socket.on("framereceived", ({ payload }) => {
        if (String(payload).startsWith('{"type":"error"')) this.link = "ready";
        this.received.push(String(payload));
      });
      socket.on("close", () => {
        this.link = "closed";
      });
    });
  }

  static async open(
    context: BrowserContext,
    url: string,
    prepare?: (page: Page) => Promise<unknown>,
  ): Promise<Tab> {
    const tab = new Tab(await context.newPage());
    await prepare?.(tab.page);
    if (process.env.DUDDY_LIVE_PAGE) await serveFromSource(tab.page);
    await tab.page.goto(url);
    await tab.booted();
    return tab;
  }

  /** The frames received of one `type`, parsed. */
  // biome-ignore lint/suspicious/noExplicitAny: tests assert the shape
  frames(type: string): any[] {
    return this.received.map((text) => JSON.parse(text)).filter((frame) => frame.type === type);
  }

  async reload(): Promise<void> {
    await this.page.reload({ waitUntil: "commit" });
    this.link = "unopened";
    await this.booted();
  }

  /** ComfyUI saves its draft a moment after a change, and 1.49 loses the change on a reload before. */
  async draftSaved(): Promise<void> {
    const isSaved = () => {
      // From 1.62 on drafts are in IndexedDB, and the page saves its own as it unloads.
      if (Number(window.__COMFYUI_FRONTEND_VERSION__.split(".")[1]) >= 62) return true;
      const ids = (nodes: { id: unknown }[]) =>
        nodes
          .map(({ id }) => String(id))
          .sort()
          .join();
      const drafts = Object.values(localStorage).filter((text) => text.startsWith('{"data":"{'));
      const graphs = drafts.map((text) => JSON.parse(JSON.parse(text).data));
      const { id, nodes } = window.app.rootGraph;
      return graphs.some((draft) => draft.id === id && ids(draft.nodes) === ids(nodes));
    };
    await this.page.waitForFunction(isSaved, undefined, BOOT);
  }

  /** Waits until the page has introduced itself to Duddy's server. */
  async connected(): Promise<void> {
    await expect.poll(() => this.link, { timeout: 60_000 }).toBe("ready");
  }

  /** Leaves one workflow open, new and blank, and forgets the frames and errors so far. */
  async reset(): Promise<void> {
    await this.page.evaluate(async () => {
      const { command, workflow, toast } = window.app.extensionManager;
      await command.execute("Comfy.NewBlankWorkflow");
      for (const other of [...workflow.openWorkflows]) {
        if (other.path !== workflow.activeWorkflow.path) await workflow.closeWorkflow(other);
      }
      toast.removeAll?.();
      window.app.canvas.ds.reset();
    });
    // The last test may have restarted the server.
    if (this.sent.length > 0) await this.connected();
    for (const list of [this.received, this.sent, this.errors]) list.length = 0;
  }

  /** The saved graph and the prompt, without id counters, ordering or the view. */
  async snapshot(): Promise<Snapshot> {
    const text = await this.page.evaluate(async () => {
      const { output } = await window.app.graphToPrompt();
      return JSON.stringify({ graph: window.app.rootGraph.serialize(), prompt: output });
    });
    return normalise(JSON.parse(text));
  }

  close(): Promise<void> {
    return this.page.close();
  }

  private async booted(): Promise<void> {
    const isReady = () => {
      const manager = window.app?.extensionManager;
      return manager?.spinner === false && Boolean(manager.workflow.activeWorkflow);
    };
    await this.page.waitForFunction(isReady, undefined, BOOT);
    const hasDuddy = () => window.app.extensions.some(({ name }) => name === "Duddy");
    if (await this.page.evaluate(hasDuddy)) {
      await expect.poll(() => this.link, { timeout: BOOT.timeout }).toMatch(/ready|closed/);
    }
  }
}

/** Serves `frontend/` as it is on disk, so that trying an edit needs no `cargo build`. */
async function serveFromSource(page: Page): Promise<void> {
  await page.route("**/duddy/page/**", async (route) => {
    const name = new URL(route.request().url()).pathname.replace(/.*\/duddy\/page\//, "");
    const path = join(ROOT, "frontend", name.replace(/\.js$/, ".ts"));
    if (!path.endsWith(".ts")) return route.fulfill({ path });
    const options = { entryPoints: [path], bundle: true, format: "esm", write: false } as const;
    const { outputFiles } = await build(options);
    return route.fulfill({ body: outputFiles[0].text, contentType: "text/javascript" });
  });
}

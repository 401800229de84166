import type { Browser, BrowserContext, BrowserContextOptions, Page } from "@playwright/test";
import { Comfy, type Setup } from "./comfy.js";
import { Tab } from "./tab.js";

const UNFINISHED = ["proposed", "approved", "applying"];

/** A ComfyUI and a booted tab, kept from test to test of one file or lane while they ask for the same set-up. */
export class Stage {
  private current?: { key: string; comfy: Comfy; context?: BrowserContext; tab?: Tab };

  constructor(private readonly browser: Browser) {}

  /** Workers take files in no fixed order, so no `owner` may find what another has left. */
  async comfy(setup: Setup, owner: string): Promise<Comfy> {
    const key = JSON.stringify([setup, owner]);
    if (this.current?.key !== key || !this.current.comfy.running) {
      await this.clear();
      this.current = { key, comfy: await Comfy.launch(setup) };
    }
    return this.current.comfy;
  }

  async sharedTab({ reducedMotion }: BrowserContextOptions): Promise<Tab> {
    const current = this.started();
    if (!current.tab || current.tab.page.isClosed()) current.tab = await this.openTab();
    await current.tab.page.emulateMedia({ reducedMotion });
    await current.tab.reset();
    return current.tab;
  }

  /** `prepare` is given the page before it loads. */
  async openTab(url?: string, prepare?: (page: Page) => Promise<unknown>): Promise<Tab> {
    const current = this.started();
    current.context ??= await this.browser.newContext({
      viewport: { width: 1440, height: 900 },
      locale: "en-US",
    });
    return Tab.open(current.context, url ?? current.comfy.url, prepare);
  }

  async closeTabs(): Promise<void> {
    const current = this.started();
    await current.context?.close();
    current.context = undefined;
  }

  /** Ends what a test left behind: its extra tabs and its unfinished plans. */
  async tidy(): Promise<void> {
    if (!this.current?.comfy.running) return;
    const { comfy, context, tab } = this.current;
    const { json } = await comfy.get("/duddy/plans");
    for (const { plan_id, state } of json?.data?.plans ?? []) {
      if (UNFINISHED.includes(state)) await comfy.post(`/duddy/plan/${plan_id}/abort`);
    }
    for (const page of context?.pages() ?? []) if (page !== tab?.page) await page.close();
  }

  /** Throws the ComfyUI away, so that the next test gets a new one. */
  async clear(): Promise<void> {
    await this.current?.context?.close();
    await this.current?.comfy.dispose();
    this.current = undefined;
  }

  private started() {
    if (!this.current) throw new Error("ComfyUI has not been started.");
    return this.current;
  }
}

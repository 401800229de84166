/** Requests and sockets with headers of the test's choosing, and a tab's socket with faults. */
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { expect, type Page, type WebSocketRoute } from "@playwright/test";
import { WebSocket } from "ws";
import type { Stage } from "./stage.js";
import type { Tab } from "./tab.js";

type Headers = Record<string, string>;
// biome-ignore lint/suspicious/noExplicitAny: tests assert the shape
export type Frame = any;

/** Unlike `fetch`, it may set `Host` and `Origin`. */
export async function ask(url: string, headers: Headers, body?: string) {
  const sending = request(url, { method: body === undefined ? "GET" : "POST", headers }).end(body);
  const [reply] = await once(sending, "response");
  const answer: Frame = await json(reply).catch(() => ({}));
  return { status: reply.statusCode, kind: answer.kind, answer, headers: reply.headers };
}

/** A bare client of Duddy's socket. It has no canvas. */
export class Socket {
  readonly frames: Frame[] = [];

  private constructor(readonly socket: WebSocket) {
    socket.on("message", (data) => this.frames.push(JSON.parse(String(data))));
  }

  /** Rejects with the status if the handshake is refused. */
  static async open(url: string, headers: Headers = {}): Promise<Socket> {
    const self = new Socket(new WebSocket(`${url.replace("http", "ws")}/duddy/ws`, { headers }));
    await once(self.socket, "open");
    return self;
  }

  send(frame: object): void {
    this.socket.send(JSON.stringify(frame));
  }

  /** Sends a frame and gives the next one that comes. */
  async say(frame: object): Promise<Frame> {
    const seen = this.frames.length;
    this.send(frame);
    await expect.poll(() => this.frames.length).toBeGreaterThan(seen);
    return this.frames[seen];
  }
}

/** Sits between a tab and the server, and can go dead at a chosen frame. */
export class FaultyWire {
  /** Every frame that got through to the tab. */
  readonly delivered: Frame[] = [];
  rewrite = (frame: Frame): Frame => frame;
  private trap?: { matches: (frame: Frame) => boolean; sprung: () => void };
  private ends: WebSocketRoute[] = [];

  /** Opens a tab whose socket goes through a new wire. */
  static async toNewTab(openTab: Stage["openTab"]): Promise<{ tab: Tab; wire: FaultyWire }> {
    const wire = new FaultyWire();
    const tap = (page: Page) => page.routeWebSocket(/\/duddy\/ws/, (end) => wire.carry(end));
    return { tab: await openTab(undefined, tap), wire };
  }

  /** Resolves when a frame matches, in either direction. That one and all after it are lost. */
  dieAt(matches: (frame: Frame) => boolean): Promise<void> {
    return new Promise((sprung) => {
      this.trap = { matches, sprung };
    });
  }

  async drop(): Promise<void> {
    for (const end of this.ends.splice(0)) await end.close();
  }

  private carry(page: WebSocketRoute): void {
    const server = page.connectToServer();
    this.ends = [server, page];
    let isDead = false;
    const pass = (to: WebSocketRoute) => (text: string | Buffer) => {
      const frame = this.rewrite(JSON.parse(String(text)));
      if (this.trap?.matches(frame)) {
        isDead = true;
        this.trap.sprung();
        this.trap = undefined;
      }
      if (isDead) return;
      if (to === page) this.delivered.push(frame);
      to.send(JSON.stringify(frame));
    };
    page.onMessage(pass(server));
    server.onMessage(pass(page));
  }
}

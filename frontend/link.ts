// The page's socket to the server: connecting, reconnecting, and handing frames to who wants them.

import { messageOf } from "./errors.js";
import { ownTimeout } from "./hooks/timers.js";
import { newIdentity, storedIdentity, wasReloaded } from "./identity.js";
import type {
  Effect,
  ErrorKind,
  FromPage,
  JsonValue,
  Preferences,
  Reply,
  Request,
  Standing,
  ToPage,
  Workflow,
} from "./wire.js";

export interface DuddyEvent {
  v: "duddy/1";
  seq: number;
  ts: string;
  type: `duddy.${string}`;
  data: JsonValue;
}

export interface Status {
  /** `refused` and `unpaired` come with the server's `message`; `outdated` asks for a reload. */
  state: "connecting" | "connected" | "unpaired" | "refused" | "outdated";
  pageId: string;
  label?: string;
  version?: string;
  mode?: string;
  waitsFor?: Effect[];
  hasMetAgent?: boolean;
  message?: string;
  kind?: ErrorKind;
}

type Incoming = ToPage | DuddyEvent;
type Frame<T> = T extends ToPage["type"] ? Extract<ToPage, { type: T }> : DuddyEvent;
/** `afterwards` is called once the reply is sent, before the page handles any event. */
type Answer = Reply | { reply: Reply; afterwards(): void };
type Answerer<R> = (request: R, id: number) => Answer | Promise<Answer>;

/** Where `/duddy/` is, behind whatever path prefix served this script. */
export const duddyUrl = new URL("..", import.meta.url);

const RETRY_MS = { first: 200, most: 5000 };
/** After a reload, the server may take a moment to see the old socket close. */
const RECLAIM_TRIES = 4;

/** Half of an emoji in a node's title is not Unicode, and would make the whole frame unreadable. */
function encode(frame: FromPage): string {
  // Only lone surrogates are written as escapes. Matching `\\` too keeps its second half from starting one.
  const escapes = /\\(?:\\|ud[89a-f][0-9a-f]{2})/g;
  return JSON.stringify(frame).replace(escapes, (found) => (found.length > 2 ? "\ufffd" : found));
}

function statusOf({ mode, waits_for, has_met_agent }: Standing): Partial<Status> {
  return { mode, waitsFor: waits_for, hasMetAgent: has_met_agent };
}

export class Link {
  #identity = storedIdentity();
  #status: Status = { state: "connecting", pageId: this.#identity.pageId };
  #socket?: WebSocket;
  #build?: string;
  #failures = 0;
  /** Too many tabs were open. This one comes back when the person turns to it. */
  #evicted = false;
  #retry?: number;
  #workflow?: Workflow;
  #preferences: Preferences = { ask_first: false, pace: "watch" };
  readonly #listeners = new Map<string, ((frame: never) => void)[]>();
  readonly #answerers = new Map<string, Answerer<never>>();
  readonly #replyListeners: (() => void)[] = [];
  readonly #statusListeners: ((status: Status) => void)[] = [];

  get status(): Status {
    return this.#status;
  }

  /** Dropped while not connected: the server asks again for what it needs. */
  send(frame: FromPage): void {
    if (this.#status.state === "connected") this.#socket?.send(encode(frame));
  }

  on<T extends Incoming["type"]>(type: T, listener: (frame: Frame<T>) => void): void {
    this.#listeners.set(type, [...(this.#listeners.get(type) ?? []), listener]);
  }

  /** A throw is answered as `failed`. */
  answer<A extends Request["ask"]>(ask: A, answerer: Answerer<Extract<Request, { ask: A }>>): void {
    this.#answerers.set(ask, answerer);
  }

  /** What `listener` sends reaches the server ahead of each reply. */
  beforeReply(listener: () => void): void {
    this.#replyListeners.push(listener);
  }

  onStatus(listener: (status: Status) => void): void {
    this.#statusListeners.push(listener);
  }

  show(workflow: Workflow): void {
    this.#workflow = workflow;
    this.#hello();
  }

  prefer(preferences: Preferences): void {
    this.#preferences = preferences;
    this.#hello();
  }

  activate(): void {
    if (this.#evicted) this.#register();
    this.send({ type: "activate", page_id: this.#identity.pageId });
  }

  /** Resolves to the reason if the code is refused. */
  async pair(code: string): Promise<Pick<Status, "message" | "kind"> | undefined> {
    const refusal = await this.#knock(code);
    if (!refusal) this.connect();
    return refusal;
  }

  connect(): void {
    if (this.#socket || this.#status.state === "outdated") return;
    clearTimeout(this.#retry);
    const url = new URL("ws", duddyUrl);
    url.protocol = url.protocol.replace("http", "ws");
    const socket = new WebSocket(url);
    this.#socket = socket;
    socket.onopen = () => this.#register();
    socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    socket.onclose = () => void this.#closed();
  }

  #register(): void {
    this.#evicted = false;
    const { pageId, secret } = this.#identity;
    const frame: FromPage = { type: "register", page_id: pageId, secret };
    this.#socket?.send(JSON.stringify(frame));
  }

  #hello(): void {
    if (!this.#workflow) return;
    this.send({ type: "hello", workflow: this.#workflow, preferences: this.#preferences });
  }

  #receive(frame: Incoming): void {
    if (frame.type === "registered") this.#registered(frame);
    // Not through the listeners, who take a status for a new link.
    else if (frame.type === "standing") Object.assign(this.#status, statusOf(frame));
    else if (frame.type === "request") void this.#serve(frame.id, frame.request);
    else if (frame.type === "error" && frame.kind === "page_id_taken") this.#idTaken();
    else if (frame.type === "error" && frame.kind === "evicted") {
      this.#evicted = true;
      this.#setStatus({ state: "refused", message: frame.error, kind: frame.kind });
    }
    for (const listener of this.#listeners.get(frame.type) ?? []) listener(frame as never);
  }

  #registered({ page_label, version, build, ...standing }: Frame<"registered">): void {
    this.#failures = 0;
    this.#build ??= build;
    if (this.#build !== build) {
      this.#setStatus({ state: "outdated", version });
      this.#socket?.close();
      return;
    }
    this.#setStatus({
      state: "connected",
      label: page_label,
      version,
      ...statusOf(standing),
      message: undefined,
    });
    this.#hello();
    if (document.hasFocus()) this.activate();
  }

  /** Either this tab is a duplicate, or the server still holds its own dead socket. */
  #idTaken(): void {
    const ownsId = this.#build !== undefined || (wasReloaded() && this.#failures < RECLAIM_TRIES);
    if (ownsId) {
      this.#socket?.close();
      return;
    }
    this.#identity = newIdentity();
    this.#setStatus({ pageId: this.#identity.pageId });
    this.#register();
  }

  async #serve(id: number, request: Request): Promise<void> {
    const socket = this.#socket;
    let answer: Answer;
    try {
      const answerer = this.#answerers.get(request.ask);
      if (!answerer) throw new Error(`This page cannot do "${request.ask}". Reload it.`);
      answer = await answerer(request as never, id);
    } catch (error) {
      answer = { answer: "failed", failure: { kind: "step_failed", message: messageOf(error) } };
    }
    const { reply, afterwards } = "reply" in answer ? answer : { reply: answer };
    try {
      for (const listener of this.#replyListeners) listener();
    } finally {
      // The id means nothing on a later socket.
      if (socket === this.#socket) this.send({ type: "reply", id, reply });
      afterwards?.();
    }
  }

  async #closed(): Promise<void> {
    this.#socket = undefined;
    this.#evicted = false;
    if (this.#status.state === "outdated") return;
    if (this.#status.state === "connected") this.#setStatus({ state: "connecting" });
    // A browser hides why a handshake failed, so ask over HTTP.
    const refusal = await this.#knock();
    if (this.#socket) return;
    this.#setStatus(refusal ?? { state: "connecting", message: undefined });
    if (refusal?.state === "unpaired") return;
    const delay = Math.min(RETRY_MS.first * 2 ** this.#failures++, RETRY_MS.most);
    this.#retry = ownTimeout(() => this.connect(), delay);
  }

  async #knock(code?: string): Promise<Pick<Status, "state" | "message" | "kind"> | undefined> {
    try {
      const response = await fetch(new URL("pair", duddyUrl), {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ code }),
      });
      if (response.ok) return undefined;
      const { error, kind } = await response.json();
      return { state: kind === "unauthorized" ? "unpaired" : "refused", message: error, kind };
    } catch {
      return { state: "connecting", message: "ComfyUI does not answer.", kind: "unavailable" };
    }
  }

  #setStatus(change: Partial<Status>): void {
    this.#status = { ...this.#status, ...change };
    for (const listener of this.#statusListeners) listener(this.#status);
  }
}

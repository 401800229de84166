// The first run: connect a chat client, choose what waits, see the checks, and try a request.

import type { Link } from "../../link.js";
import type { Approval, Guide as Facts, FoundClient, Wish } from "../../wire.js";
import { button, el, fill, folded, icon, reveal } from "../dom.js";
import { words } from "../words/index.js";
import { copyable } from "./copyable.js";

const MODES: Approval[] = ["auto", "risky", "manual"];
const MARKS = { fine: "check", note: "info-circle", broken: "times-circle" };

export class Guide {
  readonly element = el("div", "duddy-guide");
  readonly #link: Link;
  readonly #clients = el("ul", "");
  readonly #troubles = el("div", { className: "duddy-trouble", role: "alert" });
  readonly #modes = el("fieldset", "");
  readonly #checks = el("div", "");
  /** Shows that this page is on ComfyUI's machine. It lasts as long as the server does. */
  #proof: string | null = null;

  constructor(link: Link) {
    this.#link = link;
  }

  look(): void {
    this.#proof = null;
    this.#ask({ to: "look" });
  }

  async prove(url: string | null): Promise<void> {
    const answer = url ? await fetch(url).catch(() => undefined) : undefined;
    if (!answer?.ok) return fill(this.element, el("p", "duddy-muted", words().guide.elsewhere));
    this.#proof = await answer.text();
    this.#ask({ to: "look" });
  }

  show(facts: Facts): void {
    const say = words().guide;
    if (!this.element.contains(this.#clients)) this.#layOut();
    const rows = facts.clients.map((found) => this.#client(found));
    fill(this.#clients, ...rows, rows.length === 0 && el("li", "duddy-muted", say.noClients));
    fill(this.#troubles, ...facts.troubles.map((trouble) => el("p", "", withCode(trouble))));
    this.#modes.disabled = facts.is_approval_fixed;
    this.#modes.title = facts.is_approval_fixed ? say.modeIsFixed : "";
    this.showMode();
    this.#showChecks(facts);
  }

  showMode(): void {
    for (const radio of this.#modes.querySelectorAll("input")) {
      radio.checked = radio.value === this.#link.status.mode;
    }
  }

  #ask(wish: Wish): void {
    this.#link.send({ type: "guide", proof: this.#proof, wish });
  }

  #layOut(): void {
    const say = words().guide;
    const radios = MODES.map((approval) => {
      const onchange = () => this.#ask({ to: "choose", approval });
      const radio = el("input", { type: "radio", name: "duddy-mode", value: approval, onchange });
      return el("label", "", radio, say.modes[approval]);
    });
    fill(this.#modes, el("legend", "", say.chooseMode), ...radios);
    fill(
      this.element,
      el("div", "", el("h3", "", say.connectClient), this.#clients, this.#troubles),
      this.#modes,
      el("div", "", el("h3", "", say.tryRequest), copyable(el("q", "duddy-sample", say.request))),
      this.#checks,
    );
  }

  #client({ client, name, is_connected }: FoundClient): HTMLElement {
    const say = words().guide;
    const connect = button(
      say.connect,
      () => this.#ask({ to: "connect", client }),
      "duddy-primary",
    );
    connect.ariaLabel = `${say.connect} ${name}`;
    const done = el("span", "duddy-connected", icon("check"), " ", say.connected);
    return el("li", "duddy-beside", el("p", "", name), is_connected ? done : connect);
  }

  #showChecks({ checks }: Facts): void {
    const say = words().guide;
    const broken = checks.filter(([, { verdict }]) => verdict === "broken").length;
    const rows = checks.map(([link, { verdict, text }]) => {
      const name = el("span", "duddy-name", say.links[link]);
      const row = el("li", "", icon(MARKS[verdict]), el("p", "", name, " ", withCode(text)));
      row.dataset.verdict = verdict;
      return row;
    });
    const again = button(say.checkAgain, () => this.#ask({ to: "look" }));
    const details = folded([say.checks(broken)], () => [el("ul", "duddy-checks", ...rows), again]);
    details.open = this.#checks.querySelector("details")?.open ?? true;
    fill(this.#checks, details);
  }
}

/** These are worded for a terminal, with commands and names between backticks. */
function withCode(text: string): HTMLElement {
  const pieces = reveal(text).split(/`([^`]+)`/);
  return el("bdi", "", ...pieces.map((piece, at) => (at % 2 ? el("code", "", piece) : piece)));
}

// Whether the page is connected, and the ways to connect an agent.

import { duddyUrl, type Link } from "../../link.js";
import { button, el, fill, folded } from "../dom.js";
import { asksFirst } from "../settings.js";
import { refusalText } from "../told.js";
import { words } from "../words/index.js";
import { copyable } from "./copyable.js";
import { Guide } from "./guide.js";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export class Connection {
  readonly element: HTMLElement;
  readonly guide: Guide;
  readonly #link: Link;
  readonly #setUp: HTMLDetailsElement;
  readonly #state = el("p", "duddy-link");
  readonly #explanation = el("div", "duddy-muted");
  readonly #command = el("code", "duddy-command");
  readonly #keyOffer: HTMLElement;

  constructor(link: Link) {
    const say = words();
    this.#link = link;
    const askForKey = button(say.showKey, () => link.send({ type: "show_agent_key" }));
    // A browser on this machine is not paired as a rule, and so is not shown the key.
    this.#keyOffer = LOOPBACK.test(location.hostname)
      ? el("p", "duddy-muted", say.keyHelpHere)
      : el("div", "duddy-beside", el("p", "duddy-muted", say.keyHelp), askForKey);
    this.#command.textContent = command();

    this.guide = new Guide(link);
    this.#setUp = folded([el("span", "duddy-name", say.guide.title)], () => [this.guide.element]);
    this.#setUp.ontoggle = () => this.#refresh();
    const byHand = folded([el("span", "duddy-name", say.connectAgent)], () => [
      el("p", "duddy-muted", say.connectHelp),
      copyable(this.#command),
      this.#keyOffer,
    ]);
    this.element = el("section", "", this.#state, this.#explanation, this.#setUp, byHand);
    this.update();
  }

  update(): void {
    const say = words();
    const { state, label, mode, waitsFor = [], kind, message, version } = this.#link.status;
    const facts = [label, version && `v${version}`].filter(Boolean).join(" · ");
    this.#state.dataset.link = state;
    fill(this.#state, say.connection[state], " ", el("span", "duddy-muted", facts));
    const approval = asksFirst() || mode === "manual" ? "manual" : mode === "risky" && mode;
    const waits = approval
      ? say.approval[approval]
      : say.waitsFor(waitsFor.map((effect) => say.effects[effect]));
    fill(
      this.#explanation,
      ...(state === "connected" ? [waits] : message ? refusalText({ kind, message }) : []),
    );
    this.guide.showMode();
  }

  /** Call when the link is new. Until an agent has called, the guide leads the way. */
  greet(): void {
    this.#refresh();
    this.#setUp.open ||= !this.#link.status.hasMetAgent;
  }

  #refresh(): void {
    if (this.#setUp.open) this.guide.look();
  }

  addKey(key: string): void {
    this.#command.textContent = `${command()} --header "Duddy-Key: ${key}"`;
    this.#keyOffer.hidden = true;
  }
}

function command(): string {
  return `claude mcp add --transport http duddy ${new URL("../mcp", duddyUrl)}`;
}

// Whether the page is connected, and the command that connects an agent.

import { duddyUrl, type Link } from "../../link.js";
import { button, el, fill, folded, foreign } from "../dom.js";
import { asksFirst } from "../settings.js";
import { words } from "../words/index.js";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export class Connection {
  readonly element: HTMLElement;
  readonly #link: Link;
  readonly #state = el("p", "duddy-link");
  readonly #explanation = el("p", "duddy-muted");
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

    const copy = button(say.copy, async () => {
      await navigator.clipboard.writeText(this.#command.textContent);
      copy.textContent = say.copied;
    });
    copy.onblur = () => fill(copy, say.copy);
    // Browsers have no clipboard for plain HTTP from afar. A click selects the command instead.
    copy.hidden = !navigator.clipboard;
    const connect = folded([el("span", "duddy-name", say.connectAgent)], () => [
      el("p", "duddy-muted", say.connectHelp),
      el("div", "duddy-beside", this.#command, copy),
      this.#keyOffer,
    ]);
    this.element = el("section", "", this.#state, this.#explanation, connect);
    this.update();
  }

  update(): void {
    const say = words();
    const { state, label, mode, waitsFor = [], message, version } = this.#link.status;
    const facts = [label, version && `v${version}`].filter(Boolean).join(" · ");
    this.#state.dataset.link = state;
    fill(this.#state, say.connection[state], " ", el("span", "duddy-muted", facts));
    const approval = asksFirst() || mode === "manual" ? "manual" : mode === "risky" && mode;
    const waits = approval
      ? say.approval[approval]
      : say.waitsFor(waitsFor.map((effect) => say.effects[effect]));
    fill(this.#explanation, state === "connected" ? waits : foreign(message ?? ""));
  }

  addKey(key: string): void {
    this.#command.textContent = `${command()} --header "Duddy-Key: ${key}"`;
    this.#keyOffer.hidden = true;
  }
}

function command(): string {
  return `claude mcp add --transport http duddy ${new URL("../mcp", duddyUrl)}`;
}

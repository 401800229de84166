// The packs that the person has allowed for an hour, each with the way to take that back.

import { ownTimeout } from "../../hooks/timers.js";
import type { Link } from "../../link.js";
import type { Allowances } from "../../wire.js";
import { button, el, fill, foreign } from "../dom.js";
import { words } from "../words/index.js";

export class Allowed {
  readonly element = el("section", { hidden: true });
  readonly #link: Link;
  #expiry: number | undefined;

  constructor(link: Link) {
    this.#link = link;
  }

  update(packs: Allowances): void {
    const all = Object.entries(packs).map(([pack, end]) => ({ pack, end: Date.parse(end) }));
    const live = all.filter(({ end }) => end > Date.now());
    const rows = live.map(({ pack, end }) => this.#row(pack, end));
    fill(this.element, el("h2", "", words().allowedPacks), ...rows);
    this.element.hidden = live.length === 0;
    clearTimeout(this.#expiry);
    if (live.length === 0) return;
    const firstEnd = Math.min(...live.map(({ end }) => end));
    this.#expiry = ownTimeout(() => this.update(packs), firstEnd - Date.now());
  }

  #row(pack: string, end: number): HTMLElement {
    const say = words();
    const time = new Date(end).toLocaleTimeString(say.language, { timeStyle: "short" });
    const until = el("span", "duddy-muted", say.until(time));
    const takeBack = button(say.takeBack, () => this.#link.send({ type: "disallow", pack }));
    return el(
      "div",
      "duddy-beside",
      el("p", "", foreign(pack, "duddy-path"), " ", until),
      takeBack,
    );
  }
}

// ComfyUI's console, live. It follows the end unless the person has scrolled up.

import { el, foreign } from "../dom.js";
import { words } from "../words/index.js";

/** The data of a `duddy.log.line` event. */
export type LogLine = { ts: string; level: "debug" | "info" | "warning" | "error"; text: string };

const MOST_LINES = 500;

export class Log {
  readonly element: HTMLElement;
  readonly #lines = el("div", "");
  #fromStart = 0;

  constructor() {
    const say = words();
    const options = Object.entries(say.levels).map(([value, text]) =>
      el("option", { value }, text),
    );
    const level = el("select", { ariaLabel: say.logLevel }, ...options);
    level.onchange = () => {
      this.#lines.dataset.least = level.value;
    };
    // A busy console would never let a screen reader say anything else, so it is not announced.
    const quietLog = { role: "log", ariaLive: "off", ariaLabel: say.log };
    const scroller = el("div", { className: "duddy-log", tabIndex: 0, ...quietLog }, this.#lines);
    const header = el("div", "duddy-beside", el("h2", "", say.log), level);
    this.element = el("section", "duddy-log-section", header, scroller);
  }

  add(line: LogLine): void {
    this.#lines.append(lineOf(line));
    const oldest = this.#lines.children[this.#fromStart];
    if (this.#lines.childElementCount > this.#fromStart + MOST_LINES) oldest?.remove();
  }

  /** What went wrong as ComfyUI started stays, however much follows. */
  start(lines: LogLine[]): void {
    this.#lines.replaceChildren(...lines.map(lineOf));
    this.#fromStart = lines.length;
  }
}

function lineOf({ ts, level, text }: LogLine): HTMLElement {
  const line = el("p", { title: new Date(ts).toLocaleTimeString() }, foreign(text));
  line.dataset.level = level;
  return line;
}

// One part in a list: the change that leads it, and below that those that come with it.

import type { Change } from "../../wire.js";
import { type Child, el, icon, iconButton, Memo, paged } from "../dom.js";
import { changesOf, type Filed, type Item } from "../parts/items.js";
import { words } from "../words/index.js";
import { type Entry, heading } from "./digest.js";
import type { Fittings } from "./list.js";
import { row } from "./rows.js";
import { ICONS, isBeyondCanvas } from "./shelves.js";

/** What a row does on the canvas. */
export interface Pointer {
  lightUp(changes: Change[]): void;
  goTo(changes: Change[]): void;
}

const FIRST_ALONG = 12;

export class PartRow {
  readonly element: HTMLElement;
  readonly #fittings: Fittings | undefined;
  readonly #changes = new Memo(el("div", "duddy-row-changes"));
  readonly #show: HTMLElement | undefined;
  /** Those that are drawn on the canvas. */
  #drawn: Change[] = [];

  constructor(fittings: Fittings | undefined, pointer: Pointer | undefined) {
    const text = el("div", "duddy-row-text", this.#changes.element, fittings?.below);
    const go = () => this.#drawn.length > 0 && pointer?.goTo(this.#drawn);
    this.#fittings = fittings;
    this.#show = pointer && iconButton("map-marker", words().showOne, go);
    this.#show?.classList.add("duddy-show");
    this.element = el("li", "duddy-row", fittings?.before, text, fittings?.after, this.#show);
    if (!pointer) return;

    this.#changes.element.onclick = ({ target }) => {
      const isPlain = target instanceof Element && !target.closest("button");
      if (isPlain && getSelection()?.isCollapsed) go();
    };
    for (const type of ["pointerenter", "focusin"]) {
      this.element.addEventListener(type, () => pointer.lightUp(this.#drawn));
    }
    for (const type of ["pointerleave", "focusout"]) {
      this.element.addEventListener(type, () => pointer.lightUp([]));
    }
  }

  update(item: Item, isOff: boolean): void {
    const [first, ...rest] = item.entries;
    const isDrawn = !isOff && !!this.#show && !isBeyondCanvas(first?.topic);
    this.#drawn = isDrawn ? changesOf(item) : [];
    this.element.classList.toggle("duddy-off", isOff);
    this.element.classList.toggle("duddy-pointing", isDrawn);
    if (this.#show) this.#show.hidden = !isDrawn;
    this.#changes.show(item.entries, () => [
      ...(first ? lines(first) : []),
      rest.length > 0 && paged(el("ul", "duddy-along"), rest, FIRST_ALONG, alongRow),
    ]);
    this.#fittings?.update(item);
  }
}

export function plainRow(lead: Change): HTMLElement {
  return el("li", "duddy-row", el("div", "duddy-row-text", ...lines({ lead, along: [] })));
}

function lines(entry: Entry): Child[] {
  const { line, below = [] } = row(entry);
  return [el("div", "", ...line), ...below];
}

/** It has no heading above it, so a mark says what it does. */
function alongRow(entry: Filed): HTMLElement {
  const { topic, tone } = entry;
  const does = heading({ topic, tone, entries: [entry] });
  const mark = { className: `duddy-${tone}`, role: "img", ariaLabel: does, title: does };
  const whole = el("li", "", el("span", mark, icon(ICONS[topic])), el("div", "", ...lines(entry)));
  whole.dataset.topic = topic;
  return whole;
}

// A plan laid out for reading: what the server computed first, the agent's words last and apart.
// Its rows last while the person chooses, so that the focus, the scroll and what is open stay.

import type { Caption, Change, Review, Warning } from "../../wire.js";
import { button, type Child, el, fill, folded, foreign, icon, Memo, paged } from "../dom.js";
import type { Item } from "../parts/items.js";
import { warningText } from "../told.js";
import { words } from "../words/index.js";
import { abridged } from "./diff.js";
import { PartRow, type Pointer, plainRow } from "./part-row.js";
import { byGroup, byKind, type Shelf, shelfTitle } from "./shelves.js";

export type { Pointer };

/** The controls around a part's row. */
export interface Fittings {
  before?: HTMLElement;
  after?: HTMLElement;
  below?: HTMLElement;
  update(item: Item): void;
}

export interface SectionControl {
  element: HTMLElement;
  update(): void;
}

/** What a list shows, and what it lets the person do to the parts. */
export interface Handling {
  readonly review: Review;
  readonly items: Item[];
  /** Call before reading the rest. */
  update(): void;
  isOff(item: Item): boolean;
  needsAttention?(item: Item): boolean;
  forPart(part: number): Fittings;
  forSection?(parts: number[], title: () => string): SectionControl;
}

const FIRST_ROWS = 12;
const FIRST_UNPLANNED = 5;
/** With more parts than this, a heading folds its rows away and takes them all in or out. */
const FEW = 12;
/** With more than this, all that can be undone starts folded. */
const MANY = 30;

type Fold = "kind" | "group";

export class ChangeList {
  readonly element = el("div", "duddy-changes");
  readonly #handling: Handling;
  readonly #pointer: Pointer | undefined;
  readonly #rows = new Map<Item["key"], PartRow>();
  readonly #shelves = new Memo(el("div", "duddy-shelves"));
  readonly #warnings = new Memo(el("div", ""));
  /** The parts that have had a conflict, which a long list shows first. */
  readonly #raised = new Set<Item["key"]>();
  #items = new Map<Item["key"], Item>();
  #headings: (() => void)[] = [];
  #fold: Fold = "kind";

  constructor(handling: Handling, pointer?: Pointer) {
    const { review } = handling;
    this.#handling = handling;
    this.#pointer = pointer;
    if (review.details !== "whole") {
      fill(this.element, el("p", "duddy-muted", words().details[review.details]));
      return;
    }
    fill(this.element, this.#shelves.element, this.#warnings.element, agentWords(review));
    this.update();
  }

  update(): void {
    const handling = this.#handling;
    if (handling.review.details !== "whole") return;
    handling.update();
    const { items, review } = handling;
    this.#items = new Map(items.map((item) => [item.key, item]));
    const shelves = this.#fold === "kind" ? byKind(items) : byGroup(items, review.parts);
    const urgent = items.length > FEW ? items.filter((it) => handling.needsAttention?.(it)) : [];
    for (const { key } of urgent) this.#raised.add(key);
    const focused = document.activeElement;
    const layout = [this.#fold, shelves.map(({ name, keys }) => [name, keys]), this.#raised.size];
    this.#shelves.show(layout, () => this.#lay(shelves));
    if (focused instanceof HTMLElement && this.element.contains(focused))
      focused.focus({ preventScroll: true });
    for (const [key, row] of this.#rows) this.#refresh(key, row);
    for (const refresh of this.#headings) refresh();
    this.#warnings.show(review.warnings, () => [warnings(review.warnings)]);
  }

  #refresh(key: Item["key"], row: PartRow): void {
    const item = this.#items.get(key);
    if (item) row.update(item, this.#handling.isOff(item));
  }

  #row(key: Item["key"]): HTMLElement {
    const fittings = () => (typeof key === "number" ? this.#handling.forPart(key) : undefined);
    const row = this.#rows.get(key) ?? new PartRow(fittings(), this.#pointer);
    this.#rows.set(key, row);
    this.#refresh(key, row);
    return row.element;
  }

  #lay(shelves: Shelf[]): Child[] {
    this.#headings = [];
    if (shelves.length === 0) return [el("p", "duddy-muted", words().changesNothing)];
    const hasGroups = this.#handling.review.parts.some(({ group }) => group !== null);
    const folds = hasGroups && this.#items.size > FEW && this.#foldSwitch();
    return [folds, ...shelves.map((shelf) => this.#section(shelf))];
  }

  #foldSwitch(): HTMLElement {
    const say = words().parts;
    const options = (["kind", "group"] as const).map((fold) => {
      const choose = () => {
        this.#fold = fold;
        this.update();
        this.element.querySelector<HTMLElement>('[aria-pressed="true"]')?.focus();
      };
      const option = button(say.folds[fold], choose, "duddy-chip");
      option.ariaPressed = String(fold === this.#fold);
      return option;
    });
    return el(
      "div",
      { className: "duddy-folds", role: "group", ariaLabel: say.foldBy },
      ...options,
    );
  }

  #section(shelf: Shelf): HTMLElement {
    const handling = this.#handling;
    const raised = shelf.keys.filter((key) => this.#raised.has(key));
    const keys = [...new Set([...raised, ...shelf.keys])];
    const rows = () => paged(el("ul", ""), keys, FIRST_ROWS, (key) => this.#row(key));
    const text = el("span", "");
    const title = el("h3", `duddy-${shelf.tone}`, icon(shelf.icon), text);
    const items = () => shelf.keys.flatMap((key) => this.#items.get(key) ?? []);
    this.#headings.push(() => {
      const on = items().filter((item) => !handling.isOff(item));
      fill(text, foreign(shelfTitle(shelf, on, items())));
      title.classList.toggle("duddy-off", on.length === 0);
    });
    const whole = el("section", "");
    if (shelf.topic) whole.dataset.topic = shelf.topic;
    if (this.#items.size <= FEW) {
      fill(whole, title, rows());
      return whole;
    }
    const details = folded(
      [title],
      () => [rows()],
      this.#items.size <= MANY || shelf.isGrave || raised.length > 0,
    );
    const parts = shelf.keys.filter((key) => typeof key === "number");
    const all = parts.length > 0 ? handling.forSection?.(parts, () => text.textContent) : undefined;
    if (all) this.#headings.push(all.update);
    whole.className = "duddy-shelf";
    fill(whole, all?.element, details);
    return whole;
  }
}

/** What nodes' own scripts changed, which the person was not shown before. */
export function unplannedList(changes: Change[]): HTMLElement | undefined {
  if (changes.length === 0) return undefined;
  const title = el("h3", "duddy-change", icon("code"), words().unplanned(changes.length));
  const rows = paged(el("ul", ""), changes, FIRST_UNPLANNED, plainRow);
  return el("div", "duddy-changes", el("section", "", title, rows));
}

function warnings(all: Warning[]): HTMLElement | undefined {
  if (all.length === 0) return undefined;
  const title = words().warnings(all.length);
  const rows = paged(el("ul", ""), all, FIRST_ROWS, (warning) =>
    el("li", "duddy-row", el("div", "duddy-row-text", ...warningText(warning))),
  );
  const whole = el("section", "", el("h3", "duddy-change", icon("info-circle"), title), rows);
  whole.dataset.topic = "warnings";
  return whole;
}

function agentWords({ summary, notes, steps }: Review): HTMLElement {
  const say = words();
  const paragraphs = [summary, notes].map((text) => text && el("p", "", abridged(text)));
  const captions = () => [paged(el("ol", ""), steps, 50, (step) => el("li", "", caption(step)))];
  return el(
    "section",
    "duddy-agent",
    el("h3", "duddy-neutral", icon("comment"), say.agentSays),
    el("blockquote", "", ...paragraphs, folded([say.steps(steps.length)], captions)),
  );
}

export function caption({ kind, title, why }: Caption): HTMLElement {
  const text = [title, why].filter(Boolean).join(": ");
  return el("span", "", foreign(kind, "duddy-path"), " ", text && abridged(text, 200));
}

// Building elements. Text only ever becomes text nodes, so nothing can be read as markup.

import { sameJson } from "../graph/json.js";
import { words } from "./words/index.js";

export type Child = Node | string | false | null | undefined;

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: string | Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (typeof properties !== "string") Object.assign(element, properties);
  else if (properties) element.className = properties;
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

/** Joiners and variation selectors inside an emoji, and ordinary line ends, are not hiding. */
const HIDING =
  /\p{Extended_Pictographic}\p{Emoji_Modifier}?\uFE0F?(?:\u200D(?=\p{Extended_Pictographic}))?|\r?\n|\t|([\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/gu;

/** Spells out each character that would draw nothing, or reorder its neighbours. */
export function reveal(text: string): string {
  return text.replace(HIDING, (match, hiding?: string) => {
    const code = hiding?.codePointAt(0)?.toString(16).toUpperCase();
    return code ? `‹U+${code.padStart(4, "0")}›` : match;
  });
}

/** Text from an agent, a node or a file. Its direction cannot leak into the words around it. */
export function foreign(text: string, className = ""): HTMLElement {
  return el("bdi", className, reveal(text));
}

/** One of the PrimeIcons that ComfyUI ships. */
export function icon(name: string): HTMLElement {
  return el("i", { className: `pi pi-${name}`, ariaHidden: "true" });
}

export function button(label: string, click: (event: MouseEvent) => void, look = "") {
  const className = `duddy-button ${look}`;
  return el("button", { type: "button", className, onclick: click }, label);
}

export function iconButton(name: string, label: string, click: () => void): HTMLButtonElement {
  const properties = { className: "duddy-icon-button", ariaLabel: label, title: label };
  return el("button", { type: "button", ...properties, onclick: click }, icon(name));
}

/** A disclosure whose content is built when it is first opened. */
export function folded(summary: Child[], content: () => Child[], open = false): HTMLDetailsElement {
  const details = el("details", { open }, el("summary", "", icon("chevron-right"), ...summary));
  const build = () => details.append(el("div", "duddy-unfolded", ...content()));
  if (open) build();
  else details.addEventListener("toggle", build, { once: true });
  return details;
}

/** An element that is filled anew only when what it shows has changed. */
export class Memo {
  readonly element: HTMLElement;
  #facts: unknown;

  constructor(element: HTMLElement) {
    this.element = element;
  }

  show(facts: object, content: () => Child[] | false): void {
    if (!sameJson(facts, this.#facts)) fill(this.element, ...(content() || []));
    this.#facts = facts;
  }
}

let ids = 0;

export function uniqueId(): string {
  return `duddy-${++ids}`;
}

const PAGE = 250;

/** The first items, then a button that says how many are left and brings the next page. */
export function paged<Item>(
  list: HTMLElement,
  items: readonly Item[],
  first: number,
  show: (item: Item) => HTMLElement,
): HTMLElement {
  let shown = 0;
  const more = button(
    "",
    () => {
      const [first, hadFocus] = [shown, document.activeElement === more];
      grow(PAGE);
      // The keyboard goes on with the first of the new items.
      if (hadFocus) list.children[first]?.querySelector("input")?.focus();
    },
    "duddy-more",
  );
  const grow = (count: number) => {
    list.append(...items.slice(shown, shown + count).map((item) => show(item)));
    shown += count;
    more.textContent = words().showMore(items.length - shown);
    if (shown >= items.length) more.remove();
  };
  const whole = el("div", "", list, more);
  grow(first);
  return whole;
}

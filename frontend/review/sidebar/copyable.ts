import { button, el, fill } from "../dom.js";
import { words } from "../words/index.js";

/** A text with a button that copies it. */
export function copyable(text: HTMLElement): HTMLElement {
  const say = words();
  const copy = button(say.copy, async () => {
    await navigator.clipboard.writeText(text.textContent);
    copy.textContent = say.copied;
  });
  copy.onblur = () => fill(copy, say.copy);
  // Browsers have no clipboard for plain HTTP from afar. A click selects the text instead.
  copy.hidden = !navigator.clipboard;
  return el("div", "duddy-beside", text, copy);
}

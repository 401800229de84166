// The list of a plan that waits: a checkbox for each part, its values, and what stands in its way.

import { app, type LWidget } from "../../comfy.js";
import { findSecrets } from "../../graph/secrets.js";
import type { Change, Conflict, Review } from "../../wire.js";
import { abridged } from "../changes/diff.js";
import type { Fittings, Handling, SectionControl } from "../changes/list.js";
import { button, type Child, el, foreign, iconButton, Memo, paged, uniqueId } from "../dom.js";
import { nodeName } from "../names.js";
import { isShown, type Plan, type Plans } from "../plans.js";
import { thingText } from "../told.js";
import { words } from "../words/index.js";
import { Editor, isCorrectable, type Setting } from "./editor.js";
import { changesOf, type Item, itemsOf, nameOf } from "./items.js";
import { lossesOf } from "./losses.js";
import { stepsOf, withNeeds } from "./needs.js";
import { Standing } from "./standing.js";

const FIRST_LOSSES = 3;
const LONGEST_LOSS = 200;

export class Chooser implements Handling {
  /** One line on the whole choice, which screen readers hear as it changes. */
  readonly summary: HTMLElement;
  readonly #plan: Plan;
  readonly #plans: Plans;
  readonly #status = el("span", { ariaLive: "polite" });
  readonly #reset: HTMLButtonElement;
  #standing: Standing;
  #isSecret: ((widget: LWidget) => boolean) | undefined;

  constructor(plan: Plan, plans: Plans) {
    const say = words().parts;
    this.#plan = plan;
    this.#plans = plans;
    plan.draft.faults.clear();
    this.#standing = new Standing(plan.review, plan.draft);
    this.#reset = button(
      say.reset,
      () => this.#choose(() => plan.draft.reset()),
      "duddy-link-button",
    );
    this.#reset.title = say.resetHelp;
    this.summary = el("p", "duddy-choice", this.#status, this.#reset);
  }

  get review(): Review {
    return this.#plan.draft.shown(this.#plan.review);
  }

  get items(): Item[] {
    return [...this.#standing.items.values()];
  }

  isOff({ key }: Item): boolean {
    return typeof key === "number" && this.#standing.off.has(key);
  }

  needsAttention({ key }: Item): boolean {
    return typeof key === "number" && this.#standing.isOpen(key);
  }

  update(): void {
    const { review, draft } = this.#plan;
    this.#standing = new Standing(review, draft);
    this.#isSecret = undefined;
    const text = this.#statusText();
    if (this.#status.textContent !== text) this.#status.textContent = text;
    this.#status.className = draft.chosen?.seal === null ? "duddy-change" : "duddy-muted";
    this.#reset.hidden = draft.isWhole;
    this.summary.hidden = !text;
  }

  forPart(part: number): Fittings {
    const say = words().parts;
    const note = new Memo(el("div", { className: "duddy-part-note", id: uniqueId() }));
    const box = el("input", { type: "checkbox" });
    box.setAttribute("aria-describedby", note.element.id);
    box.onchange = () => this.#tick([part], box.checked);
    const losses = new Memo(el("div", "duddy-losses"));
    const below = el("div", "duddy-part-below", losses.element, note.element);

    const settings = this.#settingsOf(part);
    let editor: Editor | undefined;
    const pencil = iconButton("pencil", "", () => {
      const { draft } = this.#plan;
      if (editor) editor.element.hidden = !editor.element.hidden;
      editor ??= new Editor(settings, this.review.changes, draft, () => this.#choose(() => {}));
      if (!editor.element.isConnected) below.append(editor.element);
      this.#choose(() => {});
    });
    pencil.classList.add("duddy-pencil");

    const update = (item: Item) => {
      const [isOff, isHere] = [this.isOff(item), isShown(this.#plan)];
      const conflict = this.#standing.conflicts.get(part);
      const name = nameOf(item) || say.differsNow;
      Object.assign(box, { checked: !isOff, disabled: !isHere, ariaLabel: name });
      pencil.hidden = settings.length === 0 || isOff || !isHere;
      pencil.title = pencil.ariaLabel = say.correct(nameOf(item, true));
      if (editor && pencil.hidden) editor.element.hidden = true;
      if (editor?.element.hidden) editor.revert();
      editor?.update();
      pencil.ariaExpanded = String(!!editor && !editor.element.hidden);
      const lines = this.#notesOn(part);
      const open = isHere && this.#standing.isOpen(part) ? conflict : undefined;
      note.show([lines, open?.seal], () => [
        ...lines.map((line) => el("p", "", foreign(line))),
        open && this.#decision(open, box),
      ]);
      note.element.classList.toggle("duddy-conflict", !!open);
      const lost = isHere && !isOff ? this.#lossesOf(item) : [];
      losses.show(lost, () => lost.length > 0 && [lossList(lost)]);
    };
    return { before: box, after: pencil, below, update };
  }

  forSection(parts: number[], title: () => string): SectionControl {
    const box = el("input", { type: "checkbox" });
    box.onchange = () => this.#tick(parts, box.checked);
    const update = () => {
      const on = parts.filter((part) => !this.#standing.off.has(part)).length;
      box.checked = on === parts.length;
      box.indeterminate = on > 0 && on < parts.length;
      box.disabled = !isShown(this.#plan);
      box.ariaLabel = words().parts.all(title());
    };
    return { element: box, update };
  }

  #choose(change: () => void): void {
    change();
    this.#plans.choose(this.#plan);
  }

  /** Ticking a part brings back all that it needs. */
  #tick(ticked: number[], isOn: boolean): void {
    const { review, draft } = this.#plan;
    const back = isOn ? withNeeds(review.parts, ticked) : new Set<number>();
    const declined = new Set([...this.#standing.declined, ...ticked]);
    const staying = [...declined].filter((part) => !back.has(part));
    this.#choose(() => draft.decline(stepsOf(review.parts, staying)));
  }

  #decision({ part, seal }: Conflict, box: HTMLElement): HTMLElement {
    const say = words().parts;
    // The button goes once it has done its job.
    const act = (decide: () => void) => () => {
      box.focus();
      decide();
    };
    const take = () => this.#choose(() => this.#plan.draft.accept(seal));
    const leave = () => this.#tick([part], false);
    return el(
      "div",
      "duddy-decision",
      button(say.takeAnyway, act(take)),
      button(say.leaveOut, act(leave)),
    );
  }

  #settingsOf(part: number): Setting[] {
    const { review } = this.#plan;
    const item = itemsOf(review).get(part);
    const open = new Set(review.parts[part]?.values.map(String));
    const isOpen = (change: Change): change is Setting =>
      change.what.kind === "set_value" && open.has(String([change.step, change.what.widget]));
    return (item ? changesOf(item) : []).filter(isOpen).filter(isCorrectable);
  }

  #notesOn(part: number): string[] {
    const say = words().parts;
    const { conflicts, declined, off, moot, items } = this.#standing;
    const conflict = conflicts.get(part);
    if (declined.has(part)) return [];
    const lines = conflict ? conflictText(conflict) : [];
    if (off.has(part)) {
      const needed = this.#plan.review.parts[part]?.needs.find((other) => off.has(other));
      const item = needed === undefined ? undefined : items.get(needed);
      if (item?.entries.length) return [say.needs(nameOf(item, true))];
      return [...lines, conflict ? say.impossible : say.stranded];
    }
    if (conflict && !this.#standing.isOpen(part)) lines.push(say.takenAnyway);
    return moot.has(part) ? [...lines, say.alreadySo] : lines;
  }

  #lossesOf({ entries }: Item): [string, string][] {
    // Its nodes are those of the workflow that it opens, whatever has their ids here.
    if (this.#plan.review.steps.some(({ kind }) => kind === "open_workflow")) return [];
    const nodes = entries.flatMap(({ lead: { what } }) =>
      what.kind === "delete_node" ? what.node : [],
    );
    return nodes.flatMap((node) => {
      this.#isSecret ??= findSecrets(app.rootGraph);
      const owner = nodes.length > 1 ? `${nodeName(node)} ` : "";
      const losses = lossesOf(node, this.#isSecret);
      return losses.map(([name, text]): [string, string] => [owner + name, text]);
    });
  }

  #statusText(): string {
    const say = words().parts;
    const standing = this.#standing;
    const { parts, off, declined } = standing;
    const on = parts.filter((part) => !off.has(part)).length;
    const dragged = parts.filter((part) => off.has(part) && !declined.has(part)).length;
    const open = parts.filter((part) => standing.isOpen(part)).length;
    const amended = this.#plan.draft.choice.amended.length;
    if (on === 0 && parts.length > 0) return say.noneLeft;
    const phrases = [
      open > 0 && say.conflicts(open),
      on < parts.length && say.chosen(on, parts.length),
      dragged > 0 && declined.size > 0 && say.dragged(dragged),
      amended > 0 && say.corrected(amended),
    ];
    return phrases.filter(Boolean).join(say.gap) || (parts.length > 1 ? say.hint : "");
  }
}

function conflictText({ things }: Conflict): string[] {
  const { parts: say, told } = words();
  const gone = things.flatMap((thing) => (thing.kind === "deletion" ? nodeName(thing.node) : []));
  const changed = things.filter(({ kind }) => kind !== "deletion").map(thingText);
  if (gone.length > 0) return [say.goneSince(told.list(gone))];
  return [changed.length > 0 ? say.changedSince(told.list(changed)) : say.differsNow];
}

function lossList(losses: [string, string][]): Child {
  const list = el("ul", { className: "duddy-details", ariaLabel: words().parts.loses });
  return paged(list, losses, FIRST_LOSSES, ([name, text]) =>
    el("li", "", foreign(name, "duddy-muted"), " ", el("del", "", abridged(text, LONGEST_LOSS))),
  );
}

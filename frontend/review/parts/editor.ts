// The fields in which the person corrects the values that a part sets.

import { isRecord, sameJson } from "../../graph/json.js";
import { maskSecrets, REDACTED } from "../../graph/secrets.js";
import type { Change, JsonValue } from "../../wire.js";
import type { Of } from "../changes/digest.js";
import { valueText } from "../changes/values.js";
import { el, fill, foreign, uniqueId } from "../dom.js";
import { inputName, nodeName } from "../names.js";
import { words } from "../words/index.js";
import type { Draft } from "./draft.js";
import { type Limits, limitsOf } from "./limits.js";

export type Setting = Change & { what: Of<"set_value"> };

type Plain = string | number | boolean;

const LONGEST_QUOTE = 60;

function isPlain(value: JsonValue | undefined): value is Plain {
  return ["string", "number", "boolean"].includes(typeof value);
}

/** A secret is never shown, and so cannot be corrected here. */
export function isCorrectable({ what }: Setting): boolean {
  const values = isRecord(what.new) ? Object.values(what.new) : [what.new];
  return values.some(isPlain) && !JSON.stringify(what.new).includes(REDACTED);
}

export class Editor {
  readonly element = el("div", "duddy-editor");
  #fields: Field[] = [];

  /** `changed` is called after each change to the draft. */
  constructor(settings: Setting[], all: Change[], draft: Draft, changed: () => void) {
    void this.#build(settings, all, draft, changed);
  }

  update(): void {
    for (const field of this.#fields) field.update();
  }

  /** What was typed and is no value does not hold up Approve once it is out of sight. */
  revert(): void {
    for (const field of this.#fields) field.revert();
  }

  async #build(settings: Setting[], all: Change[], draft: Draft, changed: () => void) {
    const asked = new Map<string, Map<string, Limits>>();
    for (const { step, what } of settings) {
      const { node, widget, new: proposed } = what;
      const wanted = settings.map((it) => it.what.widget);
      const limits = asked.get(node.id) ?? (await limitsOf(node, wanted, all));
      asked.set(node.id, limits);
      const now = () => draft.amendment(step, widget) ?? proposed;
      const set = (value: JsonValue) =>
        draft.amend(step, widget, sameJson(value, proposed) ? undefined : value);
      const common = { node: nodeName(node), draft, changed };
      const name = inputName(node, widget);
      if (isPlain(proposed)) {
        const own = { name, proposed, now, set, limits: limits.get(widget) ?? {} };
        this.#fields.push(new Field({ ...common, ...own }));
      }
      // A row, as of a LoRA stack, has a field for each of its own values.
      for (const [key, part] of isRecord(proposed) ? Object.entries(proposed) : []) {
        if (!isPlain(part)) continue;
        const row = () => now() as Record<string, JsonValue>;
        const own = { name: `${name}.${key}`, proposed: part, limits: {}, now: () => row()[key] };
        this.#fields.push(
          new Field({ ...common, ...own, set: (it) => set({ ...row(), [key]: it }) }),
        );
      }
    }
    fill(this.element, ...this.#fields.map((field) => field.element));
    this.element.querySelector<HTMLElement>("input, select, textarea")?.focus();
  }
}

interface Binding {
  node: string;
  name: string;
  proposed: Plain;
  limits: Limits;
  draft: Draft;
  now(): JsonValue | undefined;
  set(value: Plain): void;
  changed(): void;
}

/** An element, and the way of a value in and out of it. */
interface Control {
  input: HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;
  show(value: JsonValue | undefined): void;
  read(): { value: Plain } | { fault: string };
}

class Field {
  readonly element: HTMLElement;
  readonly #binding: Binding;
  readonly #control: Control;
  readonly #note = el("p", { id: uniqueId(), ariaLive: "polite" });

  constructor(binding: Binding) {
    const { node, name, draft } = binding;
    this.#binding = binding;
    this.#control = controlFor(binding);
    const { input } = this.#control;
    input.ariaLabel = `${node} ${name}`;
    input.setAttribute("aria-describedby", this.#note.id);
    input.oninput = () => {
      const typed = this.#control.read();
      if ("fault" in typed) draft.faults.add(this);
      else {
        draft.faults.delete(this);
        binding.set(typed.value);
      }
      binding.changed();
    };
    this.element = el("div", "", el("label", "", foreign(name, "duddy-muted"), input), this.#note);
    this.#control.show(binding.now());
    this.update();
  }

  revert(): void {
    this.#binding.draft.faults.delete(this);
    this.update();
  }

  update(): void {
    const { draft, proposed, now } = this.#binding;
    const typed = this.#control.read();
    const fault = draft.faults.has(this) && "fault" in typed ? typed.fault : undefined;
    // The server has refused it, or the person has reset the plan.
    if (!fault && ("fault" in typed || typed.value !== now())) this.#control.show(now());
    const text = valueText(proposed);
    const quote = text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text;
    const note = fault ?? (now() === proposed ? "" : words().parts.agentProposed(quote));
    this.#control.input.ariaInvalid = String(!!fault);
    this.#note.className = fault ? "duddy-danger" : "duddy-muted";
    if (this.#note.textContent !== note) fill(this.#note, note && foreign(note));
  }
}

function controlFor({ proposed, limits }: Binding): Control {
  if (limits.options) return choice(limits.options, proposed);
  if (typeof proposed === "number") return numeric(limits);
  if (typeof proposed === "string") return text(limits.isMultiline || proposed.includes("\n"));
  const input = el("input", { type: "checkbox", role: "switch" });
  return {
    input,
    show: (value) => Object.assign(input, { checked: value === true }),
    read: () => ({ value: input.checked }),
  };
}

/** An import may propose a file that is not there. */
function choice(listed: Plain[], proposed: Plain): Control {
  const options = listed.includes(proposed) ? listed : [proposed, ...listed];
  const input = el("select", "");
  for (const option of options) input.append(el("option", "", String(option)));
  return {
    input,
    show: (value) => Object.assign(input, { selectedIndex: options.indexOf(value as Plain) }),
    read: () => ({ value: options[input.selectedIndex] ?? proposed }),
  };
}

function numeric({ min, max, step, isWhole }: Limits): Control {
  const say = words().parts;
  const least = Math.max(min ?? -Infinity, Number.MIN_SAFE_INTEGER);
  const most = Math.min(max ?? Infinity, Number.MAX_SAFE_INTEGER);
  const input = el("input", { type: "number", step: String(step || "any") });
  if (least === min) input.min = String(min);
  if (most === max) input.max = String(max);
  return {
    input,
    show: (value) => Object.assign(input, { value: String(value) }),
    read() {
      const value = input.valueAsNumber;
      if (Number.isNaN(value)) return { fault: say.aNumber };
      if (value < least || value > most) return { fault: say.between(`${least}`, `${most}`) };
      return isWhole && !Number.isInteger(value) ? { fault: say.aWholeNumber } : { value };
    },
  };
}

function text(isMultiline: boolean): Control {
  const input = isMultiline ? el("textarea", { rows: 4 }) : el("input", { type: "text" });
  return {
    input,
    show: (value) => Object.assign(input, { value: String(value) }),
    // Secrets never leave the page.
    read: () =>
      maskSecrets(input.value) === input.value
        ? { value: input.value }
        : { fault: words().parts.noKeys },
  };
}

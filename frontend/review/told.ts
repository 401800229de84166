// What the server and the steps report, in the person's words. The messages beside the facts are
// English and written for the agent, so they are shown only where they alone have the particulars.

import type { ErrorKind, Failure, Kept, Remark, Thing, Warning } from "../wire.js";
import { abridged } from "./changes/diff.js";
import { type Child, el, foreign, icon } from "./dom.js";
import { inputName, nodeName } from "./names.js";
import { words } from "./words/index.js";

/** Why the server would not do what the page asked. */
export interface Refusal {
  kind: ErrorKind | undefined;
  message: string;
}

export function thingText(thing: Thing): string {
  const say = words();
  const { things } = say.told;
  switch (thing.kind) {
    case "node":
      return nodeName(thing.node);
    case "deletion":
    case "outputs":
    case "sockets":
      return things[thing.kind](nodeName(thing.node));
    case "widget":
    case "input":
      return things[thing.kind](nodeName(thing.node), inputName(thing.node, thing.name));
    case "setting":
      return things.widget(nodeName(thing.node), thing.name);
    case "property": {
      const names: Record<string, string> = { ...say.properties, pos: things.position };
      return things.property(nodeName(thing.node), names[thing.name] ?? thing.name);
    }
    case "group":
      return things.group(thing.title);
    case "file":
      return thing.path;
    case "rest":
      return things.rest;
  }
}

/** At the start of a line. A name stays as it is spelled. */
function leading(thing: Thing): string {
  const text = thingText(thing);
  const isName = ["node", "widget", "setting", "file"].includes(thing.kind);
  return isName ? text : text.replace(/^[a-z]/, (first) => first.toUpperCase());
}

function remarkText(remark: Remark): string {
  const { remarks: say, list } = words().told;
  switch (remark.kind) {
    case "off_step":
      return say.offStep(thingText(remark.thing), remark.value, remark.nearest);
    case "unsuited":
    case "doubtful":
      return say[remark.kind](thingText(remark.thing), remark.value);
    case "missing_file":
      return say.missingFile(thingText(remark.thing), remark.file);
    case "overridden":
    case "fleeting":
    case "changed":
      return say[remark.kind](thingText(remark.thing));
    case "unlisted":
    case "unread":
      return say[remark.kind](nodeName(remark.node), remark.name);
    case "uncatalogued":
      return say.uncatalogued(remark.node_type);
    case "open_inputs": {
      const inputs = remark.inputs.map((name) => inputName(remark.node, name));
      return (remark.may_close ? say.gap : say.openInputs)(nodeName(remark.node), list(inputs));
    }
    case "sourceless":
      return say.sourceless(nodeName(remark.node), list(remark.receivers.map(nodeName)));
    case "shared":
      return say.shared(nodeName(remark.node), remark.others);
    case "cycle":
      return say.cycle(nodeName(remark.from), nodeName(remark.to));
    case "newer":
      return say.newer(nodeName(remark.node));
    case "overtaken":
      return say.overtaken;
    case "page_lost":
      return say.pageLost;
  }
}

function particulars(message: string, open: boolean): HTMLElement {
  const summary = el("summary", "duddy-muted", icon("chevron-right"), words().told.particulars);
  const text = el("div", { lang: "en" }, abridged(message));
  return el("details", { className: "duddy-particulars", open }, summary, text);
}

/** For a message that a reader of English can use as it is. */
function orInEnglish(sentence: string, message: string): Child[] {
  return words().language === "en" ? [abridged(message)] : [sentence, particulars(message, false)];
}

export function warningText({ kind, message, remark }: Warning): Child[] {
  return remark ? [abridged(remarkText(remark))] : orInEnglish(words().told.doubts(kind), message);
}

export function failureSentence({ kind, remark }: Failure): string {
  return remark ? remarkText(remark) : words().told.failures(kind);
}

export function failureText(failure: Failure): Child[] {
  // Only a script, a command or ComfyUI itself can say what went wrong in them.
  const isOthers = failure.kind === "step_failed" || failure.kind === "run_refused";
  const more = !failure.remark && particulars(failure.message, isOthers);
  return [foreign(failureSentence(failure)), more];
}

export function refusalText({ kind, message }: Refusal): Child[] {
  return orInEnglish(words().told.refusals(kind), message);
}

export function keptText({ what, why, cause, thing, ground }: Kept): Child[] {
  const say = words();
  const isWholeCanvas = cause === "not_shown" || cause === "forgotten";
  const name = isWholeCanvas ? say.canvasChanges : thing ? leading(thing) : what;
  const known = cause ? say.keptBecause[cause] : ground && say.told.grounds[ground];
  const reason = known ? [known] : orInEnglish(say.told.notRestored, why);
  return [foreign(name, "duddy-name"), " ", el("span", "duddy-muted", ...reason)];
}

// A plan laid out for reading: what the server computed first, the agent's words last and apart.

import type { Caption, Change, Problem, Review } from "../../wire.js";
import { el, folded, foreign, icon, iconButton, paged } from "../dom.js";
import { words } from "../words/index.js";
import { abridged } from "./diff.js";
import { digest, type Entry, heading, type Section, type Topic } from "./digest.js";
import { row } from "./rows.js";

/** What a row does on the canvas. */
export interface Pointer {
  lightUp(changes: Change[]): void;
  goTo(changes: Change[]): void;
}

const FIRST_ROWS = 12;
const FIRST_UNPLANNED = 5;

const ICONS: Record<Topic, string> = {
  deleted: "trash",
  host: "bolt",
  files: "file-edit",
  pressed: "stop-circle",
  values: "pencil",
  cut: "times",
  rewired: "arrow-right-arrow-left",
  added: "plus",
  linked: "link",
  layout: "arrows-alt",
};

export function changeList(review: Review, pointer?: Pointer): HTMLElement {
  if (review.details !== "whole") return el("p", "duddy-muted", words().details[review.details]);
  const sections = digest(review).map((one) => section(one, pointer));
  return el(
    "div",
    "duddy-changes",
    sections.length === 0 && el("p", "duddy-muted", words().changesNothing),
    ...sections,
    warnings(review.warnings),
    agentWords(review),
  );
}

/** What nodes' own scripts changed, which the person was not shown before. */
export function unplannedList(changes: Change[]): HTMLElement | undefined {
  if (changes.length === 0) return undefined;
  const title = el("h3", "duddy-change", icon("code"), words().unplanned(changes.length));
  const rows = paged(el("ul", ""), changes, FIRST_UNPLANNED, (lead) =>
    item({ lead, along: [] }, undefined),
  );
  return el("div", "duddy-changes", el("section", "", title, rows));
}

function section(one: Section, pointer: Pointer | undefined): HTMLElement {
  const onCanvas = one.topic !== "host" && one.topic !== "files";
  const title = el("h3", `duddy-${one.tone}`, icon(ICONS[one.topic]), heading(one));
  const rows = paged(el("ul", ""), one.entries, FIRST_ROWS, (entry) =>
    item(entry, onCanvas ? pointer : undefined),
  );
  const whole = el("section", "", title, rows);
  whole.dataset.topic = one.topic;
  return whole;
}

function item(entry: Entry, pointer: Pointer | undefined): HTMLElement {
  const { line, below = [] } = row(entry);
  const text = el("div", "duddy-row-text", el("div", "", ...line), ...below);
  const whole = el("li", "duddy-row", text);
  if (!pointer) return whole;

  const changes = [entry.lead, ...entry.along];
  const go = () => pointer.goTo(changes);
  whole.append(iconButton("map-marker", words().showOne, go));
  whole.classList.add("duddy-pointing");
  text.onclick = ({ target }) => {
    if (target instanceof Element && !target.closest("button") && getSelection()?.isCollapsed) go();
  };
  for (const type of ["pointerenter", "focusin"]) {
    whole.addEventListener(type, () => pointer.lightUp(changes));
  }
  for (const type of ["pointerleave", "focusout"]) {
    whole.addEventListener(type, () => pointer.lightUp([]));
  }
  return whole;
}

function warnings(problems: Problem[]): HTMLElement | undefined {
  if (problems.length === 0) return undefined;
  const title = words().warnings(problems.length);
  const rows = paged(el("ul", ""), problems, FIRST_ROWS, ({ message, hint }) =>
    el("li", "duddy-row", el("div", "duddy-row-text", abridged(`${message} ${hint ?? ""}`))),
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

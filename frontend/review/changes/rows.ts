// How each kind of change reads.

import type { FileChange, Link, NodeLabel, What } from "../../wire.js";
import { type Child, el, folded, foreign, icon, paged } from "../dom.js";
import { inputName, numberOf, outputName, titleOf } from "../names.js";
import { words } from "../words/index.js";
import { abridged, diffSize, fileDiff, wordDiff } from "./diff.js";
import { type Entry, hostPhrase, type Of } from "./digest.js";
import { downloadRow, installRow } from "./fetching.js";
import { filingRow } from "./filing.js";
import { priceText, totalText } from "./price.js";
import { propertyText, valueText } from "./values.js";

const FIRST = 20;

/** What a row says at a glance, and what stands below that. */
export interface Row {
  line: Child[];
  below?: Child[];
}

export function row({ lead: { what }, along }: Entry): Row {
  const say = words();
  const lesser = along.map((change) => change.what);
  switch (what.kind) {
    case "add_node":
    case "delete_node":
      return nodeRow(what, lesser);
    case "set_value": {
      const line = [node(what.node), " ", name(inputName(what.node, what.widget))];
      if (what.words.length > 0) return { line, below: [wordDiff(what.words)] };
      return {
        line: [
          ...line,
          " ",
          becomes(what.old === null ? null : valueText(what.old), valueText(what.new)),
        ],
      };
    }
    case "set_property": {
      const change = becomes(what.old && propertyText(what.old), propertyText(what.new));
      return { line: [node(what.node), " ", name(say.properties[what.new.name]), " ", change] };
    }
    case "add_link":
      return { line: wire(what.link) };
    case "remove_link":
      return linkLossRow(what, lesser.at(-1));
    case "move_node":
      return { line: [node(what.node), " ", note(say.moved)] };
    case "press":
      return { line: [node(what.node), " ", name(what.button), " ", note(say.pressed)] };
    case "reshape": {
      const names = [
        ...what.removed.map((it) => el("del", "", foreign(it))),
        ...what.added.map((it) => el("ins", "", foreign(it))),
      ];
      const listed = el("span", "duddy-becomes", ...names.flatMap((it) => [" ", it]));
      return { line: [node(what.node), " ", note(say.reshaped), " ", listed] };
    }
    case "add_group":
      return { line: [foreign(what.title, "duddy-name"), " ", note(say.group)] };
    case "remove_group":
      return { line: [foreign(what.title, "duddy-name"), " ", note(say.groupRemoved)] };
    case "set_group": {
      const { old, new: now } = what;
      const title =
        old.title === now.title ? foreign(now.title, "duddy-name") : becomes(old.title, now.title);
      const how = [
        say.group,
        String(old.area.pos) !== String(now.area.pos) && say.moved,
        String(old.area.size) !== String(now.area.size) && say.resized,
      ];
      const color = old.color !== now.color && becomes(old.color, now.color ?? "");
      return { line: [title, " ", note(how.filter(Boolean).join(", ")), " ", color] };
    }
    case "fold": {
      const summary = [node(what.node), " ", note(say.folds(what.nodes.length))];
      return { line: [foldedRow(summary, () => [list(what.nodes, (inner) => [node(inner)])])] };
    }
    case "file":
      return fileRow(what.file);
    default:
      return hostRow(what);
  }
}

function nodeRow(what: Of<"add_node" | "delete_node">, lesser: What[]): Row {
  const say = words();
  const links = lesser.filter(({ kind }) => kind.endsWith("_link")).length;
  const values = lesser.filter(({ kind }) => kind === "set_value").length;
  const dropped = lesser.some(({ kind }) => kind === "delete_node");
  const counts =
    what.kind === "delete_node"
      ? [links > 0 && say.losesLinks(links)]
      : [values > 0 && say.values(values), links > 0 && say.links(links), dropped && say.dropped];
  const summary = [node(what.node), " ", note(counts.filter(Boolean).join(", "))];
  // The agent chooses a new node's title, so its type is always one click away.
  if (lesser.length === 0 && what.kind === "delete_node") return { line: summary };
  const details = () => [note(foreign(what.node.type)), list(lesser, detail)];
  return { line: [foldedRow(summary, details)] };
}

/** A change that is folded into its node's row. */
function detail(what: What): Child[] {
  switch (what.kind) {
    case "set_value":
      return [name(inputName(what.node, what.widget)), " ", abridged(valueText(what.new))];
    case "set_property":
      return [name(words().properties[what.new.name]), " ", abridged(propertyText(what.new))];
    case "add_link":
      return [name(inputName(what.link.to, what.link.input)), " ← ", ...source(what.link)];
    case "remove_link":
      return [icon("times"), " ", ...wire(what.link)];
    case "delete_node":
      return [note(words().dropped)];
    default:
      return [note(words().moved)];
  }
}

function linkLossRow({ link, cause }: Of<"remove_link">, successor: What | undefined): Row {
  if (successor?.kind !== "add_link") {
    return { line: [...wire(link), " ", cause === "lost" && note(words().linkLost)] };
  }
  const sameNode = link.from.id === successor.link.from.id;
  const origin = (one: Link) => (sameNode ? source(one) : [node(one.from)]);
  const old = el("del", "", ...origin(link));
  const now = el("ins", "", ...origin(successor.link));
  const change = el("span", "duddy-becomes", old, arrow(), now);
  return { line: [node(link.to), " ", name(inputName(link.to, link.input)), " ", change] };
}

function fileRow({ path, action, diff }: FileChange): Row {
  const line = [foreign(path, "duddy-path"), " ", note(words().fileActions[action])];
  return { line: [...line, " ", diff && diffSize(diff)], below: [fileDiff(diff)] };
}

function hostRow(what: Parameters<typeof hostPhrase>[0]): Row {
  const say = words();
  const line = [
    el("span", "duddy-name", hostPhrase(what)),
    " ",
    "pack" in what && foreign(what.pack, "duddy-path"),
    " ",
    el("span", "duddy-permanent", icon("exclamation-triangle"), " ", say.permanent),
  ];
  switch (what.kind) {
    case "run": {
      const paid = list(what.paid, (one) => [
        icon("dollar"),
        " ",
        node(one),
        " ",
        name(one.type),
        " ",
        foreign(priceText(one.price)),
      ]);
      const total = el("div", "duddy-name", totalText([what]));
      const { to, sweep } = what.aim;
      const aim = [
        to.length > 0 && list(to, (one) => [note(say.results.upTo), node(one)]),
        sweep.length > 0 &&
          list(sweep, (one) => [
            node(one.node),
            " ",
            name(one.widget),
            " ",
            abridged(one.values.map(valueText).join(", ")),
          ]),
      ];
      return {
        line,
        below: [...aim, ...(what.paid.length > 0 ? [note(say.costsMoney), paid, total] : [])],
      };
    }
    case "commit":
      return { line, below: [el("p", "duddy-prose", abridged(what.message)), fileDiff(what.diff)] };
    case "push": {
      const remote = el("div", "", note(say.remote), foreign(what.remote, "duddy-path"));
      return { line, below: [remote, list(what.commits, (one) => [foreign(one, "duddy-path")])] };
    }
    case "requirements": {
      const packages = list(what.packages, (one) => [
        foreign(one.name, "duddy-name"),
        " ",
        becomes(one.replaces, one.version),
        " ",
        name(one.source),
      ]);
      return { line, below: what.packages.length > 0 ? [packages] : [] };
    }
    case "verify":
    case "reload":
    case "reload_page":
    case "restart": {
      const writes = list(what.writes, (file) => {
        const written = fileRow(file);
        return [...written.line, ...(written.below ?? [])];
      });
      return { line, below: what.writes.length > 0 ? [note(say.codeWritten), writes] : [] };
    }
    case "download":
      return downloadRow(what);
    case "install":
      return installRow(what);
    case "filing":
      return filingRow(what.filing);
    case "deed":
      return { line };
  }
}

function foldedRow(summary: Child[], details: () => Child[]): HTMLElement {
  return folded([el("span", "", ...summary)], details);
}

function list<Item>(items: Item[], show: (item: Item) => Child[]): HTMLElement {
  return paged(el("ul", "duddy-details"), items, FIRST, (item) => el("li", "", ...show(item)));
}

function node(label: NodeLabel): HTMLElement {
  const number = numberOf(label) && el("span", "duddy-id", numberOf(label));
  return el("span", "duddy-name", abridged(titleOf(label), 80), number);
}

function source(link: Link): Child[] {
  return [node(link.from), " ", name(outputName(link.from, link.output, link.output_index))];
}

function wire(link: Link): Child[] {
  const target = el(
    "span",
    "duddy-becomes",
    "→ ",
    node(link.to),
    " ",
    name(inputName(link.to, link.input)),
  );
  return [...source(link), " ", target];
}

function becomes(old: string | null, now: string): HTMLElement {
  const before = old === null ? [] : [el("del", "", abridged(old)), arrow()];
  return el("span", "duddy-becomes", ...before, el("ins", "", abridged(now)));
}

function arrow(): HTMLElement {
  return el("span", { role: "img", ariaLabel: words().becomes }, " → ");
}

function name(text: string): HTMLElement {
  return foreign(text, "duddy-muted");
}

function note(text: Child): HTMLElement {
  return el("span", "duddy-muted", text);
}

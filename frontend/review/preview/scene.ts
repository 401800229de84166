// Which shapes stand for which changes.

import { app, type Box, type Pair } from "../../comfy.js";
import type { Change, NodeId, What } from "../../wire.js";
import type { Of } from "../changes/digest.js";
import { propertyText, valueText } from "../changes/values.js";
import { inputName, outputName, titleOf } from "../names.js";
import { words } from "../words/index.js";
import { around, Geometry, overlap, union } from "./geometry.js";
import type { Pen, Run, Setting } from "./pen.js";

const TAG_LINES = 4;
const MOST_TRAILS = 5;
const DIMMED = 0.22;

export class Scene {
  readonly #changes: Change[];
  readonly #geometry: Geometry;
  readonly #settings = new Map<NodeId, Setting[]>();
  readonly #named = new Map<NodeId, Of<"add_node">>();

  constructor(changes: Change[]) {
    this.#changes = changes;
    this.#geometry = new Geometry(changes);
    for (const { what } of changes) {
      if (what.kind !== "set_value" || !this.#geometry.isNew(what.node.id)) continue;
      const settings = this.#settings.get(what.node.id) ?? [];
      settings.push([inputName(what.node, what.widget), valueText(what.new)]);
      this.#settings.set(what.node.id, settings);
    }
  }

  /** The part of the shown graph that these changes touch. */
  extent(changes = this.#changes): Box | undefined {
    const boxes = changes.flatMap(({ what }) => {
      const ends = "link" in what ? [what.link.from.id, what.link.to.id] : [];
      return [this.#box(what), ...ends.map((id) => this.#geometry.box(id))];
    });
    return union(boxes.filter((box) => box !== undefined));
  }

  /** Draws what is in `view` of the steps from `cursor` on: links lowest, tags on top. */
  draw(pen: Pen, view: Box, cursor: number, lit: ReadonlySet<Change>): void {
    const light = (changes: Change[]) => {
      pen.glows = changes.some((change) => lit.has(change));
      pen.strength = lit.size === 0 || pen.glows ? 1 : DIMMED;
    };
    const shapes: { change: Change; box: Box }[] = [];
    const plugs: { change: Change; ends: Pair[]; type: string }[] = [];
    const tagged = new Map<string, { box: Box; changes: Change[] }>();
    for (const change of this.#changes) {
      const { step, what } = change;
      const box = step >= cursor && this.#box(what);
      if (!box || !overlap(box, view)) continue;
      if (this.#isTagged(what)) {
        const place = String(box);
        const marked = tagged.get(place) ?? { box, changes: [] };
        marked.changes.push(change);
        tagged.set(place, marked);
      } else if ("link" in what) {
        const ends = this.#geometry.ends(what);
        if (!ends) continue;
        light([change]);
        pen.link(ends, what.kind === "add_link" ? "add" : "danger");
        if (what.kind === "add_link") plugs.push({ change, ends, type: what.link.type });
      } else shapes.push({ change, box });
    }
    for (const { change, box } of shapes) {
      light([change]);
      this.#drawShape(pen, change.what, box);
    }
    for (const { change, ends, type } of plugs) {
      light([change]);
      for (const end of ends) pen.plug(end, type);
    }
    for (const { box, changes } of tagged.values()) {
      light(changes);
      this.#drawTag(pen, box, pen.glows ? changes.filter((change) => lit.has(change)) : changes);
    }
  }

  #box(what: What): Box | undefined {
    const geometry = this.#geometry;
    if ("link" in what) {
      const ends = geometry.ends(what);
      return ends ? around(...ends) : geometry.box(what.link.to.id);
    }
    if (what.kind === "add_group" || what.kind === "remove_group") {
      return app.canvas.graph === app.rootGraph ? [...what.area.pos, ...what.area.size] : undefined;
    }
    if (what.kind === "set_group") {
      const { pos, size } = what.new.area;
      return geometry.isNested(what.parent ? `${what.parent}:0` : "0")
        ? undefined
        : [...pos, ...size];
    }
    if (what.kind === "fold" || what.kind === "run") {
      const nodes = what.kind === "fold" ? what.nodes : what.paid;
      return union(nodes.map(({ id }) => geometry.box(id)).filter((box) => box !== undefined));
    }
    if (!("node" in what)) return undefined;
    const box = geometry.box(what.node.id);
    const destination = what.kind === "move_node" && geometry.destination(what.node.id);
    return box && destination ? union([box, destination]) : box;
  }

  /** A change to a node that is there, or to anything inside a subgraph node, is told in a tag. */
  #isTagged(what: What): boolean {
    if ("link" in what) return this.#geometry.isNested(what.link.to.id);
    if (!("node" in what) || what.kind === "fold") return false;
    if (this.#geometry.isNested(what.node.id)) return true;
    const edits =
      what.kind === "set_value" || what.kind === "set_property" || what.kind === "press";
    return edits && !this.#geometry.isNew(what.node.id);
  }

  /** Looking names up is too slow to do for each frame. */
  #asNamed(ghost: Of<"add_node">): Of<"add_node"> {
    const { node, inputs, outputs } = ghost;
    const named = this.#named.get(node.id) ?? {
      ...ghost,
      node: { ...node, title: titleOf(node) },
      inputs: inputs.map((name) => inputName(node, name)),
      outputs: outputs.map((name, index) => outputName(node, name, index)),
    };
    this.#named.set(node.id, named);
    return named;
  }

  #drawShape(pen: Pen, what: What, box: Box): void {
    const geometry = this.#geometry;
    switch (what.kind) {
      case "add_node":
        pen.ghost(
          this.#asNamed(geometry.ghost(what.node.id) ?? what),
          this.#settings.get(what.node.id) ?? [],
        );
        break;
      case "delete_node":
        pen.outline(box, "danger", { tint: 0.22 });
        pen.tag(box, "danger", [[{ text: words().deletedTag, color: "danger" }]]);
        break;
      case "move_node": {
        const [from, to] = [geometry.box(what.node.id), geometry.destination(what.node.id)];
        if (!from || !to) break;
        // Many trails would be a tangle, so a new layout is drawn as the ghosts of its nodes.
        if (geometry.moveCount > MOST_TRAILS && !pen.glows) {
          pen.outline(to, "change", { dashed: true, tint: 0.2 });
          pen.caption(to, what.node.title);
          break;
        }
        pen.outline(to, "neutral", { dashed: true, tint: 0.08 });
        pen.caption(to, what.node.title);
        pen.trail(centre(from), centre(to));
        break;
      }
      case "add_group":
        pen.outline(box, "add", { dashed: true });
        pen.caption(box, what.title);
        break;
      case "set_group":
        pen.outline(box, "change", { dashed: true });
        pen.caption(box, what.new.title);
        break;
      case "remove_group":
        pen.outline(box, "danger", { dashed: true });
        break;
      case "fold":
        pen.outline(box, "neutral", { tint: 0.1 });
        pen.tag(box, "neutral", [[{ text: what.node.title, color: "text" }]]);
        break;
      case "run":
        for (const { id } of what.paid) {
          const paid = geometry.box(id);
          if (paid) pen.badge(paid, "$");
        }
        break;
    }
  }

  #drawTag(pen: Pen, box: Box, changes: Change[]): void {
    const shown = changes.length > TAG_LINES ? TAG_LINES - 1 : TAG_LINES;
    const lines = changes.slice(0, shown).map(({ what }) => tagLine(what));
    const left = changes.length - lines.length;
    if (left > 0) lines.push([{ text: words().andMore(left), color: "muted" }]);
    pen.outline(box, "change");
    pen.tag(box, "change", lines);
  }
}

function centre([x, y, width, height]: Box): Pair {
  return [x + width / 2, y + height / 2];
}

function tagLine(what: What): Run[] {
  switch (what.kind) {
    case "set_value": {
      const widget = inputName(what.node, what.widget);
      if (what.words.length === 0) {
        return becomes(widget, what.old === null ? "" : valueText(what.old), valueText(what.new));
      }
      const spansOf = (kind: string) => what.words.filter((span) => span.kind === kind);
      const textOf = (kind: string) =>
        spansOf(kind)
          .map(({ text }) => text.trim())
          .join(" … ");
      return becomes(widget, textOf("removed"), textOf("added"));
    }
    case "set_property": {
      const old = what.old ? propertyText(what.old) : "";
      return becomes(words().properties[what.new.name], old, propertyText(what.new));
    }
    case "press":
      return [{ text: `▶ ${what.button}`, color: "add" }];
    case "add_node":
      return [{ text: `+ ${titleOf(what.node)}`, color: "add" }];
    case "delete_node":
      return [{ text: what.node.title, color: "danger", struck: true }];
    case "add_link":
      return becomes(what.link.input, "", what.link.from.title);
    case "remove_link":
      return becomes(what.link.input, what.link.from.title, "");
    default:
      return [{ text: words().moved, color: "muted" }];
  }
}

function becomes(name: string, old: string, now: string): Run[] {
  const runs: Run[] = [
    { text: name, color: "muted" },
    { text: old, color: "danger", struck: true },
    { text: old && now && "→", color: "muted" },
    { text: now, color: "add" },
  ];
  return runs.filter(({ text }) => text);
}

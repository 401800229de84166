// What came of a sweep, or of a run of a part of the graph: a grid that fills as the runs end.

import { api, app, tracker } from "../../comfy.js";
import { writeWidget } from "../../edit/widgets.js";
import { copyJson, isRecord, toJson } from "../../graph/json.js";
import { follow } from "../../graph/paths.js";
import { widgetsOf } from "../../graph/widgets.js";
import { shownWorkflow } from "../../hooks/workflow.js";
import type { Link } from "../../link.js";
import type { Axis, Cell, Exhibit, Gallery, JsonValue, PlanId, Review } from "../../wire.js";
import { abridged } from "../changes/diff.js";
import { valueText } from "../changes/values.js";
import { type Child, el, fill, foreign, icon, reveal } from "../dom.js";
import { words } from "../words/index.js";
import { player, viewUrl } from "./media.js";

const PLANS_KEPT = 20;

const known = new Map<PlanId, Gallery[]>();
/** Where results are shown, each with what puts newer ones there. */
const views = new Map<HTMLElement, { plan: PlanId; show(galleries: Gallery[]): void }>();
let ask = (_plan: PlanId) => {};

export function followGalleries(link: Link): void {
  ask = (plan_id) => link.send({ type: "ask_galleries", plan_id });
  link.on("galleries", ({ plan_id, galleries }) => {
    known.delete(plan_id);
    known.set(plan_id, galleries);
    for (const old of [...known.keys()].slice(0, -PLANS_KEPT)) known.delete(old);
    for (const { plan, show } of views.values()) if (plan === plan_id) show(galleries);
  });
}

export function results(review: Review): HTMLElement | undefined {
  const plan = review.plan_id;
  const hasAim = review.changes.some(
    ({ what }) => what.kind === "run" && what.aim.to.length + what.aim.sweep.length > 0,
  );
  if (!hasAim) return undefined;
  const element = el("div", "duddy-results");
  let grids: Grid[] = [];
  const show = (galleries: Gallery[]) => {
    if (
      String(galleries.map(({ cells }) => cells.length)) !== String(grids.map(({ size }) => size))
    ) {
      grids = galleries.map((gallery) => new Grid(gallery, review));
      fill(element, ...grids.map((grid) => grid.element));
    }
    for (const [at, { cells }] of galleries.entries()) grids[at]?.show(cells);
  };
  show(known.get(plan) ?? []);
  for (const view of views.keys())
    if (!view.isConnected && views.size > PLANS_KEPT) views.delete(view);
  views.set(element, { plan, show });
  ask(plan);
  return element;
}

class Grid {
  readonly element: HTMLElement;
  readonly size: number;
  readonly #frames: HTMLElement[];
  readonly #status = el("p", { className: "duddy-muted", role: "status" });

  constructor({ aim, names, columns, cells }: Gallery, review: Review) {
    const say = words();
    this.size = cells.length;
    this.#frames = cells.map(() => el("span", "duddy-exhibit"));
    const isSweep = aim.sweep.length > 0;
    const choice = ({ values }: Cell, at: number) => {
      const texts = values.map((value, axis) => `${names[axis]} ${valueText(value)}`);
      const lines = texts.map((text) => foreign(text.slice(0, 200)));
      const cell = el(
        "button",
        { type: "button", ariaPressed: "false" },
        this.#frames[at],
        ...lines,
      );
      cell.title = reveal(texts.join("\n"));
      cell.onclick = () => {
        const isHere = shownWorkflow()?.handle === review.workflow?.handle;
        const isPut = isHere && putOnCanvas(aim.sweep, values);
        for (const other of grid.children) other.ariaPressed = String(isPut && other === cell);
        this.#status.textContent = isPut ? say.results.put : say.results.notPut;
      };
      return cell;
    };
    const grid = el("div", {
      className: "duddy-grid",
      role: "group",
      ariaLabel: say.results.title,
    });
    fill(grid, ...(isSweep ? cells.map(choice) : this.#frames));
    grid.style.setProperty("--columns", String(columns));
    this.#status.textContent = isSweep ? say.results.pick : "";
    this.element = el("div", "", grid, this.#status);
  }

  show(cells: Cell[]): void {
    for (const [at, { exhibit, values }] of cells.entries()) {
      const [frame, key] = [this.#frames[at], JSON.stringify(exhibit)];
      if (!frame || frame.dataset.shows === key) continue;
      frame.dataset.shows = key;
      fill(frame, exhibited(exhibit, values.length === 0));
    }
  }
}

/** Inside a button there can be no link. */
function exhibited(exhibit: Exhibit, mayLink: boolean): Child {
  const say = words();
  const sign = (name: string, ariaLabel: string) =>
    el("span", { role: "img", ariaLabel }, icon(name));
  switch (exhibit.kind) {
    case "awaited":
      return sign("hourglass", say.runStates.queued);
    case "failed":
      return sign("times-circle", say.runStates.error);
    case "nothing":
      return sign("minus", say.results.nothing);
    case "text":
      return el(
        "span",
        "duddy-exhibit-text",
        mayLink ? abridged(exhibit.text) : foreign(exhibit.text),
      );
    case "file": {
      const href = viewUrl(exhibit.folder, exhibit.path);
      const shown = player(href, exhibit.path);
      if (!mayLink || shown instanceof HTMLAudioElement) return shown;
      return el("a", { href, target: "_blank", ariaLabel: reveal(exhibit.path) }, shown);
    }
  }
}

/** The person's own edit, and one entry for Ctrl+Z. */
function putOnCanvas(axes: Axis[], values: JsonValue[]): boolean {
  const nodes = axes.map(({ node: { id, type } }) => {
    const { found, missing } = follow(id.split(":"));
    const node = missing ? undefined : found.at(-1)?.node;
    return node?.type === type || node?.subgraph ? node : undefined;
  });
  if (!axes.every(({ widget }, at) => widgetsOf(nodes[at]).has(widget))) return false;
  tracker()?.captureCanvasState();
  for (const [at, axis] of axes.entries()) {
    const [node, given] = [nodes[at], copyJson(values[at])];
    const widget = widgetsOf(node).get(axis.widget);
    if (!node || !widget) continue;
    const old = toJson(widget.value);
    const value = isRecord(old) && isRecord(given) ? { ...old, ...given } : given;
    writeWidget(node, widget, value);
    // Some frontends round, and the run had the value as it is.
    if (typeof value === "number") widget.value = value;
  }
  app.canvas.setDirty(true, true);
  tracker()?.captureCanvasState();
  return true;
}

// ComfyUI sends this whenever a run begins or has ended.
api.addEventListener("status", () => {
  const shown = [...views].flatMap(([element, { plan }]) => (element.isConnected ? plan : []));
  const isAwaited = ({ cells }: Gallery) => cells.some(({ exhibit }) => exhibit.kind === "awaited");
  for (const plan of new Set(shown)) if (known.get(plan)?.some(isAwaited) ?? true) ask(plan);
});

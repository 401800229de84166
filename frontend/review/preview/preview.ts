// A plan drawn over the canvas, on a sheet of its own: it is never in the graph, and it stays
// above Vue nodes. The sheet and its hook exist only while there is something to draw.

import { app, type Box } from "../../comfy.js";
import { shownWorkflow } from "../../hooks/workflow.js";
import type { Change } from "../../wire.js";
import type { Pointer } from "../changes/list.js";
import { el } from "../dom.js";
import { asChosen, isUnfinished, type Plan } from "../plans.js";
import { words } from "../words/index.js";
import { bringIntoView } from "./camera.js";
import { type Palette, Pen } from "./pen.js";
import { Scene } from "./scene.js";

/** Tags and curves reach this far beyond the box that they belong to, in pixels on screen. */
const OVERHANG = 400;

interface Look {
  clientWidth: number;
  clientHeight: number;
  colors: Palette;
}

export class Preview implements Pointer {
  readonly #sheet = el("canvas", { className: "duddy duddy-preview", ariaHidden: "true" });
  readonly #clearViews: () => Box[];
  #shown: { plan: Plan; changes: Change[]; language: string; scene: Scene } | undefined;
  #lit = new Set<Change>();
  #unhook: (() => void) | undefined;
  /** Read again only after a resize or a change of theme, since reading forces a layout. */
  #look: Look | undefined;

  constructor(clearViews: () => Box[]) {
    this.#clearViews = clearViews;
  }

  get isShown(): boolean {
    return this.#shown !== undefined;
  }

  show(candidate: Plan | undefined): void {
    const plan =
      candidate?.review.details === "whole" && isWorthDrawing(candidate) ? candidate : undefined;
    const changes = plan ? asChosen(plan).changes : [];
    const [shown, { language }] = [this.#shown, words()];
    if (plan !== shown?.plan || changes !== shown?.changes || language !== shown.language) {
      this.#shown = plan && { plan, changes, language, scene: new Scene(changes) };
      this.#lit.clear();
    }
    if (plan) {
      this.#unhook ??= this.#hook();
      app.canvas.setDirty(true);
    } else {
      this.#unhook?.();
      this.#unhook = undefined;
    }
  }

  lightUp(changes: Change[]): void {
    this.#lit = new Set(changes);
    this.#paint();
  }

  goTo(changes?: Change[]): void {
    const extent = this.#shown?.scene.extent(changes);
    if (extent) bringIntoView(extent, this.#clearViews());
  }

  #hook(): () => void {
    const { canvas } = app;
    const before = canvas.onDrawForeground;
    let hooked = true;
    const hook: typeof before = (...args) => {
      before?.apply(canvas, args);
      if (hooked) this.#paint();
    };
    canvas.onDrawForeground = hook;
    canvas.canvas.after(this.#sheet);
    const restyle = () => {
      this.#look = undefined;
      canvas.setDirty(true);
    };
    const [resizes, themes] = [new ResizeObserver(restyle), new MutationObserver(restyle)];
    resizes.observe(this.#sheet);
    themes.observe(document.documentElement, { attributeFilter: ["class", "style"] });
    return () => {
      hooked = false;
      resizes.disconnect();
      themes.disconnect();
      this.#look = undefined;
      // Another extension may have wrapped the hook since, and must keep its own.
      if (canvas.onDrawForeground === hook) canvas.onDrawForeground = before;
      this.#sheet.remove();
      this.#sheet.width = 0;
    };
  }

  #paint(): void {
    const sheet = this.#sheet;
    const context = sheet.getContext("2d");
    if (!context || !this.#shown) return;
    this.#look ??= lookOf(sheet);
    const { clientWidth, clientHeight, colors } = this.#look;
    const width = Math.round(clientWidth * devicePixelRatio);
    const height = Math.round(clientHeight * devicePixelRatio);
    if (sheet.width !== width || sheet.height !== height) Object.assign(sheet, { width, height });
    context.resetTransform();
    context.clearRect(0, 0, width, height);

    const { scale, offset } = app.canvas.ds;
    context.scale(scale * devicePixelRatio, scale * devicePixelRatio);
    context.translate(offset[0], offset[1]);
    const view: Box = [
      -offset[0] - OVERHANG / scale,
      -offset[1] - OVERHANG / scale,
      (clientWidth + 2 * OVERHANG) / scale,
      (clientHeight + 2 * OVERHANG) / scale,
    ];
    const { plan, scene } = this.#shown;
    scene.draw(new Pen(context, colors, scale), view, plan.progress.cursor, this.#lit);
  }
}

/** An instant plan that nobody is asked about is over before a preview could be seen. */
function isWorthDrawing(plan: Plan): boolean {
  const { workflow, pace, changes } = plan.review;
  const fleeting = pace === "instant" && plan.progress.state !== "proposed";
  const here = workflow && workflow.handle === shownWorkflow()?.handle;
  // Until then its changes are on another canvas.
  const opensLater = changes.some(
    ({ step, what }) =>
      what.kind === "filing" && what.filing.act === "open" && step >= plan.progress.cursor,
  );
  return Boolean(here) && !opensLater && isUnfinished(plan) && !fleeting && changes.length > 0;
}

function lookOf(sheet: Element): Look {
  const { clientWidth, clientHeight } = sheet;
  return { clientWidth, clientHeight, colors: palette(sheet) };
}

function palette(sheet: Element): Palette {
  const style = getComputedStyle(sheet);
  const color = (name: keyof Palette) => style.getPropertyValue(`--duddy-${name}`);
  return {
    add: color("add"),
    danger: color("danger"),
    change: color("change"),
    neutral: color("neutral"),
    surface: color("surface"),
    text: color("text"),
    muted: color("muted"),
  };
}

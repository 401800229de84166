// Keeps the toast in the bottom right corner of the canvas, clear of ComfyUI's own controls.

import type { Box } from "../../comfy.js";
import { canvasPanel, panelArea } from "../../graph/view.js";

const GAP = 8;
const MINIMAP = ".minimap-main-container";
/** With less room than this above the minimap, the toast stands beside it. */
const LEAST_HEIGHT = { usual: 320, roomy: 560 };
/** With less than this between ComfyUI's controls, the toast lies over them. */
const CRAMPED = { width: 300, height: 300 };
/** A view of the canvas that is narrower or lower than this shows nothing. */
const LEAST_VIEW = 120;

function control(selector: string): DOMRect | undefined {
  const area = canvasPanel()?.querySelector(selector)?.getBoundingClientRect();
  return area?.height ? area : undefined;
}

export class Dock {
  readonly #toast: HTMLElement;
  readonly #resized = new ResizeObserver(() => this.#place());
  readonly #controlsChanged = new MutationObserver(() => this.#place());
  #roomy = false;

  constructor(toast: HTMLElement) {
    this.#toast = toast;
  }

  /** `roomy` is for file diffs, which need width and height more than a view of the canvas. */
  show(roomy: boolean): void {
    if (this.#toast.isConnected && roomy === this.#roomy) return;
    this.#roomy = roomy;
    this.#toast.classList.toggle("duddy-roomy", roomy);
    this.#place();
    if (!this.#toast.isConnected) document.body.append(this.#toast);
    this.#resized.observe(document.body);
    const panel = document.querySelector(".graph-canvas-panel");
    if (!panel) return;
    this.#resized.observe(panel);
    this.#controlsChanged.observe(panel, { childList: true });
  }

  hide(): void {
    this.#toast.remove();
    this.#resized.disconnect();
    this.#controlsChanged.disconnect();
  }

  /** Where the canvas can be seen, left of or above the toast and the minimap, in window coordinates. */
  clearViews(): Box[] {
    const { left, top, width, height } = panelArea();
    const covers = [this.#toast.getBoundingClientRect(), control(MINIMAP)];
    const beside = ([x, y, across, down]: Box, cover: DOMRect): Box[] => [
      [x, y, Math.max(Math.min(across, cover.left - x), 0), down],
      [x, y, across, Math.max(Math.min(down, cover.top - y), 0)],
    ];
    return covers.reduce<Box[]>(
      (views, cover) => (cover ? views.flatMap((view) => beside(view, cover)) : views),
      [[left, top, width, height]],
    );
  }

  get hidesCanvas(): boolean {
    return this.clearViews().every(([, , width, height]) => Math.min(width, height) < LEAST_VIEW);
  }

  #place(): void {
    const panel = panelArea();
    const minimap = control(MINIMAP);
    // The canvas's toolbar is at the bottom, and from frontend 1.62 on at the top.
    const toolbar = control('[role="toolbar"]');
    const isBelow = toolbar && toolbar.top > panel.top + panel.height / 2;
    let top = toolbar && !isBelow ? Math.max(panel.top, toolbar.bottom) : panel.top;
    let { left, right } = panel;
    let bottom = (isBelow ? toolbar.top : panel.bottom) - GAP;
    if (minimap) {
      const least = LEAST_HEIGHT[this.#roomy ? "roomy" : "usual"];
      const fitsBeside = minimap.left - panel.left > LEAST_HEIGHT.usual;
      if (minimap.top - top >= least || !fitsBeside) bottom = minimap.top - GAP;
      else right = minimap.left - GAP;
    }
    const isCramped = right - left < CRAMPED.width || bottom - top < CRAMPED.height;
    this.#toast.classList.toggle("duddy-cramped", isCramped);
    if (isCramped) {
      [left, right, bottom] = [GAP, innerWidth - GAP, innerHeight - GAP];
      top = bottom - panel.top < CRAMPED.height ? 0 : panel.top;
    }
    const { style } = this.#toast;
    style.right = `${innerWidth - right}px`;
    style.bottom = `${innerHeight - bottom}px`;
    style.maxWidth = `${right - left}px`;
    style.maxHeight = `min(${bottom - top - GAP}px, 720px)`;
  }
}

// Duddy's tab in ComfyUI's sidebar. The server sends runs and log lines only while it is open.

import { app } from "../../comfy.js";
import { onWorkflowShown, shownWorkflow } from "../../hooks/workflow.js";
import type { Link } from "../../link.js";
import { el } from "../dom.js";
import type { Plans } from "../plans.js";
import { onAskFirstChange } from "../settings.js";
import { onLanguageChange, words } from "../words/index.js";
import { Allowed } from "./allowances.js";
import { Connection } from "./connection.js";
import { History } from "./history.js";
import { Log, type LogLine } from "./log.js";
import { Run, type RunStatus } from "./run.js";

const TAB = "duddy";

class Panel {
  readonly connection: Connection;
  readonly allowed: Allowed;
  readonly history: History;
  readonly run = new Run();
  readonly log = new Log();
  readonly element: HTMLElement;

  constructor(link: Link, plans: Plans) {
    this.connection = new Connection(link);
    this.allowed = new Allowed(link);
    this.history = new History(plans);
    const parts = [this.connection, this.allowed, this.history, this.run, this.log].map(
      (part) => part.element,
    );
    const title = el("h2", "duddy-sidebar-title", "Duddy");
    const properties = { className: "duddy duddy-sidebar", lang: words().language };
    this.element = el("div", properties, title, ...parts);
    this.element.dataset.duddy = "";
  }
}

export function toggleSidebar(): void {
  void app.extensionManager.command.execute(`Workspace.ToggleSidebarTab.${TAB}`);
}

export function addSidebar(link: Link, plans: Plans): void {
  let panel: Panel | undefined;

  const subscribe = () => {
    if (!panel || link.status.state !== "connected") return;
    panel.connection.greet();
    panel.run.update({ state: "idle" });
    link.send({ type: "list_plans" });
    link.send({ type: "follow", on: true });
  };
  const close = () => {
    panel?.element.parentElement?.style.removeProperty("height");
    panel?.element.remove();
    panel = undefined;
    link.send({ type: "follow", on: false });
  };
  const open = (container: HTMLElement) => {
    // ComfyUI calls this again whenever it redraws the sidebar.
    if (panel?.element.parentElement === container) return;
    if (panel) close();
    panel = new Panel(link, plans);
    container.style.height = "100%";
    container.replaceChildren(panel.element);
    subscribe();
  };

  link.on("history", (frame) => {
    panel?.history.replace(frame.plans.map((past) => plans.recall(past.review, past.progress)));
  });
  link.on("allowances", ({ packs }) => panel?.allowed.update(packs));
  link.on("guide", ({ guide }) => panel?.connection.guide.show(guide));
  link.on("guide_withheld", ({ proof_url }) => panel?.connection.guide.prove(proof_url));
  link.on("standing", () => panel?.connection.update());
  link.on("agent_key", ({ key }) => panel?.connection.addKey(key));
  link.on("duddy.run.progress", ({ data }) => panel?.run.update(data as RunStatus));
  link.on("start_up", ({ lines }) => panel?.log.start(lines));
  link.on("duddy.log.line", ({ data }) => panel?.log.add(data as LogLine));
  link.onStatus(() => {
    panel?.connection.update();
    // The link says hello just after this, and the server lists the plans of that workflow.
    queueMicrotask(subscribe);
  });
  plans.onChange((plan, was) => {
    const { workflow } = plan.review;
    const isHere = !workflow || workflow.handle === shownWorkflow()?.handle;
    panel?.history.update(plan, was === undefined && isHere);
  });
  onWorkflowShown(() => queueMicrotask(() => panel && link.send({ type: "list_plans" })));
  onAskFirstChange(() => panel?.connection.update());
  onLanguageChange(() => {
    const container = panel?.element.parentElement;
    if (!container) return;
    close();
    open(container);
  });

  app.extensionManager.registerSidebarTab({
    id: TAB,
    title: "Duddy",
    tooltip: "Duddy",
    icon: "pi pi-list-check",
    type: "custom",
    render: open,
    destroy: close,
  });
}

// Sends a snapshot when the selection differs from the one sent last, and at no other time.

import { app, type LGraphNode } from "../comfy.js";
import { sameJson } from "../graph/json.js";
import { findSecrets } from "../graph/secrets.js";
import { widgetsOf } from "../graph/widgets.js";
import { shownWorkflow } from "../hooks/workflow.js";
import type { Link } from "../link.js";
import { readSelected, type Selected, selectedNodes } from "./selected.js";
import { snapshotOf } from "./snapshot.js";
import { watchNode } from "./watch.js";

const STORAGE_KEY = "duddy.revision";

export class Publisher {
  readonly #link: Link;
  #revision = Number(sessionStorage.getItem(STORAGE_KEY)) || 0;
  #last?: { selected: Selected; secrets: string[]; graphVersion: string };
  #serverHasIt = false;

  constructor(link: Link) {
    this.#link = link;
  }

  publish(): void {
    const workflow = shownWorkflow();
    if (!workflow || this.#link.status.state !== "connected") return;
    const vertices = selectedNodes();
    const node = vertices.length === 1 ? vertices[0]?.node : undefined;
    const selected = readSelected(workflow, vertices);
    const graphVersion = `${app.rootGraph._version}/${app.canvas.graph?._version}`;
    const last = this.#last;
    const isSame = last && sameJson(last.selected, selected);
    // A link elsewhere can make a text secret. Finding out walks the whole graph.
    const secrets = isSame && last.graphVersion === graphVersion ? last.secrets : secretsOf(node);
    this.#last = { selected, secrets, graphVersion };
    watchNode(node);

    if (!isSame || !sameJson(last.secrets, secrets)) this.#advance();
    if (this.#serverHasIt) return;
    const snapshot = snapshotOf(selected, secrets, this.#revision);
    this.#link.send({ type: "snapshot", page_id: this.#link.status.pageId, snapshot });
    this.#serverHasIt = true;
  }

  /** For a server that may have lost it. The revision stays if the selection has. */
  republish(): void {
    this.#serverHasIt = false;
    this.publish();
  }

  #advance(): void {
    this.#revision += 1;
    this.#serverHasIt = false;
    try {
      // At once and not on unload, so that a tab which crashed does not repeat a revision.
      sessionStorage.setItem(STORAGE_KEY, String(this.#revision));
    } catch {
      // ComfyUI's drafts have filled the storage, which must not stop the snapshot.
    }
  }
}

function secretsOf(node: LGraphNode | undefined): string[] {
  const widgets = [...widgetsOf(node)];
  if (widgets.length === 0) return [];
  const isSecret = findSecrets(app.rootGraph);
  return widgets.filter(([, widget]) => isSecret(widget)).map(([name]) => name);
}

// Tells the server what is left of each plan, whenever that may have changed.

import { api } from "../comfy.js";
import { exclusively } from "../hooks/exclusive.js";
import { ownTimeout } from "../hooks/timers.js";
import {
  beforeLoad,
  loadCount,
  loadedWorkflow,
  onWorkflowShown,
  shownWorkflow,
} from "../hooks/workflow.js";
import { catchUp } from "../journal/ledger.js";
import { onRecordsDropped, recordsOf } from "../journal/records.js";
import { shelve, unshelve } from "../journal/shelf.js";
import type { Link } from "../link.js";
import type { FromPage } from "../wire.js";
import { heldOn } from "./remainder.js";

/** The person's edits come in bursts. */
const QUIET_MS = 250;

export class Stock {
  readonly #link: Link;
  /** The count of loads at the last look. */
  #loads: number | undefined;
  #told = "";
  #isQueued = false;

  constructor(link: Link) {
    this.#link = link;
    let timer: number | undefined;
    api.addEventListener("graphChanged", () => {
      clearTimeout(timer);
      timer = ownTimeout(() => this.takeSoon(), QUIET_MS);
    });
    beforeLoad(() => this.takeSoon());
    onRecordsDropped(() => this.takeSoon());
    const tellAnew = () => {
      this.#told = "";
      this.takeSoon();
    };
    onWorkflowShown(tellAnew);
    link.onStatus(tellAnew);
  }

  /** Once Duddy's other work on the graph is done, and ahead of any that is asked for later. */
  takeSoon(): void {
    if (this.#isQueued || this.#link.status.state !== "connected") return;
    this.#isQueued = true;
    void exclusively(async () => {
      await unshelve((await loadedWorkflow()).handle).finally(() => {
        this.#isQueued = false;
      });
      if (shownWorkflow()) this.take();
      else this.takeSoon();
    });
  }

  /** For a caller that has the graph to itself. */
  take(): void {
    const workflow = shownWorkflow()?.handle;
    if (!workflow) return;
    if (recordsOf(workflow).length > 0) catchUp();
    const plans = heldOn(workflow, this.#loads !== loadCount());
    this.#loads = loadCount();
    shelve(workflow);
    const frame: FromPage = { type: "stock", workflow, plans };
    const text = JSON.stringify(frame);
    if (text !== this.#told) this.#link.send(frame);
    this.#told = text;
  }
}

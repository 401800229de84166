// The page's entry point: one link to the server, and the parts that use it.

import { api, app } from "./comfy.js";
import { followModels } from "./edit/model-lists.js";
import { reportFaults } from "./faults.js";
import { onWorkflowShown } from "./hooks/workflow.js";
import { decodeWorkflows } from "./import/index.js";
import { restoreNamedValues } from "./import/named-values.js";
import { showSpecimens } from "./import/specimen.js";
import { restoreRecords } from "./journal/records.js";
import { Link } from "./link.js";
import { drawPictures } from "./picture/index.js";
import { showPlans } from "./review/index.js";
import { shareSelection } from "./selection/index.js";
import { applyPlans } from "./steps/index.js";
import { followTypes } from "./types/follow.js";
import { arrive } from "./types/reload.js";

const link = new Link();
applyPlans(link);
decodeWorkflows(link);
showSpecimens(link);
followTypes(link);
reportFaults(link);
drawPictures(link);
followModels(link);
const review = showPlans(link);

app.registerExtension({
  ...review,
  name: "Duddy",
  loadedGraphNode: restoreNamedValues,
  async setup() {
    await review.setup?.();
    onWorkflowShown((workflow) => link.show(workflow));
    shareSelection(link);
    window.addEventListener("focus", () => link.activate());
    // Two windows side by side are both visible, and a click is what tells them apart.
    window.addEventListener("pointerdown", () => link.activate(), true);
    document.addEventListener("visibilitychange", () => document.hidden || link.activate());
    const arrived = arrive().catch((error) => console.error("Duddy: a reload went wrong.", error));
    void Promise.allSettled([restoreRecords(), arrived]).then(() => {
      link.connect();
      // ComfyUI's own socket is the first to know that it is back.
      api.addEventListener("reconnected", () => link.connect());
    });
  },
});

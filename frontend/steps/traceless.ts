// Runs the code of packs for a question. Nothing has been approved, so all that it does is taken back.

import { actCount } from "../hooks/person.js";
import { finishTimers } from "../hooks/timers.js";
import { loadedWorkflow } from "../hooks/workflow.js";
import { isEmpty, NetChanges } from "../journal/changes.js";
import { Journal } from "../journal/journal.js";
import { catchUp } from "../journal/ledger.js";
import { undo } from "../undo/undo.js";
import { holdingRuns } from "./queue.js";

export async function leavingNoTrace<T>(work: () => Promise<T>): Promise<T> {
  await loadedWorkflow();
  await finishTimers();
  catchUp();
  const [journal, acts] = [new Journal(), actCount()];
  return holdingRuns(async () => {
    const result = await journal.during(work);
    const changes = journal.sweep();
    // If the work had to wait and the person acted, some of this may be theirs.
    if (!isEmpty(changes) && actCount() === acts)
      await undo(new NetChanges([changes]), { manner: "quietly" });
    return result;
  });
}

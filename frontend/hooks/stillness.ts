// Tells that neither the person nor a script can have been at the graph in the last moment.

import { api, app } from "../comfy.js";
import { intercept } from "./intercept.js";
import { actCount, isDragging } from "./person.js";
import { holdFrames, releaseFrames, watchPacks } from "./timers.js";
import { loadCount } from "./workflow.js";

/** Scripts also run where Duddy cannot see it, so this stays as short as a trip to the server. */
const LONGEST_MS = 50;

let events = 0;
const count = () => {
  events += 1;
};
intercept(api, "dispatchCustomEvent", (dispatch) => {
  count();
  return dispatch();
});

const counts = () => String([actCount(), loadCount(), events, app.rootGraph._version]);

/** Gives a test, good for one call, of whether all has been still since now. */
export function watchStillness(): () => boolean {
  // A pack's own messages reach its script by no method that could be intercepted.
  api.socket?.addEventListener("message", count);
  const [began, before, havePacksRun] = [performance.now(), counts(), watchPacks()];
  // Drawing runs scripts too, and each frame of a large graph would keep the steps waiting.
  const wasDragging = isDragging();
  if (!wasDragging) holdFrames(LONGEST_MS);
  return () =>
    releaseFrames() &&
    !havePacksRun() &&
    !wasDragging &&
    performance.now() - began < LONGEST_MS &&
    counts() === before;
}

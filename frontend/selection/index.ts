// Tells the server what the person has selected, and reads long texts for it.

import { loadedWorkflow, onWorkflowShown } from "../hooks/workflow.js";
import type { Link } from "../link.js";
import { Publisher } from "./publisher.js";
import { readText } from "./text.js";
import { watchCanvas } from "./watch.js";

/** Call once the canvas exists. */
export function shareSelection(link: Link): void {
  const publisher = new Publisher(link);
  const publish = () => publisher.publish();
  watchCanvas(publish);
  onWorkflowShown(publish);
  // The server takes the latest revision for that of the canvas in a reply.
  link.beforeReply(publish);
  link.on("registered", () => publisher.republish());
  link.answer("read_text", async ({ node, widget }) => {
    await loadedWorkflow();
    return readText(node, widget);
  });
}

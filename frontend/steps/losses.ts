// A script may change what it likes in answer to a step, but nothing may be lost that was not shown.

import { sameNode, sameSource } from "../graph/links.js";
import { type Changes, isEmpty } from "../journal/changes.js";
import { toShow } from "../journal/describe.js";
import type { CanvasChange, NodeLabel } from "../wire.js";
import { StepFailure } from "./failure.js";

export class Loss extends StepFailure {}

/** `isNew` tells the links that the step itself has made. */
export function checkLosses(
  unplanned: Changes,
  isNew: (graph: string, id: number) => boolean,
): void {
  if (isEmpty(unplanned)) return;
  const nodes = unplanned.nodes.filter(({ made, removed }) => removed && !made);
  const made = unplanned.links.flatMap(({ old, new: link }) => (link && !old ? [link] : []));
  const links = unplanned.links.filter(({ old, new: left }) => {
    // Scripts move a link to another socket by making it anew.
    const heir =
      old && !left
        ? made.findIndex((it) => sameSource(it, old) && sameNode(it.to, old.to))
        : undefined;
    if (heir !== undefined && heir >= 0) made.splice(heir, 1);
    return heir === -1;
  });
  if (nodes.length + links.length === 0) return;

  const lost = toShow({ nodes, links, pieces: [] });
  const [first] = links;
  if (nodes.length === 0 && links.length === 1 && first && isNew(first.graph, first.id)) {
    throw new Loss(
      "connect_rejected",
      `A script removed ${lost.map(named)} as soon as it was made.`,
    );
  }
  const worst = nodes.length > 0 ? lost.filter(({ kind }) => kind === "delete_node") : lost;
  const more = worst.length > MOST_NAMED ? `, and ${worst.length - MOST_NAMED} more` : "";
  const told = worst.slice(0, MOST_NAMED);
  throw new Loss(
    "step_failed",
    `A script answered this step by removing ${told.map(named).join(", ")}${more}, which the plan ` +
      `did not show. If that is meant, put these steps before this one: ${JSON.stringify(told.map(onPurpose))}`,
  );
}

const MOST_NAMED = 5;

function label({ id, title }: NodeLabel): string {
  return `${title} #${id}`;
}

function named(change: CanvasChange): string {
  if (change.kind === "delete_node") return label(change.node);
  if (change.kind !== "remove_link") return "";
  const { from, to, input } = change.link;
  return `the link from ${label(from)} into ${input || "the input"} of ${label(to)}`;
}

function onPurpose(change: CanvasChange): object | undefined {
  if (change.kind === "delete_node")
    return { kind: "delete_node", args: { node_id: change.node.id } };
  if (change.kind !== "remove_link") return undefined;
  return {
    kind: "disconnect",
    args: { to_node_id: change.link.to.id, to_slot: change.link.input },
  };
}

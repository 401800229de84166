// What a run would send. A script that feeds open inputs may add its links only as a run is queued.

import { app, type LGraph, type LGraphNode } from "../comfy.js";
import { copyJson } from "../graph/json.js";
import { inputsOf } from "../graph/links.js";
import { isBroadcaster, vertexOf } from "../graph/vertex.js";
import { actCount } from "../hooks/person.js";
import { sleep } from "../hooks/timers.js";
import { throughRun } from "./queue.js";
import { leavingNoTrace } from "./traceless.js";

/** A pack's code around Run may wait for the person. */
const PATIENCE_MS = 5000;

export async function buildPrompt(): Promise<unknown> {
  const graphs = [app.rootGraph, ...app.rootGraph.subgraphs.values()];
  let built: { output: unknown } | undefined;
  const build = async () => {
    built = await app.graphToPrompt();
  };
  if (graphs.some(mayBeFedByScript)) {
    const [acts, restorers] = [actCount(), graphs.map(keepBookkeeping)];
    await leavingNoTrace(() => throughRun(build, sleep(PATIENCE_MS)));
    if (actCount() === acts) for (const restore of restorers) restore();
  }
  return (built ?? (await app.graphToPrompt())).output;
}

function mayBeFedByScript(graph: LGraph): boolean {
  const lacksLink = (node: LGraphNode) => {
    const required = node.constructor.nodeData?.input?.required ?? {};
    const sockets = inputsOf(vertexOf(graph, node));
    return sockets.some(({ name, slot, link }) => !link && !slot.widget && name in required);
  };
  return graph.nodes.some((node) => isBroadcaster(node) || lacksLink(node));
}

/** A link that came and went shows in these, and ComfyUI would call the workflow modified. */
function keepBookkeeping(graph: LGraph): () => void {
  const [{ lastLinkId }, extra] = [graph.state, copyJson(graph.extra)];
  const orders = graph.nodes.map((node) => [node, node.order] as const);
  return () => {
    graph.state.lastLinkId = lastLinkId;
    for (const name of Object.keys(graph.extra)) if (!(name in extra)) delete graph.extra[name];
    Object.assign(graph.extra, extra);
    for (const [node, order] of orders) node.order = order;
  };
}

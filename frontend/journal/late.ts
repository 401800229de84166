// Scripts that reshape their node on a timer which Duddy cannot hurry: one set before Duddy loaded.
//
// Until the person acts, nobody else changes the sockets of a node whose links a step has changed.
// So whenever the ledger catches up, what has become of those sockets is added to that step. So is
// the preview of a picture that a step chose, and the room for it, once that has loaded.

import { api } from "../comfy.js";
import { graphAt, isScripted, keyOf, type Vertex, vertexAt } from "../graph/vertex.js";
import { isPreview, widgetsOf } from "../graph/widgets.js";
import { beforeLoad } from "../hooks/workflow.js";
import { type Changes, factChanges } from "./changes.js";
import { isConsequence } from "./facts.js";
import { isRecording } from "./journal.js";
import { beforeCatchUp, glance } from "./ledger.js";

type Sink = (late: Changes) => void;

/** By key, each with the last step that changed its links or made a choice on it. */
const awaited = new Map<string, { vertex: Vertex; sink: Sink }>();

beforeCatchUp(collect);
beforeLoad(() => awaited.clear());
api.addEventListener("executed", stopAwaiting);

/** `sink` is given what comes of these links and choices from now on. */
export function awaitAnswers({ nodes, links }: Changes, sink: Sink): void {
  for (const change of nodes.filter(({ made }) => !made)) {
    const graph = graphAt(change.graph);
    const vertex = graph && vertexAt(graph, change.id);
    const widgets = [...widgetsOf(vertex?.node)];
    const hasChosen = widgets.some(
      ([name, { type }]) => type === "combo" && `widget:${name}` in change.facts,
    );
    if (vertex && hasChosen) awaited.set(vertex.key, { vertex, sink });
  }
  for (const { graph: key, old, new: left } of links) {
    const graph = graphAt(key);
    for (const end of [old?.from, old?.to, left?.from, left?.to]) {
      const vertex = graph && end && vertexAt(graph, end.id);
      if (vertex && isScripted(vertex.node)) awaited.set(vertex.key, { vertex, sink });
    }
  }
}

/** What changes from now on may be someone else's doing. */
export function stopAwaiting(): void {
  collect();
  awaited.clear();
}

function collect(): void {
  if (awaited.size === 0 || isRecording()) return;
  const { nodes, links } = glance(
    [...awaited.values()].map(({ vertex }) => vertex),
    [],
  );
  for (const node of nodes) {
    const facts = factChanges(node).filter(
      ([key]) => isConsequence(key) || /^(setting:|property:size)/.test(key),
    );
    const { vertex, sink } = awaited.get(keyOf(node.graph, node.id)) ?? {};
    const hasPreview = vertex?.node?.widgets?.some(isPreview);
    const isAnswer = ([key]: (typeof facts)[number]) =>
      isConsequence(key) || (hasPreview && key === "property:size");
    if (node.made || node.removed || !facts.some(isAnswer)) continue;
    sink?.({
      nodes: [{ ...node, facts: Object.fromEntries(facts) }],
      links: links.filter((it) => it.graph === node.graph && (it.old ?? it.new)?.to.id === node.id),
      pieces: [],
    });
  }
}

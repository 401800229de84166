import type { LLink } from "../../comfy.js";
import { growRows } from "../../edit/autogrow.js";
import { join, whateverTheTypes } from "../../edit/links.js";
import { inputOf, inputsOf, outputsOf, sourceOf } from "../../graph/links.js";
import { byUniqueName } from "../../graph/names.js";
import { asSubgraph, isScripted, nameOf, type Vertex } from "../../graph/vertex.js";
import { stemOf } from "../../graph/widgets.js";
import { settled } from "../../hooks/settle.js";
import { StepFailure } from "../failure.js";
import type { OpOf, Step } from "../step.js";
import { madeFrom } from "./create.js";
import { dressLink, joinAsSaved } from "./loading.js";
import { findInput, findLinked, findOutput, hasInput } from "./slots.js";

const MOST_OUTPUTS = 100;

export function connect(op: OpOf<"connect">, step: Step): void {
  const [from, to] = [step.vertex(op.from), step.vertex(op.to)];
  if (from.graph !== to.graph) {
    const message = `${nameOf(from)} and ${nameOf(to)} are not in the same graph.`;
    throw new StepFailure("connect_rejected", message);
  }
  if (op.wire) for (const path of [op.from, op.to]) step.noteLoading(path);
  addEdgeSlot(from, to, op);
  if (typeof op.input === "string") growRows(to, op.input);
  if (op.verbatim || step.shown.nodes.has(to.key)) regrow(to, String(op.input));
  if (op.verbatim) addSavedSlots(from, to, op);
  const output = findOutput(from, op.output);
  const input = op.replaces ? findLinked(to, op.input, step) : findInput(to, op.input);
  const slot = outputsOf(from)[output];
  // A script may rename the sockets that were joined, or sort them.
  const isJoined = (link: LLink | undefined) =>
    !!link &&
    sourceOf(to, link)?.id === from.id &&
    (from.node ? link.origin_slot === output : outputsOf(from)[link.origin_slot] === slot);
  if (isJoined(input.link)) return;

  const { name, type } = slot ?? {};
  const inputType = input.slot.type;
  if (op.replaces) step.shown.link(to, input);
  const earlier = new Set(inputsOf(to).map(({ link }) => link?.id));
  const { wire } = op;
  const make = () =>
    wire ? joinAsSaved(from, output, to, input, wire, step) : join(from, output, to, input);
  // Loading checks no types, and precheck has warned of a link that does not fit.
  settled(() => (wire || (op.verbatim && isPlanned(op.to)) ? whateverTheTypes(make) : make()));
  const joined = inputsOf(to).filter(({ link }) => isJoined(link));
  const made = joined.find(({ link }) => !earlier.has(link?.id));
  if (made) {
    if (wire && made.link) dressLink(to.graph, made.link, wire);
    step.shown.link(to, made);
    return;
  }
  throw new StepFailure(
    "connect_rejected",
    `The page would not link ${name} (${type}) of ${nameOf(from)} to ${input.name} (${inputType}) ` +
      `of ${nameOf(to)}. The types do not fit, or a script of one of the nodes refused.`,
  );
}

function isPlanned(id: string): boolean {
  return /(^|:)\+\d+$/.test(id);
}

/** A script may have trimmed the empty sockets that its node was made with. */
function regrow(to: Vertex, input: string): void {
  const { node } = to;
  const sockets = [...byUniqueName((node && isScripted(node) && madeFrom.get(node)) || [])];
  const wanted = sockets.findIndex(([name]) => name === input);
  for (const [name, socket] of sockets.slice(0, wanted + 1)) {
    if (!hasInput(to, input) && !hasInput(to, name))
      node?.addInput(socket.name, String(socket.type));
  }
}

/** A file may come from a newer version of a node, or hold slots that the node's script added. */
function addSavedSlots(from: Vertex, to: Vertex, op: OpOf<"connect">): void {
  const { output, input } = op;
  if (isPlanned(op.from) && typeof output === "number" && output < MOST_OUTPUTS) {
    for (let at = outputsOf(from).length; at <= output; at += 1) from.node?.addOutput(`${at}`, "*");
  }
  if (!isPlanned(op.to) || typeof input !== "string" || !to.node || hasInput(to, input)) return;
  const sibling = inputsOf(to).findLast(
    ({ name }) => stemOf(input) && stemOf(name) === stemOf(input),
  );
  to.node.addInput(input, String(sibling?.slot.type ?? "*"));
}

/** A name that a subgraph's edge lacks becomes a new input or output of the subgraph. */
function addEdgeSlot(from: Vertex, to: Vertex, { output, input }: OpOf<"connect">): void {
  const subgraph = asSubgraph(from.graph);
  if (from.id === "in" && typeof output === "string") {
    if (outputsOf(from).some(({ name }) => name === output)) return;
    subgraph?.addInput(output, String(findInput(to, input).slot.type));
  } else if (to.id === "out" && typeof input === "string" && !inputOf(to, input)) {
    subgraph?.addOutput(input, String(outputsOf(from)[findOutput(from, output)]?.type));
  }
}

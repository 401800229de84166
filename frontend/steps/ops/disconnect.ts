import { sever } from "../../edit/links.js";
import { nameOf } from "../../graph/vertex.js";
import { settled } from "../../hooks/settle.js";
import { noEffect } from "../failure.js";
import type { OpOf, Step } from "../step.js";
import { findLinked } from "./slots.js";

export function disconnect(op: OpOf<"disconnect">, step: Step): void {
  const to = step.vertex(op.to);
  const input = findLinked(to, op.input, step);
  if (!input.link) return;
  const { id } = input.link;
  step.shown.link(to, input);
  settled(() => sever(to, input));
  // Not by name: an autogrow input moves its next link into the gap.
  if (to.graph.getLink(id)) throw noEffect(`The link into ${input.name} of ${nameOf(to)} stayed`);
}

import { rebuild, saveNode } from "../../edit/saved.js";
import { type LinkFact, linksInto, linksOutOf } from "../../graph/links.js";
import { type NodeVertex, nameOf } from "../../graph/vertex.js";
import { settled } from "../../hooks/settle.js";
import { isOutdated, renewing } from "../../types/versions.js";
import { noEffect } from "../failure.js";
import type { OpOf, Step } from "../step.js";

/** The links that have no place on the new node were cut by the ops before this one. */
export function update(op: OpOf<"update">, step: Step): void {
  const vertex = step.node(op.node);
  const linkCount = (it: NodeVertex) => linksInto(it).length + linksOutOf(it).length;
  const count = linkCount(vertex);
  const moved = (link: LinkFact) =>
    link.from.id === vertex.id
      ? { ...link, from: { ...link.from, index: op.outputs[link.from.index] ?? -1 } }
      : link;
  step.shown.nodes.add(vertex.key);
  settled(() => renewing(vertex.node, () => rebuild(vertex, saveNode(vertex.node), moved)));

  const heir = step.node(op.node);
  const [{ size }, [width, height]] = [heir.node, heir.node.computeSize()];
  heir.node.setSize([Math.max(size[0], width), Math.max(size[1], height)]);
  if (isOutdated(heir.node)) throw noEffect(`${nameOf(heir)} kept its old shape`);
  if (linkCount(heir) < count) throw noEffect(`${nameOf(heir)} did not get all its links back`);
}

// What an undo would change now, for the person to approve.

import { app, type LGraph, type Pair } from "../comfy.js";
import { outputIndex, outputsOf } from "../graph/links.js";
import { pointOf } from "../graph/properties.js";
import { findSecrets, REDACTED, secretsIn } from "../graph/secrets.js";
import { graphAt, labelOf, pathOf, vertexAt } from "../graph/vertex.js";
import { widgetsOf } from "../graph/widgets.js";
import type { NetChanges, NodeChange } from "../journal/changes.js";
import { type Fact, type FactKey, type LinkFact, parseKey } from "../journal/facts.js";
import type { CanvasChange, JsonValue, Link, NodeLabel, Property } from "../wire.js";
import { judge, type Reset, type Verdict } from "./judge.js";
import { graphsTouched, visibleKeys } from "./undo.js";

export function previewUndo(net: NetChanges): CanvasChange[] {
  return graphsTouched(net).flatMap((key) => {
    const graph = graphAt(key);
    return graph ? changesOf(judge(graph, net)) : [];
  });
}

function changesOf(verdict: Verdict): CanvasChange[] {
  const { graph, remove, revive, resets, groups } = verdict;
  const isSecret = findSecrets(app.rootGraph);
  const revived = new Map(revive.map((change) => [change.id, change]));

  const linkOf = (to: NodeLabel, input: string, { from, output }: LinkFact): Link[] => {
    const [live, gone] = [vertexAt(graph, from), revived.get(from)];
    const source = live ? labelOf(live) : gone && labelOfChange(graph, gone);
    const index = live ? outputIndex(live, output) : Number(output);
    const slot = (live ? outputsOf(live) : gone?.removed?.saved.outputs)?.[index];
    if (!source || !slot) return [];
    const type = String(slot.type);
    return [{ from: source, output: slot.name, output_index: index, to, input, type }];
  };

  const factChange = (reset: Reset, key: FactKey): CanvasChange[] => {
    const { kind, name } = parseKey(key);
    const node = labelOfChange(graph, reset.change);
    const [old, wanted] = [reset.now.get(key), reset.wanted.get(key)];
    if (kind === "input") {
      const cause = wanted ? "replaced" : "disconnected";
      const links = (fact: Fact) => (fact ? linkOf(node, name, fact as LinkFact) : []);
      return [
        ...links(old).map((link): CanvasChange => ({ kind: "remove_link", link, cause })),
        ...links(wanted).map((link): CanvasChange => ({ kind: "add_link", link })),
      ];
    }
    if (kind === "widget") {
      const widget = widgetsOf(vertexAt(graph, reset.change.id)?.node).get(name);
      const secret = (widget && isSecret(widget)) || secretsIn(name, wanted).length > 0;
      const shown = (fact: Fact) => (secret ? REDACTED : ((fact ?? null) as JsonValue));
      return [
        { kind: "set_value", node, widget: name, old: shown(old), new: shown(wanted), words: [] },
      ];
    }
    if (key === "property:pos") {
      return [{ kind: "move_node", node, old: old as Pair, new: wanted as Pair }];
    }
    const property = (value: Fact) => ({ name, value }) as Property;
    return kind === "slot"
      ? []
      : [{ kind: "set_property", node, old: property(old), new: property(wanted) }];
  };

  return [
    ...remove.map((vertex): CanvasChange => ({ kind: "delete_node", node: labelOf(vertex) })),
    ...revive.map((change) => ghostOf(graph, change)),
    ...resets.flatMap((reset) => visibleKeys(reset).flatMap((key) => factChange(reset, key))),
    ...groups.map(({ title, pos, size }): CanvasChange => {
      return { kind: "remove_group", title, area: { pos: pointOf(pos), size: pointOf(size) } };
    }),
  ];
}

function labelOfChange(graph: LGraph, { id, title, type }: NodeChange): NodeLabel {
  return { id: pathOf(graph, id), title, type };
}

function ghostOf(graph: LGraph, change: NodeChange): CanvasChange {
  const point = (key: FactKey) => (change.facts[key]?.old ?? [0, 0]) as Pair;
  const { inputs = [], outputs = [] } = change.removed?.saved ?? {};
  return {
    kind: "add_node",
    node: labelOfChange(graph, change),
    area: { pos: point("property:pos"), size: point("property:size") },
    inputs: inputs.filter((input) => !input.widget).map((input) => input.name),
    outputs: outputs.map((output) => output.name),
  };
}

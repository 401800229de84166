// Changes as a person and an agent are shown them.

import { app, type LGraph, type Pair } from "../comfy.js";
import type { Piece } from "../graph/furniture.js";
import { type End, type LinkFact, sameEnds } from "../graph/links.js";
import { readingOf } from "../graph/reading.js";
import { findSecrets, REDACTED, secretsIn } from "../graph/secrets.js";
import { graphAt, isScripted, keyOf, labelOf, pathOf, vertexAt } from "../graph/vertex.js";
import { widgetsOf } from "../graph/widgets.js";
import type { CanvasChange, JsonValue, Link, NodeLabel, Property } from "../wire.js";
import {
  type Changes,
  factChanges,
  isEmpty,
  type LinkChange,
  type NodeChange,
  type PieceChange,
  type Turn,
} from "./changes.js";
import { type Fact, type FactKey, parseKey, sameFact, socketsIn } from "./facts.js";

/** Leaves out what follows from the rest: sizes, and the frontend's own reshaping of its nodes. */
export function toShow(changes: Changes): CanvasChange[] {
  return isEmpty(changes) ? [] : new Describer(changes).all();
}

class Describer {
  readonly #changes: Changes;
  readonly #nodes: Map<string, NodeChange>;
  #isSecret?: ReturnType<typeof findSecrets>;

  constructor(changes: Changes) {
    this.#changes = changes;
    this.#nodes = new Map(changes.nodes.map((change) => [keyOf(change.graph, change.id), change]));
  }

  all(): CanvasChange[] {
    const { nodes, links, pieces } = this.#changes;
    const within = <T extends { graph: string }>(
      all: T[],
      tell: (graph: LGraph, one: T) => CanvasChange[],
    ) =>
      all.flatMap((change) => {
        const graph = graphAt(change.graph);
        return graph ? tell(graph, change) : [];
      });
    const filled = new Set(
      links.flatMap(({ graph, old, new: link }) => (link && !old ? socketKey(graph, link) : [])),
    );
    return [
      ...within(nodes, (graph, change) => this.#node(graph, change)),
      ...within(links, (graph, change) => this.#lostLink(graph, change, filled)),
      ...within(links, (graph, change) => this.#newLink(graph, change)),
      ...pieces.flatMap(groupChanges),
    ];
  }

  #node(graph: LGraph, change: NodeChange): CanvasChange[] {
    if (change.made ? change.removed : !change.removed && factChanges(change).length === 0)
      return [];
    const node = labelOfChange(graph, change);
    if (change.removed) return [{ kind: "delete_node", node }];
    if (change.made) return [ghostOf(node, change)];
    const facts = factChanges(change).flatMap(
      ([key, turn]) => this.#fact(graph, change, key, turn) ?? [],
    );
    const isOwnShape = isScripted(vertexAt(graph, change.id)?.node);
    return [...facts, ...(isOwnShape ? reshaping(node, change) : [])];
  }

  #fact(
    graph: LGraph,
    change: NodeChange,
    key: FactKey,
    turn: Turn<Fact>,
  ): CanvasChange | undefined {
    const { old, new: left } = turn;
    const { kind, name } = parseKey(key);
    const node = labelOfChange(graph, change);
    if (sameFact(key, old, left) || key === "property:size") return undefined;
    if (key === "property:pos")
      return { kind: "move_node", node, old: old as Pair, new: left as Pair };
    if (kind === "property") {
      const property = (value: Fact) =>
        ({ name, value: name === "title" ? titleIn(graph, change, value) : value }) as Property;
      return { kind: "set_property", node, old: property(old), new: property(left) };
    }
    const isValue = kind === "widget" && old !== undefined && left !== undefined;
    if (!isValue && kind !== "setting" && kind !== "flag") return undefined;

    const widget = isValue ? widgetsOf(vertexAt(graph, change.id)?.node).get(name) : undefined;
    this.#isSecret ??= findSecrets(app.rootGraph);
    const isNamedSecret = widget?.type !== "combo" && secretsIn(name, [old, left]).length > 0;
    const isSecret = isNamedSecret || (!!widget && this.#isSecret(widget));
    const shown = (fact: Fact): JsonValue => {
      const reading = readingOf(fact, false);
      return isSecret ? REDACTED : "value" in reading ? reading.value : "<truncated>";
    };
    const prefix = { widget: "", setting: "properties.", flag: "flags." }[kind];
    return {
      kind: "set_value",
      node,
      widget: prefix + name,
      old: shown(old),
      new: shown(left),
      words: [],
    };
  }

  #lostLink(graph: LGraph, change: LinkChange, filled: Set<string>): CanvasChange[] {
    const { old } = change;
    const link = old && !this.#stays(graph, change) && this.#link(graph, change, old);
    if (!link) return [];
    const isGone = ({ id }: End) => this.#nodes.get(keyOf(change.graph, id))?.removed;
    const isReplaced = filled.has(socketKey(change.graph, old));
    const cause = isReplaced
      ? "replaced"
      : [old.from, old.to].some(isGone)
        ? "node_deleted"
        : "disconnected";
    return [{ kind: "remove_link", link, cause }];
  }

  #newLink(graph: LGraph, change: LinkChange): CanvasChange[] {
    const link = change.new && !this.#stays(graph, change) && this.#link(graph, change, change.new);
    return link ? [{ kind: "add_link", link }] : [];
  }

  /** The frontend's own nodes close up their rows of links, as every plan takes for granted. */
  #stays(graph: LGraph, { old, new: left }: LinkChange): boolean {
    if (!old || !left) return false;
    return (
      sameEnds(old, left) ||
      (old.to.id === left.to.id && !isScripted(vertexAt(graph, old.to.id)?.node))
    );
  }

  #link(graph: LGraph, change: LinkChange, link: LinkFact): Link | undefined {
    const label = ({ id }: End) => {
      const [known, live] = [this.#nodes.get(keyOf(change.graph, id)), vertexAt(graph, id)];
      return known ? labelOfChange(graph, known) : live && labelOf(live);
    };
    const [from, to] = [label(link.from), label(link.to)];
    if (!from || !to) return undefined;
    const { name: output, index: output_index } = link.from;
    return { from, output, output_index, to, input: link.to.name, type: String(link.type) };
  }
}

function socketKey(graph: string, { to }: LinkFact): string {
  return `${keyOf(graph, to.id)}/${to.name}`;
}

/** A node keeps the name that the person knew it by. */
function labelOfChange(graph: LGraph, change: NodeChange): NodeLabel {
  const { id, title, type, facts } = change;
  const old = titleIn(graph, change, facts["property:title"]?.old);
  return { id: pathOf(graph, id), title: old || title, type };
}

function titleIn(graph: LGraph, { id, title }: NodeChange, fact: Fact): string {
  if (fact !== null) return String(fact ?? "");
  return vertexAt(graph, id)?.node?.constructor.title ?? title;
}

function ghostOf(node: NodeLabel, { facts }: NodeChange): CanvasChange {
  const point = (key: FactKey) => (facts[key]?.new ?? [0, 0]) as Pair;
  const names = (key: FactKey) =>
    socketsIn(facts[key]?.new).flatMap((it) => (it.widget ? [] : it.name));
  const area = { pos: point("property:pos"), size: point("property:size") };
  return {
    kind: "add_node",
    node,
    area,
    inputs: names("sockets:inputs"),
    outputs: names("sockets:outputs"),
  };
}

function reshaping(node: NodeLabel, change: NodeChange): CanvasChange[] {
  const [added, removed] = [new Set<string>(), new Set<string>()];
  let isReshaped = false;
  for (const [key, { old, new: left }] of factChanges(change)) {
    const { kind, name } = parseKey(key);
    if (kind === "widget" && (old === undefined) !== (left === undefined)) {
      (old === undefined ? added : removed).add(name);
    }
    if (kind !== "sockets" || JSON.stringify(old) === JSON.stringify(left)) continue;
    isReshaped = true;
    const [had, has] = [old, left].map(
      (sockets) => new Set(socketsIn(sockets).map((it) => it.name)),
    );
    for (const socket of has ?? []) if (!had?.has(socket)) added.add(socket);
    for (const socket of had ?? []) if (!has?.has(socket)) removed.add(socket);
  }
  if (!isReshaped && added.size + removed.size === 0) return [];
  const named = (names: Set<string>) => [...names].filter(Boolean);
  return [{ kind: "reshape", node, added: named(added), removed: named(removed) }];
}

function groupChanges({ graph, kind, old, new: left }: PieceChange): CanvasChange[] {
  const frame = ({ title, bounding }: Piece) => {
    const [x = 0, y = 0, width = 0, height = 0] = (bounding ?? []) as number[];
    return { title: String(title), area: { pos: [x, y] as Pair, size: [width, height] as Pair } };
  };
  if (kind !== "group") return [];
  if (old && left) {
    const look = (piece: Piece) => ({
      ...frame(piece),
      color: piece.color ? String(piece.color) : null,
    });
    const inside = graphAt(graph);
    const parent = (inside && pathOf(inside, "").slice(0, -1)) || null;
    return [{ kind: "set_group", parent, old: look(old), new: look(left) }];
  }
  return [
    ...(old ? [{ kind: "remove_group", ...frame(old) } as const] : []),
    ...(left ? [{ kind: "add_group", ...frame(left) } as const] : []),
  ];
}

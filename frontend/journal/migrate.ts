// Reads the changes that Duddy 0.1.0 stored. It knew a link as a fact of its input, by that input's name.

import type { SavedReroute } from "../comfy.js";
import type { Piece } from "../graph/furniture.js";
import type { LinkLook } from "../graph/link-look.js";
import type { LinkFact } from "../graph/links.js";
import {
  type Changes,
  type LinkChange,
  NetChanges,
  type NodeChange,
  type PieceChange,
  type Turn,
} from "./changes.js";

interface FirstLink {
  from: string;
  birth: number;
  output: number | string;
  id: number;
  type: string | number;
  look?: LinkLook;
  via?: SavedReroute[];
}

export interface FirstChanges {
  nodes: (Omit<NodeChange, "facts"> & { facts: Record<string, Turn<unknown>> })[];
  groups: { graph: string; id: number; title: string; color?: string }[];
}

export function migrated(stored: Changes | FirstChanges): Changes {
  if (!("groups" in stored)) return stored;
  const links = new Map<string, LinkChange>();
  const pieces = stored.groups.map(({ graph, id, ...looks }): PieceChange => {
    return { graph, kind: "group", id, new: looks };
  });
  const nodes = stored.nodes.map((node): NodeChange => {
    const { graph } = node;
    const facts: Record<string, Turn<unknown>> = {};
    for (const [key, turn] of Object.entries(node.facts)) {
      if (key === "order:inputs") {
        const sockets = (names: unknown) =>
          (names as string[] | undefined)?.map((name) => ({ name }));
        if (turn.old && turn.new)
          facts["sockets:inputs"] = { old: sockets(turn.old), new: sockets(turn.new) };
      } else if (!key.startsWith("input:")) {
        facts[key] = turn;
      }
      for (const side of key.startsWith("input:") ? (["old", "new"] as const) : []) {
        const link = turn[side] as FirstLink | null | undefined;
        if (!link) continue;
        const at = `${graph}/${link.id}`;
        const fact = linkOf(link, node, key.slice("input:".length));
        links.set(at, { graph, id: link.id, ...links.get(at), [side]: fact });
        for (const dot of side === "old" ? (link.via ?? []) : []) {
          pieces.push({ graph, kind: "dot", id: dot.id, old: dot as unknown as Piece });
        }
      }
    }
    return { ...node, facts: facts as NodeChange["facts"] };
  });
  return new NetChanges([{ nodes, links: [...links.values()], pieces }]).sum();
}

function linkOf(link: FirstLink, to: { id: string; birth: number }, input: string): LinkFact {
  const { id, type, look, output } = link;
  const via = link.via?.at(-1)?.id;
  const socket =
    typeof output === "string" ? { index: -1, name: output } : { index: output, name: "" };
  return {
    id,
    type,
    from: { id: link.from, birth: link.birth, ...socket },
    to: { id: to.id, birth: to.birth, index: -1, name: input },
    ...(look && { look }),
    ...(via !== undefined && { via }),
  };
}

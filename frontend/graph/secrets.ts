// Which texts are secret. They never leave the page: a stamp goes in their place.

import { app, type LGraph, type LGraphNode, type LWidget } from "../comfy.js";
import { remember } from "../hooks/memory.js";
import { toJson } from "./json.js";
import { inputsOf, type Socket, sourceOf } from "./links.js";
import { holdsKey, isSecretName, TEXTLESS_TYPE, withoutKeys } from "./secret-patterns.js";
import { isBroadcaster, type NodeVertex, type Vertex, vertexAt, vertexOf } from "./vertex.js";
import { PRIMITIVE, widgetsOf } from "./widgets.js";

export const REDACTED = "<redacted>";

/** A text this long stays secret wherever it turns up; a shorter one may be a common word. */
const DISTINCTIVE_LENGTH = 8;

const MOST_STAMPS = 2000;

/** Stamps are random, so that nothing can be worked out from one. */
const stamps: Map<string, number> = new Map(remember("stamps", { save: newestStamps }));

/** A long text that holds a key is stamped anew with each letter typed into it. */
function newestStamps(room: number): [string, number][] {
  let left = room / 4;
  const fits = ([text]: [string, number]) => {
    if (text.length > left) return false;
    left -= text.length;
    return true;
  };
  return [...stamps].reverse().filter(fits).reverse();
}

function textOf(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(toJson(value) ?? null);
}

export function stampOf(secret: unknown): number {
  const text = textOf(secret);
  const stamp = stamps.get(text) ?? Math.floor(Math.random() * 2 ** 32);
  stamps.delete(text);
  stamps.set(text, stamp);
  for (const oldest of stamps.keys()) {
    if (stamps.size <= MOST_STAMPS) break;
    stamps.delete(oldest);
  }
  return stamp;
}

export function hasStamp(value: unknown, stamp: number): boolean {
  return stamps.get(textOf(value)) === stamp;
}

/** The secret texts in a value. A custom widget may keep several fields in one. */
export function secretsIn(name: string, value: unknown): string[] {
  const search = (key: string, json: unknown): string[] => {
    if (typeof json === "string") {
      return isSecretName(key) || isKnownSecret(json) || holdsKey(json) ? [json] : [];
    }
    if (typeof json !== "object" || !json) return [];
    const inherits = Array.isArray(json) || isSecretName(key);
    return Object.entries(json).flatMap(([inner, field]) => search(inherits ? key : inner, field));
  };
  return search(name, toJson(value));
}

/** Whether this very text was seen in a secret widget, before a link was cut or a copy made. */
function isKnownSecret(value: unknown): boolean {
  return typeof value === "string" && value.length >= DISTINCTIVE_LENGTH && stamps.has(value);
}

/**
 * Searches a whole workflow, and returns the test for its widgets. A text is secret if its widget's
 * name says so, if it flows into an input whose name does, or if it holds a well-known kind of key.
 * A text that is broadcast is taken to flow into any such input that is empty.
 */
export function findSecrets(root: LGraph): (widget: LWidget) => boolean {
  const secret = secretWidgets(root);
  return (widget) => secret.has(widget) || isKnownSecret(widget.value);
}

/** An input, and the subgraph nodes that it is inside. */
type Inlet = [vertex: Vertex, input: Socket | undefined, hosts: NodeVertex[]];

/** Each secret widget, with its secret texts. */
function secretWidgets(root: LGraph): Map<LWidget, string[]> {
  const secret = new Map<LWidget, string[]>();
  const traced = new Set<string>();
  const secretInputs: Inlet[] = [];
  /** The inputs of the nodes that pass on what they are fed by a name, in place of a link. */
  const senders = new Map<string | undefined, Inlet[]>();
  const broadcasts: Inlet[] = [];
  const looseWords: LWidget[] = [];

  const keep = (widget: LWidget, texts: string[]) => {
    if (texts.length === 0 || widget.type === "combo") return;
    secret.set(widget, texts);
    texts.forEach(stampOf);
  };
  const mark = (widget: LWidget | undefined) => {
    if (typeof widget?.value === "string") keep(widget, [widget.value]);
  };

  const trace = (...[vertex, input, hosts]: Inlet): void => {
    const visit = [...hosts.map((host) => host.id), vertex.id, input?.name].join(":");
    if (!input || traced.has(visit)) return;
    traced.add(visit);
    const widget = widgetsOf(vertex.node).get(input.name);
    mark(widget);
    if (!input.link && !widget?.value && isSecretName(input.name)) {
      for (const broadcast of broadcasts) trace(...broadcast);
      for (const loose of looseWords.splice(0)) mark(loose);
    }
    const source = input.link && sourceOf(vertex, input.link);
    if (!source || !input.link) return;
    const inner = source.node?.subgraph && vertexAt(source.node.subgraph, "out");
    const host = hosts.at(-1);
    const slot = input.link.origin_slot;
    const channel = senders.get(channelOf(source.node));
    if (channel) {
      for (const sender of channel) trace(...sender);
    } else if (source.node && inner) {
      trace(inner, inputsOf(inner)[slot], [...hosts, vertexOf(source.graph, source.node)]);
    } else if (source.node) {
      for (const widget of widgetsOf(source.node).values()) mark(widget);
      for (const next of inputsOf(source)) {
        if (carriesText(next) || next.slot.type === input.slot.type) trace(source, next, hosts);
      }
    } else if (host) {
      trace(host, inputsOf(host)[slot], hosts.slice(0, -1));
    }
  };

  const search = (graph: LGraph, hosts: NodeVertex[]): void => {
    for (const node of graph.nodes) {
      const vertex = vertexOf(graph, node);
      for (const widget of node.widgets ?? [])
        keep(widget, secretsIn(String(widget.name), widget.value));
      if (node.inputs.some(({ name }) => isSecretName(String(name)))) {
        const inputs = inputsOf(vertex).filter((input) => isSecretName(input.name));
        for (const input of inputs.filter(mayCarryText)) secretInputs.push([vertex, input, hosts]);
      }
      const channel = node.inputs.length === 1 ? channelOf(node) : undefined;
      if (channel) {
        senders.set(channel, [
          ...(senders.get(channel) ?? []),
          [vertex, inputsOf(vertex)[0], hosts],
        ]);
      } else if (isBroadcaster(node)) {
        const texts = inputsOf(vertex).filter(({ link }) => /STRING/.test(String(link?.type)));
        for (const input of texts) broadcasts.push([vertex, input, hosts]);
      }
      looseWords.push(...looseWordsOf(node));
      const { subgraph } = node;
      if (subgraph && !hosts.some((host) => host.node.subgraph === subgraph)) {
        search(subgraph, [...hosts, vertex]);
      }
    }
  };

  search(root, []);
  for (const inlet of secretInputs) trace(...inlet);
  return secret;
}

/** The name by which a node that exists only in the page may send or receive. */
function channelOf(node: LGraphNode | undefined): string | undefined {
  const mayHaveOne = node?.isVirtualNode && !node.subgraph && node.type !== PRIMITIVE;
  const name = mayHaveOne ? node.widgets?.[0]?.value : undefined;
  return typeof name === "string" && name ? name : undefined;
}

/** A script may broadcast any node's output. A text that no link takes and that could be a key counts. */
function looseWordsOf(node: LGraphNode): LWidget[] {
  const [output, ...others] = node.outputs;
  if (output?.type !== "STRING" || others.length > 0 || node.getOutputNodes(0)?.length) return [];
  const isWord = ({ value }: LWidget) =>
    typeof value === "string" && value.length >= DISTINCTIVE_LENGTH && /^[!-~]+$/.test(value);
  return node.widgets?.filter(isWord) ?? [];
}

function carriesText({ slot }: Socket): boolean {
  return /STRING|^\*$/.test(String(slot.type));
}

function mayCarryText({ slot }: Socket): boolean {
  return !TEXTLESS_TYPE.test(String(slot.type));
}

/** Takes every secret out of words that a script or ComfyUI wrote. */
export function maskSecrets(text: string): string {
  const present = [...secretWidgets(app.rootGraph).values()].flat();
  const longestFirst = [...present, ...[...stamps.keys()].filter(isKnownSecret)]
    .filter(Boolean)
    .sort((a, b) => b.length - a.length);
  const pieces = longestFirst.reduce(
    (parts, secret) => parts.flatMap((part) => part.split(secret)),
    [text],
  );
  return withoutKeys(pieces.join(REDACTED), REDACTED);
}

/** A saved workflow and its prompt without ids and offsets, so that two ways to one graph compare equal. */
// biome-ignore-all lint/suspicious/noExplicitAny: ComfyUI's saved format, compared and never used
import type { Prompt } from "./prompts.js";
import type { Tab } from "./tab.js";

type Json = Record<string, any>;

/** With the same draw for each `{this|that}` in a text. */
export async function savedAndSent(tab: Tab): Promise<{ graph: Json; prompt: Prompt }> {
  const text = await tab.page.evaluate(async () => {
    const { random } = Math;
    Math.random = () => 0;
    try {
      const { output } = await window.app.graphToPrompt();
      return JSON.stringify({ graph: window.app.rootGraph.serialize(), prompt: output });
    } finally {
      Math.random = random;
    }
  });
  return JSON.parse(text);
}

/** Into the tab that is shown, since opening another costs more than the loading. */
export function loadAsComfyUI(tab: Tab, saved: object): Promise<void> {
  return tab.page.evaluate(async (text) => {
    const shown = window.app.extensionManager.workflow.activeWorkflow;
    const quietly = { skipAssetScans: true, deferWarnings: true };
    await window.app.loadGraphData(JSON.parse(text), true, false, shown, quietly);
    // Reroutes, matched types and autogrow inputs settle over the next frames.
    for (let frame = 0; frame < 2; frame += 1) await new Promise(requestAnimationFrame);
  }, JSON.stringify(saved));
}

/** A node is called by its type and its rank among those of that type, from left to right. */
export function withoutIds({ graph, prompt }: { graph: Json; prompt: Prompt }): Json {
  const definitions = new Map<string, Json>(
    graph.definitions?.subgraphs?.map((it: Json) => [it.id, it]),
  );
  const typeOf = (node: Json) => definitions.get(node.type)?.name ?? node.type;
  const paths = new Map<string, string>();

  const namesIn = ({ nodes = [], inputNode, outputNode }: Json) => {
    const names = new Map([
      [String(inputNode?.id), "in"],
      [String(outputNode?.id), "out"],
    ]);
    const counts = new Map<string, number>();
    for (const node of nodes.toSorted(
      (a: Json, b: Json) => a.pos[0] - b.pos[0] || a.pos[1] - b.pos[1],
    )) {
      counts.set(typeOf(node), (counts.get(typeOf(node)) ?? 0) + 1);
      names.set(String(node.id), `${typeOf(node)} ${counts.get(typeOf(node))}`);
    }
    return (id: unknown) => names.get(String(id));
  };

  const contents = (of: Json, ids: string, path: string): Json => {
    const [name, nodes] = [namesIn(of), (of.nodes ?? []) as Json[]];
    const corner = [0, 1].map((axis) => Math.min(...nodes.map(({ pos }) => pos[axis])));
    const placed = (box: number[]) => box.map((it, at) => it - (corner[at] ?? 0));
    const dots = new Map<number, Json>(
      (of.reroutes ?? of.extra?.reroutes)?.map((it: Json) => [it.id, it]),
    );
    const way = (id?: number): unknown[] => {
      const dot = dots.get(id ?? -1);
      return dot ? [...way(dot.parentId), placed(dot.pos), dot.floating] : [];
    };
    const told = ({ id: _, origin_id, target_id, parentId, ...link }: Json) => {
      return { ...link, from: name(origin_id), to: name(target_id), way: way(parentId) };
    };
    const links = new Map(linksOf(of).map((link) => [link.id, told(link)]));
    // A file may hold links to nodes that it lacks.
    for (const [id, { from, to }] of links) if (!from || !to) links.delete(id);
    const targets = (all?: number[]) =>
      [...new Set(all)]
        .flatMap((id) => links.get(id) ?? [])
        .map((it: Json) => `${it.to} ${it.target_slot}`)
        .sort();

    const described = nodes.map(({ id, order: _, ...node }) => {
      const [inside, own] = [definitions.get(node.type), `${path}${name(id)}`];
      paths.set(ids + id, own);
      const inner = namesIn(inside ?? {});
      // A file may show the preview of a node that it lacks.
      const exposures = node.properties?.previewExposures
        ?.map((it: Json) => ({ ...it, sourceNodeId: inner(it.sourceNodeId) }))
        .filter((it: Json) => it.sourceNodeId);
      const proxies = node.properties?.proxyWidgets?.map(([at, ...rest]: unknown[]) => [
        inner(at) ?? at,
        ...rest,
      ]);
      const held = node.properties?.proxyWidgetErrorQuarantine?.map(
        ({ originalEntry: [, ...rest], ...it }: Json) => ({ ...it, rest }),
      );
      const properties = {
        previewExposures: exposures,
        proxyWidgets: proxies,
        proxyWidgetErrorQuarantine: held,
      };
      return [
        name(id),
        {
          ...node,
          type: typeOf(node),
          pos: placed(node.pos),
          properties: { ...node.properties, ...properties },
          inputs: node.inputs?.map((it: Json) => ({ ...it, link: links.get(it.link) })),
          outputs: node.outputs?.map((it: Json) => ({ ...it, links: targets(it.links) })),
          inside: inside && contents(inside, `${ids}${id}:`, `${own}/`),
        },
      ];
    });
    const slots = (all?: Json[]) =>
      all?.map(({ id: _, pos: _pos, linkIds, ...slot }) => ({ ...slot, links: targets(linkIds) }));
    return {
      nodes: Object.fromEntries(described),
      links: targets([...links.keys()]),
      dots: dots.size,
      loose: of.floatingLinks?.map(told) ?? [],
      groups: of.groups?.map(({ id: _, ...group }: Json) => ({
        ...group,
        bounding: placed(group.bounding),
      })),
      ...(of !== graph && {
        about: [of.name, of.description, of.widgets, of.extra],
        edges: [of.inputNode, of.outputNode].map(({ bounding }) => placed(bounding)),
        inputs: slots(of.inputs),
        outputs: slots(of.outputs),
        exits: of.outputs?.map(({ linkIds }: Json) => links.get(linkIds?.[0])),
      }),
    };
  };

  const saved = contents(graph, "", "");
  const sent = Object.entries(prompt).map(([id, node]) => {
    const relinked = Object.entries(node.inputs).map(([input, it]) => [
      input,
      Array.isArray(it) ? [paths.get(it[0]), it[1]] : it,
    ]);
    return [paths.get(id), { ...node, inputs: Object.fromEntries(relinked) }];
  });
  return JSON.parse(JSON.stringify({ saved, prompt: Object.fromEntries(sent) }));
}

/** The root graph saves a link as a list, and its dot and its look apart from it. */
function linksOf({ links = [], extra }: Json): Json[] {
  return links.map((link: any) => {
    if (!Array.isArray(link)) return link;
    const [id, origin_id, origin_slot, target_id, target_slot, type] = link;
    const { parentId } = extra?.linkExtensions?.find((it: Json) => it.id === id) ?? {};
    return {
      id,
      origin_id,
      origin_slot,
      target_id,
      target_slot,
      type,
      parentId,
      ...extra?.linkPresentation?.[id],
    };
  });
}

/** A sentence for each place where the two differ. */
export function mismatches(expected: any, found: any, path = ""): string[] {
  // A 3D viewer writes this by itself, whenever it is ready.
  if (path.endsWith(".Scene Config.models")) return [];
  if (typeof expected === "object" && typeof found === "object" && expected && found) {
    const keys = new Set([...Object.keys(expected), ...Object.keys(found)]);
    return [...keys].flatMap((key) => mismatches(expected[key], found[key], `${path}.${key}`));
  }
  // Places pass through single precision, and a 3D node's camera moves in its last digits.
  const slack = /\.(pos|size|bounding|edges|way)\./.test(path)
    ? 0.5
    : /camera[_ ](info|config)/i.test(path)
      ? 1e-6
      : 0;
  const isNear =
    typeof expected === "number" &&
    typeof found === "number" &&
    Math.abs(expected - found) <= slack;
  if (expected === found || isNear) return [];
  const brief = (value: unknown) => String(JSON.stringify(value)).slice(0, 150);
  return [`${path} is ${brief(found)}, not ${brief(expected)}`];
}

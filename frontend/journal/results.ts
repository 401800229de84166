// Scripts write a run's result into their node's widgets, saved ones too. That is nobody's edit.

import { api } from "../comfy.js";
import { toJson } from "../graph/json.js";
import { follow } from "../graph/paths.js";
import type { Vertex } from "../graph/vertex.js";
import { widgetsOf } from "../graph/widgets.js";
import { intercept } from "../hooks/intercept.js";
import { remember } from "../hooks/memory.js";
import { changedByRun } from "../hooks/seeds.js";
import { handiworkOn, identityOf, settleHandiwork } from "./handiwork.js";

/** How much outlasts a reload. A result that does not then counts as the person's, and is kept. */
const KEPT = { widgets: 100, characters: 2000 };

/** The JSON that a result last left in each widget. */
const results: Map<string, string> = new Map(
  remember("results", {
    save: (room) =>
      [...results]
        .filter(([, it]) => room > 0 && it.length <= KEPT.characters)
        .slice(-KEPT.widgets),
  }),
);

export function watchResults(): void {
  // A listener might be called after the frontend's own, which tells the node.
  intercept(api, "dispatchCustomEvent", (dispatch, _api, type, detail) => {
    if (type !== "executed") return dispatch();
    settleHandiwork();
    const { found } = follow(String(detail?.display_node ?? detail?.node).split(":"));
    const before = new Map(found.flatMap(valuesOf));
    const outcome = dispatch();
    for (const [key, now] of found.flatMap(valuesOf)) {
      if (now === before.get(key)) continue;
      // The newest come last, and so outlast a reload.
      results.delete(key);
      results.set(key, now);
    }
    return outcome;
  });
}

/** Whether a widget holds a seed that has moved since `clock`, or a result. */
export function isLeftByRun(vertex: Vertex, name: string, clock: number): boolean {
  if (changedByRun(vertex, name, clock)) return true;
  const key = widgetKey(vertex, name);
  return (
    results.has(key) &&
    results.get(key) === new Map(valuesOf(vertex)).get(key) &&
    !handiworkOn(vertex).includes(`widget:${name}`)
  );
}

function widgetKey(vertex: Vertex, name: string): string {
  return `${identityOf(vertex)}/${name}`;
}

function valuesOf(vertex: Vertex): [key: string, json: string][] {
  return [...widgetsOf(vertex.node)].map(([name, { value }]) => [
    widgetKey(vertex, name),
    JSON.stringify(toJson(value) ?? null),
  ]);
}

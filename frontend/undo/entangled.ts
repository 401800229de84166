// Which steps of a plan cannot stay when others are undone: those that later changed the same things.

import { NetChanges } from "../journal/changes.js";
import { findRecord, undoneSteps } from "../journal/records.js";
import type { PlanId } from "../wire.js";
import { itemsOf } from "./items.js";

/** `steps`, and the later ones that are in their way. */
export function entangled(plan: PlanId, steps: number[]): Set<number> {
  const record = findRecord(plan);
  const [going, needed] = [new Set(steps), new Set<string>()];
  const gone = new Set(record && undoneSteps(record));
  for (const { result, changes } of record?.steps ?? []) {
    if (!changes || gone.has(result.index)) continue;
    const items = itemsOf(new NetChanges([changes]));
    const isInTheWay = items.some((item) => item.changes.some((thing) => needed.has(thing)));
    if (!isInTheWay && !going.has(result.index)) continue;
    going.add(result.index);
    for (const thing of items.flatMap((item) => item.needs)) needed.add(thing);
  }
  return going;
}

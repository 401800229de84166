// Hands a workflow's plans on to the next tab that opens its file.

import { adoptBirths, shownBirths } from "../hooks/births.js";
import { advanceRunClock, runClock } from "../hooks/seeds.js";
import { shownFile } from "../hooks/workflow.js";
import type { WorkflowHandle } from "../wire.js";
import { adoptHandiwork, shownHandiwork } from "./handiwork.js";
import { adoptRecords, recordsOf } from "./records.js";
import { readFile, writeFile } from "./vault.js";

/** What the records are read against. */
function context() {
  return { births: shownBirths(), handiwork: shownHandiwork(), clock: runClock() };
}

const met = new Set<WorkflowHandle>();
let lastShelved = "";

function plansOf(workflow: WorkflowHandle) {
  return recordsOf(workflow).flatMap(([plan, record]) => (record.workflow ? plan : []));
}

/** For the workflow that is shown. Once this tab has a past with it, that is the one that counts. */
export async function unshelve(workflow: WorkflowHandle): Promise<void> {
  const isNew = () => plansOf(workflow).length + Object.keys(shownBirths()).length === 0;
  if (met.has(workflow)) return;
  const file = shownFile();
  const shelved = isNew() ? await readFile(file) : undefined;
  if (shownFile() !== file) return;
  met.add(workflow);
  if (!shelved || !isNew()) return;
  const { births, handiwork, clock }: ReturnType<typeof context> = JSON.parse(shelved.text);
  adoptBirths(births);
  adoptHandiwork(handiwork);
  advanceRunClock(clock);
  await adoptRecords(shelved.plans.reverse(), workflow);
}

export function shelve(workflow: WorkflowHandle): void {
  const plans = plansOf(workflow);
  if (plans.length === 0) return;
  const shelved = { file: shownFile(), plans, text: JSON.stringify(context()) };
  const whole = JSON.stringify(shelved);
  if (whole !== lastShelved) writeFile(shelved);
  lastShelved = whole;
}

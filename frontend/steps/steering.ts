// Queues a part of the graph, or a sweep, and leaves the canvas as it was.
//
// The runs go through ComfyUI's own queueing, which signs paid ones in and follows their progress.
// It is only handed other prompts than the canvas would give.

import { app, LiteGraph, type LWidget } from "../comfy.js";
import { copyJson, sameJson } from "../graph/json.js";
import { idsOf } from "../graph/paths.js";
import { walk } from "../graph/read.js";
import { widgetsOf } from "../graph/widgets.js";
import { intercept } from "../hooks/intercept.js";
import { isControlled } from "../hooks/seeds.js";
import { NetChanges } from "../journal/changes.js";
import { Journal } from "../journal/journal.js";
import { catchUp } from "../journal/ledger.js";
import { undo } from "../undo/undo.js";
import type { Axis, Feed, JsonValue, Steering } from "../wire.js";
import { checkExpectations, type PlanSoFar } from "./expectations.js";
import { StepFailure } from "./failure.js";
import { setWidget } from "./ops/set-widget.js";
import { holdingRuns, isRunRequest, type Queued, queueRuns, runsAnswered } from "./queue.js";
import { Step } from "./step.js";

type Prompt = Record<string, { class_type: string; inputs: Record<string, unknown> }>;
type Build = { workflow: unknown; output: unknown };

export interface Steered {
  steering: Steering;
  count: number;
  paid_types: string[];
}

/** While steered runs are queued. */
let helm:
  | { build(own: () => Promise<Build>): Promise<Build>; send(body: string): string }
  | undefined;

export function watchSteeredRuns(): void {
  intercept(app, "graphToPrompt", (own) => (helm ? helm.build(own) : own()));
  intercept(window, "fetch", (send, _window, target, options) => {
    if (helm && isRunRequest(target, options) && typeof options?.body === "string")
      options.body = helm.send(options.body);
    return send();
  });
}

export async function queueSteered(
  { steering, count, paid_types }: Steered,
  plan: PlanSoFar,
  heartbeat: () => void,
): Promise<Queued> {
  catchUp();
  checkExpectations(steering.expects, plan);
  const real = (path: string) => idsOf(path, plan.made).join(":");
  const outputs = steering.outputs.map(real);
  const complete = (build: Build) => {
    addProbes(build.output as Prompt, steering, real);
    checkPaidNodes(build.output as Prompt, outputs, paid_types);
    return build;
  };
  const builds = (await buildSweep(steering.aim.sweep, plan, heartbeat)).map(complete);
  // A plain batch differs by its seeds alone, so those go on as they do for the Run button.
  const restoreSeeds = builds.length > 0 || count === 1 ? rememberSeeds() : () => {};
  let firstSent: JsonValue[] | undefined;
  helm = {
    async build(own) {
      // Any later run is one that the person asked for meanwhile.
      if (runsAnswered() >= count) return own();
      heartbeat();
      restoreSeeds();
      const build = builds[runsAnswered()];
      return build ? copyJson(build) : complete(await own());
    },
    send(text) {
      const [first, build] = [builds[0], builds[runsAnswered()]];
      if (!first || !build) return text;
      const body = JSON.parse(text);
      const info = body.extra_data?.extra_pnginfo ?? {};
      const sent = [body.prompt, info.workflow];
      firstSent ??= sent;
      const parts = ({ output, workflow }: Build) => [output, workflow];
      [body.prompt, info.workflow] = heldStill(
        sent,
        parts(build),
        parts(first),
        firstSent,
      ) as unknown[];
      return JSON.stringify(body);
    },
  };
  try {
    return await queueRuns(count, outputs);
  } finally {
    helm = undefined;
    restoreSeeds();
  }
}

/** Each combination is put on the canvas, so that scripts have their say, and taken off again. */
async function buildSweep(axes: Axis[], plan: PlanSoFar, heartbeat: () => void): Promise<Build[]> {
  const combinations = axes.reduce<JsonValue[][]>(
    (starts, { values }) => starts.flatMap((start) => values.map((value) => [...start, value])),
    [[]],
  );
  const [builds, draws] = [[] as Build[], [] as number[]];
  for (const values of axes.length > 0 ? combinations : []) {
    const journal = new Journal();
    const step = new Step(0, plan, journal, true);
    const build = async () => {
      for (const [at, { node, widget }] of axes.entries()) {
        const value = values[at] ?? null;
        setWidget(
          { op: "set_widget", node: node.id, widget, value, vetted: true, verbatim: true },
          step,
        );
      }
      await journal.settle();
      builds.push(copyJson(await withDraws(draws, () => app.graphToPrompt())));
    };
    await holdingRuns(async () => {
      try {
        await journal.during(build);
      } finally {
        await undo(new NetChanges([journal.sweep()]));
      }
    });
    heartbeat();
  }
  return builds;
}

/** Texts such as `{red|blue}` are drawn as a prompt is built. Each build gets the same draws. */
async function withDraws<T>(draws: number[], act: () => Promise<T>): Promise<T> {
  const { random } = Math;
  let next = 0;
  Math.random = () => {
    if (next === draws.length) draws.push(random());
    return draws[next++] ?? 0;
  };
  try {
    return await act();
  } finally {
    Math.random = random;
  }
}

/** Scripts draw seeds as a run is sent. What the sweep did not change is sent as it was the first time. */
function heldStill(
  sent: unknown,
  built: unknown,
  firstBuilt: unknown,
  firstSent: unknown,
): unknown {
  if (sameJson(built, firstBuilt)) return firstSent;
  if (typeof sent !== "object" || !sent) return sent;
  const fields = sent as Record<string, unknown>;
  for (const key of Object.keys(fields)) {
    const [mine, theirs, earlier] = [built, firstBuilt, firstSent].map((it) => Object(it)[key]);
    fields[key] = heldStill(fields[key], mine, theirs, earlier) ?? fields[key];
  }
  return fields;
}

/** Gives a function that puts back each value which queueing has changed. */
function rememberSeeds(): () => void {
  const values = new Map<LWidget, unknown>();
  walk(app.rootGraph, (vertex) => {
    const hearsRuns = vertex.node?.widgets?.some((it) => it.afterQueued || it.beforeQueued);
    for (const [name, widget] of widgetsOf(vertex.node)) {
      if ((hearsRuns && typeof widget.value === "number") || isControlled(vertex, name))
        values.set(widget, widget.value);
    }
  });
  return () => {
    for (const [widget, value] of values) if (widget.value !== value) widget.value = value;
  };
}

function addProbes(prompt: Prompt, { probes }: Steering, real: (path: string) => string): void {
  const given = (feed: Feed) => {
    if ("value" in feed) return feed.value;
    if ("output" in feed) return [real(feed.output.node), feed.output.output];
    return prompt[real(feed.as_input.node)]?.inputs[feed.as_input.input];
  };
  for (const { id, class_type, inputs } of probes) {
    prompt[id] = {
      class_type,
      inputs: Object.fromEntries(inputs.map(([name, it]) => [name, given(it)])),
    };
  }
}

/** Only the prompt tells for sure what a run reaches. */
function checkPaidNodes(prompt: Prompt, outputs: string[], shown: string[]): void {
  const [reached, allowed] = [
    new Set(outputs.length > 0 ? outputs : Object.keys(prompt)),
    [...shown],
  ];
  for (const id of reached) {
    const { class_type = "", inputs = {} } = prompt[id] ?? {};
    for (const input of Object.values(inputs))
      if (Array.isArray(input)) reached.add(String(input[0]));
    if (!LiteGraph.registered_node_types[class_type]?.nodeData?.api_node) continue;
    if (!allowed.includes(class_type)) {
      const message = `The run would reach the paid node ${class_type} #${id}, which the plan did not show.`;
      throw new StepFailure("stale", `${message} Propose it again.`);
    }
    allowed.splice(allowed.indexOf(class_type), 1);
  }
}

// Steps that are applied with no event between them, and what scripts do in answer.
//
// After each step the journal looks at what the step reached for. The whole workflow is swept after
// the last step, and after any that stirs a script as long as that costs little. Steps that only
// build something new share one look.

import { ownStateOf, saveNode } from "../edit/saved.js";
import { messageOf } from "../errors.js";
import { blameStep } from "../faults.js";
import { sameJson } from "../graph/json.js";
import { graphKey, keyOf, vertexAt } from "../graph/vertex.js";
import { inBatch } from "../hooks/batch.js";
import { birthAt } from "../hooks/births.js";
import { actCount } from "../hooks/person.js";
import { runClock } from "../hooks/seeds.js";
import { answersAwaited, sleep, timerMark } from "../hooks/timers.js";
import { loadCount } from "../hooks/workflow.js";
import { type Changes, factChanges, isEmpty, NetChanges, sumOf } from "../journal/changes.js";
import { toShow } from "../journal/describe.js";
import { Journal } from "../journal/journal.js";
import { catchUp, contentsOf, nodeCount } from "../journal/ledger.js";
import { undo } from "../undo/undo.js";
import type { CanvasStep } from "../wire.js";
import { Building } from "./building.js";
import { checkExpectations, checkOverwrites, type PlanSoFar } from "./expectations.js";
import { quoted, StepFailure } from "./failure.js";
import { checkLosses, Loss } from "./losses.js";
import { applyOp } from "./ops/index.js";
import { holdingRuns } from "./queue.js";
import { Step } from "./step.js";

export type Planned = CanvasStep & { index: number };

export interface Done {
  step: Step;
  /** In the order that they were seen. */
  changes: Changes[];
}

export interface Terms {
  plan: PlanSoFar;
  /** Whether the person has acted since the plan began. */
  mayBeOverwritten: boolean;
  /** Up to this step, each is swept after, so that a loss has one step to blame. */
  carefulUntil: number;
  /** Whether steps may share a look. */
  mayShareLook: boolean;
  /** The step that is being tried again. */
  retried: number | undefined;
  isOver(): boolean;
}

/** What a step's ops did, and what has to follow. */
interface Made {
  direct: Changes;
  unplanned: NetChanges;
  isLast: boolean;
  mustSweep: boolean;
  mustSettle: boolean;
}

/** Something was amiss after several steps, which were all taken back. */
export class Unblamed extends Error {
  /** The last of them, if a sweep has to tell which is to blame. */
  readonly until: number;

  constructor(until = -1) {
    super();
    this.until = until;
  }
}

/** Sweeps of no more nodes than this are never put off. */
const SMALL_WORKFLOW = 200;
/** For a script that a button has started, and that waits for nothing that can be seen. */
const PRESS_PATIENCE_MS = 50;

export class Slice {
  /** The steps that took effect. */
  readonly done: Done[] = [];
  readonly #terms: Terms;
  readonly #journal = new Journal();
  readonly #mark = timerMark();
  /** The steps since the last sweep, the one under way included. */
  #unswept: Done[] = [];
  /** Whether that one has been swept after. */
  #isSwept = false;
  /** Until the last of its steps has taken effect. They can only be taken back together. */
  #building: Building | undefined;
  #sweep = { cost: 0, ended: 0 };

  constructor(terms: Terms) {
    this.#terms = terms;
  }

  /** Each step takes effect whole or not at all. */
  apply(steps: Planned[]): Promise<void> {
    if (this.#terms.mayShareLook) this.#building = Building.atStartOf(steps);
    return this.#journal.during(() =>
      holdingRuns(async (checkNoRun) => {
        for (const [at, planned] of steps.entries()) {
          const current = this.#begin(planned);
          try {
            const made = this.#make(planned, steps[at + 1], current);
            // At each `await` Vue goes over the whole graph.
            if (made?.mustSettle) await this.#settle(planned, current, made);
            checkNoRun();
            if (!made) continue;
            this.#conclude(current, made);
            this.#building = undefined;
            if (made.isLast) return;
          } catch (error) {
            throw await this.#takeBack(error);
          }
        }
      }),
    );
  }

  #begin({ index }: Planned): Done {
    const { plan, retried } = this.#terms;
    const current = { step: new Step(index, plan, this.#journal, retried === index), changes: [] };
    this.#unswept.push(current);
    this.#isSwept = false;
    blameStep(index);
    return current;
  }

  /** Nothing, if the step shares the look after a later one. */
  #make(planned: Planned, next: Planned | undefined, { step, changes }: Done): Made | undefined {
    const { plan, mayBeOverwritten, carefulUntil, isOver } = this.#terms;
    checkExpectations(planned.expects, plan);
    inBatch(() => {
      for (const op of planned.ops) applyOp(op, step);
    });
    this.#building?.add(step, planned.ops);
    const isLast = !next || step.mayGoOn || isOver();
    // A fold remakes its nodes, and would hide what has happened to them.
    const isCareful = planned.index <= carefulUntil || !!next?.ops.some(({ op }) => op === "fold");
    const mustSweep = isLast || isCareful;
    const mustSettle = mustSweep || this.#journal.hasStirredScripts || !!planned.adds_only;
    if (this.#building?.hasMoreSteps && !mustSettle) return undefined;

    const direct = this.#glance();
    changes.push(direct, ...folded(step, direct));
    // Until the person acts, only a node's own script can have changed it.
    if (mayBeOverwritten) checkOverwrites(direct, plan);
    const unplanned = new NetChanges(step.fold ? [] : [step.shown.without(direct)]);
    return { direct, unplanned, isLast, mustSweep, mustSettle };
  }

  /** What the step under way has changed. Those that shared this look are given their parts. */
  #glance(): Changes {
    const seen = this.#journal.glance();
    if (!this.#building) return seen;
    const shares = this.#building.shareOut(seen);
    const own = shares?.pop();
    if (!shares || !own) {
      this.#unswept.at(-1)?.changes.push(seen);
      throw new StepFailure("step_failed", "A script changed more than the steps showed.");
    }
    shares.forEach((share, at) => {
      this.#unswept[at]?.changes.push(share);
      this.#terms.plan.net.add(share);
    });
    return own;
  }

  async #settle(planned: Planned, { step, changes }: Done, made: Made): Promise<void> {
    const { unplanned, isLast, mustSweep } = made;
    const note = (seen: Changes) => {
      changes.push(seen);
      unplanned.add(step.shown.after(seen, (key) => this.#isNewborn(key)));
    };
    if (mustSweep || this.#journal.hasStirredScripts) {
      await this.#journal.settle();
      this.#isSwept = mustSweep || this.#canSweep();
      note(this.#isSwept ? this.#timedSweep() : this.#journal.glance());
    }
    if (isLast && (await this.#awaitScripts(step))) note(this.#journal.sweep());
    if (planned.adds_only) for (const seen of await this.#spareOthers(unplanned)) note(seen);
  }

  #conclude({ step, changes }: Done, { direct, unplanned }: Made): void {
    if (step.saved.size > 0) changes.push(savedStates(step, changes));
    const isNew = (graph: string, id: number) =>
      direct.links.some((it) => it.graph === graph && it.id === id && !it.old);
    const unshown = unplanned.sum();
    checkLosses(unshown, isNew);
    for (const check of step.checks) check(isUnchanged(sumOf(changes)));
    step.result.unplanned = toShow(unshown);

    for (const seen of changes) this.#terms.plan.net.add(seen);
    if (this.#isSwept) this.done.push(...this.#unswept.splice(0));
  }

  #isNewborn(key: string): boolean {
    return this.#unswept.some(({ step }) => step.shown.nodes.has(key));
  }

  #canSweep(): boolean {
    const { cost, ended } = this.#sweep;
    return nodeCount() <= SMALL_WORKFLOW || performance.now() - ended > 3 * cost;
  }

  #timedSweep(): Changes {
    const began = performance.now();
    const changes = this.#journal.sweep();
    this.#sweep = { cost: performance.now() - began, ended: performance.now() };
    return changes;
  }

  /** Waits for what cannot be hurried. Says whether what has changed meanwhile is the step's doing. */
  async #awaitScripts({ mayGoOn }: Step): Promise<boolean> {
    const before = [actCount(), loadCount(), runClock()];
    if (mayGoOn) await sleep(PRESS_PATIENCE_MS);
    const answers = answersAwaited(this.#mark);
    if (!answers && !mayGoOn) return false;
    await answers;
    await this.#journal.settle();
    const isOurs = sameJson(before, [actCount(), loadCount(), runClock()]);
    if (!isOurs) catchUp();
    return isOurs;
  }

  /** An import adds its own nodes, and whatever scripts then do to the others is taken back. */
  async #spareOthers(unplanned: NetChanges): Promise<Changes[]> {
    const isTheirs = (graph: string, id: string) => {
      const key = keyOf(graph, id);
      return (
        !this.#terms.plan.net.nodes.get(key)?.made &&
        !this.#isNewborn(key) &&
        !unplanned.nodes.get(key)?.made
      );
    };
    const all = unplanned.sum();
    const nodes = all.nodes.filter(({ graph, id }) => isTheirs(graph, id));
    const links = all.links.filter(({ graph, old, new: left }) =>
      isTheirs(graph, (old ?? left)?.to.id ?? ""),
    );
    const theirs = { nodes, links, pieces: [] };
    return isEmpty(theirs)
      ? []
      : (await undo(new NetChanges([theirs]), { manner: "quietly" })).made;
  }

  /** Gives the error to throw. */
  async #takeBack(error: unknown): Promise<unknown> {
    const index = this.#unswept.at(-1)?.step.result.index ?? 0;
    // A script's error may quote a secret that is about to be taken back, or one that returns.
    const failure = error instanceof StepFailure ? error : new Error(quoted(messageOf(error)));
    const isLoss = error instanceof Loss && this.#isSwept && this.#unswept.length > 1;
    const unblamed = isLoss ? new Unblamed(index) : this.#building && new Unblamed();
    if (!unblamed && failure !== error) console.error(`Duddy: step ${index + 1} failed.`, error);

    const failed = this.#unswept.splice(unblamed ? 0 : -1);
    this.done.push(...this.#unswept.splice(0));
    await this.#journal.settle();
    const changes = [...failed.flatMap((it) => it.changes), this.#journal.sweep()];
    const { step } = failed.at(-1) ?? {};
    if (step) changes.push(savedStates(step, changes));
    const { kept } = (await undo(new NetChanges(changes))).report;
    if (kept.length === 0) return unblamed || failure;
    const left = kept.slice(0, 5).map(({ what }) => what);
    const kind = failure instanceof StepFailure ? failure.kind : "step_failed";
    return new StepFailure(
      kind,
      `${failure.message} Not all of this step could be taken back: ${left.join("; ")}.`,
    );
  }
}

/** Marks the nodes that went into a new subgraph, and gives what it holds. */
function folded({ fold }: Step, { nodes }: Changes): Changes[] {
  const subgraph = fold?.host.node.subgraph;
  if (!fold || !subgraph) return [];
  const members = new Set(fold.members.map(({ key }) => key));
  for (const change of nodes) {
    const key = keyOf(change.graph, change.id);
    if (key === fold.host.key) change.owns = subgraph.id;
    if (change.removed && members.has(key)) change.removed.into = fold.host.id;
  }
  return [contentsOf(subgraph)];
}

/** The saved forms of the nodes that lost a widget, or whose scripts save something else now. */
function savedStates(step: Step, seen: Changes[]): Changes {
  const net = new NetChanges(seen);
  const nodes = [...step.saved].flatMap(([key, { vertex, saved: old }]) => {
    const node = vertexAt(vertex.graph, vertex.id)?.node;
    if (!node) return [];
    const [change, saved] = [net.nodes.get(key), saveNode(node)];
    const lostOne =
      change &&
      factChanges(change).some(
        ([fact, turn]) => fact.startsWith("widget:") && turn.new === undefined,
      );
    const isRemade = node.constructor !== vertex.node.constructor;
    if (!lostOne && !isRemade && sameJson(ownStateOf(old), ownStateOf(saved))) return [];
    const { type, title } = node;
    const identity = {
      graph: graphKey(vertex.graph),
      id: vertex.id,
      birth: birthAt(key),
      type,
      title,
    };
    return [{ ...identity, facts: {}, saved: { old, new: saved }, clock: runClock() }];
  });
  return { nodes, links: [], pieces: [] };
}

function isUnchanged({ nodes, links, pieces }: Changes): boolean {
  const differs = ([key, turn]: ReturnType<typeof factChanges>[number]) =>
    key !== "property:size" && !sameJson(turn.old, turn.new);
  return (
    links.length + pieces.length === 0 &&
    !nodes.some((it) => it.saved || factChanges(it).some(differs))
  );
}

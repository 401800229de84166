// Queues the workflow as the Run button does, and listens in on what ComfyUI answers.

import { api, app, type PromptError, type PromptResponse } from "../comfy.js";
import { isSecretName } from "../graph/secret-patterns.js";
import { intercept } from "../hooks/intercept.js";
import { actCount } from "../hooks/person.js";
import type { Refusal } from "../wire.js";
import { quoted, StepFailure } from "./failure.js";

const underWay = new Set<Promise<unknown>>();
let answers: PromptResponse[] | undefined;

/** While steps are applied: the person's acts until then, and whether a script tried to queue a run. */
let hold: { acts: number; tried: boolean } | undefined;

/** Takes the place of ComfyUI's own part in a run of no prompts. */
let rehearse: (() => Promise<boolean>) | undefined;

/** A run is a step of its own, which the person is shown. So none starts while `work` goes on. */
export async function holdingRuns<T>(work: (checkNoRun: () => void) => Promise<T>): Promise<T> {
  const held = { acts: actCount(), tried: false };
  hold = held;
  try {
    return await work(() => {
      if (!held.tried) return;
      const message = "A script answered this step by queuing a run, which was held back.";
      throw new StepFailure("step_failed", `${message} Use an \`execute\` step to run the graph.`);
    });
  } finally {
    hold = undefined;
  }
}

/** Once the person has acted, the run may be theirs. */
function holdsBack(): boolean {
  if (hold?.acts !== actCount()) return false;
  hold.tried = true;
  return true;
}

export function isRunRequest(target: RequestInfo | URL, options?: RequestInit): boolean {
  const request =
    target instanceof Request ? target : { url: String(target), method: options?.method };
  return request.method?.toUpperCase() === "POST" && /\/prompt(\?|$)/.test(request.url);
}

export function watchRuns(): void {
  intercept(window, "fetch", (send, _window, target, options) => {
    const isHeld = isRunRequest(target, options) && holdsBack();
    return isHeld ? Promise.reject(new Error("Duddy held this run back.")) : send();
  });
  intercept(app, "queuePrompt", (queue, _app, _position, count) => {
    if (count === 0 && rehearse) return rehearse();
    if (holdsBack()) return Promise.resolve(false);
    const run = queue();
    const forget = () => underWay.delete(run);
    underWay.add(run);
    run.then(forget, forget);
    return run;
  });
  // `app.queuePrompt` advances the seeds, but tells neither the prompt's id nor why it was refused.
  intercept(api, "queuePrompt", async (send) => {
    if (holdsBack()) return {};
    const heard = answers;
    try {
      const answer = await send();
      heard?.push(answer);
      return answer;
    } catch (error) {
      heard?.push((error as { response?: PromptResponse }).response ?? { error: String(error) });
      throw error;
    }
  });
}

/** Asks the packs' code around Run for no prompts, and calls `inside` where ComfyUI would build one. */
export async function throughRun(inside: () => Promise<void>, limit: Promise<void>): Promise<void> {
  rehearse = () => inside().then(() => false);
  await Promise.race([app.queuePrompt(0, 0), limit]).catch(console.debug);
  rehearse = undefined;
}

/** While ComfyUI sends one run, it only notes down the next and returns at once. */
export async function othersQueued(): Promise<void> {
  while (underWay.size > 0) await Promise.allSettled(underWay);
}

export interface Queued {
  prompt_ids: string[];
  refusals: Refusal[];
}

/** Of the runs that are being queued. */
export function runsAnswered(): number {
  return answers?.length ?? 0;
}

/** With `outputs`, only those output nodes are run. */
export async function queueRuns(count: number, outputs: string[] = []): Promise<Queued> {
  const heard: PromptResponse[] = [];
  answers = heard;
  try {
    await (outputs.length > 0 ? app.queuePrompt(0, count, outputs) : app.queuePrompt(0, count));
  } catch (error) {
    if (error instanceof StepFailure && heard.length === 0) throw error;
    heard.push({ error: `The page could not build the prompt: ${error}` });
  } finally {
    answers = undefined;
  }
  // Any further answers are to a Run that the person pressed meanwhile.
  const ours = heard.slice(0, count);
  const last = ours.at(-1) ?? { error: "The page did not send the run. Its dialog says why." };
  return {
    prompt_ids: ours.flatMap(({ prompt_id }) => prompt_id ?? []),
    refusals: refusalsOf(last),
  };
}

function refusalsOf({ error, node_errors }: PromptResponse): Refusal[] {
  const byNode = Object.entries(node_errors ?? {}).flatMap(([node, { class_type, errors = [] }]) =>
    errors.map((reason) => ({ ...refusalOf(reason), node, node_type: class_type })),
  );
  if (byNode.length > 0 || !error) return byNode;
  return [refusalOf(typeof error === "string" ? { message: error } : error)];
}

function refusalOf({ message, details, extra_info }: PromptError): Refusal {
  const input = extra_info?.input_name;
  // The details quote the value, perhaps in part or escaped, where no search would find it.
  const words = input && isSecretName(input) ? [message] : [message, details];
  return {
    node: extra_info?.node_id?.toString(),
    node_type: extra_info?.class_type,
    input,
    message: quoted(words.filter(Boolean).join(": ")),
  };
}

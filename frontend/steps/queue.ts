// Queues the workflow as the Run button does, and listens in on what ComfyUI answers.

import { api, app, type PromptError, type PromptResponse } from "../comfy.js";
import { isSecretName } from "../graph/secrets.js";
import { intercept } from "../hooks/intercept.js";
import type { Refusal } from "../wire.js";
import { quoted } from "./failure.js";

const underWay = new Set<Promise<unknown>>();
let answers: PromptResponse[] | undefined;

export function watchRuns(): void {
  intercept(app, "queuePrompt", (queue) => {
    const run = queue();
    const forget = () => underWay.delete(run);
    underWay.add(run);
    run.then(forget, forget);
    return run;
  });
  // `app.queuePrompt` advances the seeds, but tells neither the prompt's id nor why it was refused.
  intercept(api, "queuePrompt", async (send) => {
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

/** While ComfyUI sends one run, it only notes down the next and returns at once. */
export async function othersQueued(): Promise<void> {
  while (underWay.size > 0) await Promise.allSettled(underWay);
}

export async function queueRuns(
  count: number,
): Promise<{ prompt_ids: string[]; refusals: Refusal[] }> {
  const heard: PromptResponse[] = [];
  answers = heard;
  try {
    await app.queuePrompt(0, count);
  } catch (error) {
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

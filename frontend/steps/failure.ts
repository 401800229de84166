import { messageOf } from "../errors.js";
import { maskSecrets } from "../graph/secrets.js";
import { isScripted, type Vertex } from "../graph/vertex.js";
import { buttonsOf } from "../graph/widgets.js";
import type { Failure, ProblemKind, Remark, Thing } from "../wire.js";

const LONGEST_QUOTE = 600;

/** Thrown by a step that cannot take effect. Its message must quote no widget's text. */
export class StepFailure extends Error {
  readonly kind: ProblemKind;
  readonly remark: Remark | undefined;

  constructor(kind: ProblemKind, message: string, remark?: Remark) {
    super(message);
    this.kind = kind;
    this.remark = remark;
  }
}

/** A failure that may pass, since the node's script may be about to bring it up to date. */
export class NotYet extends StepFailure {}

/** The node lacks a socket, a widget or a button. */
export function lacking({ node }: Vertex, kind: ProblemKind, message: string): StepFailure {
  if (!isScripted(node)) return new StepFailure(kind, message);
  const buttons = [...buttonsOf(node).keys()];
  const hint =
    buttons.length > 0 ? ` A \`press\` of one of its buttons may add it: ${listed(buttons)}.` : "";
  return new NotYet(kind, message + hint);
}

export function stale(what: string, thing?: Thing): StepFailure {
  const next = "Read the canvas again and propose a new plan.";
  return new StepFailure(
    "stale",
    `${what} since the plan was proposed. ${next}`,
    thing && { kind: "changed", thing },
  );
}

export function noEffect(what: string): StepFailure {
  return new StepFailure(
    "step_failed",
    `${what}. A script of the node or of an extension refused.`,
  );
}

export function failureOf(error: unknown): Failure {
  if (error instanceof StepFailure) {
    const { kind, message, remark } = error;
    return { kind, message, ...(remark && { remark }) };
  }
  const text = quoted(messageOf(error));
  return { kind: "step_failed", message: `A script in the page threw: ${text}` };
}

/** Words that a script or ComfyUI wrote, made fit to leave the page. */
export function quoted(text: string): string {
  return [...maskSecrets(text)].slice(0, LONGEST_QUOTE).join("");
}

export function listed(names: Iterable<string>): string {
  const all = [...names];
  return all.slice(0, 20).join(", ") + (all.length > 20 ? ", …" : "") || "none";
}

// Parts, and what the server reports as kinds and facts.

import type { ErrorKind, ProblemKind } from "../../wire.js";
import { count, number } from "./counting.js";

export const parts = {
  /** Between two sentences. */
  gap: " ",
  hint: "Untick what you do not want.",
  chosen: (n: number, of: number) => `${number(n)} of ${count(of, "part")} chosen.`,
  dragged: (n: number) => `${number(n)} left out with what ${n === 1 ? "it needs" : "they need"}.`,
  corrected: (n: number) => `${count(n, "value")} corrected.`,
  conflicts: (n: number) => `${count(n, "part")} ${n === 1 ? "needs" : "need"} your decision.`,
  noneLeft: "No part is left. Tick one, or reject the plan.",
  reset: "Reset",
  resetHelp: "Go back to the plan as it was proposed",
  needs: (part: string) => `Left out too: it needs ${part}.`,
  impossible: "Left out: it cannot be applied any more.",
  stranded: "Left out too: it cannot be applied without the rest.",
  alreadySo: "It is already so.",
  changedSince: (things: string) => `Changed since this was proposed: ${things}.`,
  goneSince: (nodes: string) => `Deleted since this was proposed: ${nodes}.`,
  differsNow: "This is no longer as it was proposed.",
  takeAnyway: "Apply anyway",
  takenAnyway: "You chose to apply it anyway.",
  leaveOut: "Leave out",
  correct: (part: string) => `Change the value: ${part}`,
  agentProposed: (value: string) => `The agent proposed ${value}.`,
  between: (min: string, max: string) => `Enter a number from ${min} to ${max}.`,
  aNumber: "Enter a number.",
  aWholeNumber: "Enter a whole number.",
  noKeys: "That looks like a key. Enter it on the node itself.",
  loses: "Lost with it:",
  all: (section: string) => `All of: ${section}`,
  some: (n: number, of: number) => `${number(n)} of ${number(of)}`,
  foldBy: "Fold by",
  folds: { kind: "By kind", group: "By group" },
  noGroup: "In no group",
  leftOut: (n: number) => `You left out ${count(n, "part")}.`,
  undo: (part: string) => `Undo this: ${part}`,
  undoWith: (part: string, n: number) => `Undo this and ${count(n, "part")} built on it: ${part}`,
  undone: "Undone.",
  verbs: {
    deleted: "Delete",
    pressed: "Press",
    values: "Change",
    cut: "Cut the link into",
    rewired: "Rewire",
    added: "Add",
    linked: "Link",
    layout: "Layout",
  } as Record<string, string>,

  elsewhereTitle: "A plan waits in another tab",
  waitsIn: (tab: string) => `It waits for you in the tab ${tab}.`,
  deserted: "The tab that it waited in is closed.",
  takeOver: "Review it here",
};

const FAILURES: Partial<Record<ProblemKind, string>> = {
  stale: "Something that this step touches was changed after the plan was proposed.",
  step_failed: "This step did not go through.",
  frontend_timeout: "This page stopped answering during the plan.",
  interrupted: "The plan was cut off before its end.",
  run_refused: "ComfyUI refused to run the workflow.",
  connect_rejected: "The node did not take the link.",
  invalid_value: "The node did not take the value.",
  missing_model: "A model is not installed.",
  unknown_node_type: "A node type is not installed.",
};

export const told = {
  list: (items: string[]) => items.join(", "),
  particulars: "Details",
  things: {
    deletion: (node: string) => `the deletion of ${node}`,
    widget: (node: string, name: string) => `${name} of ${node}`,
    input: (node: string, name: string) => `the link into ${name || "the input"} of ${node}`,
    outputs: (node: string) => `the links out of ${node}`,
    sockets: (node: string) => `the sockets of ${node}`,
    property: (node: string, name: string) => `the ${name} of ${node}`,
    position: "position",
    group: (title: string) => `the group “${title}”`,
    rest: "the rest of the plan",
  },
  remarks: {
    offStep: (thing: string, value: string, nearest: string) =>
      `${value} may be rounded to ${nearest} in ${thing}.`,
    unsuited: (thing: string, value: string) => `${value} does not suit ${thing}; a run may fail.`,
    doubtful: (thing: string, value: string) =>
      `Whether ${thing} takes ${value} shows only when the plan is applied.`,
    missingFile: (thing: string, file: string) =>
      `${file} was not found for ${thing}. A run fails without it.`,
    overridden: (thing: string) => `A link feeds ${thing}, so this value has no effect.`,
    fleeting: (thing: string) => `The next run changes ${thing} again, unless you set it to fixed.`,
    changed: (thing: string) => `Changed after the plan was proposed: ${thing}.`,
    unlisted: (node: string, name: string) =>
      `${node} has no ${name} yet. The plan fails unless the node adds it.`,
    unread: (node: string, name: string) => `${node} has no ${name}, so this may have no effect.`,
    uncatalogued: (type: string) => `Steps on ${type} can be checked only as they are applied.`,
    openInputs: (node: string, inputs: string) =>
      `${node} is left without a link into ${inputs}, and cannot run until it has one.`,
    gap: (node: string, inputs: string) =>
      `${node} is left without a link into ${inputs}, unless it moves its other links up.`,
    sourceless: (node: string, receivers: string) => `${receivers} will get nothing from ${node}.`,
    shared: (node: string, others: number) =>
      `${node} shares its insides with ${count(others, "more subgraph")}, which will change too.`,
    cycle: (from: string, to: string) => `The link from ${from} to ${to} closes a loop.`,
    newer: (node: string) => `The workflow is for a newer version of ${node}. Update ComfyUI.`,
    overtaken: "Another plan changed the workflow while this one waited to run it.",
    pageLost: "The page was reloaded or lost its connection during the plan.",
  },
  doubts: (_kind: ProblemKind): string => "This step may not work as intended.",
  failures: (kind: ProblemKind) => FAILURES[kind] ?? "The node is not as this step expected.",
  refusals: (_kind: ErrorKind | undefined): string => "Duddy could not do that.",
  grounds: {
    changed: "It was changed after the plan.",
    wired: "It was wired to another node after the plan.",
    id_taken: "Another node has taken its id.",
    source_gone: "The node that fed it before is gone.",
    refused: "The page would not take it back.",
    cut_short: "Another graph was loaded during the undo.",
  },
  notRestored: "It was changed after the plan, or could not be written.",
  endings: {
    stopped: "You stopped it.",
    paused_too_long: "It was paused for too long.",
    tab_closed: "Its browser tab was closed.",
    workflow_closed: "Its workflow was closed.",
  },
  agentStopped: "The agent stopped it.",
};

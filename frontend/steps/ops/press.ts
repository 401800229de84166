import { LiteGraph } from "../../comfy.js";
import { pressButton } from "../../edit/widgets.js";
import { nameOf } from "../../graph/vertex.js";
import { buttonsOf } from "../../graph/widgets.js";
import { settled } from "../../hooks/settle.js";
import { listed, NotYet, StepFailure } from "../failure.js";
import type { OpOf, Step } from "../step.js";

const MENU = ".litecontextmenu";

export function press(op: OpOf<"press">, step: Step): void {
  const vertex = step.node(op.node);
  const buttons = buttonsOf(vertex.node);
  const button = buttons.get(op.button);
  const what = `The button ${op.button} of ${nameOf(vertex)}`;
  if (!button) {
    const known = `Its buttons: ${listed(buttons.keys())}.`;
    throw new NotYet("unknown_widget", `${nameOf(vertex)} has no button ${op.button}. ${known}`);
  }
  if (button.disabled) throw new StepFailure("step_failed", `${what} is switched off.`);

  const menus = document.querySelectorAll(MENU).length;
  step.mayGoOn = true;
  settled(() => pressButton(vertex.node, button));
  step.checks.push((isUnchanged) => {
    if (document.querySelectorAll(MENU).length > menus) {
      LiteGraph.closeAllContextMenus();
      const next = "Set the value with `set_widget`, or ask the person to press it.";
      throw new StepFailure(
        "step_failed",
        `${what} opens a menu, in which no plan can choose. ${next}`,
      );
    }
    if (isUnchanged) step.result.adjusted.push(`${what} changed nothing in the workflow.`);
  });
}

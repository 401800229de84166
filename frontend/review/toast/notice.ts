// What the toast says with no plan of its own: pairing, a reload, a refusal, or another tab's plan.

import type { Link, Status } from "../../link.js";
import type { Elsewhere } from "../../wire.js";
import { button, el, fill, foreign } from "../dom.js";
import { draftOf } from "../parts/draft.js";
import { refusalText } from "../told.js";
import { words } from "../words/index.js";

export interface Notice {
  icon: string;
  title: string;
  element: HTMLElement;
}

export function noticeFor({ state, kind, message = "" }: Status, link: Link): Notice | undefined {
  const say = words();
  switch (state) {
    case "unpaired":
      return { icon: "key", title: say.pairTitle, element: pairing(link) };
    case "outdated": {
      const reload = button(say.reload, () => location.reload(), "duddy-primary");
      const element = card(el("p", "", say.outdatedHelp), el("div", "duddy-footer", reload));
      return { icon: "refresh", title: say.outdatedTitle, element };
    }
    case "refused": {
      const element = card(el("div", "", ...refusalText({ kind, message })));
      return { icon: "exclamation-triangle", title: say.refusedTitle, element };
    }
    default:
      return undefined;
  }
}

const MOST_LISTED = 3;

/** For the plans that wait in other tabs for the workflow that this one shows. */
export function elsewhereNotice(plans: Elsewhere[], link: Link): Notice | undefined {
  const say = words().parts;
  const rows = plans.slice(0, MOST_LISTED).flatMap(({ plan, page_label, is_deserted }) => {
    const take = () => {
      // It cannot be approved until the server has tried it on this tab's canvas.
      draftOf(plan.plan_id).reset();
      link.send({ type: "take_over", plan_id: plan.plan_id });
    };
    const title = el("h2", "", el("q", "", foreign(plan.title)));
    if (!is_deserted) return [title, el("p", "duddy-muted", say.waitsIn(page_label))];
    const offer = el("div", "duddy-footer", button(say.takeOver, take, "duddy-primary"));
    return [title, el("p", "duddy-muted", say.deserted), offer];
  });
  const notice = { icon: "clone", title: say.elsewhereTitle, element: card(...rows) };
  return plans.length > 0 ? notice : undefined;
}

function pairing(link: Link): HTMLElement {
  const say = words();
  const code = el("input", {
    type: "text",
    required: true,
    autocomplete: "one-time-code",
    spellcheck: false,
    placeholder: say.pairCode,
    ariaLabel: say.pairCode,
  });
  const refusal = el("div", { className: "duddy-danger", role: "alert" });
  const pair = el("button", "duddy-button duddy-primary", say.pair);
  const form = el("form", "duddy-footer", code, pair);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const { kind, message } = (await link.pair(code.value.trim())) ?? {};
    fill(refusal, ...(message ? refusalText({ kind, message }) : []));
  };
  return card(el("p", "", say.pairHelp), refusal, form);
}

function card(...children: HTMLElement[]): HTMLElement {
  return el("div", "duddy-card duddy-notice", ...children);
}

// Everything that the person sees of Duddy: the toast, the preview, the sidebar and the settings.

import type { ComfyCommand, ComfyExtension } from "../comfy.js";
import { duddyUrl, type Link } from "../link.js";
import { el } from "./dom.js";
import { Plans } from "./plans.js";
import { followGalleries } from "./results/gallery.js";
import { settings } from "./settings.js";
import { addSidebar, toggleSidebar } from "./sidebar/sidebar.js";
import { markTitle, showLabel } from "./tab.js";
import { Toast } from "./toast/toast.js";
import { words } from "./words/index.js";

const STYLESHEETS = [
  "theme.css",
  "toast/toast.css",
  "changes/changes.css",
  "results/results.css",
  "parts/parts.css",
  "sidebar/sidebar.css",
  "sidebar/guide.css",
];

const COMMANDS = {
  "Duddy.Approve": "approve",
  "Duddy.Reject": "reject",
  "Duddy.Stop": "stop",
  "Duddy.Focus": "focus",
} as const;

export function showPlans(link: Link): Partial<ComfyExtension> {
  for (const name of STYLESHEETS) {
    const { href } = new URL(`page/review/${name}`, duddyUrl);
    document.head.append(el("link", { rel: "stylesheet", href }));
  }
  const plans = new Plans(link);
  const toast = new Toast(link, plans);
  markTitle(plans);
  followGalleries(link);

  const commands = Object.entries(COMMANDS).map(
    ([id, name]): ComfyCommand => ({
      id,
      label: words().commands[name],
      function: () => toast[name](),
    }),
  );
  return {
    settings: settings(link),
    commands,
    setup() {
      addSidebar(link, plans);
      showLabel(link, () => toast.showNotice() || toggleSidebar());
    },
  };
}

// The page's own words, in ComfyUI's language.

import { app, onSettingChange } from "../../comfy.js";
import { beforeLoad, loadedWorkflow } from "../../hooks/workflow.js";
import { chinese } from "./chinese.js";
import { english, type Words } from "./english.js";

export function words(): Words {
  const locale = app.extensionManager.setting.get<string>("Comfy.Locale");
  return locale?.startsWith("zh") ? chinese : english;
}

/** Also a moment later, when ComfyUI has loaded the workflow anew with its nodes' new names. */
export function onLanguageChange(listener: () => void): void {
  let awaitsNames = false;
  onSettingChange("Comfy.Locale", () => {
    awaitsNames = true;
    listener();
  });
  beforeLoad(() => {
    if (awaitsNames) queueMicrotask(() => void loadedWorkflow().then(listener));
    awaitsNames = false;
  });
}

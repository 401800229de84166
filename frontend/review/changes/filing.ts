// How a change to an input file or a saved workflow reads.

import type { Filing } from "../../wire.js";
import { el, foreign } from "../dom.js";
import { player, viewUrl } from "../results/media.js";
import { words } from "../words/index.js";

export function filingPhrase({ act, file, is_upload }: Filing): string {
  const say = words().filing;
  if (is_upload) return act === "load" ? say.upload : say.readUpload;
  return act === "open" && !file ? say.blank : say[act];
}

export function filingRow(filing: Filing) {
  const { file, copy, thumbnail } = filing;
  const [, folder, path] = /^(input|output|temp)\/(.*(?<!\.json))$/.exec(file) ?? [];
  const shown = thumbnail?.startsWith("data:image/")
    ? el("img", { alt: "", src: thumbnail })
    : folder && path && player(viewUrl(folder, path), path);
  return {
    line: [
      el("span", "duddy-name", filingPhrase(filing)),
      " ",
      foreign(copy ? `${file} → input/${copy}` : file, "duddy-path"),
    ],
    below: shown ? [el("div", "duddy-thumbnail", shown)] : [],
  };
}

// Shows a picture, a video or a sound.

import { api } from "../../comfy.js";
import { el, foreign } from "../dom.js";

/** `folder` is `input`, `output` or `temp`. */
export function viewUrl(folder: string, path: string): string {
  const cut = path.lastIndexOf("/");
  const query = {
    type: folder,
    subfolder: path.slice(0, Math.max(cut, 0)),
    filename: path.slice(cut + 1),
  };
  return api.apiURL(`/view?${new URLSearchParams(query)}`);
}

/** What the browser cannot show goes by its name. */
export function player(src: string, name: string): HTMLElement {
  const isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
  const shown = /\.(mp4|webm|mov|mkv)$/i.test(name)
    ? el("video", { muted: true, loop: true, autoplay: !isStill, playsInline: true, src })
    : /\.(flac|mp3|wav|ogg|opus|m4a)$/i.test(name)
      ? el("audio", { controls: true, preload: "none", src })
      : el("img", { alt: "", loading: "lazy", src });
  shown.onerror = () => shown.replaceWith(foreign(name, "duddy-path"));
  return shown;
}

// How a download and the installing of a pack read.

import type { Fraction } from "../../wire.js";
import { type Child, el, foreign } from "../dom.js";
import { words } from "../words/index.js";
import type { Of } from "./digest.js";

const UNITS: [number, string][] = [
  [1e12, "TB"],
  [1e9, "GB"],
  [1e6, "MB"],
  [1e3, "kB"],
];

export function sizeText(bytes: number): string {
  const [unit, name] = UNITS.find(([least]) => bytes >= least) ?? [];
  return unit ? `${(bytes / unit).toFixed(1)} ${name}` : `${bytes} B`;
}

/** Nothing for a step that counts something other than bytes. */
export function transferText(part: Fraction | null): string | undefined {
  if (part?.bytes_per_s == null) return undefined;
  const [done, total, speed] = [part.done, part.total, part.bytes_per_s].map(Number) as [
    number,
    number,
    number,
  ];
  return words().transfer(sizeText(done), sizeText(total), speed > 0 ? sizeText(speed) : undefined);
}

export function downloadRow({ download }: Of<"download">): { line: Child[]; below: Child[] } {
  const say = words();
  const { host, url, name, directory, size, present, free } = download;
  return {
    line: [
      el("span", "duddy-name", say.downloads),
      " ",
      foreign(name, "duddy-name"),
      " ",
      el("span", "duddy-muted", sizeText(size)),
    ],
    below: [
      fact(
        say.from,
        el(
          "span",
          { title: url },
          foreign(host, "duddy-name"),
          " ",
          foreign(new URL(url).pathname, "duddy-path"),
        ),
      ),
      fact(
        say.into,
        foreign(directory, "duddy-path"),
        " ",
        el("span", "duddy-muted duddy-becomes", say.free(sizeText(free))),
      ),
      present > 0 && el("div", "duddy-muted", say.resumes(sizeText(present))),
    ],
  };
}

export function installRow({ id, version, repository }: Of<"install">): {
  line: Child[];
  below: Child[];
} {
  const say = words();
  return {
    line: [
      el("span", "duddy-name", say.installs),
      " ",
      foreign(id, "duddy-name"),
      " ",
      foreign(version, "duddy-muted"),
    ],
    below: [
      fact(say.from, foreign(repository, "duddy-path")),
      el("div", "duddy-muted", say.packRuns),
    ],
  };
}

/** For the tally. */
export function fetchingTally(changes: Of<"download" | "install">[]): (string | false)[] {
  const sizes = changes.flatMap((what) => (what.kind === "download" ? what.download.size : []));
  const packs = changes.length - sizes.length;
  const total = sizeText(sizes.reduce((sum, size) => sum + size, 0));
  return [
    packs > 0 && words().installsPacks(packs),
    sizes.length > 0 && words().downloadsModels(sizes.length, total),
  ];
}

function fact(label: string, ...value: Child[]): HTMLElement {
  return el("div", "", el("span", "duddy-muted", label), " ", ...value);
}

// The server keeps a copy of the canvas, and is sent only the nodes that differ from it.

import { app, type LWidget } from "../comfy.js";
import { type Reader, readSurroundings, readVertex, secretKeeper, walk } from "../graph/read.js";
import { findSecrets } from "../graph/secrets.js";
import type { Vertex } from "../graph/vertex.js";
import { widgetsOf } from "../graph/widgets.js";
import { watchStillness } from "../hooks/stillness.js";
import type { CanvasUpdate } from "../wire.js";
import { catchUp, type Sighting, sightingOf } from "./ledger.js";

interface Told {
  sighting: Sighting | undefined;
  /** Its place in the server's list. */
  index: number;
  /** The widgets that were withheld. A link elsewhere can change which are. */
  secrets: string;
}

let revision = 0;
/** By path. */
let told = new Map<string, Told>();

let hasBeenStill = () => false;

/** For a plan's first steps, which may follow the read of the canvas within milliseconds. */
export function catchUpSinceRead(): void {
  if (!hasBeenStill()) catchUp();
}

/** `since` is the revision that the server has. */
export function readCanvas(since: number | null, isForSteps: boolean): CanvasUpdate {
  catchUp();
  if (isForSteps) hasBeenStill = watchStillness();
  const earlier = since === revision ? told : new Map<string, Told>();
  const all: { vertex: Vertex; prefix: string; sighting?: Sighting; known?: Told }[] = [];
  walk(app.rootGraph, (vertex, prefix) => {
    all.push({
      vertex,
      prefix,
      sighting: sightingOf(vertex.graph, vertex.id),
      known: earlier.get(prefix + vertex.id),
    });
  });
  // The search for secrets goes through the whole workflow, and only texts and links can change its result.
  const isNews = (it?: Sighting) => !!it && (it.links.length > 0 || hasText(it));
  const mayHaveChanged =
    all.filter(({ known }) => known).length < earlier.size ||
    all.some(
      ({ sighting, known }) =>
        sighting !== known?.sighting && [sighting, known?.sighting].some(isNews),
    );
  const isSecret = mayHaveChanged ? findSecrets(app.rootGraph) : undefined;
  const reader: Reader = secretKeeper(isSecret ?? (() => false));

  const update: CanvasUpdate = {
    revision: ++revision,
    canvas: { ...readSurroundings(), nodes: [] },
    kept: [],
  };
  told = new Map();
  for (const [index, { vertex, prefix, sighting, known }] of all.entries()) {
    const secrets = isSecret ? withheld(vertex, isSecret) : (known?.secrets ?? "");
    told.set(prefix + vertex.id, { sighting, index, secrets });
    const run = update.kept.at(-1);
    if (!known || known.sighting !== sighting || known.secrets !== secrets) {
      update.canvas.nodes.push(readVertex(vertex, prefix, reader));
    } else if (run && run.at + run.count === index && run.from + run.count === known.index) {
      run.count += 1;
    } else {
      update.kept.push({ at: index, from: known.index, count: 1 });
    }
  }
  return update;
}

function withheld({ node }: Vertex, isSecret: (widget: LWidget) => boolean): string {
  return String((node?.widgets ?? []).flatMap((widget, index) => (isSecret(widget) ? index : [])));
}

function hasText({ vertex, facts }: Sighting): boolean {
  const values = [...widgetsOf(vertex.node).values()].map(({ value }) => value);
  for (const [key, fact] of facts) if (key.startsWith("widget:")) values.push(fact);
  return values.some((value) => typeof value === "string" || typeof value === "object");
}

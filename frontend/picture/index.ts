// A picture of the graph for the agent. It is drawn from what the server may be told, on a sheet of
// its own: so it has no secret, shows text boxes and Vue nodes too, and moves nothing.

import { app, type Box, type LGraph, type LGraphNode, LiteGraph, type Pair } from "../comfy.js";
import { inputsOf } from "../graph/links.js";
import { follow } from "../graph/paths.js";
import { readVertex, secretKeeper } from "../graph/read.js";
import { findSecrets, REDACTED } from "../graph/secrets.js";
import { edgesOf, pathOf, vertexOf } from "../graph/vertex.js";
import { exclusively } from "../hooks/exclusive.js";
import { loadedWorkflow } from "../hooks/workflow.js";
import type { Link } from "../link.js";
import type { Node, NodeId, Reading } from "../wire.js";

const LONGEST_SIDE = 1568;
const MARGIN = 30;
const ROW = 20;
const MODE_COLORS = { active: undefined, muted: "#1c1c1c", bypassed: "#6b2f77" };

export function drawPictures(link: Link): void {
  link.answer("picture", ({ workflow, nodes }) =>
    exclusively(async () =>
      (await loadedWorkflow()).handle === workflow
        ? { answer: "picture", jpeg: picture(nodes) }
        : { answer: "not_shown" },
    ),
  );
}

/** Of the graph that holds the first of `paths`, framed to those in it. With none, of the root graph. */
function picture(paths: NodeId[]): string {
  const named = paths.flatMap((path) => follow(path.split(":")).found.at(-1) ?? []);
  const graph = named[0]?.graph ?? app.rootGraph;
  const reader = secretKeeper(findSecrets(app.rootGraph));
  const vertices = [...edgesOf(graph), ...graph.nodes.map((node) => vertexOf(graph, node))];
  const nodes = new Map(vertices.map((vertex) => [vertex.id, readVertex(vertex, "", reader)]));
  const framed = named.flatMap((it) => (it.graph === graph && nodes.get(it.id)) || []).map(boxOf);
  const frames = graph.groups.map(({ pos, size }): Box => [pos[0], pos[1], size[0], size[1]]);
  const [sheet, pen] = sheetAround(
    framed.length > 0 ? framed : [...[...nodes.values()].map(boxOf), ...frames],
  );

  drawGroups(pen, graph);
  for (const vertex of vertices) {
    for (const { name, link } of inputsOf(vertex)) {
      const to = nodes.get(vertex.id);
      const source = to?.inputs.find((input) => input.name === name)?.link;
      const from = source && nodes.get(source.node);
      if (link && from && to)
        drawLink(pen, outputAt(from, source.output), inputAt(to, name), String(link.type));
    }
  }
  const prefix = pathOf(graph, "");
  for (const [id, node] of nodes) drawNode(pen, node, prefix, graph.getNodeById(id) ?? undefined);
  return sheet.toDataURL("image/jpeg", 0.85).replace(/^.*?,/, "");
}

function sheetAround(boxes: Box[]): [HTMLCanvasElement, CanvasRenderingContext2D] {
  const span = (axis: 0 | 1): Pair => {
    const start = boxes.reduce((least, box) => Math.min(least, box[axis]), boxes[0]?.[axis] ?? 0);
    const end = boxes.reduce(
      (most, box) => Math.max(most, box[axis] + (box[axis + 2] ?? 0)),
      start,
    );
    return [start - MARGIN, end - start + 2 * MARGIN];
  };
  const [[left, width], [top, height]] = [span(0), span(1)];
  const scale = Math.min(LONGEST_SIDE / Math.max(width, height), 1.5);
  const sheet = document.createElement("canvas");
  Object.assign(sheet, { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
  const pen = sheet.getContext("2d");
  if (!pen) throw new Error("The browser gave no canvas to draw on.");
  pen.fillStyle = "#181818";
  pen.fillRect(0, 0, sheet.width, sheet.height);
  pen.scale(scale, scale);
  pen.translate(-left, -top);
  pen.textBaseline = "middle";
  return [sheet, pen];
}

function boxOf({ bounds, area: { pos, size } }: Node): Box {
  const title = LiteGraph.NODE_TITLE_HEIGHT;
  return bounds
    ? [...bounds.pos, ...bounds.size]
    : [pos[0], pos[1] - title, size[0], size[1] + title];
}

function socketsOf({ inputs, widgets }: Node): string[] {
  return inputs.map(({ name }) => name).filter((name) => !widgets.some((it) => it.name === name));
}

function rowAt(node: Node, row: number): number {
  const [, top, , height] = boxOf(node);
  return Math.min(node.area.pos[1] + (row + 0.7) * ROW, top + height - ROW / 2);
}

function firstWidgetRow(node: Node): number {
  return Math.max(socketsOf(node).length, node.outputs.length);
}

function outputAt(node: Node, output: number): Pair {
  const [left, , width] = boxOf(node);
  return [left + width, rowAt(node, output)];
}

function inputAt(node: Node, name: string): Pair {
  const widget = node.widgets.findIndex((it) => it.name === name);
  const row = widget < 0 ? socketsOf(node).indexOf(name) : firstWidgetRow(node) + widget;
  return [boxOf(node)[0], rowAt(node, row)];
}

/** Titles stay legible however far out the picture is. */
function titleSize(pen: CanvasRenderingContext2D, most: number): number {
  return Math.min(Math.max(14, 11 / pen.getTransform().a), most);
}

function drawGroups(pen: CanvasRenderingContext2D, { groups }: LGraph): void {
  for (const { pos, size, color, title } of groups) {
    pen.fillStyle = color ?? "#3f789e";
    pen.globalAlpha = 0.3;
    pen.fillRect(pos[0], pos[1], size[0], size[1]);
    pen.globalAlpha = 1;
    pen.fillStyle = "#fff";
    pen.font = `bold ${titleSize(pen, 40) + 4}px sans-serif`;
    pen.fillText(String(title), pos[0] + 8, pos[1] + 18, size[0] - 16);
  }
}

function drawLink(pen: CanvasRenderingContext2D, from: Pair, to: Pair, type: string): void {
  const bend = Math.hypot(to[0] - from[0], to[1] - from[1]) / 4;
  pen.strokeStyle = app.canvas.default_connection_color_byType[type] || "#9a9";
  pen.lineWidth = 3;
  pen.beginPath();
  pen.moveTo(...from);
  pen.bezierCurveTo(from[0] + bend, from[1], to[0] - bend, to[1], ...to);
  pen.stroke();
}

function drawNode(
  pen: CanvasRenderingContext2D,
  node: Node,
  prefix: string,
  live?: LGraphNode,
): void {
  const [left, top, width, height] = boxOf(node);
  const text = (
    words: string,
    x: number,
    y: number,
    color: string,
    align: CanvasTextAlign = "left",
  ) => {
    Object.assign(pen, { fillStyle: color, textAlign: align });
    pen.fillText(words, x, y);
  };
  pen.save();
  pen.beginPath();
  pen.roundRect(left, top, width, height, 8);
  pen.fillStyle = MODE_COLORS[node.mode] ?? "#3a3a3a";
  pen.fill();
  Object.assign(pen, {
    strokeStyle: live?.has_errors ? "#f33" : (node.bgcolor ?? "#777"),
    lineWidth: 3,
  });
  pen.stroke();
  pen.clip();
  pen.font = `bold ${titleSize(pen, 30)}px sans-serif`;
  const mode = node.mode === "active" ? "" : ` (${node.mode})`;
  text(`#${prefix}${node.id}${mode} ${node.title}`, left + 8, top + 16, "#fff");
  pen.font = "13px sans-serif";
  if (!node.collapsed) {
    for (const [row, name] of socketsOf(node).entries())
      text(name, left + 8, rowAt(node, row), "#bbb");
    for (const [row, { name }] of node.outputs.entries())
      text(name, left + width - 8, rowAt(node, row), "#bbb", "right");
    let y = node.area.pos[1] + (firstWidgetRow(node) + 0.7) * ROW;
    for (const [at, { name, label, reading }] of node.widgets.entries()) {
      const room = Math.floor((top + height - y) / ROW) - (node.widgets.length - at - 1);
      for (const line of wrapped(pen, `${label ?? name}: ${shown(reading)}`, width - 16, room)) {
        text(line, left + 8, y, "#eee");
        y += ROW;
      }
    }
    drawImage(pen, live?.imgs?.[0], [left + 4, y - ROW / 2, width - 8, top + height - y]);
  }
  pen.restore();
}

function shown(reading: Reading): string {
  if (!("value" in reading)) return "secret" in reading ? REDACTED : "…";
  return typeof reading.value === "string" ? reading.value : JSON.stringify(reading.value);
}

function wrapped(
  pen: CanvasRenderingContext2D,
  text: string,
  width: number,
  most: number,
): string[] {
  const lines = [""];
  for (const word of text.slice(0, 2000).split(/\s+/)) {
    const longer = `${lines.at(-1)} ${word}`.trimStart();
    if (lines.length < most && pen.measureText(longer).width > width) lines.push(word);
    else lines[lines.length - 1] = longer;
  }
  return lines;
}

/** One from another site would keep the sheet from being read. */
function drawImage(
  pen: CanvasRenderingContext2D,
  image: unknown,
  [x, y, width, height]: Box,
): void {
  if (!(image instanceof HTMLImageElement) || !image.src.startsWith(`${location.origin}/`)) return;
  const scale = Math.min(width / image.naturalWidth, height / image.naturalHeight);
  if (scale > 0 && Number.isFinite(scale))
    pen.drawImage(image, x, y, image.naturalWidth * scale, image.naturalHeight * scale);
}

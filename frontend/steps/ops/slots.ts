import { inputsOf, outputIndex, outputsOf, type Socket } from "../../graph/links.js";
import { wasCalled } from "../../graph/sockets.js";
import { graphKey, isScripted, nameOf, type Vertex } from "../../graph/vertex.js";
import type { Slot } from "../../wire.js";
import { lacking, listed, type StepFailure } from "../failure.js";
import type { Step } from "../step.js";

function inputCalled(vertex: Vertex, slot: Slot): Socket | undefined {
  const inputs = inputsOf(vertex);
  return (
    inputs.find(({ name, index }) => slot === name || slot === index) ??
    inputs.find((socket) => isScripted(vertex.node) && wasCalled(socket.slot, String(slot)))
  );
}

export function hasInput(vertex: Vertex, slot: Slot): boolean {
  return !!inputCalled(vertex, slot);
}

export function findInput(vertex: Vertex, slot: Slot): Socket {
  const input = inputCalled(vertex, slot);
  if (input) return input;
  throw unknownSlot(vertex, "input", slot, inputsOf(vertex));
}

/**
 * The input that holds the link which the plan showed in `slot`. A script may have closed a gap that
 * an earlier step left. The frontend's own rows, whose names have a dot, are planned as they will be.
 */
export function findLinked(vertex: Vertex, slot: Slot, { earlier }: Step): Socket {
  const wasThere = ({ link }: Socket) => {
    const to = link && earlier.link(graphKey(vertex.graph), link.id)?.old?.to;
    return !!to && to.id === vertex.id && to.name === slot;
  };
  const mayHaveMoved = isScripted(vertex.node) && !String(slot).includes(".");
  return (mayHaveMoved && inputsOf(vertex).find(wasThere)) || findInput(vertex, slot);
}

export function findOutput(vertex: Vertex, slot: Slot): number {
  const output = outputIndex(vertex, slot);
  if (output >= 0) return output;
  const renamed = outputsOf(vertex).findIndex((socket) => wasCalled(socket, String(slot)));
  if (renamed >= 0) return renamed;
  throw unknownSlot(vertex, "output", slot, outputsOf(vertex));
}

function unknownSlot(
  vertex: Vertex,
  side: string,
  slot: Slot,
  slots: { name: string }[],
): StepFailure {
  const names = slots.map(({ name }) => name);
  const message = `${nameOf(vertex)} has no ${side} ${slot}. Its ${side}s: ${listed(names)}.`;
  return lacking(vertex, "unknown_slot", message);
}

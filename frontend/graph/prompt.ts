// What a run would send, with secrets masked.

import { app } from "../comfy.js";
import type { JsonValue } from "../wire.js";
import { isRecord, toJson } from "./json.js";
import { walk } from "./read.js";
import { findSecrets, REDACTED, secretsIn } from "./secrets.js";

/** A shorter secret may be a common word, so only a text that is all of it is withheld. */
const DISTINCTIVE_LENGTH = 8;

export function maskPrompt(output: unknown): JsonValue {
  const prompt = toJson(output) ?? {};
  const isSecret = findSecrets(app.rootGraph);
  const secrets = new Set<string>();
  const widgetAt = new Map<string, { isChoice: boolean; isSecret: boolean }>();
  walk(app.rootGraph, ({ id, node }, prefix) => {
    for (const widget of node?.widgets ?? []) {
      const found = { isChoice: widget.type === "combo", isSecret: isSecret(widget) };
      widgetAt.set(`${prefix}${id} ${widget.name}`, found);
      const texts =
        typeof widget.value === "string" ? [widget.value] : secretsIn(widget.name, widget.value);
      for (const text of found.isSecret ? texts : []) secrets.add(text);
    }
    for (const text of secretsIn("", node?.properties)) secrets.add(text);
  });
  secrets.delete("");

  for (const [id, node] of Object.entries(prompt)) {
    const inputs = isRecord(node) && isRecord(node.inputs) ? node.inputs : {};
    for (const [name, value] of Object.entries(inputs)) {
      const widget = widgetAt.get(`${id} ${name}`);
      // A list is a link. A script may fill an input from anywhere, so its name counts too.
      if (Array.isArray(value) || widget?.isChoice) continue;
      inputs[name] = widget?.isSecret
        ? REDACTED
        : masked(value, [...secrets, ...secretsIn(name, value)]);
    }
  }
  return prompt;
}

function masked(value: JsonValue, secrets: string[]): JsonValue {
  const holds = (text: string) =>
    secrets.some(
      (secret) => text === secret || (secret.length >= DISTINCTIVE_LENGTH && text.includes(secret)),
    );
  return JSON.parse(JSON.stringify(value), (_, it) =>
    typeof it === "string" && holds(it) ? REDACTED : it,
  );
}

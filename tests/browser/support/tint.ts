/** A pack with one node, which the tests of a node author's loop keep rewriting. */
import { connect, create } from "./board.js";

export interface Tint {
  widgets?: string[];
  outputs?: string[];
  /** What the picture is multiplied by, as Python. */
  factors?: string;
}

export function tint(
  name: string,
  { widgets = ["red", "blue"], outputs = ["tinted"], factors = "[red, 1, blue]" }: Tint = {},
) {
  const inputs = widgets.map((it) => `"${it}": ("FLOAT", {"default": 1.0, "step": 0.01})`);
  return `
class Tint:
    CATEGORY = "image"
    RETURN_TYPES = (${outputs.map(() => '"IMAGE",').join("")})
    RETURN_NAMES = (${outputs.map((it) => `"${it}",`).join("")})
    FUNCTION = "run"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"image": ("IMAGE",), ${inputs.join(", ")}}}

    def run(self, image, ${widgets.join(", ")}):
        return (image * image.new_tensor(${factors}),) * ${outputs.length}

NODE_CLASS_MAPPINGS = {"${name}": Tint}
`;
}

export const pack = (args: object) => ({ kind: "node_pack", args: { ...args } });

export const write = (path: string, content: string) =>
  pack({ action: "write", path, content, overwrite: true });

/** A white picture that goes through the node, whose `blue` is 0.25. */
export const tinted = (type: string) => [
  create("EmptyImage", "source", { widgets: { width: 64, height: 64, color: 0xffffff } }),
  create(type, "tint", { widgets: { blue: 0.25 } }),
  create("PreviewImage", "preview"),
  connect("source", "tint"),
  connect("tint", "preview"),
];

"""Nodes that misbehave as third-party ones do. web/ holds their scripts."""

import time
from typing import Any, ClassVar

IMAGE = {"image": ("IMAGE",)}


def node(required: dict[str, Any], run: Any = None, optional: Any = IMAGE) -> type:
    """A node that passes its picture on, after calling `run` with its other inputs."""

    class Node:
        CATEGORY = "test"
        FUNCTION = "execute"
        RETURN_TYPES = ("IMAGE",)
        OUTPUT_NODE = run is not None

        @classmethod
        def INPUT_TYPES(cls) -> dict[str, Any]:  # noqa: N802
            return {"required": required, "optional": optional}

        def execute(self, image: object = None, **inputs: Any) -> tuple[object]:
            if run:
                run(**inputs)
            return (image,)

    return Node


def fail(message: str, api_key: str) -> None:
    raise ValueError(f"{message} (key {api_key})" if api_key else message)


def count(steps: int, seconds_per_step: float) -> None:
    from comfy.utils import ProgressBar
    from tqdm import trange

    bar = ProgressBar(steps)
    for _ in trange(steps, mininterval=0):
        time.sleep(seconds_per_step)
        bar.update(1)


def text(default: str = "") -> tuple[str, dict[str, str]]:
    return ("STRING", {"default": default})


def number(default: float, most: float) -> tuple[str, dict[str, float]]:
    kind = "INT" if isinstance(default, int) else "FLOAT"
    return (kind, {"default": default, "min": 0, "max": most})


class Paid(node({"size": (["small", "large"],)}, lambda **_: None)):
    """Costs nothing, but says that it does. Only the sandbox reads a price from such a class."""

    API_NODE = True
    PRICE_BADGE: ClassVar = {
        "engine": "jsonata",
        "depends_on": {
            "widgets": [{"name": "size", "type": "COMBO"}],
            "inputs": [],
            "input_groups": [],
        },
        "expr": '{"type": "usd", "usd": widgets.size = "large" ? 0.25 : 0.04}',
    }


NODE_CLASS_MAPPINGS = {
    "TestPaid": Paid,
    "TestThrows": node({"text": text("calm")}, optional={**IMAGE, "trap": ("IMAGE",)}),
    "TestDropsLink": node({}),
    "TestSecret": node({"api_key": text(), "max_output_tokens": number(256, 100_000)}),
    "TestCounter": node({"value": number(0, 1000), "text": text()}),
    "TestSwitch": node({"on": ("BOOLEAN", {"default": True})}),
    "TestCustomWidget": node({"colour": ("TEST_COLOUR", {"default": "#336699"})}),
    "TestScriptSlots": node({}),
    "TestRaises": node({"message": text("It broke"), "api_key": text()}, fail),
    "TestSlow": node({"steps": number(5, 100_000), "seconds_per_step": number(0.1, 60)}, count),
    "TestAnything": type(
        "Anything", (node({}, optional={"any": ("*",)}),), {"RETURN_TYPES": ("*",)}
    ),
    "TestRows": node({}),
    "TestStack": node({"count": number(1, 9)}, optional={"image_1": ("IMAGE",)}),
    "TestGrows": node({"in_1": ("*",)}, optional={}),
    "TestSorts": node({}, optional={name: ("IMAGE",) for name in ("a", "b", "c")}),
    "TestFormats": node({"rate": number(8.0, 60), "format": (["gif", "mp4", "webm"],)}),
    "TestMeddles": node(
        {"act": (["rest", "retitle", "mute later", "cut", "cut later", "delete"],)}
    ),
    "TestKeeps": node({"level": number(0, 100)}),
    "TestShows": node({"result": text()}),
    "TestPicks": node({"text": text(), "word": (["Pick a word", "fox", "owl"],)}),
    "TestRetypes": node({"kind": (["text", "string"],)}),
    "TestStubborn": node({"level": number(0, 100), "unsent": number(0, 100)}),
}
WEB_DIRECTORY = "web"

"""Loads the packs in custom_nodes as ComfyUI does, and describes every node type."""

import importlib.util
import logging
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import catalog
import folder_paths
from comfy.cli_args import args

NODE_CLASS_MAPPINGS: dict[str, Any] = {}
NODE_DISPLAY_NAME_MAPPINGS: dict[str, str] = {}
LOADED_MODULE_DIRS: dict[str, str] = {}
EXTENSION_WEB_DIRS: dict[str, str] = {}


async def init_extra_nodes() -> None:
    report = ["\nImport times for custom nodes:"]
    for root in folder_paths.get_folder_paths("custom_nodes"):
        for pack in sorted(Path(root).iterdir()):
            is_code = pack.name != "__pycache__" if pack.is_dir() else pack.suffix == ".py"
            is_off = args.disable_all_custom_nodes and pack.name not in args.whitelist_custom_nodes
            if is_code and pack.suffix != ".disabled" and not is_off:
                began = time.perf_counter()
                loaded = await load_custom_node(str(pack), set(), module_parent="custom_nodes")
                mark = "" if loaded else " (IMPORT FAILED)"
                report.append(f"{time.perf_counter() - began:6.1f} seconds{mark}: {pack}")
    for line in report:
        logging.info("%s", line)


async def load_custom_node(path: str, ignore: set[str], module_parent: str) -> bool:
    pack = Path(path)
    name, script = (pack.name, pack / "__init__.py") if pack.is_dir() else (pack.stem, pack)
    try:
        spec = importlib.util.spec_from_file_location(str(pack).replace(".", "_x_"), script)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        LOADED_MODULE_DIRS[name] = str(script.parent)
        web = getattr(module, "WEB_DIRECTORY", None)
        if web and (script.parent / web).is_dir():
            EXTENSION_WEB_DIRS[name] = str(script.parent / web)
        for node_type, node_class in module.NODE_CLASS_MAPPINGS.items():
            if node_type not in ignore:
                node_class.RELATIVE_PYTHON_MODULE = f"{module_parent}.{name}"
                NODE_CLASS_MAPPINGS[node_type] = node_class
        NODE_DISPLAY_NAME_MAPPINGS.update(getattr(module, "NODE_DISPLAY_NAME_MAPPINGS", {}))
    except Exception as error:
        logging.warning("%s", traceback.format_exc())
        logging.warning("Cannot import %s module for custom nodes: %s", pack, error)
        return False
    return True


def object_info(only: str | None = None) -> dict[str, Any]:
    """Every node type, or the one named. A type that cannot describe itself is left out."""
    described = {name: info for name, info in catalog.load().items() if only in (None, name)}
    for name, node_class in NODE_CLASS_MAPPINGS.items():
        if only in (None, name):
            try:
                described[name] = _describe(name, node_class)
            except Exception:
                logging.exception("The node %s cannot describe itself.", name)
    return described


def _describe(name: str, node_class: Any) -> dict[str, Any]:
    outputs = list(node_class.RETURN_TYPES)
    return catalog.entry(
        name,
        NODE_DISPLAY_NAME_MAPPINGS.get(name, name),
        getattr(node_class, "CATEGORY", "sd"),
        node_class.INPUT_TYPES(),
        outputs,
        output_name=getattr(node_class, "RETURN_NAMES", outputs),
        description=getattr(node_class, "DESCRIPTION", ""),
        output_node=getattr(node_class, "OUTPUT_NODE", False),
        api_node=getattr(node_class, "API_NODE", False),
        price_badge=getattr(node_class, "PRICE_BADGE", None),
        python_module=node_class.RELATIVE_PYTHON_MODULE,
    )

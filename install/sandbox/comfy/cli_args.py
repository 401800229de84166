"""The sandbox's options. All but `--catalog` are ComfyUI's."""

import argparse
from pathlib import Path

from . import options

parser = argparse.ArgumentParser(description="ComfyUI's frontend on a host that generates nothing.")
parser.add_argument("--listen", default="127.0.0.1", nargs="?", const="0.0.0.0")
parser.add_argument("--port", type=int, default=8188)
parser.add_argument("--base-directory", default=".", help="holds custom_nodes, models and user")
parser.add_argument("--user-directory", help="in place of user")
parser.add_argument("--front-end-root", help="a built frontend, in place of the installed one")
parser.add_argument("--catalog", type=Path, help="a saved /object_info, in place of the small one")
parser.add_argument("--max-upload-size", type=float, default=100, help="in MB")
parser.add_argument("--tls-keyfile")
parser.add_argument("--tls-certfile")
parser.add_argument("--cpu", action="store_true", help="accepted and ignored")
parser.add_argument("--disable-all-custom-nodes", action="store_true")
parser.add_argument("--whitelist-custom-nodes", nargs="+", default=[])
parser.set_defaults(auto_launch=False)

args = parser.parse_args(None if options.args_parsing else [])

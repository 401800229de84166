"""Duddy's pack: runs `duddy serve` beside ComfyUI and relays its routes on ComfyUI's own port."""

from aiohttp import web
from server import PromptServer

from . import host, login
from .child import Child
from .feed import Feed
from .relay import Relay

NODE_CLASS_MAPPINGS: dict[str, type] = {}
WEB_DIRECTORY = "web"


def _attach(server: PromptServer) -> None:
    feed = Feed(server)
    child = Child(feed)
    relay = Relay(child)
    relay.add_routes(server)

    # Not before: only now have all packs named their model folders and added their middlewares.
    async def start(app: web.Application) -> None:
        try:
            login.let_duddy_past(app, child.secret, relay)
            child.start(host.facts())
        except Exception as error:  # Raised from here, it would stop ComfyUI.
            child.give_up(f"Duddy does not know this version of ComfyUI ({error!r}). Update both.")

    server.app.on_startup.append(start)


_attach(PromptServer.instance)

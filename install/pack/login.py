"""Lets Duddy work where another pack guards ComfyUI's routes with a login."""

import hmac
from contextvars import ContextVar

from aiohttp import web
from aiohttp.typedefs import Handler

from .relay import Relay

# Has an entry once the request at hand has got past every middleware.
_arrivals: ContextVar[list[bool]] = ContextVar("arrivals")


def let_duddy_past(app: web.Application, secret: str, relay: Relay) -> None:
    """Surrounds the other middlewares, for the two callers that prove who they are."""

    def is_own_server(request: web.Request) -> bool:
        presented = request.headers.get("X-Duddy-Secret", "")
        return presented.isascii() and hmac.compare_digest(presented, secret)

    def is_agent(request: web.Request) -> bool:
        """The server refuses a wrong key. A command must first ask where its key is kept."""
        if request.match_info.handler != relay.handle or "Upgrade" in request.headers:
            return False
        return "Duddy-Key" in request.headers or request.path == "/duddy/key-file"

    @web.middleware
    async def outermost(request: web.Request, handler: Handler) -> web.StreamResponse:
        if is_agent(request):
            return await request.match_info.handler(request)
        if not is_own_server(request):
            return await handler(request)
        # The server should see what the page does, so other packs have their say first.
        arrivals: list[bool] = []
        _arrivals.set(arrivals)
        try:
            response = await handler(request)
            if arrivals:
                return response
        except web.HTTPException:
            if arrivals:
                raise
        return await request.match_info.handler(request)

    @web.middleware
    async def innermost(request: web.Request, handler: Handler) -> web.StreamResponse:
        _arrivals.get([]).append(True)
        return await handler(request)

    app.middlewares.insert(0, outermost)
    app.middlewares.append(innermost)

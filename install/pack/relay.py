"""Carries Duddy's routes and socket between ComfyUI's port and the server's private one."""

import asyncio
import contextlib
import time
from collections.abc import Mapping
from functools import cached_property

import aiohttp
from aiohttp import WSCloseCode, WSMsgType, web
from server import PromptServer
from yarl import URL

from .child import Child

ROUTES = ("/duddy/{rest:.*}", "/ai-assistant/{rest:.*}", "/mcp")
LARGEST_BODY = 8 << 20
LARGEST_FRAME = 32 << 20
START_WAIT_S = 5
HEARTBEAT_S = 30
# These describe one connection, and each side of the relay has its own.
PER_CONNECTION = {"connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade"}
# ComfyUI's web server has already decoded the body.
PER_REQUEST = {"host", "expect", "content-length", "content-encoding"}
Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


class HandshakeRefusedError(Exception):
    def __init__(self, response: web.Response) -> None:
        self.response = response


class Relay:
    def __init__(self, child: Child) -> None:
        self._child = child

    def add_routes(self, server: PromptServer) -> None:
        for path in ROUTES:
            server.routes.route("*", path)(self.handle)

    @cached_property
    def _client(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
            raise_for_status=_keep_refused_handshake,
        )

    async def handle(self, request: web.Request) -> web.StreamResponse:
        body = await _read_body(request)
        if body is None:
            return _error(413, "too_large", "A request may hold 8 MiB at most. Send less at once.")
        deadline = time.monotonic() + START_WAIT_S
        while not self._child.given_up and time.monotonic() < deadline:
            try:
                if port := self._child.port:
                    return await self._forward(request, body, port)
            except aiohttp.ClientConnectorError:
                pass  # Nothing was sent, so the next server may have it.
            except HandshakeRefusedError as refusal:
                return refusal.response
            except (aiohttp.ClientError, ConnectionError):
                lost = "Duddy's server stopped before it answered. Check what was done, then retry."
                return _error(503, "unavailable", lost)
            await asyncio.sleep(0.02)
        return _error(503, "unavailable", self._child.trouble)

    async def _forward(self, request: web.Request, body: bytes, port: int) -> web.StreamResponse:
        path = request.rel_url.raw_path_qs.removeprefix("/api")
        url = URL(f"http://127.0.0.1:{port}{path}", encoded=True)
        headers = [
            (name, value)
            for name, value in _end_to_end(request.headers)
            if name.lower() not in PER_REQUEST
            and not name.lower().startswith(("x-duddy-", "sec-websocket-"))
        ]
        headers += [
            ("X-Duddy-Secret", self._child.secret),
            ("X-Duddy-Peer", request.remote or ""),
            ("X-Duddy-Host", request.headers.get("Host", "")),
        ]
        page = web.WebSocketResponse(
            heartbeat=HEARTBEAT_S, max_msg_size=LARGEST_FRAME, compress=False
        )
        if "Upgrade" in request.headers and page.can_prepare(request).ok:
            connecting = self._client.ws_connect(url, headers=headers, max_msg_size=LARGEST_FRAME)
            async with connecting as server:
                await page.prepare(request)
                await asyncio.gather(_pump(page, server), _pump(server, page))
            return page
        async with self._client.request(
            request.method, url, headers=headers, data=body or None, allow_redirects=False
        ) as answer:
            return await _stream(answer, request)


async def _read_body(request: web.Request) -> bytes | None:
    """None as soon as the body is known to be too large."""
    if (request.content_length or 0) > LARGEST_BODY:
        return None
    body = bytearray()
    while request.can_read_body:
        body += await request.content.readany()
        if len(body) > LARGEST_BODY:
            return None
    return bytes(body)


async def _stream(answer: aiohttp.ClientResponse, request: web.Request) -> web.StreamResponse:
    response = web.StreamResponse(status=answer.status, headers=_end_to_end(answer.headers))
    try:
        await response.prepare(request)
        async for chunk in answer.content.iter_any():
            await response.write(chunk)
    except (aiohttp.ClientError, ConnectionError):
        if request.transport:  # Half a reply must not pass for a whole one.
            request.transport.abort()
    return response


async def _pump(source: Socket, sink: Socket) -> None:
    """One frame at a time, so a slow reader holds the writer back."""
    with contextlib.suppress(ConnectionError):
        while (frame := await source.receive()).type in (WSMsgType.TEXT, WSMsgType.BINARY):
            await (sink.send_str if frame.type is WSMsgType.TEXT else sink.send_bytes)(frame.data)
        if frame.type is WSMsgType.CLOSE and frame.data:
            await sink.close(code=frame.data, message=(frame.extra or "").encode())
    await sink.close(code=WSCloseCode.GOING_AWAY)


async def _keep_refused_handshake(answer: aiohttp.ClientResponse) -> None:
    """aiohttp's own error for this drops the body, which tells the caller what to do."""
    if "Upgrade" in answer.request_info.headers and answer.status != 101:
        headers, body = _end_to_end(answer.headers), await answer.read()
        raise HandshakeRefusedError(web.Response(status=answer.status, headers=headers, body=body))


def _end_to_end(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in PER_CONNECTION]


def _error(status: int, kind: str, error: str) -> web.Response:
    body = {"ok": False, "kind": kind, "error": error}
    return web.json_response(body, status=status, headers={"Cache-Control": "no-store"})

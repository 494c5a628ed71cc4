"""The live page's routes. They show sales figures, so they answer only this machine."""

import asyncio
import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from aiohttp import web

from mhui_stream.job import Job
from mhui_stream.pages.html import build_page
from mhui_stream.pages.live.board import Board, Request
from mhui_stream.pages.live.follower import Fill, Follower
from mhui_stream.pages.page_data import DECLARATIONS, job_summary

_LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
# Not all of 127/8: Istio's sidecar passes on outside requests from 127.0.0.6.
_LOCAL_PEERS = ("127.0.0.1", "::1", "::ffff:127.0.0.1")
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip", "x-request-id", "x-envoy-", "l5d-")
_PRIVATE = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class LivePage:
    """`fill` is called, in a thread, only while someone has the page open."""

    def __init__(
        self,
        job: Job,
        labels: Mapping[str, str],
        fill: Fill,
        describe_worker: Callable[[], Mapping[str, Any]],
        share_page: bool = False,
    ) -> None:
        self._job = job
        self._board = Board(labels if job.mine.level == "item" else {})  # a category may have an item's code
        self._follower = Follower(self._board, fill)
        self._describe_worker = describe_worker
        self._share_page = share_page

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/", self._page), web.get("/data", self._data)]

    async def close(self) -> None:
        await asyncio.to_thread(self._follower.close)

    async def _page(self, request: web.Request) -> web.Response:
        self._admit(request)
        data = {**DECLARATIONS, "job": job_summary(self._job)}
        page = build_page(["live"], f"{self._job.name} · mhui-stream", data)
        return web.Response(text=page, content_type="text/html", headers=_PRIVATE)

    async def _data(self, request: web.Request) -> web.Response:
        self._admit(request)
        try:
            asked = msgspec.convert(dict(request.query), Request, strict=False)
        except msgspec.ValidationError as error:
            raise web.HTTPBadRequest(text=f"{error}\n", headers=_PRIVATE) from None
        self._follower.follow()
        view = await asyncio.to_thread(self._board.view, asked)
        view |= {
            "job": job_summary(self._job),
            "worker": self._describe_worker(),
            "problem": self._follower.problem,
        }
        return web.Response(body=msgspec.json.encode(view), content_type="application/json", headers=_PRIVATE)

    def _admit(self, request: web.Request) -> None:
        if not (self._share_page or _is_local(request)):
            raise web.HTTPForbidden(
                text="The live page shows sales figures, so it is served only to this machine, as localhost "
                "and with no proxy. Forward the port, or start the worker with --share-page.\n"
            )


def _is_local(request: web.Request) -> bool:
    """The peer rules out the network, the Host header DNS rebinding, and the other headers a local proxy."""
    return (
        request.remote in _LOCAL_PEERS
        and bool(_LOCAL_HOST.fullmatch(request.headers.get("Host", "")))
        and not any(name.lower().startswith(_PROXY_HEADERS) for name in request.headers)
    )

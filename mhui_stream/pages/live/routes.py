"""The live page's routes. They show sales figures, so they answer only this machine."""

import asyncio
import re
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from aiohttp import web

from mhui_stream.job import Job
from mhui_stream.pages.html import build_page, job_summary
from mhui_stream.pages.live.board import Follow, Follower

IDLE_SECONDS = 60.0
"""How long after the page's last request the output topic is still followed."""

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
    """`results` is called, in a thread, only while someone has the page open."""

    def __init__(
        self,
        job: Job,
        labels: Mapping[str, str],
        results: Follow,
        describe_worker: Callable[[], Mapping[str, Any]],
        share_page: bool = False,
    ) -> None:
        self._job = job
        self._labels = labels
        self._results = results
        self._describe_worker = describe_worker
        self._share_page = share_page
        self._follower: Follower | None = None
        self._idle: asyncio.TimerHandle | None = None

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/", self._page), web.get("/data", self._data)]

    async def close(self) -> None:
        follower = self._follower
        self._stop_following()
        if follower:
            await asyncio.to_thread(follower.join, 3)

    async def _page(self, request: web.Request) -> web.Response:
        self._admit(request)
        page = build_page("live", f"{self._job.name} · mhui-stream", {"job": job_summary(self._job)})
        return web.Response(text=page, content_type="text/html", headers=_PRIVATE)

    async def _data(self, request: web.Request) -> web.Response:
        self._admit(request)
        follower, query = self._follow(), request.query
        version = query.get("version", "")
        known = int(version) if re.fullmatch(r"[0-9]{1,19}", version) else None
        view = await asyncio.to_thread(
            follower.board.view, query.get("source"), query.get("search", ""), known
        )
        body = msgspec.json.encode({**view, "worker": self._describe_worker(), "problem": follower.problem})
        return web.Response(body=body, content_type="application/json", headers=_PRIVATE)

    def _admit(self, request: web.Request) -> None:
        if not (self._share_page or _is_local(request)):
            raise web.HTTPForbidden(
                text="The live page shows sales figures, so it is served only to this machine, as localhost "
                "and with no proxy. Forward the port, or start the worker with --share-page.\n"
            )

    def _follow(self) -> Follower:
        if self._idle:
            self._idle.cancel()
        self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._stop_following)
        self._follower = self._follower or Follower(self._job, self._labels, self._results)
        return self._follower

    def _stop_following(self) -> None:
        if self._idle:
            self._idle.cancel()
        if self._follower:
            self._follower.stop()
        self._follower = self._idle = None


def _is_local(request: web.Request) -> bool:
    """The peer rules out the network, the Host header DNS rebinding, and the other headers a local proxy."""
    return (
        request.remote in _LOCAL_PEERS
        and bool(_LOCAL_HOST.fullmatch(request.headers.get("Host", "")))
        and not any(name.lower().startswith(_PROXY_HEADERS) for name in request.headers)
    )

"""The worker's HTTP server. Probes and metrics answer anyone; sales figures only this machine."""

import asyncio
import os
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from mhui_stream.errors import JobError
from mhui_stream.job import Job
from mhui_stream.monitor.board import Follow, Follower
from mhui_stream.monitor.metrics import metrics_registry
from mhui_stream.monitor.pages import build_page, job_summary
from mhui_stream.monitor.status import WorkerStatus

IDLE_SECONDS = 60.0
"""How long after the page's last request the output topic is still followed."""

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]:|(?P<host>[^:]*):)?(?P<port>\d{1,5})")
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


def parse_address(text: str) -> tuple[str, int] | None:
    """Read `HOST:PORT`, a port alone (on loopback) or `off`."""
    if text.lower() == "off":
        return None
    match = _ADDRESS.fullmatch(text)
    if not match or int(match["port"]) > 65535:
        raise JobError(f"--http takes HOST:PORT, such as 127.0.0.1:8480, or off; not {text}")
    return match["ipv6"] or match["host"] or "127.0.0.1", int(match["port"])


class Monitor:
    """A running server."""

    def __init__(
        self, status: WorkerStatus, job: Job, labels: Mapping[str, str], results: Follow, share_page: bool
    ) -> None:
        self.url = ""
        self._status = status
        self._job = job
        self._labels = labels
        self._results = results
        self._share_page = share_page
        self._registry = metrics_registry(status, job)
        self._follower: Follower | None = None
        self._idle: asyncio.TimerHandle | None = None
        app = web.Application()
        app.router.add_get("/", self._page)
        app.router.add_get("/data", self._data)
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/readyz", self._readiness)
        app.router.add_get("/metrics", self._metrics)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)

    async def listen(self, host: str, port: int) -> None:
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, host, port).start()
        except OSError as error:
            await self._runner.cleanup()
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise JobError(
                f"cannot listen on {host}:{port}: {cause}. Choose another --http, or off."
            ) from None
        host, port = self._runner.addresses[0][:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

    async def cleanup(self) -> None:
        await self._runner.cleanup()
        follower = self._follower
        self._stop_following()
        if follower:
            await asyncio.to_thread(follower.join, 3)

    async def _health(self, _: web.Request) -> web.Response:
        return _verdict(self._status.why_stuck())

    async def _readiness(self, _: web.Request) -> web.Response:
        return _verdict(self._status.why_not_ready())

    async def _metrics(self, _: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(self._registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        )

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
        body = msgspec.json.encode({**view, "worker": self._worker(), "problem": follower.problem})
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

    def _worker(self) -> dict[str, Any]:
        status = self._status
        partitions, totals = status.partitions().values(), status.totals()
        lags = [partition.lag for partition in partitions if partition.lag is not None]
        times = [partition.stream_time for partition in partitions if partition.stream_time is not None]
        return {
            "notReady": status.why_not_ready(),
            "waits": list(status.waits().values()),
            "partitions": len(partitions),
            "lag": sum(lags) if lags else None,
            "streamTime": min(times, default=None),
            "records": totals.records.total(),
            "deadLetters": totals.dead_letters.most_common(),
        }


async def start_monitor(
    address: tuple[str, int],
    status: WorkerStatus,
    job: Job,
    labels: Mapping[str, str],
    results: Follow,
    share_page: bool = False,
) -> Monitor:
    """Serve until `cleanup`. `results` is called, in a thread, only while someone has the page open."""
    monitor = Monitor(status, job, labels, results, share_page)
    await monitor.listen(*address)
    return monitor


def _is_local(request: web.Request) -> bool:
    """The peer rules out the network, the Host header DNS rebinding, and the other headers a local proxy."""
    return (
        request.remote in _LOCAL_PEERS
        and bool(_LOCAL_HOST.fullmatch(request.headers.get("Host", "")))
        and not any(name.lower().startswith(_PROXY_HEADERS) for name in request.headers)
    )


def _verdict(problems: list[str]) -> web.Response:
    return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")

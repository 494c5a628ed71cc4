"""The worker's HTTP server. Its probes and metrics answer anyone; the live page guards itself."""

import os
import re

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from mhui_stream.errors import JobError
from mhui_stream.job import Job
from mhui_stream.kafka.worker.metrics import metrics_registry
from mhui_stream.kafka.worker.status import WorkerStatus
from mhui_stream.pages.live import LivePage

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]:|(?P<host>[^:]*):)?(?P<port>\d{1,5})")


def parse_address(text: str) -> tuple[str, int] | None:
    """Read `HOST:PORT`, a port alone (on loopback) or `off`."""
    if text.lower() == "off":
        return None
    match = _ADDRESS.fullmatch(text)
    if not match or int(match["port"]) > 65535:
        raise JobError(f"--http takes HOST:PORT, such as 127.0.0.1:8480, or off; not {text}")
    return match["ipv6"] or match["host"] or "127.0.0.1", int(match["port"])


class Server:
    """Answers from `listen` until `cleanup`."""

    def __init__(self, status: WorkerStatus, job: Job, page: LivePage) -> None:
        self.url = ""
        self._status = status
        self._page = page
        self._registry = metrics_registry(status, job)
        app = web.Application()
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/readyz", self._readiness)
        app.router.add_get("/metrics", self._metrics)
        app.add_routes(page.routes())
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
        await self._page.close()

    async def _health(self, _: web.Request) -> web.Response:
        return _verdict(self._status.why_stuck())

    async def _readiness(self, _: web.Request) -> web.Response:
        return _verdict(self._status.why_not_ready())

    async def _metrics(self, _: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(self._registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        )


def _verdict(problems: list[str]) -> web.Response:
    return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")

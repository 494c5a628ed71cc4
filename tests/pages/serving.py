import asyncio
import http.client
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

from mhui_stream.job import load_job
from mhui_stream.kafka.worker.server import Server
from mhui_stream.kafka.worker.status import WorkerStatus
from mhui_stream.pages.live import LivePage

JOB = load_job(None, ["name=shop", "input.topics=sales", "kafka.sasl.password=hunter2"])


def no_results(stop):
    stop.wait()
    yield from ()


@contextmanager
def serving(status=None, results=no_results, port=0, **options):
    """Run a server in a thread; give a function from a path to its status and text."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def get(path, headers=None):
        connection = http.client.HTTPConnection(urlsplit(monitor.url).netloc)
        connection.request("GET", path, headers=headers or {})
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    try:
        monitor = Server(status or WorkerStatus(), JOB, LivePage(JOB, {}, results, dict, **options))
        asyncio.run_coroutine_threadsafe(monitor.listen("127.0.0.1", port), loop).result()
        get.url = monitor.url
        yield get
        asyncio.run_coroutine_threadsafe(monitor.cleanup(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()

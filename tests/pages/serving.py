import asyncio
import http.client
import itertools
import queue
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from mhui_stream.job import load_job
from mhui_stream.kafka.worker.server import Server
from mhui_stream.kafka.worker.status import WorkerStatus
from mhui_stream.pages.live import LivePage
from mhui_stream.pages.live.history import Position

JOB = load_job(
    None,
    ["name=shop", "input.topics=sales", "kafka.sasl.password=hunter2", "window.size=7d", "window.slide=1d"],
)
WORKER = {"notReady": [], "waits": [], "partitions": 1, "lag": 0, "records": 9, "deadLetters": []}
_offsets = itertools.count()


def put(board, result, new=True):
    """Offer a result to a board, as the topic's reader does."""
    position = Position(0, next(_offsets))
    if board.lacks(result.source_id, result.run, result.window.end, result.final, position):
        board.add(result, position, new=new)


class Feed:
    """Hands results straight to a page's board, for tests of the page and not of Kafka."""

    def __init__(self, *results):
        self._results = queue.SimpleQueue()
        self.publish(*results)

    def publish(self, *results):
        self._results.put(results)

    def __call__(self, board, wanted):
        while wanted():
            with suppress(queue.Empty):
                for result in self._results.get(timeout=0.02):
                    put(board, result, new=False)
            board.finish_part(0)


@contextmanager
def serving(status=None, fill=None, port=0, job=JOB, **options):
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
        page = LivePage(job, {}, fill or Feed(), lambda: WORKER, **options)
        monitor = Server(status or WorkerStatus(), job, page)
        asyncio.run_coroutine_threadsafe(monitor.listen("127.0.0.1", port), loop).result()
        get.url = monitor.url
        try:
            yield get
        finally:
            asyncio.run_coroutine_threadsafe(monitor.cleanup(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()

"""aiokafka's connections, mended for brokers that hang, move or go away."""

import asyncio
import contextlib
import random
from collections import defaultdict
from typing import Any

from aiokafka import AIOKafkaClient, errors
from aiokafka.protocol.metadata import MetadataRequest

ANSWER_TIMEOUT = 5.0
"""Seconds after which we take it that no broker we know will describe the cluster."""


class Client(AIOKafkaClient):  # type: ignore[misc]
    """Each private method that is replaced here has a fault of its own, which its docstring names."""

    _get_conn_lock = contextlib.nullcontext()

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._locks: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._connecting: dict[asyncio.Timeout, int] = {}
        self._addresses: dict[int, tuple[str, int]] = {}
        self._questions: set[asyncio.Task[Any]] = set()

    async def _get_conn(self, node_id: int, **options: Any) -> Any:
        """aiokafka has one lock for all brokers, so one that hangs keeps it from reaching the others."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None) as attempt:
                self._connecting[attempt] = node_id
                try:
                    async with self._locks[node_id]:
                        return await super()._get_conn(node_id, **options)
                finally:
                    del self._connecting[attempt]
        return None

    async def _metadata_update(self, cluster: Any, topics: set[str] | None) -> bool:
        """aiokafka asks for missing topics to be created, and never goes back to `bootstrap.servers`."""
        request = MetadataRequest(list(topics or ()) or None, allow_auto_topic_creation=False)
        answer = await self._ask_any(request)
        if answer is None:
            with contextlib.suppress(errors.KafkaError, TimeoutError):
                await self.bootstrap()
                self._drop_stale_connections()
                answer = await self._ask_any(request)
        if answer is None:
            await asyncio.sleep(0.5)
            return False
        cluster.update_metadata(answer)
        self._drop_stale_connections()
        return True

    async def _ask_any(self, request: Any) -> Any:
        """The first answer of two brokers, of which one may hang. If neither answers, of all the others."""
        nodes = [broker.nodeId for broker in self.cluster.brokers()]
        random.shuffle(nodes)
        for some in (nodes[:2], nodes[2:]):
            questions = [asyncio.create_task(self._ask(node, request)) for node in some]
            for question in questions:  # the slower one runs on, so that its connection stays of use
                self._questions.add(question)
                question.add_done_callback(self._questions.discard)
            with contextlib.suppress(TimeoutError):
                for next_answer in asyncio.as_completed(questions, timeout=ANSWER_TIMEOUT):
                    if (answer := await next_answer) is not None and answer.brokers:
                        return answer
        return None

    async def _ask(self, node_id: int, request: Any) -> Any:
        try:
            return await self.send(node_id, request)
        except errors.KafkaError:
            return None

    def _drop_stale_connections(self) -> None:
        """Stop waiting for brokers that the cluster has given up, or lists at another address.

        Kafka does so within about ten seconds, whereas a request is given a whole rebalance's time.
        """
        listed = {broker.nodeId: (broker.host, broker.port) for broker in self.cluster.brokers()}
        stale = {node for node, address in self._addresses.items() if listed.get(node) != address}
        self._addresses = listed
        for attempt, node in self._connecting.items():
            if node in stale and not attempt.expired():
                attempt.reschedule(0)
        for (node, _), connection in list(self._conns.items()):
            if node in stale:
                connection.close()

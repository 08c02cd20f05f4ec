"""Which nodes there are. Temporal lists who has polled in the last minutes, and a node that answers is still there."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError

from meridian.cluster import names, server
from meridian.cluster.workflows import Ask
from meridian.config.choices import Level
from meridian.config.sections.cluster import Settings

_ANSWER_TIMEOUT = timedelta(seconds=8)
# A question may be handed to the open poll of a node that is cut off. After this it goes to another.
_REDELIVER_AFTER = timedelta(seconds=3)


class Offer(NamedTuple):
    """What a node says about itself."""

    name: str
    labels: Sequence[str]
    repos: Sequence[str]
    slots: int
    max_sandbox: Level
    running: int = 0


async def listing(settings: Settings) -> list[Offer]:
    client = await server.connect(settings)
    with server.answering(settings):
        return await offers(client)


async def offers(client: Client, patience: timedelta = _ANSWER_TIMEOUT) -> list[Offer]:
    nodes = sorted(await pollers(client, names.EVERY_NODE))
    answers = await asyncio.gather(*(ask(client, names.node_queue(node), patience) for node in nodes))
    return [offer for offer in answers if offer]


async def pollers(client: Client, queue: str) -> set[str]:
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    found = await client.workflow_service.describe_task_queue(request, retry=True, timeout=server.PATIENCE)
    return {poller.identity for poller in found.pollers}


async def until_listed(client: Client, node: str, queues: Sequence[str]) -> None:
    """Wait until the server lists a node on its queues. Before that, callers cannot find it."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_ANSWER_TIMEOUT.total_seconds()):
            for queue in queues:
                while node not in await pollers(client, queue):
                    await asyncio.sleep(0.1)


async def ask(client: Client, queue: str, patience: timedelta = _ANSWER_TIMEOUT) -> Offer | None:
    """The offer of any one node that polls the queue."""
    name = f"meridian-ask-{os.urandom(8).hex()}"
    try:
        answer = await client.execute_workflow(
            Ask.run, id=name, task_queue=queue, execution_timeout=patience, task_timeout=_REDELIVER_AFTER
        )
    except WorkflowFailureError:
        return None
    return Offer(*answer[: len(Offer._fields)])

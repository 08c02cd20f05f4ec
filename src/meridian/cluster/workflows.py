"""What Temporal runs. Its payloads hold only names and commit ids."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from temporalio import exceptions, workflow
from temporalio.common import RetryPolicy

from meridian.cluster import names

RUN, DESCRIBE = "meridian.run", "meridian.describe"
_MOST_TRIES = 12
_LONGEST_RUN = timedelta(days=365)


@workflow.defn(name="meridian.spawn")
class Spawn:
    """Have some node see a task through, until one has published its outcome."""

    @workflow.run
    async def run(self, process_tag: str, node_timeout: float) -> None:
        silent_node = None
        for tries in range(1, _MOST_TRIES + 1):
            try:
                await _run(process_tag, timedelta(seconds=node_timeout), silent_node)
                return
            except exceptions.ActivityError as error:
                cause = error.cause
                is_final = isinstance(cause, exceptions.ApplicationError) and cause.non_retryable
                if is_final or tries == _MOST_TRIES or workflow.cancellation_reason() is not None:
                    raise
                if isinstance(cause, exceptions.TimeoutError):
                    silent_node = next(iter(cause.last_heartbeat_details), None)
                else:
                    silent_node = None
                    await asyncio.sleep(min(tries, 5))

    @workflow.signal
    def look(self) -> None:
        """The caller has added to the task. The node notices that the history has grown, and fetches."""


async def _run(process_tag: str, patience: timedelta, silent_node: str | None) -> None:
    """Have a node run the task. One that fell silent is asked first, since the outage may have been the server's."""
    await workflow.execute_activity(
        RUN,
        process_tag,
        task_queue=names.node_queue(silent_node) if silent_node else None,
        schedule_to_start_timeout=patience if silent_node else None,
        start_to_close_timeout=_LONGEST_RUN,
        heartbeat_timeout=patience,
        retry_policy=RetryPolicy(maximum_attempts=1),
    )


@workflow.defn(name="meridian.ask")
class Ask:
    """What a node offers. A local activity needs no slot, so a busy node answers too."""

    @workflow.run
    async def run(self) -> Sequence[Any]:
        return await workflow.execute_local_activity(DESCRIBE, start_to_close_timeout=timedelta(seconds=10))

"""One loaded model at a time among all of a user's processes: two would fight over memory and cores."""

import os
import threading
import time
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Generic, TypeVar

from meridian.llm.reminders import reminders
from meridian.llm.types import Notify
from meridian.store import locks
from meridian.store.project import user_folder

T = TypeVar("T")
_WAITING = "Waiting for another run to finish with its local model"
PATIENCE = 15.0
"""Seconds for which an unused model stays loaded while another process waits."""


class Turn(Generic[T]):
    """Loads a model when it is used, and gives way when it lies idle.

    Giving way is what prevents a deadlock, since the holder may be running a command that waits for the waiter.
    """

    def __init__(self, load: Callable[[], AbstractContextManager[T]], notify: Notify) -> None:
        self._load = load
        self._notify = notify
        self._held, self._wanted = (user_folder() / f"local-model.{name}" for name in ("lock", "next"))
        self._in_use = threading.RLock()
        self._loaded: tuple[T, ExitStack] | None = None
        self._last_use = 0.0

    @contextmanager
    def use(self) -> Generator[T, None, None]:
        with self._in_use:
            self._loaded = self._loaded or self._take()
            try:
                yield self._loaded[0]
            finally:
                self._last_use = time.monotonic()

    def release(self) -> None:
        with self._in_use:
            if self._loaded:
                stack, self._loaded = self._loaded[1], None
                stack.close()

    def _take(self) -> tuple[T, ExitStack]:
        os.makedirs(self._held.parent, exist_ok=True)
        with ExitStack() as stack:
            with reminders(lambda: self._notify(_WAITING), first=0.5), locks.locked(self._wanted):
                stack.enter_context(locks.locked(self._held))
            model = stack.enter_context(self._load())
            released = threading.Event()
            stack.callback(released.set)
            threading.Thread(target=self._give_way, args=(released,), daemon=True).start()
            return model, stack.pop_all()

    def _give_way(self, released: threading.Event) -> None:
        while not released.wait(1):
            with self._in_use:
                idle = time.monotonic() - self._last_use > PATIENCE
                if idle and not released.is_set() and locks.is_held(self._wanted):
                    self.release()

"""Running several calls side by side, so that all of them pass through an offloaded layer while it is on the device.

Each call is a coroutine on this thread. It runs alone until it needs weights that must be copied, and there it waits
for the others. A waiting call holds only its skip connections, which is a third of what it would take in a batch.
Where nothing is offloaded, nothing waits, and the calls simply run one after another.
"""

from collections import deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar, copy_context
from typing import Any, Generic, TypeVar

from greenlet import getcurrent, greenlet

T = TypeVar("T")

TOGETHER = 8  # the most views that wait at once. A model's working memory has room for so many


class _Call(greenlet):
    def __init__(self, work: Callable[[], Any]) -> None:
        super().__init__(work)
        self.gr_context = copy_context()
        self.value: Any = None  # its result, or while it waits, the most calls that may wait

    def advance(self) -> bool:
        """Until it waits or ends. Returns whether it waits."""
        self.value = self.switch()
        return not self.dead


def in_lockstep(calls: Iterable[Callable[[], T]]) -> list[T]:
    """Their results. No call overtakes an earlier one that takes the same path.

    What a call leaves on a shared object for its own layers to read must be a `PerCall`.
    """
    everyone = [_Call(call) for call in calls]
    unstarted = deque(everyone)
    try:
        while unstarted:
            waiting: list[_Call] = []
            while unstarted and (not waiting or len(waiting) < waiting[0].value):
                if (call := unstarted.popleft()).advance():
                    waiting.append(call)
            while waiting:
                waiting = [call for call in waiting if call.advance()]
    finally:
        for call in filter(None, everyone):  # those that still wait, after another has failed
            call.throw()
    return [call.value for call in everyone]


def wait_for_others(most: int) -> None:
    """Until they are here too, but no more than `most` in all. Outside `in_lockstep`, it returns at once."""
    if isinstance(call := getcurrent(), _Call) and call.parent is not None:
        call.parent.switch(most)


class PerCall(Generic[T]):
    """An attribute of which each call in lockstep has its own value. All instances of the class share it."""

    def __init__(self, default: T) -> None:
        self._value = ContextVar("PerCall", default=default)

    def __get__(self, _owner: object, _kind: object = None) -> T:
        return self._value.get()

    def __set__(self, _owner: object, value: T) -> None:
        self._value.set(value)

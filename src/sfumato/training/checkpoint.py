"""Lets long loops go on after a kill from where they were, with the same result.

A resumed fit runs from its start, and each loop in it jumps to its saved state.
"""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from io import BytesIO
from typing import Any, Protocol

import torch

SECONDS_BETWEEN = float(os.environ.get("SFUMATO_CHECKPOINT_SECONDS", 60))


class Resumable(Protocol):
    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain data, in dicts and lists."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class _Checkpoints:
    def __init__(self, saved: bytes | None, write: Callable[[bytes], None]) -> None:
        self.states = torch.load(BytesIO(saved), map_location="cpu", weights_only=True) if saved else {}
        self.running: dict[str, Resumable] = {}
        self.entered: Counter[str] = Counter()
        self._write, self._last = write, time.monotonic()

    def write_if_due(self) -> None:
        if time.monotonic() >= self._last + SECONDS_BETWEEN:
            buffer = BytesIO()
            torch.save(self.states | {name: loop.state_dict() for name, loop in self.running.items()}, buffer)
            self._write(buffer.getvalue())
            self._last = time.monotonic()


_active: ContextVar[_Checkpoints | None] = ContextVar("checkpoints", default=None)


@contextmanager
def checkpoints(saved: bytes | None, write: Callable[[bytes], None]) -> Iterator[None]:
    """Inside, loops resume from `saved`, and now and then pass all their states to `write`."""
    token = _active.set(_Checkpoints(saved, write))
    try:
        yield
    finally:
        _active.reset(token)


@contextmanager
def resumable(loop: Resumable, *identity: object) -> Iterator[Callable[[], None]]:
    """Restore `loop` if it was saved, and give the function to call wherever its state is whole.

    `identity` tells it from the other loops of the same fit.
    """
    active = _active.get()
    if active is None:
        yield lambda: None
        return
    active.entered[repr(identity)] += 1
    name = repr((active.entered[repr(identity)], *identity))
    if name in active.states:
        loop.load_state_dict(active.states[name])
    active.running[name] = loop
    try:
        yield active.write_if_due
    finally:
        del active.running[name]
    active.states[name] = deepcopy(loop.state_dict())

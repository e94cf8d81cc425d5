"""tilewright.fresh and tilewright.profile: blocks that concern every thread of the process."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator
from typing import Any

from . import _core


class FreshStart(contextlib.ExitStack):
    @functools.cached_property
    def folder(self) -> str:
        """Stands in for another library's disk cache, until the block ends."""
        import tempfile

        return self.enter_context(tempfile.TemporaryDirectory(prefix="tilewright-"))


fresh_starts: list[FreshStart] = []  # the innermost is last


@contextlib.contextmanager
def fresh() -> Iterator[None]:
    """In this block the process behaves as on a new machine.

    It forgets its plans and compiled kernels, and neither reads nor writes the disk cache or saved choices.
    """
    with FreshStart() as start:
        fresh_starts.append(start)
        start.callback(fresh_starts.remove, start)
        _core.begin_fresh()
        start.callback(_core.end_fresh)
        yield


class Profile:
    """What `profile` measured. It can be read once the block has ended."""

    def __init__(self) -> None:
        self._texts: tuple[str, str, str] | None = None

    @property
    def table(self) -> str:
        """Each kernel's time, shape and share of peak."""
        return self._text(0)

    @property
    def kernels(self) -> list[dict[str, Any]]:
        """The table's rows, as data."""
        kernels: list[dict[str, Any]] = json.loads(self._text(1))
        return kernels

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes every launch in Chrome's format, for Perfetto or chrome://tracing."""
        trace = self._text(2)
        with open(path, "w", encoding="utf-8") as file:
            file.write(trace)

    def _text(self, index: int) -> str:
        if self._texts is None:
            raise ValueError("the profile is not finished: read it after its `with` block")
        return self._texts[index]


@contextlib.contextmanager
def profile() -> Iterator[Profile]:
    """Times every kernel that the process runs in this block, on any device. Its end waits for them."""
    result = Profile()
    _core.begin_profile()
    try:
        yield result
    finally:
        result._texts = _core.end_profile()

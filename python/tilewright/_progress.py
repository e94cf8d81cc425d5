"""Shows how far tuning has come."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator

Progress = Callable[[int, int, str], object]

BAR_WIDTH = 20
CLEAR_LINE = "\r\x1b[K"


@contextlib.contextmanager
def watching(progress: Progress | bool | None) -> Iterator[Progress]:
    """The function for the tuner to call: the caller's own, a bar that is wiped afterwards, or silence."""
    if callable(progress):
        yield progress
    elif not isinstance(progress, bool | None):
        raise TypeError(f"progress must be a function or a bool, not {type(progress).__name__}")
    elif progress and sys.stderr and sys.stderr.isatty():
        try:
            yield _draw
        finally:
            print(end=CLEAR_LINE, file=sys.stderr, flush=True)
    else:
        yield lambda done, total, candidate: None


def _draw(done: int, total: int, candidate: str) -> None:
    line = f"tuning [{'#' * (BAR_WIDTH * done // total):{BAR_WIDTH}}] {done}/{total} {candidate}"
    columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
    print(end=CLEAR_LINE + line[: columns - 1], file=sys.stderr, flush=True)

"""Compiles a graph's GPU kernels in the background, while Inductor goes on to make its own."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from torch._inductor.async_compile import get_compile_threads

_unfinished: set[Future[None]] = set()


def start_compiling(jobs: Iterable[Callable[[], None]]) -> None:
    """A failure is left for the kernel's first call to report."""
    pool = ThreadPoolExecutor(get_compile_threads())
    for future in map(pool.submit, jobs):
        _unfinished.add(future)
        future.add_done_callback(_unfinished.discard)
    pool.shutdown(wait=False)


def finish_compiling() -> None:
    wait(_unfinished.copy())

#!/usr/bin/env python3
"""Measures what a call from Python costs the host: warm, on a new shape, and first in a fresh process.

Exits 1 where a figure misses its goal.
"""

from __future__ import annotations

import argparse
import concurrent.futures
import functools
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

import tilewright as tw

PROGRAM = "gelu(x @ w.T + b)"
WARM_GOAL_US, PLAN_GOAL_US, FIRST_GOAL_US = 5, 100, 1e6
CALLS_PER_ROUND, ROUNDS = 200, 101  # a round fits in a GPU's launch queue


@dataclass(frozen=True)
class Setting:
    library: str
    device: str

    def tensor(self, *shape: int) -> Any:
        dtype = torch.float16 if self.device == "cuda" else torch.float32
        made = torch.rand(shape, dtype=dtype, device=self.device)
        return made.numpy() if self.library == "numpy" else made

    def constants(self, columns: int, depth: int) -> dict[str, Any]:
        return {"w": self.tensor(columns, depth), "b": self.tensor(columns)}

    def wait(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    @property
    def width(self) -> int:
        """Small enough that the kernel hardly counts, and large enough for the tuned solver."""
        return 128 if self.device == "cuda" else 16


def report(label: str, us: float, goal_us: float | None = None) -> bool:
    met = goal_us is None or us <= goal_us
    verdict = "" if goal_us is None else f"  (goal {goal_us:.0f}{'' if met else ', MISSED'})"
    print(f"  {label:52}{us:10.2f} us{verdict}", flush=True)
    return met


def median_us(statements: list[str], names: dict[str, Any], setting: Setting) -> list[float]:
    """The statements take turns, so that a slow spell of the machine falls on all of them."""
    timers = [timeit.Timer(statement, setting.wait, globals=names) for statement in statements]
    rounds = [[timer.timeit(CALLS_PER_ROUND) for timer in timers] for _ in range(ROUNDS)]
    return [1e6 * statistics.median(times) / CALLS_PER_ROUND for times in zip(*rounds, strict=True)]


def warm_call(setting: Setting) -> bool:
    """The launch is what a call with rows costs over one with none, which launches nothing."""
    width = setting.width
    f = tw.compile(PROGRAM, setting.constants(width, width))
    x, y, no_x, no_y = (setting.tensor(rows, width) for rows in (1, 1, 0, 0))
    names = {"f": f, "x": x, "y": y, "no_x": no_x, "no_y": no_y}
    statements = ["f(x)", "f(x=x)", "f(x, out=y)", "f(no_x, out=no_y)"]
    positional, named, with_out, idle = median_us(statements, names, setting)
    print(
        f"  on {', '.join(kernel['solver'] for kernel in f.explain_json(x)['kernels'] if not kernel['once'])}"
    )
    report("f(x)", positional)
    report("f(x=x)", named)
    report("f(x, out=y)", with_out)
    report("f(x, out=y) with no rows", idle)
    return report("f(x), the launch aside", positional - max(with_out - idle, 0), WARM_GOAL_US)


def seconds_of(call: Callable[[], object], setting: Setting) -> float:
    setting.wait()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def new_shape(setting: Setting) -> bool:
    """A shape's first call, less its second. Another program has loaded the kernels."""
    columns, depth = (3072, 768) if setting.device == "cuda" else (64, 64)
    constants = setting.constants(columns, depth)
    loader, f = tw.compile(PROGRAM, constants), tw.compile(PROGRAM, constants)
    extra_us = []
    for rows in range(1, 400, 4):
        x = setting.tensor(rows, depth)
        call = functools.partial(f, x, out=loader(x))
        extra_us.append(1e6 * (seconds_of(call, setting) - seconds_of(call, setting)))
    return report("planning a new shape", statistics.median(extra_us), PLAN_GOAL_US)


def time_first_call(setting: Setting, cache: str) -> float:
    os.environ["TILEWRIGHT_CACHE_DIR"] = cache
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # NVRTC can keep a cache of its own
    x, constants = setting.tensor(512, 768), setting.constants(3072, 768)

    def compile_and_run() -> None:
        tw.compile(PROGRAM, constants)(x)
        setting.wait()

    return seconds_of(compile_and_run, setting)


def first_call(setting: Setting) -> bool:
    """From tw.compile to the finished result. The library's import and its GPU context come before."""
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as cache, concurrent.futures.ProcessPoolExecutor(1, spawn) as process:
        seconds = process.submit(time_first_call, setting, cache).result()
    return report("first call, 512x3072x768, with an empty cache", 1e6 * seconds, FIRST_GOAL_US)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", choices=["cpu", "cuda"], default="cpu")
    device = parser.parse_args().device
    met = []
    for library in ["torch", "numpy"] if device == "cpu" else ["torch"]:
        print(f"{PROGRAM} with {library} on {device}")
        met += [measure(Setting(library, device)) for measure in (warm_call, new_shape, first_call)]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())

"""Reductions' bytes a second, beside what plain loops move through the same memory."""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import tilewright as tw

# A program, and the shape of its x. Each x is 128 MiB of f32.
CASES = [
    ("sum(x, 1)", (8192, 4096)),
    ("sum(x, 0)", (8192, 4096)),
    ("sum(x, 0)", (524288, 64)),
    ("sum(x)", (8192, 4096)),
    ("amax(x, 0)", (8192, 4096)),
    ("rms_norm(x, w, 1e-6)", (8192, 4096)),
    ("layer_norm(x, w, b)", (8192, 4096)),
    ("layer_norm(x, w, b)", (43690, 768)),
    ("softmax(x)", (262144, 128)),
    ("softmax(x)", (8192, 4096)),
    ("softmax(x)", (256, 131072)),
    ("softmax(x, 0)", (4096, 8192)),
    ("layer_norm(x, w, b).T", (43690, 768)),
    ("layer_norm(x, w, b).T", (8192, 4096)),
]


def best_seconds(calls: list[Callable[[], Any]], options: argparse.Namespace) -> list[float]:
    """They take turns, so that a busy neighbour slows them alike. One thread is timed only while it runs."""
    clock = time.process_time if options.threads == 1 else time.perf_counter
    best = [float("inf")] * len(calls)
    for _ in range(options.rounds):
        for index, call in enumerate(calls):
            start = clock()
            call()
            best[index] = min(best[index], clock() - start)
    return best


def plain_loop(pool: ThreadPoolExecutor, threads: int, x: Any, y: Any) -> None:
    """NumPy's vector loop that reads x, and writes y too if that is as large."""
    parts = np.array_split(x.reshape(-1), threads)
    if y.size < x.size:
        list(pool.map(np.max, parts))
    else:
        list(pool.map(np.negative, parts, np.array_split(y.reshape(-1), threads)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="the programs that contain this")
    parser.add_argument("--candidates", action="store_true", help="time each, best estimate first")
    options = parser.parse_args()
    values = np.random.default_rng(0).random(1 << 25, np.float32)
    pool = ThreadPoolExecutor(options.threads)
    for text, (rows, columns) in (case for case in CASES if options.only in case[0]):
        x = values[: rows * columns].reshape(rows, columns)
        program = tw.compile(text, threads=options.threads)
        inputs = {name: x if name == "x" else x[0] for name in program.inputs}
        y = program(**inputs)
        (kernel,) = program.explain_json(**inputs)["kernels"]
        names = [c["name"] for c in kernel["candidates"] if c["solver"] != "reference"]
        names = names if options.candidates else names[:1]
        programs = [tw.compile(text, solver=name, threads=options.threads) for name in names]
        calls: list[Callable[[], Any]] = [partial(forced, **inputs, out=y) for forced in programs]
        *ours, plain = best_seconds([*calls, partial(plain_loop, pool, options.threads, x, y)], options)
        for name, seconds in zip(names, ours, strict=True):
            rate = (x.nbytes + y.nbytes) / seconds / 1e9
            print(f"{text:22} {rows:6}x{columns:<6} {rate:5.1f} GB/s {plain / seconds:5.0%} of plain  {name}")


if __name__ == "__main__":
    main()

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


# On a GPU: a program, the types of its x, and its shape.
GPU_CASES = [
    *(
        (text, "float32 bfloat16", (16384, 4096))
        for text in ["sum(x, 1)", "sum(x, 0)", "sum(x)", "softmax(x)"]
    ),
    ("sum(x, 0)", "float32", (1048576, 64)),
    ("rms_norm(x, w, 1e-6)", "bfloat16", (16384, 4096)),
    ("layer_norm(x, w, b)", "float32 bfloat16", (16384, 4096)),
    ("layer_norm(x, w, b)", "float32 bfloat16", (87384, 768)),
    ("softmax(x)", "bfloat16", (524288, 128)),
    ("softmax(x)", "bfloat16", (2048, 32000)),
    ("softmax(x)", "bfloat16", (2048, 50257)),
    ("softmax(x)", "float32", (256, 131072)),
    ("softmax(x, 0)", "float32", (4096, 16384)),
    ("layer_norm(x, w, b).T", "float32 bfloat16", (87384, 768)),
    ("layer_norm(x, w, b).T", "float32 bfloat16", (16384, 4096)),
    ("rms_norm(x, w, 1e-6)", "bfloat16", (8, 4096)),
    ("softmax(x)", "float32", (8, 128256)),
]


def race_on_gpu(options: argparse.Namespace) -> None:
    import torch
    from torch.nn import functional

    from bandwidth import race

    peers: dict[str, Callable[..., Any]] = {
        "sum(x, 1)": lambda x: x.sum(1),
        "sum(x, 0)": lambda x: x.sum(0),
        "sum(x)": lambda x: x.sum(),
        "softmax(x)": lambda x: x.softmax(1),
        "softmax(x, 0)": lambda x: x.softmax(0),
        "rms_norm(x, w, 1e-6)": lambda x, w: functional.rms_norm(x, w.shape, w, 1e-6),
        "layer_norm(x, w, b)": lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
        "layer_norm(x, w, b).T": lambda x, w, b: functional.layer_norm(x, w.shape, w, b).T.contiguous(),
    }

    def make_inputs(text: str, dtype: str, shape: tuple[int, int]) -> dict[str, Any]:
        shapes = {name: shape if name == "x" else shape[1:] for name in tw.compile(text).inputs}
        return {name: torch.rand(s, dtype=getattr(torch, dtype), device="cuda") for name, s in shapes.items()}

    for text, dtypes, shape in (case for case in GPU_CASES if options.only in case[0]):
        for dtype in dtypes.split():
            race(text, partial(make_inputs, text, dtype, shape), peers[text], options)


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


def race_on_cpu(options: argparse.Namespace) -> None:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="the programs that contain this")
    parser.add_argument("--candidates", action="store_true", help="time each, best estimate first")
    options = parser.parse_args()
    (race_on_gpu if options.device == "cuda" else race_on_cpu)(options)


if __name__ == "__main__":
    main()

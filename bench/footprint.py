#!/usr/bin/env python3
"""What our back end adds to a cold torch.compile, and to a model's peak memory. It needs Linux and glibc.

Each side has a new process and empty caches. The time is that of the first call, and the peak is that of the
next: on a GPU, PyTorch's own count; on the CPU, the process's resident memory, less what it had before the
model was made. Exits 1 where a model misses a goal.
"""

from __future__ import annotations

import argparse
import concurrent.futures
import ctypes
import dataclasses
import gc
import multiprocessing
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from jobs import BACKENDS, Job, add_options, apply_options, list_models, usual_type
from networks import Model

MOST_EXTRA_SECONDS, MOST_MEMORY_RATIO = 5, 1.05
MIB = 2**20


@dataclasses.dataclass(frozen=True)
class Footprint:
    seconds: float
    peak_bytes: int
    packed_bytes: int  # those of the peak that are packed weights


def measure(make: Callable[[], Model], backend: str, options: argparse.Namespace) -> Footprint:
    from tilewright.torch import report

    apply_options(options)
    make()  # imports the model's library
    idle = restart_peak(options.device)
    job = Job(*make(), options.train)
    job.move(options.device, usual_type(options.device))
    compiled, start = (
        torch.compile(job.forward, backend=backend, dynamic=options.dynamic),
        time.perf_counter(),
    )
    with report() as found:
        job.run(compiled).cpu()  # waits for a GPU
    seconds = time.perf_counter() - start
    restart_peak(options.device)
    job.run(compiled)
    packed = sum(decision.packed_bytes for decision in found.decisions)
    # On a GPU they are not PyTorch's memory, so its count never had them.
    return Footprint(seconds, read_peak(options.device) - idle + packed * (options.device == "cuda"), packed)


def restart_peak(device: str) -> int:
    """Gives the bytes that are in use."""
    gc.collect()
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    else:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return read_peak(device)


def read_peak(device: str) -> int:
    if device == "cuda":
        return torch.cuda.max_memory_allocated()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure_cold(make: Callable[[], Model], backend: str, options: argparse.Namespace) -> Footprint:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            {f"{n}_CACHE_DIR": f"{folder}/{n}" for n in ("TORCHINDUCTOR", "TRITON", "TILEWRIGHT")}
        )
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
            return child.submit(measure, make, backend, options).result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    options = parser.parse_args()
    models = list_models(options)
    met = bool(models)
    for name, make, _ in models:
        theirs, ours = (measure_cold(make, backend, options) for backend in BACKENDS.values())
        extra = ours.seconds - theirs.seconds
        ratio = (ours.peak_bytes - ours.packed_bytes) / theirs.peak_bytes
        met &= extra <= MOST_EXTRA_SECONDS and ratio <= MOST_MEMORY_RATIO
        print(
            f"{name}: compiles in {ours.seconds:.1f} s against {theirs.seconds:.1f} ({extra:+.1f}); "
            f"peaks at {ours.peak_bytes / MIB:.0f} MiB against {theirs.peak_bytes / MIB:.0f} "
            f"({ratio:.2f}x, without {ours.packed_bytes / MIB:.0f} MiB of packed weights)",
            flush=True,
        )
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Which kernel multiplies f16 squares: ours, and PyTorch's, eager and compiled. See docs/selection.md."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import tempfile
from collections.abc import Callable
from multiprocessing.synchronize import Lock

import torch
from torch.profiler import ProfilerActivity, profile

import tilewright as tw

MODES = ["default", "max-autotune-no-cudagraphs"]  # CUDA graphs change no kernel


def product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return a @ b.T


def kernels_seen(call: Callable[..., object], *inputs: torch.Tensor) -> str:
    call(*inputs)
    with profile(activities=[ProfilerActivity.CUDA]) as trace:
        call(*inputs)
        torch.cuda.synchronize()
    return ", ".join(event.name for event in trace.events() if event.device_type.name == "CUDA")


def take_turns_to_autotune(turn: Lock) -> None:
    """Processes compile side by side, but timings taken side by side would choose at random."""
    from torch._inductor.select_algorithm import AlgorithmSelectorCache

    benchmark = AlgorithmSelectorCache.benchmark_choices

    def benchmark_alone(*arguments, **options):  # type: ignore[no-untyped-def]
        with turn:
            return benchmark(*arguments, **options)

    AlgorithmSelectorCache.benchmark_choices = staticmethod(benchmark_alone)  # type: ignore[method-assign]


def report(size: int, turn: Lock) -> None:
    take_turns_to_autotune(turn)
    with turn:
        a, b = torch.randn(2, size, size, device="cuda", dtype=torch.half)
        ours = tw.compile("a @ b.T")
        rows = {
            "tilewright": ours.explain_json(a, b)["kernels"][0]["candidates"][0]["name"],
            "tilewright, cublas": kernels_seen(tw.compile("a @ b.T", solver="cublas"), a, b),
            "eager": kernels_seen(product, a, b),
        }
    for mode in MODES:
        torch.compiler.reset()
        compiled = torch.compile(product, mode=mode, dynamic=False)
        compiled(a, b)
        with turn:
            rows[mode] = kernels_seen(compiled, a, b)
    print("\n".join(f"{size:5} {name:27} {kernels}" for name, kernels in rows.items()), flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1024, 2048, 4096, 8192])
    sizes = parser.parse_args().sizes
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", flush=True)
    context = multiprocessing.get_context("spawn")
    turn = context.Lock()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache  # so that it really chooses
        workers = [context.Process(target=report, args=(size, turn)) for size in sizes]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    return int(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    raise SystemExit(main())

#!/usr/bin/env python3
"""Times one square GEMM on every solver, side by side, and prints a Markdown table.

It uses f16 on a GPU, where tuned cuBLASLt and Inductor's best Triton template are extra rows, and f32 on the
CPU. The method is the scoreboard's, and every result is first checked against float64.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

import torch

import tilewright as tw
from peers import Peer, peers
from scoreboard import compare, input_sets, ours
from timing import Calls, median_us
from workload import Inputs, Workload

SOLVERS = {
    "cuda": ["wgmma", "cute", "cublas", "triton", "torch", "general", "python"],
    "cpu": ["packed", "blas", "torch", "python", "reference"],
}
SIZES = {"cuda": [1024, 2048, 4096, 8192], "cpu": [256, 1024, 2048]}
LARGEST = {"reference": 256, "python": 2048}  # beyond these, a call takes seconds
CUBLASLT, INDUCTOR = "cuBLASLt, the best of its top 8", "Inductor, its best Triton template"


def inductor(work: Workload) -> Peer:
    torch.compiler.reset()
    options: dict[str, Any] = {"max_autotune": True, "max_autotune_gemm_backends": "TRITON"}
    compiled = torch.compile(work.function(), dynamic=False, options=options)
    return lambda v: lambda: compiled(**v)


def tuned_cublaslt(work: Workload, sets: list[Inputs]) -> Peer:
    choices = {
        name: peer for name, peer in peers(work, sets[0], "cuda", "off") if name.startswith("cublaslt")
    }
    heats = median_us({name: [peer(v) for v in sets] for name, peer in choices.items()}, "cuda", rounds=3)
    return choices[min(heats, key=heats.__getitem__)]


def race(size: int, options: argparse.Namespace) -> dict[str, float]:
    """Each contender's microseconds."""
    device = options.device
    spec = f"{'f16' if device == 'cuda' else 'f32'}:{size}x{size}"
    work = Workload(str(size), "a @ b", {"a": spec, "b": spec}, None)
    sets = input_sets(work, device)
    contenders = {name: ours(work, name) for name in options.solvers if size <= LARGEST.get(name, size)}
    if device == "cuda":
        contenders[CUBLASLT] = tuned_cublaslt(work, sets)
    if device == "cuda" and size in options.inductor:
        contenders[INDUCTOR] = inductor(work)
    want = work.reference(sets[0])
    calls: dict[str, Calls] = {}
    for name, contender in contenders.items():
        try:
            runners = [contender(v) for v in sets]
            compare(runners[0](), want, work.tolerance)
            calls[name] = runners
        except (ValueError, RuntimeError, ArithmeticError) as failure:
            print(f"{name} is out at {size}: {failure}", file=sys.stderr)
    on_host = {name: calls.pop(name) for name in ["python"] if name in calls and device == "cuda"}
    return median_us(calls, device, options.rounds) | median_us(on_host, "cpu", rounds=3)  # no graph holds it


def machine(device: str) -> str:
    if device == "cuda":
        return torch.cuda.get_device_name()
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "the CPU")
    return f"{model}, {torch.get_num_threads()} threads"


def print_table(times: dict[int, dict[str, float]], options: argparse.Namespace) -> None:
    unit, flops_per_us = ("f16 TFLOP/s", 1e6) if options.device == "cuda" else ("f32 GFLOP/s", 1e3)
    print(f"{unit} on {machine(options.device)}; tilewright {tw.__version__}, PyTorch {torch.__version__}\n")
    print("| Solver |", *(f"{size} |" for size in times))
    print("|---|" + "---:|" * len(times))
    for name in [*options.solvers, CUBLASLT, INDUCTOR]:
        if any(name in column for column in times.values()):
            rates = (
                f"{2 * size**3 / us[name] / flops_per_us:.3g}" if name in us else ""
                for size, us in times.items()
            )
            print(
                f"| `{name}` |" if name in options.solvers else f"| {name} |",
                *(f"{rate} |" for rate in rates),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=list(SOLVERS))
    parser.add_argument("--sizes", type=int, nargs="+")
    parser.add_argument("--solvers", nargs="+", help="names, or candidates such as triton:tile_m=64")
    parser.add_argument("--inductor", type=int, nargs="*", default=[4096], metavar="SIZE",
                        help="where to run Inductor's search, which is slow")  # fmt: skip
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    options.solvers = options.solvers or SOLVERS[options.device]
    print_table({size: race(size, options) for size in options.sizes or SIZES[options.device]}, options)


if __name__ == "__main__":
    main()

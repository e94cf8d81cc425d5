#!/usr/bin/env python3
"""Times our candidates for each workload, and says how near the planner's first choice comes to the best."""

from __future__ import annotations

import argparse
import functools
import json
import os
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

import tilewright as tw
from scoreboard import compare, input_sets
from timing import Calls, median_us
from workload import Inputs, Workload, read_suite


def compiled(work: Workload, solver: str, inputs: Inputs) -> tw.Program:
    constants = {name: inputs[name] for name in work.constants}
    return tw.compile(work.program, constants, solver=solver, math=work.math or "exact")


def calls_of(work: Workload, sets: list[Inputs], out: torch.Tensor, candidate: str) -> Calls | None:
    """None if the candidate is refused once it is compiled, as the planner would find too."""
    programs = [compiled(work, candidate, v) for v in (sets if work.constants else sets[:1])]
    calls = [
        functools.partial(program, *(v[name] for name in program.inputs), out=out)
        for program, v in zip(programs * len(sets), sets, strict=False)
    ]
    try:
        calls[0]()
    except ValueError:
        return None
    return calls


def time_candidates(work: Workload, device: str, options: argparse.Namespace) -> dict[str, float]:
    """The candidates for the last kernel, in the planner's order."""
    sets = input_sets(work, device)
    want = work.reference(sets[0])
    program = compiled(work, "own", sets[0])
    inputs = [sets[0][name] for name in program.inputs]
    out = program(*inputs)
    listed = program.explain_json(*inputs)["kernels"][-1]["candidates"]
    names = [one["name"] for one in listed if one["seconds"] <= options.within * listed[0]["seconds"]]
    with ThreadPoolExecutor(os.cpu_count() if device == "cuda" else 1) as pool:  # for the compiler's sake
        made = list(pool.map(functools.partial(calls_of, work, sets, out), names))
    contenders = {name: calls for name, calls in zip(names, made, strict=True) if calls}
    for calls in contenders.values():
        out.fill_(77)
        calls[0]()
        compare(out, want, work.tolerance)
    return median_us(contenders, device, options.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", type=Path, help="workload files; gpu-* run on CUDA")
    parser.add_argument("--within", type=float, default=3, help="skip those estimated this many times slower")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="write all times here, for fit.py")
    options = parser.parse_args()
    rows: list[dict[str, Any]] = []
    shares = []
    for path in options.suites:
        device = "cuda" if path.name.startswith("gpu") else "cpu"
        for work in read_suite(path):
            times = time_candidates(work, device, options)
            first, best = next(iter(times.values())), min(times, key=times.__getitem__)
            shares.append(times[best] / first)
            print(f"  {work.label:40}{first:9.1f} us  {shares[-1]:4.0%} of {best}", flush=True)
            rows.append({"line": work.line, "us": times})
            if device == "cuda":
                torch.cuda.empty_cache()
            if options.json:
                options.json.write_text(json.dumps(rows, indent=1))
    print(f"first choice: mean {statistics.mean(shares):.1%} of the best, worst {min(shares):.1%}")


if __name__ == "__main__":
    main()

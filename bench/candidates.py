#!/usr/bin/env python3
"""Times every candidate for each workload, and says how near the planner's first choice comes to the best."""

from __future__ import annotations

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

import tilewright as tw
from scoreboard import input_sets, ours
from timing import median_us
from workload import Workload, read_suite


def time_candidates(work: Workload, device: str, options: argparse.Namespace) -> list[dict[str, Any]]:
    """The candidates for the last kernel, in the planner's order, each with its estimate and its time."""
    sets = input_sets(work, device)
    program = tw.compile(work.program, {name: sets[0][name] for name in work.constants})
    listed = program.explain_json(*(sets[0][name] for name in program.inputs))["kernels"][-1]["candidates"]
    near = [
        candidate for candidate in listed if candidate["seconds"] <= options.within * listed[0]["seconds"]
    ]
    calls = {candidate["name"]: [ours(work, candidate["name"])(v) for v in sets] for candidate in near}
    times = median_us(dict(calls), device, options.rounds)
    return [candidate | {"us": times[candidate["name"]]} for candidate in near]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", type=Path, help="workload files; gpu-* run on CUDA")
    parser.add_argument("--within", type=float, default=2, help="skip those estimated this many times slower")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="write all times here")
    options = parser.parse_args()
    rows, shares = {}, []
    for path in options.suites:
        for work in read_suite(path):
            timed = rows[work.label] = time_candidates(
                work, "cuda" if path.name.startswith("gpu") else "cpu", options
            )
            best = min(timed, key=lambda candidate: candidate["us"])
            shares.append(best["us"] / timed[0]["us"])
            print(
                f"  {work.label:40}{timed[0]['us']:9.1f} us  {shares[-1]:4.0%} of {best['name']}", flush=True
            )
    print(f"first choice: mean {statistics.mean(shares):.1%} of the best, worst {min(shares):.1%}")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Fits the constants of cuda.wgmma's cost model to the times that candidates.py has saved. Needs no GPU."""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
HEADER = ROOT / "src" / "backends" / "cuda" / "hopper_constants.h"
COMMAND = os.environ.get("TILEWRIGHT_COMMAND", ROOT / "build" / "tilewright")
CONSTANT = re.compile(r"(?<=X\()(\w+), ([\d.e+-]+)(?=\))")

RANKING = 0.8  # the share of a workload's common error that is forgiven, since it changes no choice
OUTLIER = 0.05  # larger errors count by their size, and not its square
Vector = NDArray[np.float64]


class Timed:
    """One workload's candidates of cuda.wgmma, with their measured times."""

    def __init__(self, row: dict[str, Any], target: str) -> None:
        self.arguments = [*shlex.split(row["line"]), "--solver=wgmma", f"--target={target}"]
        offered = self.estimates({})
        self.names = [name for name in row["us"] if name in offered]
        self.us = np.array([row["us"][name] for name in self.names])

    def estimates(self, constants: dict[str, float]) -> dict[str, float]:
        setting = ",".join(f"{name}={value}" for name, value in constants.items())
        environment = os.environ | {"TILEWRIGHT_HOPPER_CONSTANTS": setting}
        done = subprocess.run(
            [COMMAND, "explain", "--json", *self.arguments], capture_output=True, env=environment
        )
        listed = json.loads(done.stdout)["kernels"][-1]["candidates"] if done.returncode == 0 else []
        return {candidate["name"]: 1e6 * candidate["seconds"] for candidate in listed}

    def estimated_us(self, constants: dict[str, float]) -> Vector:
        estimates = self.estimates(constants)
        return np.array([estimates[name] for name in self.names])

    def errors(self, constants: dict[str, float]) -> Vector:
        """Candidates that are far from the best matter less."""
        errors, weights = np.log(self.estimated_us(constants) / self.us), self.us.min() / self.us
        return np.asarray(weights * (errors - RANKING * np.average(errors, weights=weights**2)))

    def share_of_best(self, constants: dict[str, float]) -> float:
        return float(self.us.min() / self.us[self.estimated_us(constants).argmin()])


def improve(workloads: list[Timed], constants: dict[str, float]) -> dict[str, float]:
    """One damped step of Gauss and Newton, on the constants' logarithms."""

    def errors(trial: dict[str, float]) -> Vector:
        return np.concatenate([workload.errors(trial) for workload in workloads])

    trials = [constants, *(constants | {name: value * np.exp(0.05)} for name, value in constants.items())]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        now, *nudged = pool.map(errors, trials)
    slopes, weights = (np.array(nudged) - now) / 0.05, 1 / np.hypot(1, now / OUTLIER)
    step = np.linalg.solve(
        slopes * weights @ slopes.T + 0.01 * np.eye(len(constants)), -slopes * weights @ now
    )
    return {
        name: float(f"{value * factor:.3g}")
        for (name, value), factor in zip(constants.items(), np.exp(step.clip(-0.5, 0.5)), strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", nargs="+", type=Path, help="from candidates.py --json")
    parser.add_argument("--target", default="sm_90", help="the card that was timed: sm_90 (an H100), or h200")
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--write", action="store_true", help=f"put the result in {HEADER.name}")
    options = parser.parse_args()
    timed = (Timed(row, options.target) for path in options.times for row in json.loads(path.read_text()))
    workloads = [workload for workload in timed if workload.names]
    constants = {name: float(value) for name, value in CONSTANT.findall(HEADER.read_text())}
    for step in range(options.steps + 1):
        constants = improve(workloads, constants) if step else constants
        shares = [workload.share_of_best(constants) for workload in workloads]
        print(
            f"step {step}: the first choice has {np.mean(shares):.1%} of the best, at worst {min(shares):.1%}"
        )
    print(",".join(f"{name}={value:g}" for name, value in constants.items()))
    if options.write:
        HEADER.write_text(
            CONSTANT.sub(lambda found: f"{found[1]}, {constants[found[1]]:g}", HEADER.read_text())
        )


if __name__ == "__main__":
    main()

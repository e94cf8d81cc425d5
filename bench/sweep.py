#!/usr/bin/env python3
"""Times one bf16 layer on a GPU as its rows grow, beside the best of cuBLASLt's top choices for each."""

from __future__ import annotations

import argparse
import functools
import itertools
import json
from pathlib import Path

import torch

import cublaslt
import tilewright as tw
from timing import median_us

Times = dict[int, dict[str, float]]  # by rows, then by contender


def row_counts(most: int) -> list[int]:
    """Both sides of each power of two, and of the points halfway between them."""
    edges = [rows * 2**power for power in range(3, most.bit_length()) for rows in (2, 3)]
    return sorted({1, 8} | {rows + past for rows in edges for past in (0, 1) if rows + past <= most})


def time_rows(x: torch.Tensor, weights: list[torch.Tensor], layers: list[tw.Program]) -> dict[str, float]:
    choices = cublaslt.choices(x, weights[0].T, None, cublaslt.PLAIN, False)
    rivals = {
        str(i): [functools.partial(run, x, w.T, None, None) for w in weights] for i, run in enumerate(choices)
    }
    heats = median_us(rivals, "cuda", rounds=2)
    best = rivals[min(heats, key=heats.__getitem__)]
    return median_us({"ours": [functools.partial(layer, x) for layer in layers], "cuBLASLt": best}, "cuda", 7)


def worst_inversion(times: Times) -> tuple[float, int, int]:
    """How much longer some number of rows takes than a larger one, and the two."""
    return max((times[a]["ours"] / times[b]["ours"], a, b) for a, b in itertools.combinations(times, 2))


def plot(times: Times, title: str, path: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for name in ("ours", "cuBLASLt"):
        axes.loglog(list(times), [row[name] for row in times.values()], ".-", label=name)
    axes.set(xlabel="rows", ylabel="microseconds", title=title)
    axes.legend()
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=8192)
    parser.add_argument("--columns", type=int, default=4096)
    parser.add_argument("--depth", type=int, default=4096)
    parser.add_argument("--plot", type=Path, help="an SVG file; needs matplotlib")
    parser.add_argument("--json", type=Path, help="write all times here")
    options = parser.parse_args()
    x = torch.randn(options.rows, options.depth, device="cuda", dtype=torch.bfloat16)
    weights = [x.new_empty(options.columns, options.depth).normal_(std=options.depth**-0.5) for _ in range(4)]
    with tw.fresh():
        layers = [tw.compile("x @ w.T", {"w": w}, solver="own") for w in weights]
        compiles = tw.stats()["compiles"]
        for rows in range(1, options.rows + 1):
            layers[0](x[:rows])
        print(
            f"every number of rows up to {options.rows} compiles {tw.stats()['compiles'] - compiles} kernels"
        )
        times = {rows: time_rows(x[:rows], weights, layers) for rows in row_counts(options.rows)}
    for rows, row in times.items():
        print(f"{rows:6} {row['ours']:8.1f} us {row['cuBLASLt'] / row['ours']:5.2f}x")
    print("at worst, {1} rows take {0:.2f} times as long as {2}".format(*worst_inversion(times)))
    if options.json:
        options.json.write_text(json.dumps(times))
    if options.plot:
        plot(
            times,
            f"bf16 rows x {options.columns} x {options.depth}, {torch.cuda.get_device_name()}",
            options.plot,
        )


if __name__ == "__main__":
    main()

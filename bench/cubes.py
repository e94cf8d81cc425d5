#!/usr/bin/env python3
"""Our TFLOP/s on a GPU for each type of `a @ b.T` at four sizes, and what invariance costs."""

from __future__ import annotations

import functools
from typing import Any

import tilewright as tw
from scoreboard import input_sets
from timing import median_us
from workload import Workload

SIZES = [512, 1024, 2048, 4096]
TYPES = ["f64", "f32", "tf32", "f16", "bf16", "f8e4m3", "i8", "int4"]
LAYERS = [
    ("f16", 4096, 4096),
    ("f16", 16, 4096),
    ("f32", 512, 512),
    ("f32", 4096, 4096),
    ("f8e4m3", 4096, 4096),
]


def product(kind: str, rows: int, size: int) -> Workload:
    if kind == "int4":
        return Workload(
            kind,
            "unpack_i4(a) @ unpack_i4(b).T",
            {"a": f"u8:{rows}x{size // 2}", "b": f"u8:{size}x{size // 2}"},
            None,
        )
    stored = "f32" if kind == "tf32" else kind
    return Workload(
        kind,
        "a @ b.T",
        {"a": f"{stored}:{rows}x{size}", "b": f"{stored}:{size}x{size}"},
        "tf32" if kind == "tf32" else None,
    )


def race(work: Workload, ways: dict[str, dict[str, Any]]) -> dict[str, float]:
    sets = input_sets(work, "cuda")
    programs = {
        name: tw.compile(work.program, math=work.math or "exact", solver="own", **options)
        for name, options in ways.items()
    }
    return median_us(
        {name: [functools.partial(program, **v) for v in sets] for name, program in programs.items()},
        "cuda",
        7,
    )


def main() -> None:
    print(f"{'TFLOP/s':8}", *(f"{size:6}" for size in SIZES))
    for kind in TYPES:
        times = [race(product(kind, size, size), {"ours": {}})["ours"] for size in SIZES]
        print(
            f"{kind:8}",
            *(f"{2e-6 * size**3 / us:6.0f}" for size, us in zip(SIZES, times, strict=True)),
            flush=True,
        )
    for kind, rows, size in LAYERS:
        us = race(product(kind, rows, size), {"usual": {}, "invariant": {"invariant": True}})
        print(f"{kind} {rows}x{size}x{size}: {us['usual']:.1f} us, and {us['invariant']:.1f} if invariant")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Prints GPU workloads: random products to fit the cost model on, or a sample of a CSV file's shapes."""

from __future__ import annotations

import argparse
import csv
import random
from collections.abc import Iterator
from pathlib import Path

MOST_FLOPS, MOST_ELEMENTS = 2e11, 2e8

# For each kind of product, its program and inputs. The first is the commonest, so it is drawn most.
KINDS = 5 * ["'x @ w.T' x=bf16:{m}x{k} w=bf16:{n}x{k}:const"] + [
    "'x @ w' x=f16:{m}x{k} w=f16:{k}x{n}",
    "'x @ w.mT' x=f16:12x{m}x{k} w=f16:12x{n}x{k}",
    "'gelu(x @ w.T + b)' x=bf16:{m}x{k} w=bf16:{n}x{k}:const b=bf16:{n}:const",
    "'x @ w.T + b + r' x=f16:{m}x{k} w=f16:{n}x{k}:const b=f16:{n}:const r=f16:{m}x{n}",
    "'x @ w.T' x=i8:{m}x{k} w=i8:{n}x{k}",
    "'x @ w.T' x=f8e4m3:{m}x{k} w=f8e4m3:{n}x{k}",
    "'x @ w.T' x=f32:{m}x{k} w=f32:{n}x{k} --math=tf32",
    *2 * ["'x @ dequant(unpack_i4(q), s).T' x=bf16:{m}x{k} q=u8:{n}x{half}:const s=bf16:{n}x{groups}:const"],
]


def is_affordable(batch: int, m: int, n: int, k: int) -> bool:
    return 2 * batch * m * n * k <= MOST_FLOPS and batch * (m * k + n * k + m * n) <= MOST_ELEMENTS


def random_lines() -> Iterator[str]:
    def size(least: int, most: int, granule: int) -> int:
        return max(1, round(least * (most / least) ** random.random() / granule)) * granule

    while True:
        kind = random.choice(KINDS)
        m, n = size(1, 16384, 1) if random.random() < 0.4 else size(64, 16384, 32), size(64, 16384, 64)
        k = size(128, 32768, 128 if "q=" in kind else random.choice([16, 64, 64, 64]))
        if is_affordable(12 if "mT" in kind else 1, m, n, k):
            yield (
                kind.format(m=m, n=n, k=k, half=k // 2, groups=k // 128)
                + f"  # {KINDS.index(kind)}: {m}x{n}x{k}"
            )


def listed_convolutions(rows: list[dict[str, str]]) -> Iterator[str]:
    """The input is n, c, h and w, and the filter k, r and s."""
    for row in rows:
        groups = int(row.get("groups", 1))
        geometry = "stride=({stride_h}, {stride_w}), padding=({pad_h}, {pad_w}), groups={groups}"
        yield (
            f"'relu(conv2d(x, w, {geometry}) + b[:, None, None])' "
            "x=f16:{n}x{c}x{h}x{w}:nhwc w=f16:{k}x{channels}x{r}x{s}:const:nhwc b=f16:{k}:const"
            "  # n{n} {h}x{w} {c}>{k} {r}x{s}/{stride_h} g{groups}"
        ).format_map(row | {"groups": groups, "channels": int(row["c"]) // groups})


def listed_products(rows: list[dict[str, str]]) -> Iterator[str]:
    """The columns are m, n and k, then either batch or, for column-major matrices, a_t and b_t."""
    for row in rows:
        batch, m, n, k = (int(row.get(name, 1)) for name in ("batch", "m", "n", "k"))
        if "a_t" in row:
            m, n = n, m
        a, a_shape = ("a.mT", f"{k}x{m}") if row.get("b_t") == "1" else ("a", f"{m}x{k}")
        b, b_shape = ("b.mT", f"{n}x{k}") if row.get("a_t") == "1" else ("b", f"{k}x{n}")
        lead = f"{batch}x" if batch > 1 else ""
        if is_affordable(batch, m, n, k):
            yield f"'{a} @ {b}' a=f16:{lead}{a_shape} b=f16:{lead}{b_shape}  # {a} @ {b} {lead}{m}x{n}x{k}"


def listed_lines(path: Path) -> Iterator[str]:
    rows = list({tuple(row.values()): row for row in csv.DictReader(path.read_text().splitlines())}.values())
    return (listed_convolutions if "pad_h" in rows[0] else listed_products)(random.sample(rows, len(rows)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("csv", nargs="?", type=Path, help="shapes as DeepBench or oneDNN list them")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random.seed(options.seed)
    for _, line in zip(
        range(options.count), listed_lines(options.csv) if options.csv else random_lines(), strict=False
    ):
        print(line)


if __name__ == "__main__":
    main()

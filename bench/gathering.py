"""Lookups beside NumPy's take, and grouped products beside a call of our own `@` for each group."""

import argparse
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

import tilewright as tw
from reductions import best_seconds

GROUPS, DEPTH, COLUMNS = 8, 1024, 3584  # Mixtral's experts, at a quarter of each size


def race_lookups(random: np.random.Generator, options: argparse.Namespace) -> None:
    values = random.random(1 << 25, np.float32)
    for width in (64, 1024):
        table = values.reshape(-1, width)
        indices = random.integers(len(table), size=len(table) // 2)
        program = tw.compile("table[indices]", threads=options.threads)
        y = program(table, indices)
        take = partial(np.take, table, indices, 0, y, "clip")  # the other modes copy the result
        ours, theirs = best_seconds([partial(program, table, indices, out=y), take], options)
        print(f"lookup of {width} f32: {2 * y.nbytes / ours / 1e9:.1f} GB/s, {theirs / ours:.2f} of take")


def race_lookups_on_gpu(options: argparse.Namespace) -> None:
    import torch

    from bandwidth import race

    def make_inputs(entries: int, width: int, count: int) -> dict[str, Any]:
        table = torch.rand(entries, width, dtype=torch.bfloat16, device="cuda")
        return {"table": table, "indices": torch.randperm(entries, device="cuda")[:count]}

    def embed(table: Any, indices: Any) -> Any:
        return torch.nn.functional.embedding(indices, table)

    for sizes in [(1 << 21, 64, 1 << 20), (1 << 17, 768, 1 << 16), (32000, 4096, 16384), (32000, 4096, 8)]:
        race("table[indices]", partial(make_inputs, *sizes), embed, options)


def run_each(programs: list[Any], x: Any, y: Any, ends: list[int]) -> None:
    for program, (start, end) in zip(programs, pairwise([0, *ends]), strict=True):
        program(x[start:end], out=y[start:end])


def race_groups(random: np.random.Generator, options: argparse.Namespace) -> None:
    w = random.random((GROUPS, COLUMNS, DEPTH), np.float32)
    grouped = tw.compile("grouped_matmul(x, w.mT, offsets)", {"w": w}, solver="own", threads=options.threads)
    plain = [tw.compile("x @ w.T", {"w": one}, solver="own", threads=options.threads) for one in w]
    for rows in (32, 1024):
        x = random.random((rows, DEPTH), np.float32)
        offsets = np.cumsum(random.multinomial(rows, [1 / GROUPS] * GROUPS))
        y = grouped(x, offsets)
        each = partial(run_each, plain, x, y, offsets.tolist())
        ours, looped = best_seconds([partial(grouped, x, offsets, out=y), each], options)
        rate = 2 * rows * DEPTH * COLUMNS / ours / 1e9
        print(f"grouped, {rows} rows: {rate:.1f} GFLOP/s, {looped / ours:.2f} of a loop's speed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args(namespace=argparse.Namespace(candidates=False))
    if options.device == "cuda":
        race_lookups_on_gpu(options)
        return
    for race in (race_lookups, race_groups):
        race(np.random.default_rng(0), options)


if __name__ == "__main__":
    main()

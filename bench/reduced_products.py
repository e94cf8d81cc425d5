"""Products whose rows are reduced, on a GPU: one kernel beside two, and beside Inductor."""

import argparse
from collections.abc import Callable
from functools import partial

import torch

import tilewright as tw
from timing import Calls, median_us

PEERS: dict[str, Callable[..., torch.Tensor]] = {
    "amax(x @ w.T, 1)": lambda x, w: (x @ w.T).amax(1),
    "softmax(x @ w.T)": lambda x, w: (x @ w.T).softmax(1),
    "layer_norm(x @ w.T)": lambda x, w: torch.nn.functional.layer_norm(x @ w.T, w.shape[:1]),
}
SHAPES = [(262144, 256, 64), (262144, 128, 64), (65536, 256, 512), (65536, 100, 2048), (512, 10, 512)]
SOLVERS = {"chosen": "own", "one kernel": "banded", "two kernels": "wgmma,reduce"}
SETS = 4


def race(text: str, m: int, n: int, k: int, rounds: int) -> None:
    sets = [
        [torch.randn(rows, k, dtype=torch.half, device="cuda") / 2 for rows in (m, n)] for _ in range(SETS)
    ]
    expected = PEERS[text](*(operand.double() for operand in sets[0]))
    programs = {name: tw.compile(text, solver=solver) for name, solver in SOLVERS.items()}
    for name, program in programs.items():
        error = (program(*sets[0]).double() - expected).norm() / expected.norm()
        if not error < 4 * torch.finfo(torch.half).eps:
            raise SystemExit(f"{text} in {name} is wrong: its relative error is {error:.1e}")
    contenders = programs | {"Inductor": torch.compile(PEERS[text])}
    calls: dict[str, Calls] = {
        name: [partial(f, *inputs) for inputs in sets] for name, f in contenders.items()
    }
    times = "  ".join(f"{name} {us:6.1f}" for name, us in median_us(calls, "cuda", rounds).items())
    print(f"{text:20} {m:6}x{n}x{k:<4} us: {times}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    for text in PEERS:
        for shape in SHAPES:
            race(text, *shape, options.rounds)


if __name__ == "__main__":
    main()

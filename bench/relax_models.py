#!/usr/bin/env python3
"""Whole models in TVM on the CPU, with a symbolic batch: untuned, and with our pass. Needs transformers.

Both are exported, loaded again and checked against PyTorch.
"""

import argparse
import functools
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

import networks
import tilewright.tvm
from timing import median_us

MODELS = {"bert": networks.bert, "resnet": networks.resnet, "wide_and_deep": networks.wide_and_deep}
BATCHES = {"bert": (1, 2, 3), "resnet": (1, 2, 3), "wide_and_deep": (16, 256, 1000)}


class FirstResult(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: torch.Tensor) -> Any:
        y = self.network(*inputs)
        return y if torch.is_tensor(y) else y[0]


def imported(network: torch.nn.Module, inputs: list[torch.Tensor]) -> Any:
    batch = {0: torch.export.Dim("batch", max=4096)}
    program = torch.export.export(network, tuple(inputs), dynamic_shapes=((batch,) * len(inputs),))
    return from_exported_program(program, unwrap_unit_return_tuple=True)


def reloaded(module: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.so"))
        tvm.compile(
            module, tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
        ).export_library(path)
        return relax.VirtualMachine(tvm.runtime.load_module(path), tvm.cpu())["main"]


def timed(work: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def milliseconds(run: Any, inputs: list[torch.Tensor], wanted: torch.Tensor) -> float:
    """The least of the runs that fit in two seconds, the first one too: an untuned model takes longer."""
    call = functools.partial(run, *(tvm.runtime.tensor(x.numpy()) for x in inputs))
    got, first = timed(call)
    if (error := (torch.from_numpy(got.numpy()) - wanted).norm() / wanted.norm()) > 1e-4:
        raise ArithmeticError(f"the result differs from PyTorch's by {error:.1e}")
    return 1e3 * min([first, *(timed(call)[1] for _ in range(min(100, int(2 / first))))])


@torch.no_grad()
def race(name: str) -> None:
    def sample(batch: int) -> list[torch.Tensor]:
        return [x[:batch].contiguous() for x in examples]

    network, examples = MODELS[name](max(BATCHES[name]))
    network = FirstResult(network).eval()
    module, offload = imported(network, sample(2)), tilewright.tvm.Offload()
    offloaded, pass_s = timed(lambda: offload(module))
    (ours, ours_s), (theirs, theirs_s) = timed(lambda: reloaded(offloaded)), timed(lambda: reloaded(module))
    taken = sum(decision.is_taken for decision in offload.decisions)
    print(f"{name}: {taken} of {len(offload.decisions)} products taken in {pass_s:.1f} s;", end=" ")
    print(f"compiling and exporting take {ours_s:.1f} s, and {theirs_s:.1f} s without the pass", flush=True)
    for batch in BATCHES[name]:
        wanted = network(*sample(batch))
        text = f"  batch {batch:4}: {milliseconds(ours, sample(batch), wanted):8.1f} ms with the pass"
        if batch == BATCHES[name][0]:  # at the others it would take minutes
            text += f", {milliseconds(theirs, sample(batch), wanted):.1f} ms untuned"
        print(text, flush=True)


@torch.no_grad()
def race_layer() -> None:
    linear, x = torch.nn.Linear(768, 3072), torch.randn(128, 768)
    module = imported(FirstResult(torch.nn.Sequential(linear, torch.nn.GELU())), [x])
    direct = tilewright.compile("gelu(x @ w.T + b)", constants={"w": linear.weight, "b": linear.bias})
    calls = {
        "offloaded": functools.partial(
            reloaded(tilewright.tvm.Offload()(module)), tvm.runtime.tensor(x.numpy())
        ),
        "direct": functools.partial(direct, x.numpy()),
    }
    times = median_us({name: [call] for name, call in calls.items()}, "cpu", rounds=31)
    print("a gelu layer of 128x3072x768:", ", ".join(f"{us:.0f} us {name}" for name, us in times.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[*MODELS, "layer"])
    only = parser.parse_args().only
    for name in [only] if only else [*MODELS, "layer"]:
        if name == "layer":
            race_layer()
        else:
            race(name)


if __name__ == "__main__":
    main()

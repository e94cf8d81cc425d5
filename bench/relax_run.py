#!/usr/bin/env python3
"""Checks and times what relax_export.py wrote, at fixed and at changing batch sizes.

It needs PyTorch and apache-tvm-ffi, and neither TVM's package nor ours. It makes the weights itself, and
checks each size against PyTorch in f32. On a GPU, TensorRT runs too if torch_tensorrt is installed.
"""

import argparse
import copy
import ctypes
import dataclasses
import functools
import importlib.util
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import tvm_ffi

from relax_models import Manifest, converted, make

TOLERANCES = {"f32": 1e-4, "f16": 5e-3}  # of the error's norm, against the result's
CHANGING_SIZES = 4
PATIENCE_SECONDS = 10  # after a call this long, no larger batch is tried
POOLED_ALLOCATOR = 2

Contender = Callable[[list[torch.Tensor]], Callable[[], Any]]  # gives a call on those inputs


def load_runtime(folder: Path, device: str) -> None:
    ctypes.CDLL(str(folder / "libtvm_runtime.so"), ctypes.RTLD_GLOBAL)
    if device == "cuda":
        ctypes.CDLL(str(folder / "libtvm_runtime_cuda.so"))  # PyTorch has loaded the libcudart that it needs


def from_library(path: Path, weights: list[Any], device: str) -> Contender:
    """As it loads CUDA source, TVM's runtime asks for the compiled form."""
    cubin = path.with_suffix(".cubin")
    tvm_ffi.register_global_func("tvm_callback_cuda_compile", lambda _: cubin.read_bytes(), override=True)
    machine = tvm_ffi.load_module(str(path))["vm_load_executable"]()
    kinds = [tvm_ffi.device(name, 0).dlpack_device_type() for name in dict.fromkeys([device, "cpu"])]
    machine["vm_initialization"](*(word for kind in kinds for word in (kind, 0, POOLED_ALLOCATOR)))
    return lambda inputs: functools.partial(machine["main"], *map(tvm_ffi.from_dlpack, inputs), *weights)


def from_tensorrt(network: torch.nn.Module) -> Contender:
    """It builds an engine for each batch size, on the first call with it."""
    importlib.import_module("torch_tensorrt")
    options: dict[str, Any] = {"pass_through_build_failures": True}
    compiled = torch.compile(network, backend="torch_tensorrt", dynamic=False, options=options)
    return lambda inputs: functools.partial(compiled, *inputs)


@dataclasses.dataclass
class Trial:
    contender: Contender
    inputs: list[torch.Tensor]
    wanted: torch.Tensor
    seconds: float
    error: float = 0.0  # the worst so far

    def time(self, batches: list[int]) -> tuple[float, float]:
        """Calls each size in turn. Gives a call's mean time in the first round, and in the best."""
        calls = [self.contender([x[:batch] for x in self.inputs]) for batch in batches]
        results, first = self._round(calls)
        for batch, result in zip(batches, results, strict=True):
            got, wanted = torch.utils.dlpack.from_dlpack(result).float(), self.wanted[:batch]
            if got.shape != wanted.shape:
                raise ValueError(f"the result's shape is {got.shape}, and PyTorch's is {wanted.shape}")
            error = (got - wanted).norm() / wanted.norm()
            self.error = max(self.error, float(error.nan_to_num(torch.inf)))
        rounds, deadline = [first], time.perf_counter() + self.seconds
        while time.perf_counter() < deadline and (self.wanted.is_cuda or first < PATIENCE_SECONDS):
            rounds.append(self._round(calls)[1])  # on a GPU, a long first round was spent compiling
        return first / len(batches), min(rounds) / len(batches)

    def _round(self, calls: list[Callable[[], Any]]) -> tuple[list[Any], float]:
        """Wall time, with the host's share."""
        device = torch.get_device_module(self.wanted.device)
        device.synchronize()
        start = time.perf_counter()
        results = [call() for call in calls]
        device.synchronize()
        return results, time.perf_counter() - start


def report(name: str, trial: Trial, batches: list[int]) -> None:
    first, best = trial.time(batches[:1])
    print(
        f"{name}: batch {batches[0]}: {1e3 * best:.2f} ms; the first call took {1e3 * first:.0f} ms",
        flush=True,
    )
    if best > PATIENCE_SECONDS:
        return
    changing = random.Random(0).sample(range(1, batches[-1] + 1), min(CHANGING_SIZES, batches[-1]))
    first, best = trial.time(changing)
    print(
        f"{name}: batches {changing} in turn: {1e3 * best:.2f} ms a call, and {1e3 * first:.2f} ms at first"
    )
    for batch in batches[1:]:
        print(f"{name}: batch {batch}: {1e3 * trial.time([batch])[1]:.2f} ms", flush=True)


def race(folder: Path, manifest: Manifest, names: list[str], seconds: float) -> bool:
    network, inputs = make(manifest.model, manifest.batches[-1], manifest.dtype)
    network, inputs = network.to(manifest.device), [x.to(manifest.device) for x in inputs]
    wanted = copy.deepcopy(network).float()(*converted(inputs, torch.float32))
    weights = [tvm_ffi.from_dlpack(network.get_parameter(name).contiguous()) for name in manifest.weights]
    load_runtime(folder, manifest.device)
    all_match = True
    for name in names:
        if name == "tensorrt":
            contender = from_tensorrt(network)
        else:
            contender = from_library(folder / f"{name}.so", weights, manifest.device)
        report(name, trial := Trial(contender, inputs, wanted, seconds), manifest.batches)
        matches = trial.error <= TOLERANCES[manifest.dtype]
        print(
            f"{name}: {'matches' if matches else 'DIFFERS from'} PyTorch, within {trial.error:.1e}",
            flush=True,
        )
        all_match &= matches
    return all_match


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", help="some of the folder's libraries, or tensorrt")
    parser.add_argument("--seconds", type=float, default=2.0, help="how long to repeat each timing")
    given = parser.parse_args()
    folder = given.folder.resolve()
    if not (folder / "manifest.json").exists():
        parser.error(f"{given.folder} has no manifest.json: relax_export.py writes one")
    manifest = Manifest.load(folder)
    has_tensorrt = manifest.device == "cuda" and importlib.util.find_spec("torch_tensorrt") is not None
    names = manifest.libraries + ["tensorrt"] * has_tensorrt
    if unknown := set(given.only or []) - set(names):
        parser.error(f"cannot run {', '.join(sorted(unknown))}: the choices here are {', '.join(names)}")
    if manifest.device == "cpu":
        return 0 if race(folder, manifest, given.only or names, given.seconds) else 1
    if not torch.cuda.is_available():
        parser.error(f"{given.folder} is for CUDA, and PyTorch finds no GPU")
    if not has_tensorrt:
        print("tensorrt: not run, since torch_tensorrt is not installed")
    torch.backends.cudnn.allow_tf32 = False
    # The default stream would hide a kernel that ignored TVM's.
    with tvm_ffi.use_torch_stream(torch.cuda.stream(torch.cuda.Stream())):
        return 0 if race(folder, manifest, given.only or names, given.seconds) else 1


if __name__ == "__main__":
    raise SystemExit(main())

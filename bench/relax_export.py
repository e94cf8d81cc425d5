#!/usr/bin/env python3
"""Compiles a model with TVM, for a symbolic batch, into a folder that relax_run.py runs on any machine.

It needs no GPU. The weights are parameters, and stay out of the folder. BERT and ResNet need transformers.
In f16, TVM's own CUDA code needs apache-tvm-ffi before 0.1.15.
"""

import argparse
import shutil
import time
from pathlib import Path
from typing import Any

import torch
import tvm
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program

from relax_models import MODELS, TYPES, Manifest, make
from tilewright.tvm import Offload

LIBRARIES = ("fused", "vendor", "untuned")
VENDORS = {"cpu": "cpu.blas", "cuda": "cuda.cublas,cuda.cudnn"}  # TVM's wheel has none of its own


def usual_batches(model: str, device: str) -> list[int]:
    if model == "wide_and_deep":
        return [16, 128, 512]
    return [1, 8, 32] if device == "cuda" else [1, 2, 4]


def rounded_product(node: Any, importer: Any) -> Any:
    """TVM's importer makes every product f32, and then refuses to add a 16-bit tensor to it."""
    dtype, emit = str(node.meta["val"].dtype).removeprefix("torch."), importer.block_builder.emit
    if node.target is not torch.ops.aten.addmm.default:
        return emit(importer.create_convert_map()[node.target.__name__](node).astype(dtype))
    bias, left, right = importer.retrieve_args(node)
    return emit(relax.op.matmul(left, right, "float32").astype(dtype) + bias)


def imported(model: str, dtype: str, most_batch: int) -> tuple[Any, list[str]]:
    """Also names the weights. TVM sets memory aside for the largest batch."""
    network, inputs = make(model, 2, dtype)
    batch = {0: torch.export.Dim("batch", max=max(most_batch, 2))}
    program = torch.export.export(network, tuple(inputs), dynamic_shapes=((batch,) * len(inputs),))
    products = ["addmm.default", "mm.default", "bmm.default", "convolution.default"] if dtype != "f32" else []
    module = from_exported_program(
        program,
        keep_params_as_input=True,
        unwrap_unit_return_tuple=True,
        custom_convert_map=dict.fromkeys(products, rounded_product),
    )
    return relax.frontend.detach_params(module)[0], list(program.graph_signature.parameters)


def target_of(device: str, architecture: str | None) -> Any:
    if device == "cuda":
        return tvm.target.Target({"kind": "cuda", "arch": architecture or "sm_90"}, host="llvm")
    return tvm.target.Target(
        {"kind": "llvm", "mcpu": architecture or tvm.target.codegen.llvm_get_system_cpu()}
    )


def export(module: Any, offload: Offload | None, target: Any, path: Path) -> None:
    start = time.perf_counter()
    if offload:
        with target:
            module = offload(module)
        taken, seconds = sum(decision.is_taken for decision in offload.decisions), time.perf_counter() - start
        print(f"{path.stem}: {taken} of {len(offload.decisions)} products taken in {seconds:.1f} s")
        path.with_suffix(".txt").write_text(offload.report() + "\n")
    executable = tvm.compile(module, target)
    executable.export_library(path)
    if target.kind.name == "cuda":
        path.with_suffix(".cubin").write_bytes(cubin_of(executable, target))
    print(f"{path.stem}: exported after {time.perf_counter() - start:.1f} s", flush=True)


def cubin_of(executable: Any, target: Any) -> bytes:
    """With no driver here, TVM exports its kernels as source, and would need its compiler to load them."""
    (kernels,) = executable.mod._collect_from_import_tree(lambda module: module.kind == "cuda")
    return bytes(tvm.support.nvcc.compile_cuda(kernels.inspect_source("cuda"), "cubin", target.attrs["arch"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", choices=VENDORS, default="cpu")
    parser.add_argument("--architecture", help="such as sm_80 or znver4; the default is sm_90, or this CPU")
    parser.add_argument("--dtype", choices=TYPES, default="f32")
    parser.add_argument(
        "--batches", type=int, nargs="+", help="the sizes to time; any up to the largest runs"
    )
    parser.add_argument("--only", choices=LIBRARIES, nargs="+", default=LIBRARIES)
    given = parser.parse_args()
    batches = sorted(given.batches or usual_batches(given.model, given.device))
    if batches[0] < 1:
        parser.error("a batch must be positive")

    given.folder.mkdir(parents=True, exist_ok=True)
    runtime = Path(tvm.libinfo.find_libtvm_runtime())
    shutil.copy(runtime, given.folder)
    if given.device == "cuda":
        shutil.copy(runtime.with_name("libtvm_runtime_cuda.so"), given.folder)
    module, weights = imported(given.model, given.dtype, batches[-1])
    passes = {
        "fused": Offload(sizes=batches, constant_weights=True),
        "vendor": Offload(sizes=batches, constant_weights=True, fuse=False, solver=VENDORS[given.device]),
        "untuned": None,
    }
    for name in given.only:
        export(module, passes[name], target_of(given.device, given.architecture), given.folder / f"{name}.so")
    Manifest(given.model, given.device, given.dtype, batches, weights, list(given.only)).save(given.folder)


if __name__ == "__main__":
    main()

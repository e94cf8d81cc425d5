"""Compiles _triton_kernel.py for a target, which needs no GPU, and launches it.

Sizes and strides are arguments. A kernel knows only which strides are 0 or 1, and what divides the rest.
"""

import contextlib
import hashlib
import linecache
import logging
import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.language.extra import libdevice

from .._scopes import fresh_starts
from . import _triton_kernel
from ._contract import Kernel, Objection, Problem, Target, Tensor
from ._triton_source import epilogue_source, epilogue_tensors
from ._view import View

TYPES = {
    "f64": "fp64", "f32": "fp32", "f16": "fp16", "bf16": "bf16",
    "i8": "i8", "u8": "u8", "i32": "i32", "i64": "i64", "bool": "u8",
}  # fmt: skip
WARP_THREADS = 32


class Parameter(NamedTuple):
    """What the compiler is told about one argument."""

    type: str
    divisor: int = 1
    constant: Any = None


_kernels: dict[object, Any] = {}
_loaded: dict[object, Any] = {}  # never unloaded, since a CUDA graph may have captured one
_compiler_lock = threading.Lock()


def report(problem: Problem, knobs: Mapping[str, int], target: Target) -> str:
    shared_bytes = _compile(problem, knobs, target).metadata.shared
    return f"Triton {triton.__version__}: {shared_bytes} bytes of shared memory"


def bind(problem: Problem, knobs: Mapping[str, int], target: Target) -> Kernel:
    *batch, rows, columns = problem.shape
    tiles = math.prod(batch) * triton.cdiv(rows, knobs["tile_m"]) * triton.cdiv(columns, knobs["tile_n"])
    launch = _load(_compile(problem, knobs, target))[tiles, 1, 1]
    strides = [_strides(tensor) for tensor in problem.tensors]
    rest = (*_sizes(problem), *_constants(problem, knobs))

    def run(tensors: Sequence[Any], stream: int) -> None:
        given = [
            (t.address, *s) if isinstance(t, View) else (t,) for t, s in zip(tensors, strides, strict=True)
        ]
        launch(*_arrange(problem, given, None), *rest, stream=stream)

    return run


def _load(compiled: Any) -> Any:
    """Triton ties a kernel to the GPU that is current when it first runs, so each GPU has a copy."""
    key = compiled.hash, triton.runtime.driver.active.get_current_device()
    if key not in _loaded:
        _loaded.setdefault(key, type(compiled)(compiled.src, compiled.metadata_group, compiled.hash))
    return _loaded[key]


# The kernel's arguments


def _arrange(problem: Problem, tensors: Sequence[Any], absent: Any) -> tuple[Any, ...]:
    """a, b, second_b and tensors."""
    (a, b), *second = problem.products
    second_b = tensors[second[0][1]] if second else absent
    return tensors[a], tensors[b], second_b, tuple(tensors[i] for i in epilogue_tensors(problem))


def _strides(tensor: Tensor) -> tuple[int, ...]:
    return (0, 0, *tensor.strides)[-4:]


def _sizes(problem: Problem) -> tuple[int, ...]:
    """inner_batches, m, n and k."""
    return *(1, *problem.shape)[-3:], problem.depth


def _constants(problem: Problem, knobs: Mapping[str, int]) -> tuple[Any, ...]:
    """EPILOGUE, PRECISION and the tile's sizes."""
    precision = "ieee" if problem.math == "exact" else "tf32"
    return epilogue_source(problem), precision, knobs["tile_m"], knobs["tile_n"], knobs["tile_k"]


def _integer(type: str, value: int) -> Parameter:
    return Parameter(type, next(divisor for divisor in (16, 8, 1) if value % divisor == 0))


def _describe(tensor: Tensor) -> Any:
    if tensor.role == "number":
        return (Parameter(TYPES[tensor.type]),)
    strides = (
        Parameter("constexpr", constant=s) if s in (0, 1) else _integer("i64", s) for s in _strides(tensor)
    )
    return Parameter("*" + TYPES[tensor.type], 16 if tensor.alignment == 16 else 1), *strides


def _parameters(problem: Problem, knobs: Mapping[str, int]) -> tuple[Any, ...]:
    tensors = [_describe(tensor) for tensor in problem.tensors]
    _, rows, columns, depth = _sizes(problem)
    # Rows need a divisor only where they are adjacent in memory. Otherwise, every m shares one kernel.
    adjacent_rows = any(t.strides[-2] == 1 for i, t in enumerate(problem.tensors) if not _is_b(problem, i))
    return (
        *_arrange(problem, tensors, Parameter("constexpr")),
        Parameter("i32"),
        _integer("i32", rows) if adjacent_rows else Parameter("i32"),
        _integer("i32", columns),
        _integer("i32", depth),
        *(Parameter("constexpr", constant=constant) for constant in _constants(problem, knobs)),
    )


def _is_b(problem: Problem, tensor: int) -> bool:
    return any(tensor == b for _, b in problem.products)


# Compiling


def _compile(problem: Problem, knobs: Mapping[str, int], target: Target) -> Any:
    parameters = _parameters(problem, knobs)
    fresh_folder = next((start.folder for start in reversed(fresh_starts)), None)
    key = parameters, knobs["stages"], knobs["warps"], target.architecture, fresh_folder
    options = {
        "num_stages": knobs["stages"],
        "num_warps": knobs["warps"],
        "enable_fp_fusion": False,
        "enable_reflect_ftz": False,
    }
    with _compiler_lock:
        if key not in _kernels:
            gpu = GPUTarget("cuda", target.architecture, WARP_THREADS)
            with _caching_in(fresh_folder):
                _kernels[key] = triton.compile(Source(parameters, target.is_strict), gpu, options)
    if _kernels[key].metadata.shared > target.l1_bytes:
        raise Objection(f"needs {_kernels[key].metadata.shared} bytes of shared memory")
    return _kernels[key]


@contextlib.contextmanager
def _caching_in(folder: str | None) -> Iterator[None]:
    with triton.knobs.cache.scope():
        if folder:
            triton.knobs.cache.dir = folder
        yield


class Source(ASTSource):  # type: ignore[misc]
    """The kernel, specialised for its parameters."""

    def __init__(self, parameters: tuple[Any, ...], is_strict: bool) -> None:
        kernel, leaves = _triton_kernel.gemm, dict(_leaves(parameters, ()))
        constants = {path: leaf.constant for path, leaf in leaves.items() if leaf.type == "constexpr"}
        epilogue = (kernel.arg_names.index("EPILOGUE"),)
        constants[epilogue] = _define(constants[epilogue])
        hints = {
            path: [["tt.divisibility", leaf.divisor]] for path, leaf in leaves.items() if leaf.divisor > 1
        }
        super().__init__(
            kernel, dict(zip(kernel.arg_names, _types(parameters), strict=True)), constants, hints
        )
        self.is_strict = is_strict

    def make_ir(self, *arguments: Any, **options: Any) -> Any:
        """Triton calls this only for a kernel that is not in its disk cache."""
        if self.is_strict:
            raise LookupError("strict mode compiles nothing, and this kernel is not in Triton's cache")
        logging.getLogger("tilewright").warning(
            "compiling a cuda.triton kernel, which takes a few seconds; it is then cached"
        )
        return super().make_ir(*arguments, **options)


def _leaves(tree: Any, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Parameter]]:
    if isinstance(tree, Parameter):
        yield path, tree
    else:
        for index, branch in enumerate(tree):
            yield from _leaves(branch, (*path, index))


def _types(tree: Any) -> Any:
    return tree.type if isinstance(tree, Parameter) else tuple(map(_types, tree))


def _define(source: str) -> Any:
    """Triton reads a function's text through `inspect`, which also looks in `linecache`."""
    file = f"<epilogue {hashlib.sha256(source.encode()).hexdigest()[:16]}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    scope = vars(_triton_kernel) | {"libdevice": libdevice}
    exec(compile(source, file, "exec"), scope)
    return triton.jit(scope["epilogue"])

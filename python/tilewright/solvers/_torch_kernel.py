"""The `torch` solver's kernel: a problem in eager PyTorch, whatever PyTorch's global settings allow."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from .._libraries import TYPES
from ._contract import Kernel, Node, Problem, require_spellings
from ._types import F8E4M3_LARGEST, FLOATS, INTEGER_RANGES, wide
from ._view import View

DTYPES = {type: getattr(torch, name) for type, name in TYPES.items()}
HALVES = {torch.float16: "fp16", torch.bfloat16: "bf16"}

SPELLINGS: dict[str, Callable[..., Tensor]] = {
    "add": torch.add, "sub": torch.sub, "mul": torch.mul, "div": torch.div, "pow": torch.pow,
    "neg": torch.neg, "abs": torch.abs, "minimum": torch.minimum, "maximum": torch.maximum,
    "round": torch.round, "lt": torch.lt, "le": torch.le, "eq": torch.eq, "ne": torch.ne,
    "and": torch.bitwise_and, "or": torch.bitwise_or, "xor": torch.bitwise_xor, "not": torch.logical_not,
    "where": lambda condition, x, y: torch.where(condition != 0, x, y),
    "exp": torch.exp, "log": torch.log, "sqrt": torch.sqrt, "tanh": torch.tanh, "erf": torch.erf,
    "sin": torch.sin, "cos": torch.cos, "sigmoid": torch.sigmoid, "silu": torch.nn.functional.silu,
    "gelu": lambda x: x / 2 * torch.erfc(x * -0.7071067811865476),  # PyTorch's own is NaN at infinity
    "gelu_tanh": lambda x: torch.nn.functional.gelu(x, approximate="tanh"),
}  # fmt: skip


def bind(problem: Problem, on_gpu: bool) -> Kernel:
    require_spellings(problem, SPELLINGS)
    if on_gpu and not torch.cuda.is_available():
        raise ImportError(f"cuda.torch needs PyTorch built for CUDA, and this is {torch.__version__}")
    compute = _multiply_in_place if _is_plain_product(problem) else _interpret

    def run(tensors: Sequence[Any], stream: int) -> None:
        gpu = tensors[problem.nodes[-1].source].gpu
        device = torch.device("cpu") if gpu is None else torch.device("cuda", gpu)
        with torch.autocast(device.type, enabled=False), _on_stream(gpu, stream):
            compute(problem, [t.torch() if isinstance(t, View) else t for t in tensors], device)

    return run


@contextlib.contextmanager
def _on_stream(gpu: int | None, stream: int) -> Iterator[None]:
    """PyTorch keeps memory for each stream that it ever works on, so one stands in for all foreign ones."""
    if gpu is None or torch.cuda.current_stream(gpu).cuda_stream == stream:
        yield
        return
    foreign = torch.cuda.ExternalStream(stream, gpu) if stream else torch.cuda.default_stream(gpu)
    stand_in = _stand_in(gpu)
    stand_in.wait_stream(foreign)
    with torch.cuda.stream(stand_in):
        yield
    foreign.wait_stream(stand_in)


@functools.cache
def _stand_in(gpu: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(gpu)


# Products


def _is_plain_product(problem: Problem) -> bool:
    types = {tensor.type for tensor in problem.tensors}
    return [node.op for node in problem.nodes] == ["product", "store"] and types in ({t} for t in FLOATS[:4])


def _multiply_in_place(problem: Problem, tensors: list[Any], device: torch.device) -> None:
    """With no epilogue, the product's own rounding is the only one."""
    (a, b), out = (tensors[operand] for operand in problem.products[0]), tensors[problem.nodes[-1].source]
    if a.dtype in HALVES and a.is_cuda and out.is_contiguous():
        with _sums_in_f32(HALVES[a.dtype]):
            torch.matmul(a, b, out=out)
    elif a.dtype == _summing_type(a, problem.math) and out.is_contiguous():
        torch.matmul(a, b, out=out)
    else:
        _interpret(problem, tensors, device)


_settings_lock = threading.Lock()


@contextlib.contextmanager
def _sums_in_f32(half: str) -> Iterator[None]:
    """By default PyTorch lets cuBLAS add partial sums in 16 bits, and it has only a global switch."""
    settings, switch = torch.backends.cuda.matmul, f"allow_{half}_reduced_precision_reduction"
    with _settings_lock, contextlib.ExitStack() as restore:
        for name in (switch, "allow_fp16_accumulation"):
            if getattr(settings, name):
                setattr(settings, name, False)
                restore.callback(setattr, settings, name, True)
        yield


def _summing_type(a: Tensor, math: str) -> torch.dtype:
    if not a.is_floating_point():
        return torch.int64 if a.dtype == torch.int64 else torch.int32
    backend: Any = torch.backends.cuda if a.is_cuda else torch.backends.mkldnn
    allowed = ("none", "ieee") if math == "exact" else ("none", "ieee", "tf32")
    return (
        torch.float32
        if a.dtype != torch.float64 and backend.matmul.fp32_precision in allowed
        else torch.float64
    )


def _multiply(a: Tensor, b: Tensor, math: str) -> Tensor:
    if a.dtype in HALVES and a.is_cuda:
        with _sums_in_f32(HALVES[a.dtype]):
            product = torch.bmm(a.reshape(-1, *a.shape[-2:]), b.reshape(-1, *b.shape[-2:]), torch.float32)
        return product.view(*a.shape[:-1], -1)
    dtype = _summing_type(a, math)
    return a.to(dtype) @ b.to(dtype)


# Epilogues


def _interpret(problem: Problem, tensors: list[Any], device: torch.device) -> None:
    values: list[Tensor] = []
    stores = [node for node in problem.nodes if node.op == "store"]
    for node in problem.nodes[: -len(stores)]:
        value = _evaluate(problem, node, [values[arg] for arg in node.args], tensors)
        dtype = DTYPES[wide(node.type)]
        values.append(
            value.to(dtype) if torch.is_tensor(value) else torch.full((), value, dtype=dtype, device=device)
        )
    for node in stores:
        tensors[node.source].copy_(_saturate(values[node.args[0]], node.type))


def _evaluate(problem: Problem, node: Node, args: list[Tensor], tensors: list[Any]) -> Any:
    match node.op:
        case "literal":
            return node.literal
        case "load":
            return _unbroadcast(tensors[node.source])
        case "product":
            a, b = problem.products[node.source]
            return _multiply(tensors[a], tensors[b], problem.math)
        case "cast":
            return _saturate(args[0], node.type).to(DTYPES[node.type])
    return SPELLINGS[node.op](*args)


def _unbroadcast(x: Any) -> Any:
    """Converting a bias should not write it out for every row."""
    return x[tuple(slice(None if stride else 1) for stride in x.stride())] if torch.is_tensor(x) else x


def _saturate(x: Tensor, type: str) -> Tensor:
    """Values that PyTorch converts to the type as the notation does."""
    if type == "f8e4m3":
        return x.float().clamp(-F8E4M3_LARGEST, F8E4M3_LARGEST)
    if type not in INTEGER_RANGES or x.dtype == DTYPES[type]:
        return x
    lowest, highest = INTEGER_RANGES[type]
    if not x.is_floating_point():
        return x.long().clamp(lowest, highest)
    x = x.double().nan_to_num()
    return torch.where(x >= float(highest), highest, x.clamp(min=float(lowest)).long())

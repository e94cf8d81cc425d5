"""What Relax says of a value, in the notation's terms."""

import re
from typing import Any

import tvm
from tvm import relax

TYPES = {
    "float64": "f64", "float32": "f32", "float16": "f16", "bfloat16": "bf16",
    "int8": "i8", "uint8": "u8", "int32": "i32", "int64": "i64", "bool": "bool",
}  # fmt: skip
FLOATS = {"f64", "f32", "f16", "bf16"}
MOST_AXES = 8

Expr = Any
Shape = tuple[int | str, ...]  # a symbolic size is its formula


class Unsupported(Exception):
    """Says why something stays with TVM."""


def type_of(value: Expr) -> str:
    name = str(getattr(value.ty, "dtype", "no tensor"))
    if name not in TYPES:
        raise Unsupported(f"the notation has no type for {name}")
    return TYPES[name]


def shape_of(value: Expr) -> Shape:
    if not isinstance(getattr(value.ty, "shape", None), relax.ShapeExpr):
        raise Unsupported("TVM does not know a tensor's shape")
    if value.ty.ndim > MOST_AXES:
        raise Unsupported(f"a tensor has more than {MOST_AXES} axes")
    return tuple(
        size.value if isinstance(size, tvm.tirx.IntImm) else _formula(size) for size in value.ty.shape
    )


def _formula(size: Expr) -> str:
    return re.sub(r"T\.int64\((-?\d+)\)", r"\1", str(size))


def is_literal(value: Expr) -> bool:
    return isinstance(value, tvm.ir.GenericConst)


def operator_of(value: Expr) -> str:
    """Such as "nn.relu"; empty if the value is no operator's result."""
    is_operation = isinstance(value, relax.Call) and isinstance(value.op, tvm.ir.Op)
    return value.op.name.removeprefix("relax.") if is_operation else ""

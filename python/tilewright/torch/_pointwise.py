"""Pointwise ATen nodes as expressions of the notation, and the activations that Inductor took apart."""

import ast
import dataclasses
import math
from typing import Any

import torch
from torch.fx import Node

from ._nodes import TYPE_NAMES, aten, is_tensor, value_of

prims = torch.ops.prims

FLOATS = (torch.float32, torch.float16, torch.bfloat16)  # f64 would be computed an element at a time


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    """An operator or function of the notation. An argument is a Call, a Node or a number."""

    function: str
    args: tuple[Any, ...]


# `sin`, `cos` and `**` are left out, since Inductor's are vectorised and ours are not.
FUNCTIONS: dict[Any, str] = {
    aten.add: "+", aten.sub: "-", aten.mul: "*", aten.div: "/", aten.neg: "-",
    aten.lt: "<", aten.le: "<=", aten.gt: ">", aten.ge: ">=", aten.eq: "==", aten.ne: "!=",
    aten.minimum: "minimum", aten.maximum: "maximum", aten.clamp_max: "minimum", aten.clamp_min: "maximum",
    aten.abs: "abs", aten.exp: "exp", aten.log: "log", aten.sqrt: "sqrt", aten.rsqrt: "rsqrt",
    aten.tanh: "tanh", aten.erf: "erf", aten.sigmoid: "sigmoid", aten.relu: "relu", aten.round: "round",
}  # fmt: skip
BOOL_FUNCTIONS: dict[Any, str] = {
    aten.bitwise_and: "&", aten.bitwise_or: "|", aten.bitwise_not: "~",
    aten.logical_and: "&", aten.logical_or: "|", aten.logical_not: "~",
}  # fmt: skip

# Each is one pass over a tile, instead of up to nine. The arguments of + and * match in either order.
ACTIVATIONS = [
    (name, ast.parse(formula, mode="eval").body)
    for name, formula in (
        ("gelu", "x * 0.5 * (1 + erf(x * 0.7071067811865476))"),
        ("gelu", "x * 0.5 * (1 + erf(x / 1.4142135623730951))"),
        ("gelu_tanh", "x * 0.5 * (1 + tanh(0.7978845608028654 * (x + 0.044715 * (x * x * x))))"),
        ("silu", "x / (1 + exp(-x))"),
        ("silu", "x * sigmoid(x)"),
    )
]
SYMBOLS = {ast.Add: "+", ast.Mult: "*", ast.Div: "/"}


def translate(node: Node) -> Call | None:
    """What a node computes from its arguments, or None if the notation would not mean the same."""
    if not isinstance(node.target, torch._ops.OpOverload) or not is_tensor(node):
        return None
    packet, args = node.target.overloadpacket, tuple(map(as_literal, node.args))
    if packet is prims.convert_element_type:
        return _translate_cast(node, args[0])
    if packet in BOOL_FUNCTIONS:
        return Call(BOOL_FUNCTIONS[packet], args) if all(_is_of(arg, torch.bool) for arg in args) else None
    if packet is aten.where and _is_of(node, *FLOATS) and all(map(_is_operand, args[1:])):
        return Call("where", args)
    if not all(map(_is_operand, args)) or not any(_is_of(arg, *FLOATS) for arg in args):
        return None
    return _translate_arithmetic(packet, args, node.kwargs)


def _translate_arithmetic(packet: Any, args: tuple[Any, ...], kwargs: Any) -> Call | None:
    if packet in (aten.add, aten.sub) and _is_number(kwargs.get("alpha")):
        return Call(FUNCTIONS[packet], (args[0], Call("*", (args[1], kwargs["alpha"]))))
    if kwargs or len(args) > 2:
        return None
    if packet is aten.reciprocal:
        return Call("/", (1, args[0]))
    if packet is aten.pow and _is_number(args[1]) and args[1] in (2, 3):
        square = Call("*", (args[0], args[0]))
        return square if args[1] == 2 else Call("*", (square, args[0]))
    return Call(FUNCTIONS[packet], args) if packet in FUNCTIONS else None


def _translate_cast(node: Node, source: Any) -> Call | None:
    """Only to floats: our casts to integers saturate, and PyTorch's wrap."""
    if _is_of(node, *FLOATS) and _is_of(source, *FLOATS, torch.bool, torch.int32):
        return Call(TYPE_NAMES[value_of(node).dtype], (source,))
    return None


def as_literal(arg: Any) -> Any:
    """`where` and its kin get their numbers as tensors with no axes."""
    if not _is_of(arg, *FLOATS) or value_of(arg).dim() > 0:
        return arg
    if arg.target not in (aten.full.default, aten.scalar_tensor.default) or not _is_number(arg.args[-1]):
        return arg
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        return torch.tensor(float(arg.args[-1]), dtype=value_of(arg).dtype, device="cpu").item()


def _is_number(arg: object) -> bool:
    return isinstance(arg, int | float) and not math.isnan(arg)


def _is_of(arg: Any, *dtypes: torch.dtype) -> bool:
    return is_tensor(arg) and value_of(arg).dtype in dtypes


def _is_operand(arg: object) -> bool:
    return _is_number(arg) or _is_of(arg, *FLOATS, torch.bool)


def recognise_activation(call: Call) -> Call:
    """The same value, as one function if it is one."""
    for name, formula in ACTIVATIONS:
        found: list[Any] = []
        if _matches(formula, call, found):
            return Call(name, (found[0],))
    return call


def _matches(formula: ast.expr, value: Any, found: list[Any]) -> bool:
    """`found` holds what x stands for, once that is known."""
    match formula:
        case ast.Name():
            if not found and isinstance(value, Call):
                found.append(value)
            return bool(found) and found[0] is value
        case ast.Constant(value=int() | float() as number):
            return _is_number(value) and math.isclose(value, number, rel_tol=1e-9)
        case ast.UnaryOp(operand=operand):
            return _matches_call("-", [operand], value, found)
        case ast.Call(func=ast.Name(id=function), args=args):
            return _matches_call(function, args, value, found)
        case ast.BinOp(left=left, op=operator, right=right):
            symbol = SYMBOLS[type(operator)]
            return _matches_call(symbol, [left, right], value, found) or (
                symbol != "/" and _matches_call(symbol, [right, left], value, found)
            )
    return False


def _matches_call(function: str, args: list[ast.expr], value: Any, found: list[Any]) -> bool:
    if not isinstance(value, Call) or (value.function, len(value.args)) != (function, len(args)):
        return False
    attempt = found.copy()
    if not all(_matches(formula, arg, attempt) for formula, arg in zip(args, value.args, strict=True)):
        return False
    found[:] = attempt
    return True

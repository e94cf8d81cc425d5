"""The ATen nodes that are products, in one form, and how each is written in the notation."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Node

from ._nodes import TYPE_NAMES, aten, example_sizes, is_one, is_same_value, same_sizes, shape_of, value_of

PLAIN = (aten.mm.default, aten.bmm.default, aten._int_mm.default)
WITH_BIAS = (aten.addmm.default, aten.baddbmm.default)
OTHERS = (aten.convolution.default, aten._scaled_mm.default)
# Products that we cannot run are listed too, so that the report accounts for them.
NEVER_TAKEN = ("aten::convolution_backward", "aten::_scaled_mm_v2", "aten::_grouped_mm")


class Declined(Exception):
    """A product stays with Inductor. The message says why."""


@dataclasses.dataclass(frozen=True)
class Window:
    """A convolution's geometry."""

    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int

    def keywords(self) -> str:
        text = ""
        for name, usual in (("stride", 1), ("padding", 0), ("dilation", 1)):
            values = tuple(getattr(self, name))
            if set(values) != {usual}:
                text += f", {name}={values[0] if len(set(values)) == 1 else values}"
        return text + (f", groups={self.groups}" if self.groups > 1 else "")

    def result_sizes(self, x: Sequence[Any], w: Sequence[Any]) -> list[Any]:
        axes = zip(x[2:], w[2:], self.stride, self.padding, self.dilation, strict=True)
        pixels = [(size + 2 * pad - gap * (taps - 1) - 1) // step + 1 for size, taps, step, pad, gap in axes]
        return [x[0], w[0], *pixels]


@dataclasses.dataclass(frozen=True)
class Product:
    """alpha * (left @ right) * scales + beta * bias, or a convolution of `left` by `right` plus its bias."""

    node: Node
    left: Node
    right: Node
    bias: Node | None = None
    alpha: float = 1
    beta: float = 1
    window: Window | None = None
    scales: tuple[Node, ...] = ()
    sums_roughly: bool = False  # whether fp8's short accumulator is allowed

    @property
    def sides(self) -> list[Node]:
        """Its inputs, but for the two operands."""
        return [*self.scales, *([self.bias] if self.bias else [])]

    @property
    def flops(self) -> int:
        """In the call that is being compiled."""
        terms = shape_of(self.right)[1:] if self.window else shape_of(self.left)[-1:]
        sizes = example_sizes((*shape_of(self.node), *terms))
        if sizes is None:
            raise Declined("its sizes depend on data")
        return 2 * math.prod(sizes)

    def shares_left_with(self, other: "Product") -> bool:
        return self.window is None and other.window is None and is_same_value(self.left, other.left)

    def can_pair_with(self, other: "Product") -> bool:
        is_alike = self.sums_roughly == other.sums_roughly
        return (
            is_alike
            and self.shares_left_with(other)
            and same_sizes(shape_of(self.right), shape_of(other.right))
        )


def is_product(node: Node) -> bool:
    if not isinstance(node.target, torch._ops.OpOverload):
        return False
    return node.target in (*PLAIN, *WITH_BIAS, *OTHERS) or node.target.name() in NEVER_TAKEN


def read_product(node: Node) -> Product:
    args: Any = node.args
    kwargs: Any = node.kwargs
    if node.target in PLAIN:
        return Product(node, args[0], args[1])
    if node.target in WITH_BIAS:
        alpha, beta = kwargs.get("alpha", 1), kwargs.get("beta", 1)
        if not (isinstance(alpha, int | float) and isinstance(beta, int | float)) or alpha == 0:
            raise Declined("its alpha is 0, or its alpha or beta is symbolic")
        return Product(node, args[1], args[2], args[0] if beta else None, alpha, beta)
    if node.target is aten.convolution.default:
        return _read_convolution(node, *args)
    if node.target is aten._scaled_mm.default:
        return _read_scaled(node, *args, **kwargs)
    raise Declined(f"the notation has no form for {node.target}")


def _read_convolution(node: Node, x: Node, w: Node, bias: Node | None, *geometry: Any) -> Product:
    stride, padding, dilation, is_transposed, _, groups = geometry
    if is_transposed:
        raise Declined("the notation has no transposed convolution")
    if not all(isinstance(number, int) for number in (*stride, *padding, *dilation, groups)):
        raise Declined("its stride, padding, dilation or groups is symbolic")
    axes = len(shape_of(w)) - 2
    each = [values * axes if len(values) == 1 else values for values in (stride, padding, dilation)]
    return Product(node, x, w, bias, window=Window(list(each[0]), list(each[1]), list(each[2]), groups))


def _read_scaled(
    node: Node,
    x: Node,
    w: Node,
    scale_a: Node,
    scale_b: Node,
    bias: Node | None = None,
    scale_result: Node | None = None,
    out_dtype: object = None,
    use_fast_accum: bool = False,
) -> Product:
    if scale_result or value_of(node).element_size() == 1:
        raise Declined("its result is scaled, or of 8 bits")
    rows, columns = shape_of(node)
    for scale, sizes in ((scale_a, (rows, 1)), (scale_b, (1, columns))):
        is_single = all(map(is_one, shape_of(scale))) and len(shape_of(scale)) <= len(sizes)
        if value_of(scale).dtype != torch.float32 or not (is_single or same_sizes(shape_of(scale), sizes)):
            raise Declined("its scales are not one f32 for each tensor, or for each row and column")
    return Product(node, x, w, bias, scales=(scale_a, scale_b), sums_roughly=use_fast_accum)


def describe_operands(node: Node) -> str:
    """Such as "f32 128x768, 768x3072"."""
    tensors = [arg for arg in node.args if isinstance(arg, Node)]
    operands = tensors[1:3] if node.target in WITH_BIAS else tensors[:2]
    dtype = value_of(operands[0]).dtype
    shapes = ", ".join("x".join(map(str, shape_of(operand))) for operand in operands)
    return f"{TYPE_NAMES.get(dtype, dtype)} {shapes}"

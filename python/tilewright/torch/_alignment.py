"""Spares a GPU's kernels the copy that they make of an operand whose rows are not aligned."""

from typing import Any

from ._nodes import Builder, aten, value_of
from ._products import Product

ALIGNMENT = 16  # bytes


def align_concatenation(product: Product) -> None:
    """Features that are joined side by side seldom have a round width, and Inductor may as well write them
    into longer rows."""
    joined = product.left
    if joined.target is not aten.cat.default or len(joined.users) > 1 or len(joined.args) < 2:
        return
    arguments: Any = joined.args
    value = value_of(joined)
    width, axis = value.shape[-1], value.ndim - 1
    if not value.is_cuda or arguments[1] not in (-1, axis) or not isinstance(width, int):
        return
    if missing := -width % (ALIGNMENT // value.itemsize):
        *parts, last = arguments[0]
        add = Builder(joined, joined)
        longer = add(aten.cat.default, [*parts, add(aten.constant_pad_nd.default, last, [0, missing])], axis)
        joined.replace_all_uses_with(add(aten.slice.Tensor, longer, axis, 0, width))
        joined.graph.erase_node(joined)

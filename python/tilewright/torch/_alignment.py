"""Spares a GPU's kernels the copy that they make of an operand whose rows are not aligned."""

from typing import Any

from torch.fx import Node

from ._nodes import Builder, aten, value_of
from ._products import Product

ALIGNMENT = 16  # bytes


def align_concatenation(product: Product) -> None:
    """Features that are joined side by side seldom have a round width, and Inductor may as well write them
    into longer rows. It may have padded them for cuBLAS already, by a copy, which then goes too."""
    left = product.left
    padding = _zeros_after_rows(left)
    joined: Any = left.args[0] if padding else left
    if joined.target is not aten.cat.default or len(joined.users) > 1 or len(joined.args) < 2:
        return
    value = value_of(joined)
    width, axis = value.shape[-1], value.ndim - 1
    if not value.is_cuda or joined.args[1] not in (-1, axis) or not isinstance(width, int):
        return
    if missing := padding or -width % (ALIGNMENT // value.itemsize):
        *parts, last = joined.args[0]
        add = Builder(joined, joined)
        longer = add(aten.cat.default, [*parts, add(aten.constant_pad_nd.default, last, [0, missing])], axis)
        left.replace_all_uses_with(longer if padding else add(aten.slice.Tensor, longer, axis, 0, width))
        if padding:
            left.graph.erase_node(left)
        joined.graph.erase_node(joined)


def _zeros_after_rows(node: Node) -> int:
    """How many the node appends to each row, if that is all it does."""
    if node.target is aten.constant_pad_nd.default:
        match node.args[1:]:
            case [[0, int(count), *others]] | [[0, int(count), *others], 0] if count > 0 and not any(others):
                return count
    return 0

"""Batch norm after a convolution: its per-channel arithmetic is done per channel, and not per element."""

import operator
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import torch
from torch.fx import Node

from ._nodes import Builder, aten, hoist, is_one, is_tensor, is_view, same_sizes, shape_of, value_of
from ._pointwise import translate
from ._products import Product

ADD, SUB, MUL = aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor
INFERENCE_FORM = (SUB, MUL, MUL, ADD)  # (x - mean) * rstd * weight + bias, as Inductor decomposes it


class Fold(NamedTuple):
    scale: Node  # a product of two vectors
    shift: Node  # a difference of two


def fold_batch_norm(product: Product, frozen: Container[Node], barrier: Node) -> Fold | None:
    """Leaves `x * scale + shift`, as eager PyTorch computes it. A frozen filter takes the scale itself."""
    convolution, chain = product.node, _find_chain(product.node)
    if not chain or chain[-1] > barrier:
        return None
    mean, rstd, weight, bias = (node.all_input_nodes[1] for node in chain)
    add = Builder(chain[-1], convolution)
    scale = add(MUL, rstd, weight)
    offset = add(MUL, mean, scale)
    if product.bias:
        offset = add(SUB, offset, add(MUL, add(aten.reshape.default, product.bias, shape_of(mean)), scale))
        convolution.update_arg(2, None)
    shift = add(SUB, bias, offset)
    if product.right in frozen and scale in frozen:
        convolution.update_arg(1, _scale_filter(product.right, scale, add))
        chain[-1].prepend(convolution)
        scaled = convolution
    else:
        scaled = add(MUL, convolution, scale)
    chain[-1].replace_all_uses_with(add(ADD, scaled, shift))
    for node in reversed(chain):
        node.graph.erase_node(node)
    return Fold(scale, shift)


def gather_folds(folds: Sequence[Fold], first_barrier: Node) -> None:
    """Computes every scale and shift up front. On a GPU that is a few launches, not one for each layer."""
    folds = [fold for fold in folds if fold.shift < first_barrier and _follows_from_inputs(fold.shift)]
    if len(folds) > 1:
        _gather([fold.scale for fold in folds], aten._foreach_mul.List)
        _gather([fold.shift for fold in folds], aten._foreach_sub.List)


def _follows_from_inputs(node: Node) -> bool:
    is_light = is_view(node) or translate(node) is not None
    return node.op == "placeholder" or (is_light and all(map(_follows_from_inputs, node.all_input_nodes)))


def _gather(nodes: list[Node], foreach: Any) -> None:
    first = min(nodes)
    for node in nodes:
        for arg in node.all_input_nodes:
            hoist(arg, first)
    add = Builder(first, first)
    call = add(foreach, *([node.args[side] for node in nodes] for side in (0, 1)))
    results = [add(operator.getitem, call, index) for index in range(len(nodes))]
    for node, result in zip(nodes, results, strict=True):
        node.replace_all_uses_with(result)
        node.graph.erase_node(node)


def _find_chain(convolution: Node) -> list[Node]:
    """Each link is its argument's only user, so the statistics cannot be the batch's own."""
    chain = [convolution]
    for target in INFERENCE_FORM:
        link, *others = chain[-1].users or [convolution]
        if others or link.target is not target or link.kwargs or link.args[0] is not chain[-1]:
            return []
        if not _is_per_channel(link.args[1], convolution):
            return []
        chain.append(link)
    return chain[1:]


def _is_per_channel(side: object, convolution: Node) -> bool:
    if not isinstance(side, Node) or not is_tensor(side) or not value_of(side).is_floating_point():
        return False
    sizes, result = shape_of(side), shape_of(convolution)
    if len(sizes) != len(result) - 1 or not all(isinstance(size, int) for size in sizes):
        return False
    return same_sizes(sizes[:1], result[1:2]) and all(map(is_one, sizes[1:]))


def _scale_filter(w: Node, scale: Node, add: Builder) -> Node:
    scaled = add(MUL, w, add(aten.unsqueeze.default, scale, -1))
    if value_of(scaled).dtype == value_of(w).dtype:
        return scaled
    return add(torch.ops.prims.convert_element_type.default, scaled, value_of(w).dtype)

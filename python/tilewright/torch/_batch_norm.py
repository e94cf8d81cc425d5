"""Batch norm after a convolution: its per-channel arithmetic is done per channel, and not per element."""

from collections.abc import Container

import torch
from torch.fx import Node

from ._nodes import Builder, aten, is_one, is_tensor, same_sizes, shape_of, value_of
from ._products import Product

ADD, SUB, MUL = aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor
INFERENCE_FORM = (SUB, MUL, MUL, ADD)  # (x - mean) * rstd * weight + bias, as Inductor decomposes it


def fold_batch_norm(product: Product, frozen: Container[Node], barrier: Node) -> None:
    """Leaves `x * scale + shift`, as eager PyTorch computes it. A frozen filter takes the scale itself."""
    convolution, chain = product.node, _find_chain(product.node)
    if not chain or chain[-1] > barrier:
        return
    mean, rstd, weight, bias = (node.all_input_nodes[1] for node in chain)
    add = Builder(chain[-1], convolution)
    scale = add(MUL, rstd, weight)
    shift = add(SUB, bias, add(MUL, mean, scale))
    if product.bias:
        shift = add(ADD, shift, add(MUL, add(aten.reshape.default, product.bias, shape_of(mean)), scale))
        convolution.update_arg(2, None)
    if product.right in frozen and scale in frozen:
        convolution.update_arg(1, _scale_filter(product.right, scale, add))
        chain[-1].prepend(convolution)
        scaled = convolution
    else:
        scaled = add(MUL, convolution, scale)
    chain[-1].replace_all_uses_with(add(ADD, scaled, shift))
    for node in reversed(chain):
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

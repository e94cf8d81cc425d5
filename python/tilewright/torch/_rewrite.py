"""Replaces a region's nodes with a call of its kernel."""

import operator
from typing import Any

from torch.fx import Node

from ._kernel import Kernel
from ._nodes import RESHAPES, Builder, aten, same_sizes, shape_of
from ._operator import FUSED
from ._printer import Input, Printed
from ._region import Fit, Region


def replace_region(region: Region, printed: Printed, kernel: Kernel) -> None:
    nodes, outputs = region.nodes, region.outputs
    add = Builder(region.last_input.next, region.root)
    call = add(FUSED, [_fitted(given, region, add) for given in printed.inputs.values()], kernel.encode())
    results = {node: add(operator.getitem, call, index) for index, node in enumerate(printed.results)}
    for node in outputs:
        result = results[region.source(node)]
        if not same_sizes(shape_of(result), shape_of(node)):
            result = add(aten.reshape.default, result, _reshaped_to(node, region))
        node.replace_all_uses_with(result, lambda user: user not in region)
    for node in reversed(nodes):
        node.graph.erase_node(node)


def _fitted(given: Input, region: Region, add: Builder) -> Node:
    if given.fit is Fit.AS_IS:
        return given.node
    product = region.products[0]
    last = len(shape_of(product.node)) - 1
    sizes = [add.size(product.right if axis == last else product.left, axis) for axis in range(last + 1)]
    return add(aten.reshape.default, given.node, given.fit.sizes(sizes))


def _reshaped_to(node: Node, region: Region) -> Any:
    """The sizes, numbers or nodes, of the reshape that gave this node its shape."""
    while node.target not in RESHAPES:
        node = next(arg for arg in node.all_input_nodes if arg in region)
    return node.args[1]

"""What changes when Inductor freezes a model's weights.

Freezing hands the CPU's products to oneDNN before the usual pass could see them, so ours runs earlier, while
the weights are still inputs. Whatever it computes from weights alone, Inductor then folds into constants.
"""

from collections.abc import Callable, Iterator

from torch._guards import TracingContext
from torch.fx import Graph, Node

from ._nodes import RESHAPES, Builder, aten, hoist, is_view, same_sizes, shape_of, value_of
from ._pointwise import translate
from ._products import Declined, Product, read_product


class Frozen:
    """The nodes that are expected to become constants. Speed depends on this guess, and no result does."""

    def __init__(self, graph: Graph) -> None:
        context = TracingContext.try_get()
        weights = len(context.params_flat_unwrap_subclasses or ()) if context else 0
        inputs = graph.find_nodes(op="placeholder")
        self.known = {node: index < weights for index, node in enumerate(inputs)}
        for node in graph.nodes:  # in order, which keeps the recursion shallow
            self.known[node] = node in self

    def __contains__(self, node: object) -> bool:
        assert isinstance(node, Node)
        if node not in self.known:
            self.known[node] = all(arg in self for arg in node.all_input_nodes)
        return self.known[node]


def merge_siblings(graph: Graph, frozen: Frozen, check: Callable[[Product], None]) -> None:
    """Makes one product of those that share their input and have no epilogue, as Q, K and V do."""
    groups: list[list[Product]] = []
    for product in _mergeable(graph, frozen, check):
        group = next((group for group in groups if _are_siblings(group[0], product)), None)
        if group is None:
            groups.append([product])
        else:
            group.append(product)
    for group in groups:
        if len(group) > 1:
            _merge(group)


def _mergeable(graph: Graph, frozen: Frozen, check: Callable[[Product], None]) -> Iterator[Product]:
    for node in graph.nodes:
        if node.target not in (aten.mm.default, aten.addmm.default) or node.kwargs or node in frozen:
            continue
        product = read_product(node)
        try:
            check(product)
        except Declined:
            continue
        bias = product.bias
        has_plain_bias = bias is None or (bias in frozen and same_sizes(shape_of(bias), shape_of(node)[1:]))
        if product.right in frozen and has_plain_bias and not (_has_epilogue(node) or _shows_strides(node)):
            yield product


def _are_siblings(first: Product, other: Product) -> bool:
    return first.node.target is other.node.target and first.shares_left_with(other)


def _has_epilogue(node: Node) -> bool:
    return any(_has_epilogue(user) if user.target in RESHAPES else translate(user) for user in node.users)


def _shows_strides(node: Node) -> bool:
    """A part of a merged result has longer rows, which the model must not be able to tell."""
    return any(
        user.op == "output" or "as_strided" in str(user.target) or (is_view(user) and _shows_strides(user))
        for user in node.users
    )


def _merge(group: list[Product]) -> None:
    first = group[0]
    for product in group[1:]:
        for constant in filter(None, (product.right, product.bias)):
            hoist(constant, first.node)
    add = Builder(first.node, first.node)
    weights = add(aten.cat.default, [product.right for product in group], 1)
    if first.bias:
        biases = add(aten.cat.default, [product.bias for product in group])
        merged = add(aten.addmm.default, biases, first.left, weights)
    else:
        merged = add(aten.mm.default, first.left, weights)
    start = 0
    for product in group:
        end = start + value_of(product.node).shape[1]
        product.node.replace_all_uses_with(add(aten.slice.Tensor, merged, 1, start, end))
        start = end
    for product in group:
        product.node.graph.erase_node(product.node)

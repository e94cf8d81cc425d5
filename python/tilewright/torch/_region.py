"""Finds the nodes that one kernel replaces: a product or two, and the pointwise work that follows.

The kernel goes after the last of its inputs, which must come before the first outside use of any of its
values. So the graph stays sorted, no other node moves, and no cycle can form.
"""

import enum
import heapq
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.fx import Node

from ._nodes import RESHAPES, is_dense, is_one, is_tensor, is_view, same_sizes, shape_of, value_of
from ._pointwise import Call, translate
from ._products import Product

MAX_NODES = 40  # keeps a program well within the limits on inputs and nesting
MAX_OUTPUTS = 4


class Fit(enum.Enum):
    """How a tensor that meets a reshaped product is brought to the product's own shape."""

    AS_IS = enum.auto()
    SINGLE = enum.auto()
    PER_COLUMN = enum.auto()
    PER_ROW = enum.auto()
    WHOLE = enum.auto()

    def sizes(self, product: Sequence[Any]) -> list[Any]:
        """What the tensor is reshaped to."""
        *rows, columns = product
        return {Fit.SINGLE: [1], Fit.PER_COLUMN: [columns], Fit.PER_ROW: [*rows, 1]}.get(self, list(product))


class Region:
    def __init__(self, products: Sequence[Product]) -> None:
        self.products = list(products)
        self.root = products[0].node
        # In the graph's order, each node after the products, and what it computes. None is a reshape.
        self.steps: dict[Node, Call | None] = {}

    def __contains__(self, node: object) -> bool:
        return node in self.steps or any(node is product.node for product in self.products)

    @property
    def nodes(self) -> list[Node]:
        return sorted([*(product.node for product in self.products), *self.steps])

    @property
    def outputs(self) -> list[Node]:
        """The nodes that the rest of the graph uses."""
        return [node for node in self.nodes if any(user not in self for user in node.users)]

    @property
    def last_input(self) -> Node:
        """The node that the kernel must follow."""
        needs = [need for node in self.nodes for need in self.needs(node)]
        return max(min(self.nodes), *needs)

    def needs(self, node: Node) -> list[Node]:
        """A node's inputs from outside. A pair reads its left operand once, and numbers are printed."""
        for product in self.products:
            if node is product.node:
                return [self.products[0].left, product.right, *product.sides]
        call = translate(node)
        return [need for need in (_leaves(call) if call else node.all_input_nodes) if need not in self]

    def source(self, node: Node) -> Node:
        """The node whose elements these are, before any reshapes."""
        while node in self.steps and self.steps[node] is None:
            node = node.all_input_nodes[0]
        return node

    def ancestors(self, nodes: Sequence[Node]) -> set[Node]:
        found = set(nodes)
        for node in reversed(self.nodes):
            if node in found:
                found.update(arg for arg in node.all_input_nodes if arg in self)
        return found

    def fit(self, side: Node, user: Node) -> Fit | None:
        """None if `side` would have to be copied."""
        own, seen, sizes = shape_of(self.root), shape_of(user), shape_of(side)
        if same_sizes(seen, own):
            return Fit.AS_IS
        if all(map(is_one, sizes)):
            return Fit.SINGLE
        has_same_rows = same_sizes(seen[-1:], own[-1:])
        if has_same_rows and all(map(is_one, sizes[:-1])):
            return Fit.PER_COLUMN
        if not is_dense(value_of(side)):
            return None
        if has_same_rows and same_sizes(sizes, (*seen[:-1], 1)):
            return Fit.PER_ROW
        return Fit.WHOLE if same_sizes(sizes, seen) else None


def _leaves(call: Call) -> Iterator[Node]:
    for arg in call.args:
        if isinstance(arg, Call):
            yield from _leaves(arg)
        elif isinstance(arg, Node):
            yield arg


def is_barrier(node: Node) -> bool:
    """No work moves across a collective, a wait, or a write to a tensor."""
    if not isinstance(node.target, torch._ops.OpOverload):
        return isinstance(node.target, torch._ops.HigherOrderOperator)
    return "c10d" in node.target.namespace or node.target._schema.is_mutable


def find_region(product: Product, others: Sequence[Product], barrier: Node) -> Region:
    """`others` are the products that may pair with this one, and `barrier` is the next in the graph."""
    for other in others:
        if other.node < barrier and (pair := _grow([product, other], barrier)) and _joins_products(pair):
            return pair
    return _grow([product], barrier) or Region([product])


def _joins_products(region: Region) -> bool:
    both = {product.node for product in region.products}
    return any(both <= region.ancestors([output]) for output in region.outputs)


def _grow(products: Sequence[Product], barrier: Node) -> Region | None:
    region = Region(products)
    waiting = sorted({user for product in products for user in product.node.users})
    seen, deadline = set(waiting), barrier
    while waiting and (node := heapq.heappop(waiting)) < barrier:
        if not _can_join(region, node) or any(need >= deadline for need in region.needs(node)):
            deadline = min(deadline, node)
            continue
        region.steps[node] = translate(node)
        for user in node.users.keys() - seen:
            seen.add(user)
            heapq.heappush(waiting, user)
    _trim(region)
    outputs = region.outputs
    uses = [user for node in outputs for user in node.users if user not in region]
    if not 0 < len(outputs) <= MAX_OUTPUTS or region.last_input >= min(uses):
        return None
    feeds_itself = any(need in region for product in products for need in region.needs(product.node))
    return None if feeds_itself else region


def _can_join(region: Region, node: Node) -> bool:
    if len(region.steps) == MAX_NODES or not is_tensor(node):
        return False
    value, is_convolution = value_of(node), region.products[0].window is not None
    if node.target in RESHAPES:
        return not is_convolution and is_dense(value)
    if translate(node) is None or not (is_dense(value) or (is_convolution and is_dense(value, True))):
        return False
    if not all(same_sizes(shape_of(arg), shape_of(node)) for arg in node.all_input_nodes if arg in region):
        return False
    return all(
        value_of(side).device == value.device and region.fit(side, node) for side in region.needs(node)
    )


def _trim(region: Region) -> None:
    """Each output is written to memory. After the first, keep only those that Inductor would write too."""
    while True:
        outputs = region.outputs
        wanted = outputs[:1] + [node for node in outputs[1:] if _is_read_from_memory(node, region)]
        kept = region.ancestors([region.source(node) for node in wanted])
        kept -= {node for node in outputs if _only_widens(node, region)}
        if kept >= region.steps.keys():
            return
        region.steps = {node: call for node, call in region.steps.items() if node in kept}


def _only_widens(node: Node, region: Region) -> bool:
    """Such as the cast to f32 before a norm, which Inductor's kernel does for free, reading half as much."""
    is_last = not any(user in region for user in node.users)
    is_wide = value_of(node).element_size() > value_of(region.root).element_size()
    return is_last and is_wide and not _is_read_from_memory(node, region)


def _is_read_from_memory(node: Node, region: Region) -> bool:
    for user in node.users:
        if user in region:
            continue
        if is_view(user) and _is_read_from_memory(user, region):
            return True
        if not is_view(user) and not _inductor_fuses(user):
            return True
    return False


def _inductor_fuses(node: Node) -> bool:
    target = node.target
    if not isinstance(target, torch._ops.OpOverload):
        return False
    tags = {tag.name for tag in target.tags}
    return target.namespace == "prims" or bool(tags & {"pointwise", "reduction"})

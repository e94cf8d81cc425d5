"""Questions about FX nodes, and a way to add nodes. Nothing here adds a guard on a symbolic size."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx import Node, map_arg
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .._libraries import TYPES

aten = torch.ops.aten

Size = int | torch.SymInt

TYPE_NAMES: dict[torch.dtype, str] = {getattr(torch, dtype): name for name, dtype in TYPES.items()}
RESHAPES = (aten.reshape.default, aten.view.default, aten._unsafe_view.default)


def is_tensor(value: object) -> bool:
    return isinstance(value, Node) and isinstance(value.meta.get("val"), torch.Tensor)


def value_of(node: Node) -> torch.Tensor:
    """The fake tensor that describes a node's result."""
    value: torch.Tensor = node.meta["val"]
    return value


def shape_of(node: Node) -> tuple[Size, ...]:
    return tuple(value_of(node).shape)


def same_sizes(left: Sequence[Size], right: Sequence[Size]) -> bool:
    """Whether they are equal in every call."""
    return len(left) == len(right) and all(
        statically_known_true(a == b) for a, b in zip(left, right, strict=True)
    )


def is_one(size: Size) -> bool:
    return statically_known_true(size == 1)


def example_sizes(sizes: Sequence[Size]) -> tuple[int, ...] | None:
    """The sizes in the call that is being compiled, or None if one depends on data."""
    hints: tuple[Any, ...] = tuple(size if isinstance(size, int) else size.node.hint for size in sizes)
    return None if None in hints else hints


def dense_strides(sizes: Sequence[Any], channels_last: bool = False) -> list[Any]:
    """For sizes of any kind: numbers, SymInts, or Inductor's expressions."""
    axes = list(range(len(sizes)))
    if channels_last:
        axes.append(axes.pop(1))
    strides, step = [1] * len(sizes), 1
    for axis in reversed(axes):
        strides[axis] = step
        step = step * sizes[axis]
    return strides


def is_dense(tensor: torch.Tensor, channels_last: bool = False) -> bool:
    """Judged by the example call, so it may guide a choice, but no result may depend on it."""
    sizes, strides = example_sizes(tensor.shape), example_sizes(tensor.stride())
    if sizes is None or strides is None:
        return False
    wanted = dense_strides(sizes, channels_last)
    return all(size == 1 or a == b for size, a, b in zip(sizes, strides, wanted, strict=True))


def is_same_value(left: Node, right: Node) -> bool:
    """Inductor merges no equal nodes in inference, so each layer has its own reshape or cast of its input."""
    if left is right:
        return True
    if left.target is not right.target or not (is_tensor(left) and is_tensor(right)):
        return False
    if left.target not in (*RESHAPES, torch.ops.prims.convert_element_type.default):
        return False
    return (
        is_same_value(left.all_input_nodes[0], right.all_input_nodes[0])
        and value_of(left).dtype == value_of(right).dtype
        and same_sizes(shape_of(left), shape_of(right))
    )


def is_view(node: Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload) and node.target.is_view


def hoist(node: Node, before: Node) -> None:
    """Moves a node up, with those that it needs."""
    if node > before:
        for arg in node.all_input_nodes:
            hoist(arg, before)
        before.prepend(node)


def module_of(node: Node) -> str:
    """The path of the module that a node comes from, such as "encoder.layer.0.output.dense"."""
    stack = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack")
    if not stack:
        return ""
    path: str = list(stack.values())[-1][0]
    _, *names = re.findall(r"\w+", path.removeprefix("L[").removeprefix("G["))  # the first names the model
    return ".".join(name for name in names if name != "_modules")


class Builder:
    """Adds calls before a node, each with the fake value that Inductor's later passes expect."""

    def __init__(self, before: Node, origin: Node) -> None:
        self.before, self.origin = before, origin

    def __call__(self, target: Callable[..., Any], *args: Any) -> Node:
        graph = self.before.graph
        with graph.inserting_before(self.before):
            node = graph.call_function(target, args)
        for key in ("stack_trace", "nn_module_stack", "fwd_nn_module_stack", "seq_nr"):
            if key in self.origin.meta:
                node.meta[key] = self.origin.meta[key]
        mode = detect_fake_mode(value_of(self.origin))
        assert mode is not None
        with mode, enable_python_dispatcher():
            node.meta["val"] = target(*map_arg(args, value_of))
        return node

    def size(self, node: Node, axis: int) -> int | Node:
        size = shape_of(node)[axis]
        return size if isinstance(size, int) else self(aten.sym_size.int, node, axis)

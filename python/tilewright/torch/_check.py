"""The check switch: after each kernel, eager PyTorch runs the nodes that it replaced, on the same inputs."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node, map_arg

from ._nodes import is_tensor, value_of
from ._pointwise import as_literal
from ._printer import Input, Printed
from ._region import Region

# The error's norm over the result's. Eager rounds after every node and we only once, so these are loose.
TOLERANCES = {torch.bfloat16: 3e-2, torch.float16: 4e-3, torch.float32: 1e-4}
TOLERANCES |= dict.fromkeys((torch.float8_e4m3fn, torch.float8_e5m2), 4e-3)  # GPUs sum these in 14 bits
TF32_TOLERANCE, LEAST_TOLERANCE = 4e-3, 1e-10
FLIPPED_BOOLS = 1e-2  # a comparison can go either way where its sides differ only by rounding


@dataclasses.dataclass(frozen=True)
class _Twin:
    label: str
    module: GraphModule
    tolerance: float


_twins: list[_Twin] = []


def add_twin(label: str, region: Region, printed: Printed) -> int:
    """Copies the region's own nodes, so that the printing is checked too. Returns the copy's number."""
    graph = Graph()
    inputs = {given: graph.placeholder(name) for name, given in printed.inputs.items()}
    copies: dict[Node, Node] = {}

    def copy_argument(arg: Node, user: Node) -> Any:
        if arg in region:
            return copies[region.source(arg)]
        if user not in region.steps:  # a pair's second left operand is an equal of the first
            return inputs.get(Input(arg), inputs[Input(region.products[0].left)])
        if as_literal(arg) is not arg:
            return graph.node_copy(arg)
        fit = region.fit(arg, user)
        assert fit is not None
        return inputs[Input(arg, fit)]

    for node in region.nodes:
        if region.source(node) is node:
            args = map_arg(node.args, lambda arg, user=node: copy_argument(arg, user))  # type: ignore[misc]
            copies[node] = graph.create_node("call_function", node.target, args, dict(node.kwargs))
    graph.output([copies[node] for node in printed.results])
    dtypes = [value_of(node).dtype for node in (*region.nodes, region.products[0].left) if is_tensor(node)]
    tolerance = max(TOLERANCES.get(dtype, LEAST_TOLERANCE) for dtype in dtypes)
    _twins.append(_Twin(f"{label}, `{printed.text}`,", GraphModule({}, graph), tolerance))
    return len(_twins) - 1


def check_results(
    number: int, math: str, inputs: Sequence[torch.Tensor], outputs: Sequence[torch.Tensor]
) -> None:
    twin = _twins[number]
    tolerance = max(twin.tolerance, TF32_TOLERANCE if math == "tf32" else 0)
    for index, (got, want) in enumerate(zip(outputs, twin.module(*inputs), strict=True)):
        allowed = max(tolerance, FLIPPED_BOOLS) if want.dtype == torch.bool else tolerance
        if not (error := _distance(got, want)) <= allowed:
            raise RuntimeError(
                f"{twin.label} differs from eager PyTorch in result {index}: its error is {error:.2g}, "
                f"and {allowed:.2g} is allowed"
            )


def _distance(got: torch.Tensor, want: torch.Tensor) -> float:
    """Infinities and NaNs must be in the same places."""
    if want.dtype == torch.bool:
        return float((got != want).sum()) / max(want.numel(), 1)
    got, want = got.double(), want.double()
    agrees = (got == want) | (got.isnan() & want.isnan())
    error = float(torch.where(agrees, 0, got - want).norm())
    return error and error / max(float(want.nan_to_num(0, 0, 0).norm()), torch.finfo(want.dtype).tiny)

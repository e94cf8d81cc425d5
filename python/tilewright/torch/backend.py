"""torch.compile(model, backend="tilewright"): Inductor, with our pass inside it."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._inductor import config
from torch._inductor.custom_graph_pass import CustomGraphPass
from torch.fx import Graph, GraphModule

from ._offload import Offload, OffloadBeforeFreezing
from ._settings import PREFIX

__all__ = ["Offload", "OffloadBeforeFreezing", "compile_graph"]


def compile_graph(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
    **others: Any,
) -> Any:
    """The entry point. `mode` and `options` are Inductor's, but for options with our prefix."""
    options = options or {}
    ours = {key.removeprefix(PREFIX): value for key, value in options.items() if key.startswith(PREFIX)}
    theirs = {key: value for key, value in options.items() if not key.startswith(PREFIX)}
    inductor = torch._TorchCompileInductorWrapper(mode, theirs, None, **others)

    def setting(name: str) -> Any:
        return inductor.config.get(name, getattr(config, name))

    offload: Offload
    if setting("freezing") and not torch.is_grad_enabled():
        hook, offload = "joint_custom_post_pass", OffloadBeforeFreezing(**ours)
    else:  # as late as can be, since Inductor's rewrites for tensor parallelism match only ATen's products
        hook, offload = "post_grad_custom_post_pass", Offload(**ours)
    inductor.config[hook] = _InTurn(setting(hook), offload) if setting(hook) else offload
    return inductor(module, example_inputs)


def _reset() -> None:
    """As for Inductor, `torch.compiler.reset()` frees the CUDA graphs, if any were made."""
    if trees := sys.modules.get("torch._inductor.cudagraph_trees"):
        trees.reset_cudagraph_trees()


compile_graph.reset = _reset  # type: ignore[attr-defined]


class _InTurn(CustomGraphPass):
    """The user's passes, and then ours."""

    def __init__(self, theirs: Any, ours: Offload) -> None:
        self.passes = [*theirs, ours] if isinstance(theirs, list | tuple) else [theirs, ours]

    def __call__(self, graph: Graph) -> None:
        for graph_pass in self.passes:
            graph_pass(graph)

    def uuid(self) -> Any:
        parts = [each.uuid() if isinstance(each, CustomGraphPass) else None for each in self.passes]
        return None if None in parts else parts

"""`tilewright::fused`, which stands for a kernel in a graph. It runs only where Inductor folds constants."""

import torch

from ._kernel import Kernel
from ._launcher import Launcher
from ._nodes import dense_strides


def _allocate_results(inputs: list[torch.Tensor], description: str) -> list[torch.Tensor]:
    kernel = Kernel.decode(description)
    sizes = kernel.result_sizes(inputs[0].shape, inputs[1].shape)
    return [
        inputs[0].new_empty_strided(sizes, dense_strides(sizes, channels_last), dtype=dtype)
        for dtype, channels_last in zip(kernel.dtypes, kernel.channels_last, strict=True)
    ]


def _run(inputs: list[torch.Tensor], description: str) -> list[torch.Tensor]:
    results = _allocate_results(inputs, description)
    Launcher(description)(*inputs, *results)
    return results


_library = torch.library.Library("tilewright", "DEF")
_library.define("fused(Tensor[] inputs, str kernel) -> Tensor[]", tags=(torch.Tag.flexible_layout,))
_library.impl("fused", _run, "CompositeExplicitAutograd")
torch.library.register_fake("tilewright::fused", _allocate_results, lib=_library)

FUSED = torch.ops.tilewright.fused.default

"""One line of tensor math becomes fused kernels for the CPU or a GPU.

>>> layer = tilewright.compile("gelu(x @ w.T + b)", constants={"w": w, "b": b})
>>> y = layer(x)
>>> print(layer.explain(x))
"""

import importlib
from types import ModuleType

from . import solvers
from ._core import doctor, load_plugin, stats
from ._core import version as __version__
from ._gemm import gemm
from ._program import Program, compile
from ._scopes import Profile, fresh, profile

__all__ = [
    "Profile", "Program", "__version__", "compile", "doctor", "fresh", "gemm", "load_plugin", "profile",
    "solvers", "stats",
]  # fmt: skip


def __getattr__(name: str) -> ModuleType:
    """`tilewright.torch` and `tilewright.tvm` import their hosts, so they wait until they are used."""
    if name in ("torch", "tvm"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

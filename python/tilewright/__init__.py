"""One line of tensor math becomes fused kernels for the CPU or a GPU.

>>> layer = tilewright.compile("gelu(x @ w.T + b)", constants={"w": w, "b": b})
>>> y = layer(x)
>>> print(layer.explain(x))
"""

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

"""Hands the products and convolutions of a TVM Relax module to Tilewright.

>>> module = tilewright.tvm.Offload()(module)
"""

from importlib import metadata

SUPPORTED_TVM = "0.27"  # Relax's Python interface changes with every minor version

try:
    _found = metadata.version("apache-tvm")
except metadata.PackageNotFoundError:
    _found = "none"
if not _found.startswith(SUPPORTED_TVM + "."):
    raise ImportError(
        f"tilewright.tvm needs apache-tvm {SUPPORTED_TVM}, and found {_found}: pip install 'tilewright[tvm]'"
    )

from ._decision import Decision  # noqa: E402
from ._offload import Offload  # noqa: E402

__all__ = ["Decision", "Offload"]

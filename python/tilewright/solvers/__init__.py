"""Solvers written in Python: subclass `Solver`, `register` one, and name it in `solver=`.

`python`, `torch` and `triton` are made this way. Each imports its library only once it has been chosen.
"""

import contextlib

from ._built_in import BUILT_IN
from ._contract import Candidate, Kernel, Node, Objection, Problem, Solver, Target, Tensor
from ._registry import register
from ._view import View

__all__ = [
    "Candidate",
    "Kernel",
    "Node",
    "Objection",
    "Problem",
    "Solver",
    "Target",
    "Tensor",
    "View",
    "register",
]

# Only a bad TILEWRIGHT_PLUGINS can fail this, and `compile` and `doctor` report that.
with contextlib.suppress(ValueError):
    for _solver in BUILT_IN:
        register(_solver)

"""tilewright.gemm: BLAS's rules about zero, as a choice between programs."""

import functools
import numbers
from typing import Any

from ._program import Program, compile

PRODUCT = "alpha * (a @ b)"
UPDATE = "alpha * (a @ b) + beta * c"
NUMBERS = (int, float, numbers.Real)  # the first two are only quicker to test


def gemm(
    a: Any,
    b: Any,
    c: Any = None,
    alpha: float = 1,
    beta: float = 1,
    *,
    out: Any = None,
    solver: str = "auto",
    math: str = "exact",
) -> Any:
    """Returns alpha * (a @ b) + beta * c. Only `out` is written, and it may be `c`.

    As in BLAS, beta = 0 does not read c, and alpha = 0 reads neither a nor b.
    """
    if _is_zero("alpha", alpha):
        a, b = _without_terms(a, b)
    text = PRODUCT
    if c is not None:
        update = _program(UPDATE, solver, math)
        if not _is_zero("beta", beta):
            return update(alpha, a, b, beta, c, out=out)
        if out is None:  # c still has its say in the result's type
            text = f"{update._result_type(alpha, a, b, beta, c)}({PRODUCT})"
    return _program(text, solver, math)(alpha, a, b, out=out)


@functools.cache  # never evicted, since a CUDA graph may have captured one
def _program(text: str, solver: str, math: str) -> Program:
    return compile(text, solver=solver, math=math)


def _is_zero(name: str, number: Any) -> bool:
    if not isinstance(number, NUMBERS):
        raise TypeError(f"{name} must be a number, not {type(number).__name__}")
    return bool(number == 0)


def _without_terms(a: Any, b: Any) -> tuple[Any, Any]:
    """Operands whose product has no terms. Ones that do not agree are left for the program to refuse."""
    if getattr(a, "ndim", 0) == 0 or getattr(b, "ndim", 0) == 0:
        return a, b
    if a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        return a, b
    return a[..., :0], b[..., :0, :] if b.ndim > 1 else b[:0]

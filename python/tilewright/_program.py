"""tilewright.compile, and the program that it gives."""

import json
import operator
from collections.abc import Mapping
from typing import Any

from . import _core

MATH_MODES = ("exact", "tf32", "fast")  # in the order of tw_math
TEXT, JSON, SOURCE, COMPILER = range(4)  # tw_explain_format
INT_MAX = 2**31 - 1


class Program(_core.Program):
    """A compiled program. Call it with its inputs, by position or by name, and optionally `out=`.

    The reports take the same arguments as a call, and read no data. They also take `target=`, which names
    hardware that need not be present, such as "sm_90" or "avx2". If an input is itself named `target`, give
    that input by position to leave the keyword free.
    """

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """The kernels that a call would run, the candidates for each, and the other solvers' objections."""
        return self._report(TEXT, args, kwargs)

    def explain_json(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """The same as `explain`, as data."""
        report: dict[str, Any] = json.loads(self._report(JSON, args, kwargs))
        return report

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The whole source of each generated kernel."""
        return self._report(SOURCE, args, kwargs)

    def compiler_report(self, /, *args: Any, **kwargs: Any) -> str:
        """Compiles each generated kernel, and gives the compiler's report."""
        return self._report(COMPILER, args, kwargs)

    def _report(self, format: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        target = None if "target" in self.inputs[len(args) :] else kwargs.pop("target", None)
        if target is not None:
            _check_string("target", target)
        return self._explain(format, target, args, kwargs)


def compile(
    text: str,
    constants: Mapping[str, Any] | None = None,
    *,
    solver: str = "auto",
    math: str = "exact",
    invariant: bool = False,
    tune: bool = False,
    device: object = None,
    threads: int | None = None,
) -> Program:
    """Parses a program. Kernels are chosen and compiled when a call first brings their shapes.

    Args:
        text: The program, such as "gelu(x @ w.T + b)".
        constants: Inputs that will not change, by name. The program keeps a reference to each.
        solver: "auto", "own", or a comma-separated list of names and globs, in order of preference.
        math: "exact", "tf32" to allow TF32 tensor cores, or "fast".
        invariant: Whether a row's bits must not depend on the other rows, strides or threads.
        tune: Whether to choose kernels by measuring them. Not supported yet.
        device: "cpu", "cuda", "cuda:N" or a torch.device; host tensors are copied there and back on each
            call. None is wherever the inputs are.
        threads: The most CPU threads that one call uses. None is every usable core.
    """
    _check_string("text", text)
    _check_string("solver", solver)
    if not isinstance(constants, Mapping | None):
        raise TypeError(f"constants must map names to values, but is a {type(constants).__name__}")
    if math not in MATH_MODES:
        raise ValueError(f"math is {math!r}, but must be 'exact', 'tf32' or 'fast'")
    if tune:
        raise ValueError("tune=True is not supported yet: kernels are chosen by their estimates")
    device_name = None if device is None else str(device)
    mode = MATH_MODES.index(math)
    return Program(text, dict(constants or {}), solver, device_name, mode, _thread_limit(threads), invariant)


def _check_string(name: str, value: object) -> None:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    if "\0" in value:
        raise ValueError(f"{name} has a NUL character")


def _thread_limit(threads: int | None) -> int:
    try:
        limit = 0 if threads is None else operator.index(threads)
    except TypeError:
        raise TypeError(f"threads must be an int or None, not {type(threads).__name__}") from None
    if limit < 0:
        raise ValueError(f"threads is {limit}, but cannot be negative")
    return min(limit, INT_MAX)

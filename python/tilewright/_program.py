"""tilewright.compile, and the program that it gives."""

import functools
import json
import numbers
import operator
import os
from collections.abc import Mapping
from typing import Any

from . import _core
from ._progress import watching

MATH_MODES = ("exact", "tf32", "fast")  # in the order of tw_math
TEXT, JSON, SOURCE, COMPILER = range(4)  # tw_explain_format
USUAL_TIME, NO_TIME = 0.0, -1.0  # in tw_tune_options
INT_MAX = 2**31 - 1


class Program(_core.Program):
    """A compiled program. Call it with its inputs, by position or by name, and optionally `out=`.

    Its methods take the same arguments as a call, and read no data. All but `tune` also take `target=`, which
    names hardware that need not be present, such as "sm_90" or "avx2". If an input has the name of a method's
    option, give that input by position to leave the keyword free.
    """

    _recipe: tuple[str, dict[str, Any], dict[str, Any]]  # the arguments that `compile` was given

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

    def build_ahead(self, /, *args: Any, **kwargs: Any) -> None:
        """Compiles into the disk cache every kernel that this call is likely to get."""
        self._build_ahead(args, kwargs, self._take_target(args, kwargs))

    def tune(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Checks and times the likeliest candidates on tensors of its own, saves the fastest, and reports.

        Keyword Args:
            seconds: The budget, after which no more candidates are started. The default is 10.
            min_seconds: Calls estimated to be shorter are left alone. The default is 10 us.
            cuts: Whether to measure unfused cuts of the program too.
            pin: Whether to save the result as pinned: it is then obeyed or fails, and is not tuned again.
            progress: A function (done, total, candidate), called before each candidate, which ends the search
                by returning True. The default, True, draws a bar if stderr is a terminal; False is silent.
        """

        def take(name: str, default: Any) -> Any:
            return self._take(name, default, args, kwargs)

        seconds = _duration("seconds", take("seconds", None))
        min_seconds = _duration("min_seconds", take("min_seconds", None))
        if seconds == NO_TIME:
            raise ValueError("seconds is 0, but tuning needs some time")
        cuts, pin = take("cuts", False), take("pin", False)
        with watching(take("progress", True)) as progress:
            report: dict[str, Any] = json.loads(
                self._tune(args, kwargs, seconds, min_seconds, cuts, pin, progress)
            )
        return report

    def _call_for_autograd(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        """The extension sends a call here if one of its inputs requires grad."""
        return self._differentiable(args, kwargs or {})

    @functools.cached_property
    def _differentiable(self) -> Any:
        from .torch._gradients import Differentiable

        return Differentiable(self)

    def _report(self, format: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        return self._explain(args, kwargs, self._take_target(args, kwargs), format)

    def _take(self, option: str, default: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Removes an option from the keywords, unless an input still needs that name."""
        return default if option in self.inputs[len(args) :] else kwargs.pop(option, default)

    def _take_target(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str | None:
        target: str | None = self._take("target", None, args, kwargs)
        if target is not None:
            _check_string("target", target)
        return target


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
    strict: bool = False,
    choices: str | os.PathLike[str] | None = None,
) -> Program:
    """Parses a program. Kernels are chosen and compiled when a call first brings their shapes.

    Args:
        text: The program, such as "gelu(x @ w.T + b)".
        constants: Inputs that will not change, by name. The program keeps a reference to each.
        solver: "auto", "own", or a comma-separated list of names and globs, in order of preference.
        math: "exact", "tf32" to allow TF32 tensor cores, or "fast".
        invariant: Whether a row's bits must not depend on the other rows, strides or threads.
        tune: Whether a call with a new shape and no saved choice first does what `Program.tune` does.
        device: "cpu", "cuda", "cuda:N", "opencl", "opencl:N" or a torch.device; host tensors are copied
            there and back on each call. None is wherever the inputs are.
        threads: The most CPU threads that one call uses. None is every usable core.
        strict: Whether a kernel that is in no cache is an error, instead of being compiled.
        choices: The file of saved choices. None is the usual one, which `doctor` names.
    """
    _check_string("text", text)
    _check_string("solver", solver)
    if not isinstance(constants, Mapping | None):
        raise TypeError(f"constants must map names to values, but is a {type(constants).__name__}")
    if math not in MATH_MODES:
        raise ValueError(f"math is {math!r}, but must be 'exact', 'tf32' or 'fast'")
    if choices is not None:
        choices = os.fspath(choices) if isinstance(choices, os.PathLike) else choices
        _check_string("choices", choices)
    device_name = None if device is None else str(device)
    mode, limit = MATH_MODES.index(math), _thread_limit(threads)
    constants = dict(constants or {})
    program = Program(text, constants, solver, device_name, mode, limit, invariant, tune, strict, choices)
    options = {"solver": solver, "math": math, "invariant": invariant, "tune": tune, "strict": strict}
    program._recipe = text, constants, options | {"device": device, "threads": threads, "choices": choices}
    return program


def _check_string(name: str, value: object) -> None:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {type(value).__name__}")
    if "\0" in value:
        raise ValueError(f"{name} has a NUL character")


def _duration(name: str, seconds: Any) -> float:
    if seconds is None:
        return USUAL_TIME
    if not isinstance(seconds, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(seconds).__name__}")
    if not float(seconds) >= 0:
        raise ValueError(f"{name} is {seconds}, which is no length of time")
    return float(seconds) or NO_TIME


def _thread_limit(threads: int | None) -> int:
    try:
        limit = 0 if threads is None else operator.index(threads)
    except TypeError:
        raise TypeError(f"threads must be an int or None, not {type(threads).__name__}") from None
    if limit < 0:
        raise ValueError(f"threads is {limit}, but cannot be negative")
    return min(limit, INT_MAX)

"""Registers a solver, and translates between it and the tuples of native/solver.c."""

import operator
from collections.abc import Callable
from typing import Any

from .. import _core
from .._program import MATH_MODES
from ._contract import Candidate, Node, Objection, Problem, Solver, Target, Tensor
from ._view import View

DEVICES = ("cpu", "cuda")  # in the order of tw_device_kind
UNSUPPORTED, UNAVAILABLE, NO_MEMORY, FAILED = range(4, 8)  # tw_status

Data = tuple[Any, ...]


def register(solver: Solver) -> None:
    """Adds a solver for good. Programs compiled afterwards run it when it is named, or chosen by tuning."""
    if not isinstance(solver, Solver):
        raise TypeError(f"solver must be an instance of a subclass of Solver, not {solver!r}")
    device, _, bare_name = solver.name.partition(".")
    if device not in DEVICES or not bare_name:
        raise ValueError(f"the solver's name is {solver.name!r}, but must be like 'cpu.mine' or 'cuda.mine'")
    file = type(solver).__module__.replace(".", "/") + ".py"
    _core.add_solver(
        Adapter(solver), solver.name, file, DEVICES.index(device), tuple(solver.knobs), solver.compile_seconds
    )


class Adapter:
    def __init__(self, solver: Solver) -> None:
        self.solver = solver

    def propose(self, problem: Data, target: Data) -> list[tuple[float, tuple[int, ...]]]:
        offers = [self._offer(c) for c in self.solver.propose(_read_problem(*problem), Target(*target))]
        if not offers:
            raise Objection("offers no candidate")
        return offers

    def source(self, *choice: Data) -> str:
        return self.solver.source(*self._read_choice(*choice))

    def compile(self, *choice: Data) -> str:
        return self.solver.compile(*self._read_choice(*choice))

    def bind(self, *choice: Data) -> Callable[[Data, int, int], None]:
        problem, knobs, target = self._read_choice(*choice)
        kernel, on_gpu = self.solver.bind(problem, knobs, target), self.solver.name.startswith("cuda.")

        def run(arguments: Data, device_index: int, stream: int) -> None:
            gpu = device_index if on_gpu else None
            tensors = [
                given
                if tensor.role == "number"
                else View(given, tensor.type, tensor.shape, tensor.strides, gpu)
                for tensor, given in zip(problem.tensors, arguments, strict=True)
            ]
            kernel(tensors, stream)

        return run

    def diagnose(self, error: Exception) -> tuple[int, str]:
        """The status and message that stand for an exception."""
        import traceback

        if isinstance(error, Objection | ImportError):
            status, message = UNSUPPORTED if isinstance(error, Objection) else UNAVAILABLE, str(error)
        else:
            status = NO_MEMORY if isinstance(error, MemoryError) else FAILED
            message = f"{self.solver.name} raised {type(error).__name__}: {error}"
            for frame in traceback.extract_tb(error.__traceback__)[-1:]:
                message += f" ({frame.filename}, line {frame.lineno})"
            if error.__cause__:
                message += f"\ncaused by {_root_cause(error)}"
        return status, message.encode(errors="replace").decode().replace("\0", " ")

    def _offer(self, candidate: Candidate) -> tuple[float, tuple[int, ...]]:
        if not 0 <= candidate.seconds < float("inf"):
            raise ValueError(f"an estimate is {candidate.seconds} seconds")
        if set(candidate.knobs) != set(self.solver.knobs):
            raise ValueError(
                f"a candidate sets {tuple(candidate.knobs)}, but the knobs are {self.solver.knobs}"
            )
        return float(candidate.seconds), tuple(operator.index(candidate.knobs[k]) for k in self.solver.knobs)

    def _read_choice(
        self, problem: Data, knobs: Data, target: Data
    ) -> tuple[Problem, dict[str, int], Target]:
        return _read_problem(*problem), dict(zip(self.solver.knobs, knobs, strict=False)), Target(*target)


def _root_cause(error: BaseException) -> BaseException:
    return _root_cause(error.__cause__) if error.__cause__ else error


def _read_problem(shape: Data, depth: int, infos: Data, products: Data, nodes: Data, math: int) -> Problem:
    """In C, operands have the problem's axes and a stride for the depth. Here they are plain matrices."""
    tensors = [Tensor(type, shape, strides, alignment, role) for type, strides, alignment, role in infos]
    *batch, rows, columns = shape
    for a, a_depth_stride, b, b_depth_stride in products:
        *a_batch, a_row_stride, _ = tensors[a].strides
        *b_batch, _, b_column_stride = tensors[b].strides
        a_strides, b_strides = (
            (*a_batch, a_row_stride, a_depth_stride),
            (*b_batch, b_depth_stride, b_column_stride),
        )
        tensors[a] = tensors[a]._replace(shape=(*batch, rows, depth), strides=a_strides)
        tensors[b] = tensors[b]._replace(shape=(*batch, depth, columns), strides=b_strides)
    pairs = tuple((a, b) for a, _, b, _ in products)
    return Problem(
        shape, depth, tuple(tensors), pairs, tuple(Node(*node) for node in nodes), MATH_MODES[math]
    )

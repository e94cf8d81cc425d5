"""What a solver is told, and what it answers: tilewright/plugin.h, as plain data."""

import abc
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple


class Tensor(NamedTuple):
    """Memory without an address, or a number without its value."""

    type: str  # as the notation spells it, such as "f16"
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements; zero where it is broadcast, and along an axis of size one
    alignment: int  # of its first element, in bytes
    role: str  # "variable", "constant" or "number"


class Node(NamedTuple):
    """One value of an epilogue, held in the wide form of `type`. A store rounds as a cast does."""

    op: str  # "literal", "load", "product", "cast", "store", or a name from tilewright/operations.h
    type: str
    args: tuple[int, ...]  # earlier nodes
    source: int  # the tensor of a load or store, or which product
    literal: float


class Problem(NamedTuple):
    """One kernel's work: up to two products, and then the nodes in order, for each element of `shape`.

    A load may be at the very address of a store, so read each element before writing it.
    """

    shape: tuple[int, ...]  # any batch axes, rows and columns; none is zero
    depth: int  # the number of terms in a product
    tensors: tuple[Tensor, ...]  # operands have the shapes that `matmul` takes, and the rest have `shape`
    products: tuple[tuple[int, int], ...]  # the tensors a and b of each; two products have the same a
    nodes: tuple[Node, ...]  # the stores come last
    math: str


class Target(NamedTuple):
    """Hardware, which need not be present."""

    name: str
    architecture: int  # on a GPU, its compute capability, such as 90
    cores: int
    clock_hz: float
    memory_bytes_per_s: float
    l1_bytes: int  # on a GPU, the shared memory of one block
    is_strict: bool  # a kernel that is in no cache is an error, and is not to be compiled


class Candidate(NamedTuple):
    seconds: float  # an estimate
    knobs: Mapping[str, int] = {}


class Objection(Exception):
    """Why a solver cannot take a problem. The planner goes on to the other solvers."""


def require_spellings(problem: Problem, spellings: Mapping[str, object]) -> None:
    """Objects to an operation that is newer than the solver's table of them."""
    for node in problem.nodes:
        if node.op not in ("literal", "load", "product", "cast", "store", *spellings):
            raise Objection(f"has no {node.op}")


# kernel(tensors, stream) gets a View or a number for each of the problem's tensors, and a CUstream's address.
Kernel = Callable[[Sequence[Any], int], None]


class Solver(abc.ABC):
    """One algorithm. Any method may raise `Objection`, and may be called on several threads at once."""

    name: str  # "cpu." or "cuda.", and then the name that selects it
    knobs: tuple[str, ...] = ()  # the names of the integers that tell its candidates apart
    compile_seconds: float = 0  # what a first use takes, if that is over a second: tuning allows for it

    @abc.abstractmethod
    def propose(self, problem: Problem, target: Target) -> Iterable[Candidate]:
        """The ways in which it can run the problem. It should be quick, and import nothing."""

    def source(self, problem: Problem, knobs: Mapping[str, int], target: Target) -> str:
        """The code that it generates, for people to read."""
        return f"# {self.name} generates no code\n"

    def compile(self, problem: Problem, knobs: Mapping[str, int], target: Target) -> str:
        """Does the slow part of `bind` that needs no device, keeps the result, and gives a report."""
        return f"{self.name} compiles nothing"

    @abc.abstractmethod
    def bind(self, problem: Problem, knobs: Mapping[str, int], target: Target) -> Kernel:
        """The function that runs the chosen candidate. An ImportError counts as a missing library."""

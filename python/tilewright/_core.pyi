from collections.abc import Callable
from os import PathLike
from typing import Any, Final, Self

from typing_extensions import disjoint_base

version: Final[str]

AS_BOOL: Final[int]
AS_INTEGER: Final[int]
AS_REAL: Final[int]
AS_BUFFER: Final[int]
AS_DLPACK: Final[int]

class NeedsGradient(ValueError): ...

@disjoint_base
class Library:
    def __init__(
        self,
        access: int,
        *,
        exchange: object = None,
        has_autograd: bool = False,
        is_immutable: bool = False,
        lends_workspace: bool = False,
        split_range: int = 0,
    ) -> None: ...

@disjoint_base
class Program:
    def __new__(
        cls,
        text: str,
        constants: dict[str, Any],
        solver: str,
        device: str | None,
        math: int,
        threads: int,
        invariant: bool,
        tune: bool,
        strict: bool,
        choices: str | None,
        /,
    ) -> Self: ...
    @property
    def inputs(self) -> tuple[str, ...]: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...
    def check(self) -> None: ...
    def _launch(self, /, *tensors: Any) -> None: ...
    def _explain(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], target: str | None, format: int, /
    ) -> str: ...
    def _build_ahead(self, args: tuple[Any, ...], kwargs: dict[str, Any], target: str | None, /) -> None: ...
    def _tune(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        seconds: float,
        min_seconds: float,
        cuts: bool,
        pin: bool,
        progress: Callable[[int, int, str], object],
        /,
    ) -> str: ...
    def _result_type(self, /, *args: Any) -> str: ...

def stats() -> dict[str, int]: ...
def doctor() -> str: ...
def load_plugin(path: str | PathLike[str], /) -> None: ...
def begin_fresh() -> None: ...
def end_fresh() -> None: ...
def begin_profile() -> None: ...
def end_profile() -> tuple[str, str, str]: ...
def run_command(*arguments: bytes) -> int: ...
def add_solver(
    adapter: object, name: str, file: str, device: int, knobs: tuple[str, ...], compile_seconds: float, /
) -> None: ...
def lend_bytes(address: int, bytes: int, on_gpu: bool, index: int, /) -> object: ...

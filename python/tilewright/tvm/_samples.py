"""The values of its symbolic sizes at which a subgraph is estimated or measured."""

from collections.abc import Iterable, Mapping
from typing import Any

import tvm
from tvm import relax

from ._subgraph import Program
from ._values import Expr

Sizes = int | Mapping[str, int]  # one value for every symbolic size, or a value for each by name


def checked_sizes(sizes: Iterable[Sizes]) -> list[Sizes]:
    listed = list(sizes) if isinstance(sizes, Iterable) else []
    values = [value for one in listed for value in (one.values() if isinstance(one, Mapping) else [one])]
    if not values or not all(isinstance(value, int) and value > 0 for value in values):
        raise ValueError(f"sizes is {sizes!r}, but must list positive ints, or dicts of them by name")
    return listed


class Sample:
    def __init__(self, values: dict[Any, int]) -> None:
        self.values = values
        self._analyzer = tvm.sym.Analyzer()
        for symbol, value in values.items():
            self._analyzer.bind(symbol, tvm.tirx.IntImm("int64", value))

    def __str__(self) -> str:
        return " ".join(f"{symbol.name}={value}" for symbol, value in self.values.items())

    def shape_of(self, tensor: Expr) -> tuple[int, ...]:
        return tuple(self._analyzer.simplify(size).value for size in tensor.ty.shape)


def symbols_of(program: Program) -> list[Any]:
    tensors = [*program.inputs, program.result]
    return list(dict.fromkeys(s for tensor in tensors for s in relax.analysis.tir_vars_in_type(tensor.ty)))


def samples_of(program: Program, sizes: list[Sizes], function: relax.Function) -> list[Sample]:
    """Those that differ. Fixed sizes give one."""
    symbols = symbols_of(program)
    rows = dict.fromkeys(tuple(_value(symbol.name, one, function) for symbol in symbols) for one in sizes)
    return [Sample(dict(zip(symbols, row, strict=True))) for row in rows]


def _value(name: str, sizes: Sizes, function: relax.Function) -> int:
    """A value for every size is kept within the bounds that the function declares for this one."""
    if isinstance(sizes, int):
        attributes = function.attrs or {}
        least, most = (
            attributes.get(f"tir_var_{end}_bound", {}).get(name, sizes) for end in ("lower", "upper")
        )
        return int(least) if sizes < int(least) else min(sizes, int(most))
    if name not in sizes:
        raise ValueError(f"sizes has {dict(sizes)}, with no value for the symbolic size {name!r}")
    return sizes[name]

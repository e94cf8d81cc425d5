"""The modules that TVM links into its own library: an entry point for each program, and all of Tilewright."""

import json
from pathlib import Path

import tvm
import tvm_ffi
from tvm import relax

from ._subgraph import Program
from ._values import Expr, shape_of

PACKAGE = Path(__file__).parent.parent


class Library:
    def __init__(self, module: tvm.IRModule, solver: str, math: str) -> None:
        self._attached = list((module.attrs or {}).get("external_mods", []))  # by an earlier pass
        self._options = f"{json.dumps(solver)}, TW_MATH_{math.upper()}"
        self._entries: dict[str, str] = {}

    def call(self, program: Program, arguments: list[Expr]) -> Expr:
        """Adds an entry point, and gives the call to it."""
        symbol = f"tilewright_{len(self._attached)}_{len(self._entries)}"
        mask = sum(flag << place for place, flag in enumerate(program.are_constant))
        text, rank = json.dumps(program.text), len(shape_of(program.product))
        self._entries[symbol] = f"ENTRY({symbol}, {text}, {mask:#x}, {rank}, {self._options})\n"
        return relax.call_dps_packed(symbol, arguments, program.result.ty)

    def attach_to(self, module: tvm.IRModule) -> tvm.IRModule:
        """TVM links them last first, and gives its compiler no include path of ours."""
        if not self._entries:
            return module
        header = (PACKAGE / "include" / "tilewright.h").read_text()
        source = (PACKAGE / "tvm" / "entry.h").read_text().replace("#include <tilewright.h>", header)
        from_source = tvm_ffi.get_global_func("runtime.CSourceModuleCreate")
        ours = [
            tvm.runtime.load_static_library(str(PACKAGE / "libtilewright.a"), []),
            from_source(source + "".join(self._entries.values()), "c", list(self._entries), None),
        ]
        return module.with_attr("external_mods", self._attached + ours)

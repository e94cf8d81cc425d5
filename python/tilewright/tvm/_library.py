"""The modules that TVM links into its own library: an entry point for each program, and all of Tilewright."""

import json
from pathlib import Path
from typing import Any

import tvm
import tvm_ffi

PACKAGE = Path(__file__).parent.parent


class Library:
    def __init__(self, prefix: str, math: str) -> None:
        self._prefix, self._math = prefix, f"TW_MATH_{math.upper()}"
        self.entries: dict[str, str] = {}

    def add(self, text: str, are_constant: list[bool]) -> str:
        """Gives the symbol. Its arguments are the inputs x0, x1 and so on, and then the output."""
        symbol = f"{self._prefix}_{len(self.entries)}"
        mask = sum(flag << place for place, flag in enumerate(are_constant))
        self.entries[symbol] = f"ENTRY({symbol}, {json.dumps(text)}, {mask:#x}, {self._math})\n"
        return symbol

    def modules(self) -> list[Any]:
        """TVM links them last first, and gives its compiler no include path of ours."""
        header = (PACKAGE / "include" / "tilewright.h").read_text()
        source = (PACKAGE / "tvm" / "entry.h").read_text().replace("#include <tilewright.h>", header)
        from_source = tvm_ffi.get_global_func("runtime.CSourceModuleCreate")
        return [
            tvm.runtime.load_static_library(str(PACKAGE / "libtilewright.a"), []),
            from_source(source + "".join(self.entries.values()), "c", list(self.entries), None),
        ]

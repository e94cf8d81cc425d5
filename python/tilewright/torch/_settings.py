"""The back end's own switches, from `options=` or the environment."""

import dataclasses
import fnmatch
import os
import re
from collections.abc import Mapping
from typing import Any

PREFIX = "tilewright."


@dataclasses.dataclass(frozen=True)
class Settings:
    min_flops: float | None = None  # None depends on the device
    skip: str = ""
    check: bool = False
    report: bool = False

    @staticmethod
    def read(options: Mapping[str, Any]) -> "Settings":
        """An option overrides its variable."""
        defaults = dataclasses.asdict(Settings())
        if unknown := options.keys() - defaults.keys():
            known = ", ".join(PREFIX + name for name in defaults)
            raise ValueError(f"there is no option {PREFIX}{min(unknown)}: ours are {known}")
        values = {}
        for name, default in defaults.items():
            variable = f"TILEWRIGHT_TORCH_{name.upper()}"
            if name in options:
                values[name] = _convert(PREFIX + name, options[name], default)
            elif os.environ.get(variable):
                values[name] = _convert(variable, os.environ[variable], default)
        return Settings(**values)

    def skips(self, number: int, module: str) -> bool:
        for item in filter(None, map(str.strip, self.skip.split(","))):
            if span := re.fullmatch(r"(\d+)(-(\d*))?", item):
                last = int(span[3] or number) if span[2] else int(span[1])
                if int(span[1]) <= number <= last:
                    return True
            elif fnmatch.fnmatchcase(module, item):
                return True
        return False


def _convert(name: str, value: Any, default: Any) -> Any:
    if isinstance(default, bool):
        if value not in (0, 1, "0", "1"):
            raise ValueError(f"{name} is {value!r}, but must be 0 or 1")
        return bool(int(value))
    if isinstance(default, str):
        if not isinstance(value, str | int):
            raise TypeError(f"{name} is {value!r}, but must be a string such as '3,8-11,*.attention.*'")
        return str(value)
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"{name} is {value!r}, but must be a number") from None

"""Nothing leaves the public interface, and whatever joins it is on the list."""

import ast
import re
import shutil

import pytest

from tilewright import _core

from .interface import current, name_of, promised
from .places import BUILD, ROOT, output_of


def test_nothing_is_removed():
    assert sorted(promised() - current()) == []


def test_everything_is_listed():
    assert sorted(current() - promised()) == [], "if these are meant to be public, run `make interface`"


def test_every_variable_is_in_the_manual():
    listed = re.findall(
        r"`(TILEWRIGHT_\w+)`", (ROOT / "docs/install.md").read_text().partition("## Environment")[2]
    )
    families = tuple(name for name in listed if name.endswith("_"))
    variables = [line.split()[1] for line in promised() if line.startswith("variable ")]
    assert [name for name in variables if name not in listed and not name.startswith(families)] == []


def test_the_stub_names_what_the_extension_has():
    def public(names):
        return {name for name in names if name and not name.startswith("__")}

    stub = {
        name_of(node): node for node in ast.parse((ROOT / "python/tilewright/_core.pyi").read_text()).body
    }
    assert public(stub) == public(vars(_core))
    assert public(map(name_of, stub["Program"].body)) == public(vars(_core.Program))


def test_the_extension_exports_only_its_entry():
    listing = output_of("nm", "--dynamic", "--defined-only", BUILD / "python/tilewright/_core.abi3.so")
    assert [line.split()[-1] for line in listing.splitlines()] == ["PyInit__core"]


@pytest.mark.parametrize(
    ("file", "old", "new", "lost"),
    [
        (
            "include/tilewright.h",
            "TW_API void tw_free(",
            "void tw_free(",
            "c function void tw_free(char *text)",
        ),
        ("include/tilewright.h", "TW_BF16 = 3", "TW_BF16 = 11", "c constant tw_type TW_BF16 = 3"),
        (
            "include/tilewright.h",
            "int threads;",
            "int first; int threads;",
            "c field tw_options 4 int threads",
        ),
        ("include/tilewright/plugin.h", "bool is_table;", "", "c field tw_tensor_info bool is_table"),
        ("python/tilewright/__init__.py", '"gemm",', "", "python tilewright.gemm"),
        ("python/tilewright/_gemm.py", "    out: Any", "    into: Any", "python tilewright.gemm(out=)"),
        ("python/tilewright/_program.py", 'take("pin"', 'take("fix"', "python tilewright.Program.tune(pin=)"),
        ("src/backends/cpu/target.c", '"TILEWRIGHT_ISA"', '"TILEWRIGHT_CPU"', "variable TILEWRIGHT_ISA"),
    ],
)
def test_a_planted_removal_is_found(tmp_path, file, old, new, lost):
    for folder in ("include", "python", "src", "cli", "blas"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / file).write_text((ROOT / file).read_text().replace(old, new))
    assert lost in promised() - current(tmp_path)

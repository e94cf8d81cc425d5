"""Includes point one way: up the list of layers in docs/architecture.md."""

import os
import re
import shutil
from pathlib import Path

import pytest

from .places import ROOT

SOURCES = (".c", ".h", ".cuh", ".cl")
HOSTS = ["blas", "cli", "python"]  # in this order, below the table's


def read_layers():
    section = (ROOT / "docs" / "architecture.md").read_text().partition("## Layers")[2].partition("\n## ")[0]
    return [*re.findall(r"^\| `([\w/]+)` \|", section, re.MULTILINE), *HOSTS]


LAYERS = read_layers()


def layer_of(path):
    """Its place in the list. A folder that the list lacks is an error."""
    (place,) = [place for place, layer in enumerate(LAYERS) if path.is_relative_to(layer)]
    return place


def back_end_of(path):
    return path.parts[2] if path.is_relative_to("src/backends") else None


def may_include(file, header):
    if back_end_of(file) and back_end_of(header):
        return back_end_of(header) in (back_end_of(file), "reference")
    if back_end_of(file) and header.parts[:2] in (("src", "plan"), ("src", "fuse")):
        return False
    return layer_of(header) <= layer_of(file)


def includes_of(root, file):
    """Those of our own files, wherever the build's search paths would find them."""
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', (root / file).read_text(), re.MULTILINE):
        paths = (
            Path(os.path.normpath(Path(folder, name)))
            for folder in (file.parent, "include", "src", "cli", ".")
        )
        if header := next((path for path in paths if (root / path).is_file()), None):
            yield header


def wrong_includes(root):
    folders = ["include", "src", *HOSTS]
    files = [
        path.relative_to(root) for f in folders for path in (root / f).rglob("*") if path.suffix in SOURCES
    ]
    return [
        f"{file} includes {header}" for file in files for header in includes_of(root, file)
        if not may_include(file, header)
    ]  # fmt: skip


def test_includes_point_one_way():
    assert wrong_includes(ROOT) == []


@pytest.mark.parametrize(
    ("file", "spelling", "header"),
    [
        ("src/base/text.c", '"ir/type.h"', "src/ir/type.h"),
        ("src/plan/select.c", '"backends/cpu/isas.h"', "src/backends/cpu/isas.h"),
        ("src/backends/cpu/packed.c", '"plan/plan.h"', "src/plan/plan.h"),
        ("src/backends/cpu/packed.c", '"../../plan/plan.h"', "src/plan/plan.h"),
        ("src/backends/cpu/packed.c", "<fuse/cut.h>", "src/fuse/cut.h"),
        ("src/backends/opencl/tiled.c", '"backends/cuda/source.h"', "src/backends/cuda/source.h"),
        ("include/tilewright.h", '"base/text.h"', "src/base/text.h"),
        ("src/api/run.c", '"../../cli/request.h"', "cli/request.h"),
    ],
)
def test_a_planted_include_is_found(tmp_path, file, spelling, header):
    for path in (file, header):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, tmp_path / path)
    with open(tmp_path / file, "a") as source:
        source.write(f"#include {spelling}\n")
    assert wrong_includes(tmp_path) == [f"{file} includes {header}"]

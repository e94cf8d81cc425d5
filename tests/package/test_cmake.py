"""What `cmake --install` gives, used as another project would use it."""

import shlex
import sys

import pytest

from .places import ROOT, output_of

EXAMPLES = ROOT / "examples"
PRINTS = {"layer": "5.5 1 1\n13.5 5 0\n", "mlp": "5\n3\n0\n"}
WARNINGS = "-Wall -Wextra -pedantic -Werror"


@pytest.fixture
def libraries(prefix):
    (library,) = prefix.glob("**/libtilewright.a")
    return library.parent


def is_linked_to_ours(program):
    return "libtilewright.so" in output_of("readelf", "--dynamic", program)


def test_the_examples_find_the_cmake_package(prefix, tmp_path):
    output_of("cmake", "-S", EXAMPLES, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}",
              CFLAGS=WARNINGS, CXXFLAGS=WARNINGS)  # fmt: skip
    output_of("cmake", "--build", tmp_path)
    assert {name: output_of(tmp_path / name) for name in PRINTS} == PRINTS
    assert [is_linked_to_ours(tmp_path / name) for name in PRINTS] == [True, False]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("compiler", "source", "is_static"), [("cc", "layer.c", True), ("c++", "mlp.cc", False)]
)
def test_the_examples_build_by_pkg_config(libraries, tmp_path, compiler, source, is_static):
    query = ["pkg-config", "--cflags", "--libs", *["--static"] * is_static, "tilewright"]
    flags = shlex.split(output_of(*query, PKG_CONFIG_PATH=str(libraries / "pkgconfig")))
    flags = ["-l:libtilewright.a" if is_static and flag == "-ltilewright" else flag for flag in flags]
    program = tmp_path / "program"
    output_of(compiler, EXAMPLES / source, "-o", program, *flags)
    assert is_linked_to_ours(program) != is_static
    assert output_of(program, LD_LIBRARY_PATH=str(libraries)) == PRINTS[source.partition(".")[0]]


@pytest.mark.heavy
def test_every_version_is_the_headers(prefix, libraries):
    version = output_of("pkg-config", "--modversion", libraries / "pkgconfig" / "tilewright.pc")
    assert output_of(prefix / "bin" / "tilewright", "--version") == f"tilewright {version}"


def test_the_installed_command_finds_its_blas(prefix, libraries):
    show = "import os; print(os.environ['LD_PRELOAD'])"
    preloaded = output_of(prefix / "bin" / "tilewright", "blas", "--", sys.executable, "-c", show)
    assert preloaded.startswith(f"{libraries.resolve()}/libtilewright_blas.so")


def test_the_stripped_library_is_under_5_mb(libraries):
    assert (libraries / "libtilewright.so").stat().st_size < 5_000_000


def test_the_library_needs_only_the_c_library(libraries):
    lines = output_of("readelf", "--dynamic", libraries / "libtilewright.so").splitlines()
    needed = {line.rpartition("[")[2].partition(".")[0] for line in lines if "NEEDED" in line}
    assert "libc" in needed
    assert {name for name in needed if not name.startswith("ld-")} <= {"libc", "libm", "libdl", "libpthread"}


def test_a_plug_in_builds_from_the_installed_headers(prefix, tmp_path):
    sources = (EXAMPLES / "plugin").glob("*.c")
    output_of("cc", "-shared", "-fPIC", f"-I{prefix}/include", *sources, "-o", tmp_path / "toy.so")
    assert "toy.loops" in output_of(prefix / "bin" / "tilewright", "doctor", "--plugin", tmp_path / "toy.so")

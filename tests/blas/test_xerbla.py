"""Illegal arguments reach the handler that goes with the name, and nothing is written."""

import os
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

from .library import CBLAS, FORTRAN, Naming, each_naming

# A legal call of each routine, and illegal values by their positions in Fortran's list.
CALLS = {
    "gemm": (
        ["N", "T", 4, 4, 3, 1.0, "a", 4, "a", 4, 0.0, "c", 4],
        {1: "X", 2: "X", 3: -1, 4: -1, 5: -1, 8: 2, 10: 2, 13: 3},
    ),
    "gemv": (["N", 4, 4, 1.0, "a", 4, "a", 1, 0.0, "c", 1], {1: "X", 2: -1, 3: -1, 6: 3, 8: 0, 11: 0}),
    "syrk": (["U", "N", 4, 3, 1.0, "a", 4, 0.0, "c", 4], {1: "X", 2: "X", 3: -1, 4: -1, 7: 2, 10: 3}),
}
CASES = [
    (letter, routine, position) for letter in "sd" for routine in CALLS for position in CALLS[routine][1]
]
TRANSPOSED = {"gemm": {3: 4, 4: 3, 8: 10, 10: 8}, "gemv": {2: 3, 3: 2}, "syrk": {}}

HANDLER = r"""
#include <stdio.h>
int RowMajorStrg;
#if IS_CBLAS
void XERBLA(INTEGER position, const char *name, const char *format, ...) {
    fprintf(stderr, "%s %ld %d\n", name, (long)position, RowMajorStrg);
}
#else
void XERBLA(const char *name, const INTEGER *position, size_t length) {
    fprintf(stderr, "'%.*s' %ld\n", (int)length, name, (long)*position);
}
#endif
"""


def call_illegally(pattern, order):
    arrays = {"a": numpy.ones(16), "c": numpy.full(16, 7.0)}
    for letter, routine, position in CASES:
        legal, illegal = CALLS[routine]
        arguments = [arrays.get(argument, argument) for argument in legal]
        arguments[position - 1] = illegal[position]
        Naming(pattern).call(letter + routine, *arguments, order=order)
    assert (arrays["c"] == 7).all()


def heard_by_handler(naming, order, folder):
    """Symbols are bound when the library is loaded, so this takes a new process."""
    defines = [f"-DXERBLA={naming.pattern.format('xerbla')}", f"-DIS_CBLAS={naming.is_cblas:d}"]
    defines += [f"-DINTEGER={'long' if '64' in naming.pattern else 'int'}"]
    command = ["cc", "-shared", "-fPIC", *defines, "-o", folder / "handler.so", "-xc", "-"]
    subprocess.run(command, input=HANDLER, text=True, check=True)
    script = f"from blas.test_xerbla import *; call_illegally({naming.pattern!r}, {order!r})"
    environment = os.environ | {"LD_PRELOAD": str(folder / "handler.so")}
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[1],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stderr.splitlines()


@pytest.mark.parametrize(**each_naming(FORTRAN))
def test_xerbla(naming, tmp_path):
    expected = [f"'{(letter + routine).upper()} ' {position}" for letter, routine, position in CASES]
    assert heard_by_handler(naming, "column", tmp_path) == expected


@pytest.mark.parametrize(**each_naming(CBLAS))
def test_cblas_xerbla_hears_of_the_transposed_call(naming, tmp_path):
    expected = [f"cblas_{x}{r} {TRANSPOSED[r].get(position, position) + 1} 1" for x, r, position in CASES]
    assert heard_by_handler(naming, "row", tmp_path) == expected


@pytest.mark.parametrize("order", ["column", "neither"])
def test_cblas_xerbla_in_other_orders(order, tmp_path):
    expected = [f"cblas_{x}{r} {position + 1 if order == 'column' else 1} 0" for x, r, position in CASES]
    assert heard_by_handler(CBLAS[0], order, tmp_path) == expected


@pytest.mark.parametrize(
    ("naming", "order"), [(FORTRAN[0], "column"), (CBLAS[0], "column"), (CBLAS[0], "row")]
)
def test_without_a_handler_the_argument_is_named_as_it_was_written(naming, order, capfd):
    call_illegally(naming.pattern, order)
    assert capfd.readouterr().err.splitlines() == [
        f"tilewright: argument {position + naming.is_cblas} of {'cblas_' * naming.is_cblas}{letter}{routine} "
        "is illegal, so the call does nothing"
        for letter, routine, position in CASES
    ]


@pytest.mark.parametrize(**each_naming())
def test_only_scipy_s_names_take_a_leading_dimension_of_zero(naming, capfd):
    c = numpy.ones(4)
    naming.call("dgemm", "N", "N", 2, 2, 0, 1.0, c, 2, c, 0, 3.0, c, 2)
    is_taken = naming.pattern.startswith("scipy")
    assert c.tolist() == [3 if is_taken else 1] * 4
    assert ("illegal" in capfd.readouterr().err) != is_taken

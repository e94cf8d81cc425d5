"""The library under test, and its names as the programs that call it spell them."""

import collections
import ctypes
import itertools
import json
import os
from pathlib import Path
from typing import NamedTuple

import numpy

BUILD = (
    Path(os.environ.get("TILEWRIGHT_COMMAND", Path(__file__).parents[2] / "build/tilewright"))
    .resolve()
    .parent
)
LIBRARY = BUILD / "libtilewright_blas.so"
CBLAS_FLAGS = {"N": 111, "T": 112, "C": 113, "U": 121, "L": 122, "row": 101, "column": 102}


class Naming(NamedTuple):
    pattern: str

    @property
    def is_cblas(self):
        return "cblas" in self.pattern

    @property
    def integer(self):
        return ctypes.c_int64 if "64" in self.pattern else ctypes.c_int32

    def call(self, routine, *arguments, order="column"):
        """Takes Fortran's arguments: letters, ints, floats and arrays."""
        real = ctypes.c_float if routine[0] == "s" else ctypes.c_double

        def convert(value):
            if isinstance(value, numpy.ndarray):
                return ctypes.c_void_p(value.ctypes.data)
            if isinstance(value, str):
                return CBLAS_FLAGS.get(value, 0) if self.is_cblas else value.encode()
            number = real(value) if isinstance(value, float) else self.integer(value)
            return number if self.is_cblas else ctypes.byref(number)

        function = ctypes.CDLL(LIBRARY)[self.pattern.format(routine)]
        function(*map(convert, [order, *arguments] if self.is_cblas else arguments))


FORTRAN = [Naming(p) for p in ["{}_", "{}_64_", "scipy_{}_", "scipy_{}_64_"]]
CBLAS = [Naming(p) for p in ["cblas_{}", "cblas_{}_64", "cblas_{}64_", "scipy_cblas_{}", "scipy_cblas_{}64_"]]
ROUTINES = [t + r for t, r in itertools.product("sd", ["gemm", "gemv", "syrk"])]


def each_naming(namings=(*FORTRAN, *CBLAS)):
    return {"argnames": "naming", "argvalues": namings, "ids": [n.pattern.format("x") for n in namings]}


def report_in(errors):
    """The JSON that `tilewright blas --json` puts last on standard error."""
    return json.loads(errors.splitlines()[-1])


def calls_by_routine(report):
    calls = collections.Counter()
    for shape in report["shapes"]:
        calls[shape["routine"]] += shape["calls"]
    return calls

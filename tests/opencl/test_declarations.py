"""OpenCL's functions and constants, as we declare them, against Khronos's headers."""

import os
import subprocess
from pathlib import Path

import pytest

pytestmark = [pytest.mark.opencl, pytest.mark.heavy]

ROOT = Path(__file__).parents[2]

CHECKS = """
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include "backends/opencl/driver.h"

#define FUNCTION(result, name, ...) \\
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);
#define CONSTANT(name, value) _Static_assert(name == (value), #name);

TW_OPENCL_FUNCTIONS(FUNCTION)
TW_OPENCL_CONSTANTS(CONSTANT)
"""


def compile_checks(source):
    folders = [ROOT / "include", ROOT / "src", os.environ["TILEWRIGHT_OPENCL_INCLUDE_DIR"]]
    command = ["cc", "-fsyntax-only", *(f"-I{folder}" for folder in folders), "-xc", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def test_they_agree():
    done = compile_checks(CHECKS)
    assert done.returncode == 0, done.stderr


def test_a_wrong_argument_would_be_caught():
    done = compile_checks(CHECKS + "FUNCTION(int, clFinish, tw_cl_context)")
    assert done.returncode != 0
    assert "clFinish" in done.stderr

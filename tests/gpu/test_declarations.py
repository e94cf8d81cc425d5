"""The driver's and NVRTC's functions, as we declare them, against NVIDIA's own headers."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]

CHECKS = """
#include <cuda.h>
#include <nvrtc.h>
#include "backends/cuda/driver.h"
#include "backends/cuda/kernels/arguments.cuh"
#include "backends/cuda/nvrtc.h"

#define FUNCTION(name, ...) \\
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), unsigned(__VA_ARGS__)), #name);
#define CONSTANT(name, value) _Static_assert(name == value, #name);
#define SIZE(ours, theirs) _Static_assert(sizeof(ours) == sizeof(theirs), #theirs);
#define FIELD(ours, field, theirs, their_field) \\
    _Static_assert(offsetof(ours, field) == offsetof(theirs, their_field), #their_field);

TW_CUDA_FUNCTIONS(FUNCTION)
TW_NVRTC_FUNCTIONS(FUNCTION)
TW_CUDA_CONSTANTS(CONSTANT)
SIZE(tw_tensor_map, CUtensorMap)
SIZE(tw_launch_attribute, CUlaunchAttribute)
FIELD(tw_launch_attribute, value, CUlaunchAttribute, value)
SIZE(tw_launch_config, CUlaunchConfig)
FIELD(tw_launch_config, block, CUlaunchConfig, blockDimX)
FIELD(tw_launch_config, shared_bytes, CUlaunchConfig, sharedMemBytes)
FIELD(tw_launch_config, stream, CUlaunchConfig, hStream)
FIELD(tw_launch_config, attributes, CUlaunchConfig, attrs)
FIELD(tw_launch_config, attribute_count, CUlaunchConfig, numAttrs)
SIZE(tw_pool_properties, CUmemPoolProps)
FIELD(tw_pool_properties, location_type, CUmemPoolProps, location.type)
FIELD(tw_pool_properties, location, CUmemPoolProps, location.id)
"""


def compile_checks(source):
    folders = [ROOT / "include", ROOT / "src", os.environ["TILEWRIGHT_CUDA_INCLUDE_DIR"]]
    command = ["cc", "-fsyntax-only", *(f"-I{folder}" for folder in folders), "-xc", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def test_they_agree():
    done = compile_checks(CHECKS)
    assert done.returncode == 0, done.stderr


def test_a_wrong_argument_would_be_caught():
    done = compile_checks(CHECKS + "FUNCTION(cuMemAlloc, unsigned long long *, int)")
    assert done.returncode != 0
    assert "cuMemAlloc" in done.stderr

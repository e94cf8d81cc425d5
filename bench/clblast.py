"""Our f32 product on the first OpenCL device, beside CLBlast's. Neither is tuned, and no copy is timed.

The exit status is 1 if ours is the slower.
"""

import argparse
import ctypes
import statistics
import sys
import time
from ctypes import byref, c_float, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np
from numpy.typing import NDArray

import tilewright as tw

Matrix = NDArray[np.float32]

ALL_DEVICES, DEVICE_NAME, COPY_HOST_POINTER = 0xFFFFFFFF, 0x102B, 1 << 5
ROW_MAJOR, NOT_TRANSPOSED = 101, 111


def require(error: int) -> None:
    if error:
        sys.exit(f"OpenCL or CLBlast failed with error {error}")


def find_device(cl: ctypes.CDLL, name: str) -> c_void_p:
    platforms, text = (c_void_p * 16)(), ctypes.create_string_buffer(1024)
    require(cl.clGetPlatformIDs(len(platforms), platforms, None))
    for platform in map(c_void_p, filter(None, platforms)):
        devices = (c_void_p * 16)()
        cl.clGetDeviceIDs(platform, c_uint64(ALL_DEVICES), len(devices), devices, None)
        for device in map(c_void_p, filter(None, devices)):
            require(cl.clGetDeviceInfo(device, DEVICE_NAME, c_size_t(len(text)), text, None))
            if text.value.decode().startswith(name):
                return device
    sys.exit(f"no OpenCL device is named {name}")


class ClBlast:
    def __init__(self, device_name: str, a: Matrix, b: Matrix) -> None:
        self.cl, self.blas = cl, _ = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
        cl.clCreateContext.restype = cl.clCreateCommandQueue.restype = cl.clCreateBuffer.restype = c_void_p
        device = find_device(cl, device_name)
        context = c_void_p(cl.clCreateContext(None, c_uint(1), byref(device), None, None, None))
        self.queue = c_void_p(cl.clCreateCommandQueue(context, device, c_uint64(0), None))
        self.c = np.zeros_like(a)
        self.buffers = [
            c_void_p(
                cl.clCreateBuffer(context, c_uint64(COPY_HOST_POINTER), c_size_t(x.nbytes), x.ctypes, None)
            )
            for x in (a, b, self.c)
        ]

    def seconds(self) -> float:
        size = c_size_t(len(self.c))
        a, b, c = ((buffer, c_size_t(0), size) for buffer in self.buffers)
        shape = ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, size, size, size
        start = time.perf_counter()
        require(self.blas.CLBlastSgemm(*shape, c_float(1), *a, *b, c_float(0), *c, byref(self.queue), None))
        require(self.cl.clFinish(self.queue))
        return time.perf_counter() - start

    def result(self) -> Matrix:
        whole = c_size_t(0), c_size_t(self.c.nbytes)
        require(
            self.cl.clEnqueueReadBuffer(self.queue, self.buffers[2], 1, *whole, self.c.ctypes, 0, None, None)
        )
        return self.c


def our_seconds(program: tw.Program, a: Matrix, b: Matrix) -> float:
    with tw.profile() as profile:
        program(a, b)
    return sum(float(kernel["seconds"]) for kernel in profile.kernels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    a, b = np.random.default_rng(0).integers(-3, 4, (2, options.size, options.size)).astype(np.float32)
    program = tw.compile("a @ b", device="opencl")
    device_name = program.explain_json(a, b)["target"]
    theirs = ClBlast(device_name, a, b)
    theirs.seconds()
    np.testing.assert_array_equal(theirs.result(), a @ b)
    np.testing.assert_array_equal(program(a, b), a @ b)

    turns = [(our_seconds(program, a, b), theirs.seconds()) for _ in range(options.rounds)]
    ours_s, theirs_s = map(statistics.median, zip(*turns, strict=True))
    giga = 2 * options.size**3 / 1e9
    print(f"{device_name}, {options.size} cubed, median of {options.rounds} turns each")
    print(f"ours {giga / ours_s:.1f} GFLOP/s, CLBlast {giga / theirs_s:.1f}: {theirs_s / ours_s:.2f} times")
    sys.exit(ours_s > theirs_s)


if __name__ == "__main__":
    main()

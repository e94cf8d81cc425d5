"""Puts a tensor on a device, as a view in the middle of poisoned memory."""

import ctypes

import numpy as np

from .formats import FLOATS, NOT_IN_NUMPY, STORAGE, decode, encode, size_of

MARGIN_BYTES = 256

LIBRARY_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "i8": "int8",
    "u8": "uint8",
    "i32": "int32",
    "i64": "int64",
    "bool": "bool",
}


def dtype_of(array):
    """The notation's name for the type of a NumPy or PyTorch tensor."""
    name = str(array.dtype).removeprefix("torch.")
    return next(dtype for dtype, known in LIBRARY_NAMES.items() if known == name)


class Retyped:
    """Exports unsigned integers through DLPack as a type that NumPy lacks."""

    TYPE_CODE_OFFSET = 20  # in a DLTensor: after the address, the device and the rank

    def __init__(self, bits, dtype):
        self.bits = bits
        self.type_code = {"bf16": 4, "f8e4m3": 10, "f8e5m2": 12}[dtype]

    def __dlpack_device__(self):
        return self.bits.__dlpack_device__()

    def __dlpack__(self, **_):
        capsule = self.bits.__dlpack__()
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_uint8.from_address(address + self.TYPE_CODE_OFFSET).value = self.type_code
        return capsule


def strided(memory, dtype, shape, strides, start):
    size = size_of(dtype)
    return np.ndarray(shape, STORAGE[dtype], memory, start * size, [stride * size for stride in strides])


class Cpu:
    name = "cpu"
    tuned_solver, tuned_types = "cpu.packed", ("f32",)
    has_negative_strides = True

    def upload(self, memory):
        return memory.copy()

    def download(self, array):
        return array

    def view(self, memory, dtype, shape, strides, start):
        bits = strided(memory, dtype, shape, strides, start)
        return Retyped(bits, dtype) if dtype in NOT_IN_NUMPY else bits.view(LIBRARY_NAMES[dtype])


class OpenCl(Cpu):
    """Its tensors are the host's: while it is in use, conftest.py gives every program `device="opencl"`."""

    name = "opencl"
    tuned_solver = "opencl.tiled"


class Cuda:
    name = "cuda"
    tuned_solver, tuned_types = "cuda.wgmma", ("f16", "bf16")
    has_negative_strides = False

    def __init__(self):
        import torch  # the CPU's tests run without it

        self.torch = torch

    def upload(self, memory):
        return self.torch.from_numpy(memory).cuda()

    def download(self, array):
        return array.cpu().numpy()

    def view(self, memory, dtype, shape, strides, start):
        return memory.view(getattr(self.torch, LIBRARY_NAMES[dtype])).as_strided(shape, strides, start)


class Placed:
    """Memory on a device. `array` is the view of it that the library is given."""

    def __init__(self, device, dtype, shape, layout, values=None):
        """With no values, floats are NaN, as is all the memory around them."""
        strides = layout.strides(shape)
        if values is not None:
            strides = [ours if theirs else 0 for ours, theirs in zip(strides, values.strides, strict=True)]
        reach = sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True))
        start = MARGIN_BYTES // size_of(dtype) + layout.offset
        self.before = np.full(
            (start + reach + 1) * size_of(dtype) + MARGIN_BYTES, 0xFF if dtype in FLOATS else 0x5B, np.uint8
        )
        if layout.reversed and device.has_negative_strides:
            start, strides = start + reach, [-stride for stride in strides]
        self.device, self.dtype, self.geometry = device, dtype, (dtype, shape, strides, start)
        if values is not None:
            strided(self.before, *self.geometry)[...] = encode(values, dtype)
        self.memory = device.upload(self.before)
        self.array = device.view(self.memory, *self.geometry)

    def restore(self):
        self.memory[...] = self.device.upload(self.before)

    def read(self):
        return decode(strided(self.device.download(self.memory), *self.geometry), self.dtype)

    def is_unchanged(self):
        return np.array_equal(self.device.download(self.memory), self.before)

    def is_unchanged_around(self):
        now = self.device.download(self.memory).copy()
        strided(now, *self.geometry)[...] = strided(self.before, *self.geometry)
        return np.array_equal(now, self.before)


def place(device, tensor):
    return Placed(device, tensor.dtype, tensor.values.shape, tensor.layout, tensor.values)

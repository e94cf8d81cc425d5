"""What differs between array libraries: how tensors are exported, made and queued.

The extension asks `library_of` about each argument's type, and calls the library's methods only where a warm
call can afford them. A library is imported only once one of its tensors has arrived.
"""

import ctypes
import functools
import math
import numbers
import sys
from collections.abc import Callable
from typing import Any

from . import _core

# The notation's types, in the order of tw_type, and the name that the libraries share for each.
TYPES = {
    "f64": "float64", "f32": "float32", "f16": "float16", "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2",
    "i8": "int8", "u8": "uint8", "i32": "int32", "i64": "int64", "bool": "bool",
}  # fmt: skip
DTYPES = tuple(TYPES.values())
NOT_IN_NUMPY = ("bf16", "f8e4m3", "f8e5m2")

DLPACK_VERSION = (1, 3)
DLPACK_GPUS = (2, 13)  # kDLCUDA and kDLCUDAManaged
LEGACY_STREAM = 1  # CUDA's default stream, to both DLPack and the driver

Sizes = tuple[int, ...]
Maker = Callable[[], Any]


class Library(_core.Library):
    """Any producer of DLPack. Its results are NumPy arrays, and its GPU work goes on the default stream."""

    def __init__(self, access: int = _core.AS_DLPACK, **facts: Any) -> None:
        super().__init__(access, **facts)
        self.maker = functools.lru_cache(maxsize=1024)(self._maker)

    def _maker(self, type_index: int, gpu: int | None, channels_last: bool, *sizes: int) -> Maker:
        maker_for = self.channels_last_maker_for if channels_last else self.maker_for
        return maker_for(list(TYPES)[type_index], gpu, sizes)

    def channels_last_maker_for(self, element: str, gpu: int | None, sizes: Sizes) -> Maker:
        """As `maker_for`, with axis 1 last in memory."""
        make = self.maker_for(element, gpu, (sizes[0], *sizes[2:], sizes[1]))
        axes = (0, len(sizes) - 1, *range(1, len(sizes) - 1))
        return lambda: make().transpose(axes)

    def maker_for(self, element: str, gpu: int | None, sizes: Sizes) -> Maker:
        """A function that makes dense, uninitialised tensors, on the CPU if `gpu` is None."""
        import numpy

        if gpu is not None:
            raise TypeError("results on a GPU can be made only for PyTorch, CuPy and JAX: pass out=")
        _check_numpy_result("NumPy", element)
        return functools.partial(numpy.empty, sizes, numpy.dtype(TYPES[element]))

    def diagnose(self, name: str, tensor: Any) -> None:
        """Raises, if it can tell why the tensor could not be read."""
        if hasattr(tensor, "dtype"):
            self.type_of(name, tensor)

    def type_of(self, name: str, tensor: Any) -> int:
        """The tensor's tw_type."""
        dtype = str(tensor.dtype).removeprefix("torch.")
        if dtype not in DTYPES:
            raise TypeError(f"{name} has the type {dtype}, but the types are {', '.join(DTYPES)}")
        return DTYPES.index(dtype)

    def hold(self, tensor: Any) -> Any:
        """What a program keeps of a constant."""
        return tensor

    def export(self, name: str, tensor: Any) -> object:
        """A DLPack capsule, whose data is ready for work on `stream`."""
        try:
            kind, index = tensor.__dlpack_device__()
            stream = (self.stream(index) or LEGACY_STREAM) if kind in DLPACK_GPUS else None
            try:
                return tensor.__dlpack__(stream=stream, max_version=DLPACK_VERSION)
            except TypeError:  # a producer from before DLPack 1.0
                return tensor.__dlpack__(stream=stream)
        except BufferError as refusal:
            self.diagnose(name, tensor)
            raise ValueError(f"{name} cannot be shared through DLPack: {refusal}") from refusal

    def stream(self, gpu: int) -> int:
        """The address of the stream that work should go on."""
        return 0

    def finish(self, gpu: int) -> None:
        """Called once a call's work is queued."""


class NumPy(Library):
    def __init__(self) -> None:
        super().__init__(_core.AS_BUFFER)

    def type_of(self, name: str, tensor: Any) -> int:
        if not tensor.dtype.isnative:
            raise ValueError(
                f"{name} is not in this machine's byte order; pass {name}.astype('{tensor.dtype.name}')"
            )
        return super().type_of(name, tensor)


class PyTorch(Library):
    def __init__(self) -> None:
        import torch

        exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
        parallel_for = getattr(ctypes.CDLL(torch._C.__file__), "torch_parallel_for", None)  # from 2.10 on
        address = ctypes.cast(parallel_for or 0, ctypes.c_void_p).value or 0
        super().__init__(exchange=exchange, has_autograd=True, lends_workspace=True, split_range=address)
        self.torch = torch

    def maker_for(self, element: str, gpu: int | None, sizes: Sizes) -> Maker:
        return self._strided_maker(element, gpu, sizes, _dense_strides(sizes))

    def channels_last_maker_for(self, element: str, gpu: int | None, sizes: Sizes) -> Maker:
        image, *spatial, channel = _dense_strides((sizes[0], *sizes[2:], sizes[1]))
        return self._strided_maker(element, gpu, sizes, (image, channel, *spatial))

    def _strided_maker(self, element: str, gpu: int | None, sizes: Sizes, strides: Sizes) -> Maker:
        torch = self.torch
        dtype = getattr(torch, TYPES[element])
        device = torch.device("cpu") if gpu is None else torch.device("cuda", gpu)
        public = functools.partial(torch.empty_strided, sizes, strides, dtype=dtype, device=device)
        # What Inductor's own code calls. It is a microsecond quicker, but knows only the current GPU.
        quick = getattr(torch._C._dynamo.guards, f"_empty_strided_{device.type}", None)
        if quick is None:
            return public
        if gpu is None or torch.cuda.device_count() == 1:
            return functools.partial(quick, sizes, strides, dtype)
        current_gpu = torch._C._cuda_getDevice
        return lambda: quick(sizes, strides, dtype) if current_gpu() == gpu else public()

    def diagnose(self, name: str, tensor: Any) -> None:
        if tensor.is_nested or tensor.layout != self.torch.strided:
            layout = "nested" if tensor.is_nested else str(tensor.layout).removeprefix("torch.")
            raise TypeError(f"{name} is a {layout} tensor, but must be a dense one")
        if tensor.device.type not in ("cpu", "cuda"):
            raise ValueError(f"{name} is on {tensor.device}, but the devices are cpu and cuda")
        super().diagnose(name, tensor)

    def check_hidden_state(self, name: str, tensor: Any) -> None:
        if tensor.requires_grad and self.torch.is_grad_enabled():
            raise _core.NeedsGradient(  # which the caller sees only if it gave out=
                f"{name} requires grad, and a call with out= records no gradient: detach it, or call under "
                "torch.no_grad()"
            )
        if tensor.is_neg():
            raise ValueError(f"{name} has its negative bit set; pass {name}.resolve_neg()")

    def wrote(self, tensor: Any) -> None:
        self.torch.autograd.graph.increment_version(tensor)

    def hold(self, tensor: Any) -> Any:
        return tensor.detach()  # `module.to(...)` gives a parameter new memory, and frees the old

    def export(self, name: str, tensor: Any) -> object:
        return super().export(name, tensor.detach())

    def stream(self, gpu: int) -> int:
        return int(self.torch.cuda.current_stream(gpu).cuda_stream)


class CuPy(Library):
    def __init__(self) -> None:
        import cupy

        super().__init__(lends_workspace=True)
        self.cupy = cupy

    def maker_for(self, element: str, gpu: int | None, sizes: Sizes) -> Maker:
        _check_numpy_result("CuPy", element)

        def make() -> Any:
            with self.cupy.cuda.Device(gpu):
                return self.cupy.empty(sizes, TYPES[element])

        return make

    def stream(self, gpu: int) -> int:
        return int(self.cupy.cuda.get_current_stream(gpu).ptr)


class Jax(Library):
    """JAX has no current stream, and takes an array for ready, so a call on a GPU waits for its kernels."""

    def __init__(self) -> None:
        import jax

        super().__init__(is_immutable=True)
        self.jax = jax
        self.streams: dict[int, int] = {}

    def maker_for(self, element: str, gpu: int | None, sizes: Sizes) -> Maker:
        device = self._device(gpu)

        def make() -> Any:
            if self.jax.dtypes.canonicalize_dtype(TYPES[element]).name != TYPES[element]:
                raise TypeError(f"the result is {element}, which JAX has only with jax_enable_x64")
            return self.jax.numpy.zeros(sizes, TYPES[element], device=device).block_until_ready()

        return make

    channels_last_maker_for = maker_for  # its arrays are always row-major

    def export(self, name: str, tensor: Any) -> object:
        if tensor.is_deleted():
            raise ValueError(f"{name} has been deleted, or donated to a computation")
        return super().export(name, tensor)

    def stream(self, gpu: int) -> int:
        """JAX hands out several streams in turn, and `finish` must wait for the one that was used."""
        return self.streams.get(gpu) or self.streams.setdefault(
            gpu, int(self._device(gpu).get_stream_for_external_ready_events())
        )

    def finish(self, gpu: int) -> None:
        if status := ctypes.CDLL("libcuda.so.1").cuStreamSynchronize(ctypes.c_void_p(self.stream(gpu))):
            raise RuntimeError(f"waiting for the GPU failed with CUDA error {status}")

    def _device(self, gpu: int | None) -> Any:
        if gpu is None:
            return self.jax.local_devices(backend="cpu")[0]
        return next(d for d in self.jax.local_devices(backend="cuda") if d.local_hardware_id == gpu)


def _dense_strides(sizes: Sizes) -> Sizes:
    return tuple(math.prod(max(size, 1) for size in sizes[axis + 1 :]) for axis in range(len(sizes)))


def _check_numpy_result(library: str, element: str) -> None:
    if element in NOT_IN_NUMPY:
        raise TypeError(f"the result is {element}, which {library} does not have: wrap it in f32(...)")


BOOLS, INTEGERS, REALS = Library(_core.AS_BOOL), Library(_core.AS_INTEGER), Library(_core.AS_REAL)
_instances: dict[type[Library], Library] = {}  # kept for good: the extension only borrows them


def _the(kind: type[Library]) -> Library:
    return _instances.get(kind) or _instances.setdefault(kind, kind())


def _is(cls: type, module: str, name: str) -> bool:
    return issubclass(cls, getattr(sys.modules.get(module), name, ()))


@functools.lru_cache(maxsize=256)
def library_of(cls: type[Any] | None) -> Library | str:
    """The library that reads values of this type, or else why none does. None stands for no tensor at all."""
    if cls is None:
        return _the(NumPy)
    if _is(cls, "numpy", "ndarray"):
        is_masked = _is(cls, "numpy.ma", "MaskedArray")
        return "is a masked array, and its mask would be lost" if is_masked else _the(NumPy)
    if _is(cls, "torch", "Tensor"):
        is_wrapper = cls.__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__
        return f"is a {cls.__name__}, whose memory may not hold its values" if is_wrapper else _the(PyTorch)
    if _is(cls, "cupy", "ndarray"):
        return _the(CuPy)
    if _is(cls, "jax.core", "Tracer"):
        return "is being traced by JAX, so it has no memory: call the program outside jit, grad and vmap"
    if _is(cls, "jax", "Array"):
        return _the(Jax)
    if library := _numbers_of(cls):
        return library
    if hasattr(cls, "__dlpack__"):
        return _the(Library)
    return f"must be a tensor or a real number, not {cls.__name__}"


def _numbers_of(cls: type) -> Library | None:
    if cls is bool or _is(cls, "numpy", "bool_"):
        return BOOLS
    if issubclass(cls, numbers.Integral):
        return None if _is(cls, "numpy", "timedelta64") else INTEGERS
    is_small_float = _is(cls, "numpy", "generic") and cls.__name__ in DTYPES
    return REALS if issubclass(cls, numbers.Real) or is_small_float else None

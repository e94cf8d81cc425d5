"""NumPy arrays, and other producers of DLPack."""

import ctypes

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw

LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "stepped": lambda x: x[1::2, ::3],
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype),
    "field": lambda x: np.rec.fromarrays([x, x + 1])["f1"],
    "empty": lambda x: x[:0],
    "no axes": lambda x: x[1, 1, ...],
}


class Producer:
    """A tensor of some unknown library."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def words_of(capsule):
    """Those of its DLTensor: the fifth is the address of its strides, and the sixth its `byte_offset`."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    return (ctypes.c_uint64 * 6).from_address(address)


class OffsetProducer(OldProducer):
    """Starts 32 bytes into its array."""

    def __dlpack__(self, stream=None):
        capsule = super().__dlpack__(stream)
        words_of(capsule)[5] = 32
        return capsule


class UnsignedProducer(OldProducer):
    """Divides its strides by the element's size as unsigned numbers, as CuPy does."""

    def __dlpack__(self, stream=None):
        capsule = super().__dlpack__(stream)
        strides = (ctypes.c_uint64 * self.array.ndim).from_address(words_of(capsule)[4])
        strides[:] = [stride % 2**64 // self.array.itemsize for stride in self.array.strides]
        return capsule


@pytest.mark.parametrize("dtype", ["d", "f", "e", "int8", "uint8", "int32", "int64", "longlong", "bool"])
def test_each_type_comes_back_as_itself(integers, dtype):
    x = integers(2, 3, dtype=dtype)
    assert_array_equal(tw.compile("x.T")(x), x.T, strict=True)


@pytest.mark.parametrize("wrap", [np.asarray, Producer])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_read(integers, layout, wrap):
    x = LAYOUTS[layout](integers(6, 7))
    assert_array_equal(tw.compile("2 * x")(wrap(x)), 2 * x, strict=True)


@pytest.mark.parametrize("dtype", ["d", "f", "e", "int8"])
def test_negative_strides_are_read_as_cupy_exports_them(integers, dtype):
    x = integers(6, 7, dtype=dtype)[::-2, ::-1]
    assert_array_equal(tw.compile("2 * x")(UnsignedProducer(x)), 2 * x, strict=True)


def test_a_byte_offset_is_heeded():
    x = OffsetProducer(np.arange(12, dtype="float32")[:4].reshape(2, 2))
    assert_array_equal(tw.compile("x @ y")(x, np.eye(2, dtype="float32")), [[8, 9], [10, 11]])


@pytest.mark.parametrize("wrap", [np.asarray, Producer, OldProducer])
def test_out_is_written_in_place_and_nothing_beside_it(integers, wrap):
    x, whole = integers(2, 3), np.full((5, 7), 9, "float32")
    expected = whole.copy()
    expected[3:0:-2, 1::2] = x + 1
    tw.compile("x + 1")(wrap(x), out=wrap(whole[3:0:-2, 1::2]))
    assert_array_equal(whole, expected)


def test_an_input_is_not_copied(integers):
    x = integers(4, 4)
    with pytest.raises(ValueError, match="out overlaps x"):
        tw.compile("x @ x")(x, out=x)


@pytest.mark.parametrize("wrap", [np.asarray, Producer])
def test_a_read_only_out_is_refused(wrap):
    out = np.frombuffer(bytes(8), "float32")
    with pytest.raises(ValueError, match="out is read-only"):
        tw.compile("x + 1")(np.ones(2, "float32"), out=wrap(out))


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (np.ones(3, np.dtype("float32").newbyteorder()), ValueError, "x is not in this machine's byte order"),
        (np.zeros(13, "uint8")[1:].view("float32"), ValueError, "x: its elements are not aligned"),
        (np.zeros(3, "float32,uint8")["f0"], ValueError, "x: its elements are not aligned"),
        (np.ones((1,) * 9), ValueError, "x has 9 axes"),
        (np.ma.ones(3), TypeError, "x is a masked array"),
        (Producer(np.ones(3, "complex64")), TypeError, "x has an element type"),
        (Producer(np.ones(3, "object")), ValueError, "x cannot be shared through DLPack"),
    ],
)
def test_an_array_that_cannot_be_read_is_refused(x, error, message):
    with pytest.raises(error, match=message):
        tw.compile("x + 1")(x)


@pytest.mark.parametrize(
    "dtype", ["int16", "uint32", "uint64", "complex64", "object", "datetime64[s]", "U1", "V4"]
)
def test_other_types_are_refused_by_name(dtype):
    with pytest.raises(TypeError, match=r"x has the type .*, but the types are float64"):
        tw.compile("x + 1")(np.zeros(3, dtype))


@pytest.mark.parametrize("element", ["bf16", "f8e4m3", "f8e5m2"])
def test_a_result_that_numpy_lacks_suggests_a_cast(element):
    with pytest.raises(TypeError, match=rf"the result is {element}.*f32\(\.\.\.\)"):
        tw.compile(f"{element}(x)")(np.ones(3))


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_the_small_floats_of_ml_dtypes_are_read_and_written(integers, name):
    import ml_dtypes

    dtype, x = getattr(ml_dtypes, name), integers(3, 4)
    assert_array_equal(tw.compile("f32(x * s)")(x.astype(dtype).T, dtype(0.5)), x.T / 2, strict=True)
    assert_array_equal(tw.compile("-x")(x, out=np.zeros(x.shape, dtype)).astype("float32"), -x)

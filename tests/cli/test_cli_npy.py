""".npy files as NumPy writes them, and files that only pretend to be tensors."""

import gzip
import io
import os
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest

DTYPES = ["f8", "f4", "f2", "i1", "u1", "i4", "i8", "?"]


def saved(array, save=np.save):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + data


def with_shape(shape, data=b""):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}", data)


def assert_copies(tilewright, array, value="x.npy"):
    tilewright("run", "x", f"x={value}", "-o", "y.npy")
    expected = array.astype(array.dtype.newbyteorder("<"), order="C")
    np.testing.assert_array_equal(np.load("y.npy"), expected, strict=True)
    assert (Path("y.npy").stat().st_size - expected.nbytes) % 64 == 0


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("order", "CF")
def test_every_type_and_order(tilewright, dtype, byte_order, order):
    array = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 100, (3, 4, 5))
    array = array.astype(byte_order + dtype, order=order)
    np.save("x.npy", array)
    assert_copies(tilewright, array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (1,), (7,), (0,), (3, 0, 2), (2, 1, 2, 1, 2, 1, 2, 1)])
def test_every_version_and_shape(tilewright, version, shape):
    array = np.random.default_rng(0).normal(size=shape)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    assert_copies(tilewright, array)


def test_headers_of_other_writers(tilewright):
    array = np.arange(6, dtype="f4").reshape(2, 3)
    text = '{"shape":(2L,3L),"fortran_order":False,"descr":"<f4"}'
    Path("x.npy").write_bytes(with_header(text, array.tobytes()))
    assert_copies(tilewright, array)


@pytest.mark.parametrize("order", "CF")
def test_flags_change_no_value(tilewright, order):
    array = np.arange(120, dtype="f4").reshape(2, 3, 4, 5).copy(order)
    np.save("x.npy", array)
    assert_copies(tilewright, array, "x.npy:nhwc:const")


@pytest.mark.parametrize(
    "name", ["a b.npy", "12:30:00.npy", "données 重み.npy", "a=b.npy", "f32:3.npy", "-x", "x"]
)
def test_any_path(tilewright, name):
    Path(name).write_bytes(saved(np.arange(3.0)))
    assert_copies(tilewright, np.arange(3.0), f"{name}:const")


GOOD = saved(np.zeros((4, 4), "f4"))
BAD_FILES = {
    "int16": (saved(np.zeros(2, "i2")), "int16 ('<i2'), is not supported: save it as int32"),
    "uint32": (saved(np.zeros(2, "u4")), "uint32"),
    "complex": (saved(np.zeros(2, "c8")), "complex64"),
    "object": (saved(np.array([None, 1])), "dtype is object"),
    "structured": (saved(np.zeros(2, [("a", "f4"), ("b", "i4")])), "dtype is structured"),
    "strings": (saved(np.array(["a"])), "'<U1', is not a type of number"),
    "bfloat16": (saved(np.zeros(2, "V2")), "save bf16 and fp8 as .safetensors"),
    "rank": (saved(np.zeros([1] * 9)), "9 axes, and the limit is 8"),
    "empty": (b"", "is empty"),
    "cut in the magic": (GOOD[:4], "truncated"),
    "cut in the length": (GOOD[:9], "truncated"),
    "cut in the header": (GOOD[:40], "truncated: it has 40 bytes, and needs 128"),
    "cut in the data": (GOOD[:-1], "truncated: it has 191 bytes, and needs 192"),
    "version": (b"\x93NUMPY\7\0" + bytes(4), "version 7"),
    "huge header": (b"\x93NUMPY\2\0\xff\xff\xff\xff{", "header claims 4294967307 bytes"),
    "huge shape": (with_shape((1 << 20, 1 << 20)), "truncated"),
    "overflowing shape": (with_shape((1 << 62, 4)), "too large"),
    "negative size": (with_shape((-1,)), "header is damaged"),
    "no comma": (with_shape("(1 1)", bytes(4)), "header is damaged"),
    "no shape": (with_header("{'descr': '<f4', 'fortran_order': False}", bytes(4)), "header is damaged"),
    "npz": (saved(np.zeros(2), np.savez), ".npz"),
    "pickle": (pickle.dumps(np.zeros(2)), "pickle"),
    "gzip": (gzip.compress(GOOD), "gzip"),
    "text": (b"1.0,2.0\n3.0,4.0\n", "looks like text"),
    "json": (b'{"data":{"x": [1, 2]}}', "looks like text"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
    "raw": (bytes(100), "not a .npy or .safetensors file"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_files_are_named(tilewright, kind):
    contents, cause = BAD_FILES[kind]
    Path("bad.npy").write_bytes(contents)
    message = tilewright.error("run", "x", "x=bad.npy")
    assert message.startswith("tilewright: x=bad.npy: ")
    assert cause in message


def test_things_that_are_not_files(tilewright):
    os.mkdir("folder")
    os.mkfifo("pipe")
    assert "x=folder: it is a directory" in tilewright.error("run", "x", "x=folder")
    assert "x=pipe: it is a pipe" in tilewright.error("run", "x", "x=pipe")
    assert "x=absent.npy: no such file" in tilewright.error("run", "x", "x=absent.npy")


def test_a_mistyped_flag_is_not_ignored(tilewright):
    Path("x.npy").write_bytes(GOOD)
    assert "'cnst' is not const or nhwc" in tilewright.error("run", "x", "x=x.npy:cnst")

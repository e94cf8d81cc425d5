""".safetensors files, checked against the format's own library."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest

VALUES = np.array([[0, 1, 1], [1, 0, 1]])
ONES = {
    "F64": np.float64(1), "F32": np.float32(1), "F16": np.float16(1), "BF16": np.uint16(0x3F80),
    "F8_E4M3": np.uint8(0x38), "F8_E5M2": np.uint8(0x3C),
    "I8": np.int8(1), "U8": np.uint8(1), "I32": np.int32(1), "I64": np.int64(1), "BOOL": np.True_,
}  # fmt: skip


def entry(dtype="F32", shape=(1,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def contents(header, data=b""):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return struct.pack("<Q", len(text)) + text + data


def read(tilewright, value):
    tilewright("run", "f64(x)", f"x={value}", "-o", "y.npy")
    return np.load("y.npy").tolist()


@pytest.mark.parametrize("code", ONES)
def test_every_type_at_an_odd_offset(tilewright, safetensors, code):
    array = VALUES.astype(ONES[code].dtype) * ONES[code]
    header = {"pad": entry("U8", [1], [0, 1]), "w": entry(code, [2, 3], [1, 1 + array.nbytes])}
    Path("m.safetensors").write_bytes(contents(header, b"\xff" + array.tobytes()))
    assert read(tilewright, "m.safetensors:w") == VALUES.tolist()

    tilewright("run", "x", "x=m.safetensors:w", "-o", "y.safetensors")
    [(name, written)] = safetensors.deserialize(Path("y.safetensors").read_bytes())
    assert (name, written) == ("out", {"dtype": code, "shape": [2, 3], "data": array.tobytes()})


def test_the_library_s_own_file(tilewright, safetensors):
    tensors = {"layer.0.w": np.eye(2, dtype="f2"), "step": np.array(7), "none": np.zeros((0, 3), "f4")}
    unused = {"short": np.zeros(3, "i2"), "deep": np.zeros([1] * 9)}
    safetensors.numpy.save_file(
        tensors | unused, "m.safetensors", metadata={"format": "pt", "note": '{"a": "}\\"}'}
    )
    for name, array in tensors.items():
        assert read(tilewright, f"m.safetensors:{name}:const") == array.tolist()


@pytest.mark.parametrize("name", ["dense/kernel:0", 'a "b" \\ \t\n', "é重😀", "", "const"])
@pytest.mark.parametrize("escaped", [True, False])
def test_any_name(tilewright, name, escaped):
    header = json.dumps({"other": entry(), name: entry(offsets=[4, 8])}, ensure_ascii=escaped, indent=1)
    Path("a: b.safetensors").write_bytes(contents(header + "   ", struct.pack("<2f", 1, 2)))
    assert read(tilewright, f"a: b.safetensors:{name}:const") == [2]


def test_a_lone_tensor_needs_no_name(tilewright, safetensors):
    safetensors.numpy.save_file({"w": np.ones(2)}, "m.safetensors", metadata={"format": "pt"})
    assert read(tilewright, "m.safetensors") == [1, 1]


def test_a_wrong_name_lists_some_that_exist(tilewright, safetensors):
    safetensors.numpy.save_file({f"bert.layer.{i}.weight": np.ones(1) for i in range(40)}, "m.safetensors")
    message = tilewright.error("run", "x", "x=m.safetensors:layer.37.weight")
    assert "no tensor is named 'layer.37.weight' (the closest is 'bert.layer.37.weight')" in message
    assert "'bert.layer.0.weight'" in message
    assert "and 35 more" in message
    assert "name one tensor" in tilewright.error("run", "x", "x=m.safetensors")


def test_only_the_wanted_tensor_is_read(tilewright):
    size = 1 << 38  # a hole: it takes no disk, and would fit in no memory
    header = {"big": entry("F32", [1 << 18, 1 << 18], [0, size]), "w": entry(offsets=[size, size + 4])}
    with open("m.safetensors", "wb") as file:
        file.write(contents(header))
        file.seek(size, 1)
        file.write(struct.pack("<f", 5))
    assert read(tilewright, "m.safetensors:w") == [5]
    assert tilewright.json("explain", "x @ x", "x=m.safetensors:big:const")["kernels"]
    Path("m.safetensors").unlink()


def test_several_results_share_a_file_and_stay_aligned(tilewright, safetensors):
    np.save("x.npy", np.array([-1, 0, 2], "f4"))
    tilewright("run", "x > 0, f16(x), f64(x), x[0]", "x=x.npy", "-o", "y.safetensors")
    results = {name: array.tolist() for name, array in safetensors.numpy.load_file("y.safetensors").items()}
    assert results == {"out0": [False, False, True], "out1": [-1, 0, 2], "out2": [-1, 0, 2], "out3": -1}
    data = Path("y.safetensors").read_bytes()
    start = 8 + struct.unpack_from("<Q", data)[0]
    for stored in json.loads(data[8:start]).values():
        assert (start + stored["data_offsets"][0]) % ONES[stored["dtype"]].itemsize == 0


GOOD = contents({"w": entry()}, bytes(4))
BAD_FILES = {
    "cut in the length": (GOOD[:5], "truncated"),
    "cut in the header": (GOOD[:20], "truncated"),
    "cut in the data": (GOOD[:-1], "truncated"),
    "cut in another tensor": (contents({"w": entry(), "v": entry(offsets=[4, 8])}, bytes(4)), "truncated"),
    "huge header": (struct.pack("<Q", 1 << 40) + b"{}", "header claims"),
    "largest header": (b"\xff" * 8 + b"{}", "not a .npy or .safetensors file"),
    "huge offset": (contents({"w": entry(offsets=[1 << 70, (1 << 70) + 4])}, bytes(4)), "truncated"),
    "huge shape": (contents({"w": entry(shape=[1 << 62, 4, 1])}, bytes(4)), "too large"),
    "wrong size": (contents({"w": entry(shape=[2])}, bytes(4)), "F32 2 takes 8 bytes, but has 4"),
    "backwards": (contents({"w": entry(offsets=[4, 0])}, bytes(4)), "header is damaged"),
    "fraction": (contents({"w": entry(shape=[1.5])}, bytes(4)), "header is damaged"),
    "no offsets": (contents({"w": {"dtype": "F32", "shape": [1]}}, bytes(4)), "header is damaged"),
    "open string": (contents('{"w'), "header is damaged"),
    "deep": (contents('{"__metadata__":' + "[" * 100_000), "header is damaged"),
    "twice": (contents('{"w":W,"w":W}'.replace("W", json.dumps(entry())), bytes(4)), "2 tensors named 'w'"),
    "dtype": (contents({"w": entry("I16", [2])}, bytes(4)), "its dtype, I16, is not supported"),
    "nothing": (contents({}), "holds no tensors"),
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_files_are_named(tilewright, kind):
    data, cause = BAD_FILES[kind]
    Path("bad.safetensors").write_bytes(data)
    message = tilewright.error("run", "x", "x=bad.safetensors:w")
    assert message.startswith("tilewright: x=bad.safetensors:w: ")
    assert cause in message

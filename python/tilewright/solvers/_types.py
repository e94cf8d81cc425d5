"""What the built-in solvers need to know about the notation's types."""

BYTES = {
    "f64": 8, "f32": 4, "f16": 2, "bf16": 2, "f8e4m3": 1, "f8e5m2": 1,
    "i8": 1, "u8": 1, "i32": 4, "i64": 8, "bool": 1,
}  # fmt: skip
FLOATS = ("f64", "f32", "f16", "bf16", "f8e4m3", "f8e5m2")
INTEGER_RANGES = {
    "i8": (-128, 127),
    "u8": (0, 255),
    "i32": (-(2**31), 2**31 - 1),
    "i64": (-(2**63), 2**63 - 1),
}
F8E4M3_LARGEST = 448.0


def wide(type: str) -> str:
    """The type in which values of this one are computed."""
    if BYTES[type] == 8:
        return type
    return "f32" if type in FLOATS else "i32"

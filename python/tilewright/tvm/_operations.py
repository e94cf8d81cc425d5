"""Spells one Relax operation in the notation, with {0}, {1} and {2} for its arguments."""

from ._values import FLOATS, Expr, Unsupported, operator_of, shape_of, type_of

PRODUCTS = {"matmul", "nn.conv1d", "nn.conv2d", "nn.conv3d"}
VIEWS = {"permute_dims", "expand_dims"}

ON_ANY_TYPE = {
    "where": "where({0}, {1}, {2})", "maximum": "maximum({0}, {1})", "minimum": "minimum({0}, {1})",
    "clip": "clamp({0}, {1}, {2})", "nn.relu": "relu({0})",
    "less": "{0} < {1}", "less_equal": "{0} <= {1}", "greater": "{0} > {1}", "greater_equal": "{0} >= {1}",
    "equal": "{0} == {1}", "not_equal": "{0} != {1}",
}  # fmt: skip
# Narrower integers wrap in TVM, and not here.
ON_WIDE_TYPES = {
    "add": "{0} + {1}", "subtract": "{0} - {1}", "multiply": "{0} * {1}", "negative": "-{0}",
    "square": "{0} * {0}", "abs": "abs({0})", "ewise_fma": "{0} * {1} + {2}",
}  # fmt: skip
ON_FLOATS = {
    "divide": "{0} / {1}", "power": "{0} ** {1}",
    **{name: name + "({0})" for name in ["exp", "log", "sqrt", "rsqrt", "tanh", "erf"]},
    **{name: name + "({0})" for name in ["sin", "cos", "round", "sigmoid"]},
    **{"nn." + name: name + "({0})" for name in ["gelu", "gelu_tanh", "silu"]},
}  # fmt: skip
ON_BOOLS = {"logical_and": "{0} & {1}", "logical_or": "{0} | {1}", "logical_not": "~{0}"}


def spell_elementwise(call: Expr) -> str:
    name = operator_of(call)
    if not name:
        raise Unsupported("it is no operation")
    result = type_of(call)
    if name == "astype":
        source = type_of(call.args[0])
        may_wrap = source not in FLOATS and (result in ("i8", "u8") or (source, result) == ("i64", "i32"))
        if not may_wrap:
            return result + "({0})"
    elif name == "nn.leakyrelu":
        return f"leaky_relu({{0}}, {float(call.attrs.alpha)!r})"
    elif name in ON_ANY_TYPE and (name != "clip" or result in FLOATS):
        return ON_ANY_TYPE[name]
    elif name in ON_WIDE_TYPES and result in FLOATS | {"i32", "i64"}:
        return ON_WIDE_TYPES[name]
    elif name in ON_FLOATS and result in FLOATS:
        return ON_FLOATS[name]
    elif name in ON_BOOLS and result == "bool":
        return ON_BOOLS[name]
    raise Unsupported(f"the notation has no {name} that gives {result}")


def spell_view(call: Expr) -> str:
    name, shape = operator_of(call), shape_of(call)
    if name == "permute_dims" and shape:
        axes = reversed(range(len(shape))) if call.attrs.axes is None else call.attrs.axes
        return _permuted("{0}", [axis % len(shape) for axis in axes])
    if name == "expand_dims":
        added = {axis % len(shape) for axis in call.attrs.axis}
        return "{0}[" + ", ".join("None" if axis in added else ":" for axis in range(len(shape))) + "]"
    if name in ("reshape", "squeeze") and shape and all(isinstance(size, int) for size in shape):
        return "{0}.reshape(" + ", ".join(map(str, shape)) + ")"
    raise Unsupported(f"{name} is no view that the notation has")


def spell_product(call: Expr) -> str:
    left, right, result = map(type_of, (*call.args, call))
    if left in FLOATS and left == right and result in FLOATS and (result != "f64" or left == "f64"):
        cast = result if result != left else ""
    elif {left, right} <= {"i8", "u8"} and result == "i32":
        cast = ""
    else:
        raise Unsupported(f"no fast kernel multiplies {left} by {right} into {result}")
    text = "{0} @ {1}" if operator_of(call) == "matmul" else _convolution(call)
    return f"{cast}({text})" if cast else text


def _permuted(text: str, axes: list[int]) -> str:
    return text if axes == sorted(axes) else f"{text}.permute({', '.join(map(str, axes))})"


def _relaid(text: str, have: str, want: str) -> str:
    if sorted(have) != sorted(want):
        raise Unsupported(f"the notation has no blocked layouts, such as {max(have, want, key=len)}")
    return _permuted(text, [have.index(axis) for axis in want])


def _convolution(call: Expr) -> str:
    given, rank = call.attrs, len(call.attrs.strides)
    spatial = "DHW"[-rank:]
    x, w = (
        _relaid("{0}", given.data_layout, "NC" + spatial),
        _relaid("{1}", given.kernel_layout, "OI" + spatial),
    )
    padding = tuple((given.padding[axis], given.padding[rank + axis]) for axis in range(rank))
    geometry = f"stride={tuple(given.strides)}, padding={padding}, dilation={tuple(given.dilation)}"
    return _relaid(
        f"conv{rank}d({x}, {w}, {geometry}, groups={given.groups})", "NC" + spatial, given.out_layout
    )

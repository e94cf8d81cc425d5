"""Writes a problem's epilogue as a Triton function. It needs no Triton itself."""

import os
import struct

from ._contract import Node, Objection, Problem, require_spellings
from ._types import FLOATS, INTEGER_RANGES, wide

# A bool is a byte in memory.
TYPES = {
    "f64": "tl.float64", "f32": "tl.float32", "f16": "tl.float16", "bf16": "tl.bfloat16",
    "i8": "tl.int8", "u8": "tl.uint8", "i32": "tl.int32", "i64": "tl.int64", "bool": "tl.uint8",
}  # fmt: skip

# Triton's own division, exp and the like are approximate, so these are libdevice's.
SPELLINGS = {
    "add": "{0} + {1}", "sub": "{0} - {1}", "mul": "{0} * {1}", "div": "libdevice.div_rn({0}, {1})",
    "pow": "libdevice.pow({0}, {1})", "neg": "{0} * -1", "abs": "tl.abs({0})",
    "minimum": "tl.minimum({0}, {1}, tl.PropagateNan.ALL)",
    "maximum": "tl.maximum({0}, {1}, tl.PropagateNan.ALL)",
    "round": "libdevice.rint({0})",
    "lt": "({0} < {1}).to(tl.int32)", "le": "({0} <= {1}).to(tl.int32)",
    "eq": "({0} == {1}).to(tl.int32)", "ne": "({0} != {1}).to(tl.int32)",
    "and": "{0} & {1}", "or": "{0} | {1}", "xor": "{0} ^ {1}", "not": "{0} ^ 1",
    "where": "tl.where({0} != 0, {1}, {2})",
    "exp": "libdevice.exp({0})", "log": "libdevice.log({0})", "sqrt": "libdevice.sqrt_rn({0})",
    "tanh": "libdevice.tanh({0})", "erf": "libdevice.erf({0})",
    "sin": "libdevice.sin({0})", "cos": "libdevice.cos({0})",
    "sigmoid": "libdevice.rcp_rn(1 + libdevice.exp(-{0}))",
    "silu": "{0} * libdevice.rcp_rn(1 + libdevice.exp(-{0}))",
    "gelu": "0.5 * {0} * (1 + libdevice.erf({0} * 0.7071067811865476))",
    "gelu_tanh": "{0} * libdevice.rcp_rn("
                 "1 + libdevice.exp({0} * (-1.5957691216057308 - 0.07135481627260025 * {0} * {0})))",
}  # fmt: skip


def check(problem: Problem) -> None:
    require_spellings(problem, SPELLINGS)
    for node in problem.nodes:
        if node.type not in TYPES:
            raise Objection(f"takes no {node.type} in an epilogue")
        if node.op == "pow" and node.type not in FLOATS:
            raise Objection("takes no powers of integers")


def epilogue_source(problem: Problem) -> str:
    lines = ["def epilogue(product0, product1, tensors, batch, rows, columns):"]
    for i, node in enumerate(problem.nodes):
        lines.append(("    " if node.op == "store" else f"    v{i} = ") + _spell(problem, node))
    return "\n".join(lines) + "\n"


def whole_source(problem: Problem) -> str:
    with open(os.path.join(os.path.dirname(__file__), "_triton_kernel.py"), encoding="utf-8") as kernel:
        return f"{kernel.read()}\n\n@triton.jit\n{epilogue_source(problem)}"


def epilogue_tensors(problem: Problem) -> list[int]:
    """Which of the problem's tensors are in the epilogue's `tensors`."""
    return sorted({node.source for node in problem.nodes if node.op in ("load", "store")})


def _spell(problem: Problem, node: Node) -> str:
    args = [f"v{arg}" for arg in node.args]
    match node.op:
        case "literal":
            return _literal(node)
        case "product":
            return f"product{node.source}"
        case "load":
            return _load(problem, node)
        case "cast":
            return _widen(_convert(args[0], node.type), node.type)
        case "store":
            return f"store({_name(problem, node)}, batch, rows, columns, {_convert(args[0], node.type)})"
        case "round" if node.type not in FLOATS:
            return args[0]
    return SPELLINGS[node.op].format(*args)


def _name(problem: Problem, node: Node) -> str:
    return f"tensors[{epilogue_tensors(problem).index(node.source)}]"


def _literal(node: Node) -> str:
    """Floats go as their bits, since Triton would lose the sign of a zero."""
    if node.type not in FLOATS:
        return f"tl.full((1, 1), {node.literal}, {TYPES[wide(node.type)]})"
    packed = struct.pack("<d" if node.type == "f64" else "<f", node.literal)
    bits = f"tl.full((1, 1), {int.from_bytes(packed, 'little'):#x}, tl.uint{8 * len(packed)})"
    return f"{bits}.to({TYPES[node.type]}, bitcast=True)  # {node.literal}"


def _load(problem: Problem, node: Node) -> str:
    tensor = problem.tensors[node.source]
    if tensor.role == "number":
        return f"{_name(problem, node)}[0]"
    rows = "rows" if tensor.strides[-2] else "anywhere()"
    columns = "columns" if tensor.strides[-1] else "anywhere()"
    value = f"load({_name(problem, node)}, batch, {rows}, {columns})"
    return _widen(f"({value} != 0)" if node.type == "bool" else value, node.type)


def _convert(value: str, type: str) -> str:
    if type in INTEGER_RANGES:
        lowest, highest = INTEGER_RANGES[type]
        return f"saturate({value}, {lowest}, {highest}, {TYPES[type]})"
    return f"({value} != 0).to(tl.uint8)" if type == "bool" else f"{value}.to({TYPES[type]})"


def _widen(value: str, type: str) -> str:
    return value if wide(type) == type else f"{value}.to({TYPES[wide(type)]})"

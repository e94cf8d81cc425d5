"""A program's elementwise work in eager PyTorch, so that autograd can differentiate it.

The notation is a subset of Python, so Python's parser reads it. Only text that the core accepted gets here.
"""

import ast
import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn import functional

from .._libraries import TYPES

Multiply = Callable[[int, torch.Tensor, torch.Tensor], torch.Tensor]  # a product's number, and its operands


def widen(value: Any) -> torch.Tensor:
    """In the type that the notation computes in. A number gets no axes, and so adopts the type it meets."""
    if not isinstance(value, torch.Tensor):
        return torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None, device="cpu")
    if value.element_size() >= 4 or value.dtype == torch.bool:
        return value
    return value.float() if value.is_floating_point() else value.int()


def _cast(dtype: torch.dtype, x: torch.Tensor) -> torch.Tensor:
    if dtype == torch.float8_e4m3fn:
        x = x.clamp(-448, 448)
    if not dtype.is_floating_point and dtype != torch.bool:
        x = x.double().nan_to_num().clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    rounded = widen(x.to(dtype))
    if not (x.requires_grad and dtype.is_floating_point):
        return rounded
    result = x.to(rounded.dtype, copy=True)
    result.detach().copy_(rounded.detach())  # so that the gradient is not rounded with the value
    return result


def _on_tensors(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    def call(*args: Any, **kwargs: Any) -> torch.Tensor:
        return function(*map(widen, args), **{name: widen(value) for name, value in kwargs.items()})

    return call


def _clamp(x: Any, min: Any = None, max: Any = None) -> torch.Tensor:
    """As torch.clamp, which cannot mix numbers and tensors: on a bound, the gradient is x's."""
    x = widen(x)
    x = x if min is None else torch.where(x < widen(min), widen(min), x)
    return x if max is None else torch.where(x > widen(max), widen(max), x)


def _unary(function: Callable[[torch.Tensor], torch.Tensor]) -> Callable[..., torch.Tensor]:
    return _on_tensors(lambda x: function(x))  # the notation calls its argument x


_UNARY = ("abs", "round", "exp", "log", "sqrt", "rsqrt", "tanh", "erf", "sin", "cos", "sigmoid")
_ACTIVATIONS = ("relu", "gelu", "silu", "hardsigmoid", "hardswish")
FUNCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    **{name: _unary(getattr(torch, name)) for name in _UNARY},
    **{name: _unary(getattr(functional, name)) for name in _ACTIVATIONS},
    **{name: _on_tensors(getattr(torch, name)) for name in ("where", "minimum", "maximum")},
    **{name: _unary(functools.partial(_cast, getattr(torch, dtype))) for name, dtype in TYPES.items()},
    "gelu_tanh": _unary(functools.partial(functional.gelu, approximate="tanh")),
    "leaky_relu": _on_tensors(lambda x, negative_slope=0.01: torch.where(x > 0, x, x * negative_slope)),
    "clamp": _clamp,
    "cat": lambda tensors, axis=0, dim=None: torch.cat(tensors, axis if dim is None else dim),
}


class Formula:
    """`text` is the program with its products as further results, after its own."""

    def __init__(self, text: str) -> None:
        statements = _parse(text)
        self.stem = "product"
        while self.stem in text:
            self.stem += "_"
        self.products: list[str] = []
        self.statements: list[ast.Assign] = []
        *assignments, last = statements
        for statement in assignments:
            self.statements.append(ast.Assign(statement.targets, self._hoist(statement.value), lineno=1))
        value = self._hoist(last.value)
        results = value.elts if isinstance(value, ast.Tuple) else [value]
        self.result_count = len(results)
        last_line = ", ".join([*map(ast.unparse, results), *self.products])
        self.text = "\n".join([*map(ast.unparse, self.statements), last_line])
        self.statements.append(_assignment("<results>", ast.Tuple(results, ast.Load())))
        module = _ForPython(self.products).visit(ast.Module(list(self.statements), []))
        self.code = compile(ast.fix_missing_locations(module), "<tilewright>", "exec")

    def _hoist(self, node: Any) -> Any:
        """Gives each product a statement of its own."""
        for field, child in ast.iter_fields(node):
            if isinstance(child, ast.AST):
                setattr(node, field, self._hoist(child))
            elif isinstance(child, list):
                setattr(node, field, [self._hoist(each) for each in child])
        if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult)):
            return node
        self.products.append(name := f"{self.stem}{len(self.products)}")
        self.statements.append(_assignment(name, node))
        return ast.Name(name, ast.Load())

    def evaluate(self, inputs: Mapping[str, Any], multiply: Multiply) -> tuple[Any, ...]:
        values = {name: widen(x) if isinstance(x, torch.Tensor) else x for name, x in inputs.items()}
        scope: dict[str, Any] = {f"<{name}>": function for name, function in FUNCTIONS.items()}
        scope |= values | {"inf": torch.inf, "<multiply>": multiply}
        exec(self.code, scope)
        results: Any = scope["<results>"]
        return tuple(results)


def _assignment(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=1)


def _parse(text: str) -> list[Any]:
    try:
        tree = ast.parse("\n".join(line.strip() for line in text.removeprefix("\ufeff").splitlines()))
    except SyntaxError as error:
        raise refusal(f"Python cannot read its text ({error.msg}), as when a name is a keyword") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id not in FUNCTIONS:
            raise refusal(f"{node.func.id} has none")
        if isinstance(node, ast.Slice) and isinstance(node.step, ast.UnaryOp):
            raise refusal("a slice with a negative step has none")
    return tree.body


def refusal(cause: str) -> ValueError:
    return ValueError(
        f"an input requires grad, but the program can give no gradient: {cause}. Detach the input, or call "
        "under torch.no_grad(), or make it a constant"
    )


class _ForPython(ast.NodeTransformer):
    """A name is a function only where it is called, so functions get names that no input can have."""

    def __init__(self, products: list[str]) -> None:
        self.products = products

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name):
            node.func = ast.Name(f"<{node.func.id}>", ast.Load())
        return self.generic_visit(node)

    def visit_Assign(self, node: Any) -> ast.AST:
        if (name := node.targets[0].id) in self.products:
            args = [ast.Constant(self.products.index(name)), node.value.left, node.value.right]
            node.value = ast.Call(ast.Name("multiply", ast.Load()), args, [])
        return self.generic_visit(node)

"""Prints a region in the notation."""

import collections
import dataclasses
from typing import Any

from torch.fx import Node

from ._nodes import shape_of
from ._pointwise import Call, recognise_activation
from ._products import Product
from ._region import Fit, Region

# Python's. Comparisons do not chain, so each of their operands must bind tighter.
PRECEDENCE = {
    "<": 1, "<=": 1, ">": 1, ">=": 1, "==": 1, "!=": 1, "|": 2, "&": 3,
    "+": 4, "-": 4, "*": 5, "/": 5, "@": 5,
}  # fmt: skip
COMPARISON, UNARY, ATOM = 1, 6, 7


@dataclasses.dataclass(frozen=True)
class Input:
    node: Node
    fit: Fit = Fit.AS_IS


@dataclasses.dataclass(frozen=True)
class Printed:
    text: str
    inputs: dict[str, Input]  # the first two are the first product's operands
    results: list[Node]  # what each result of the program is, but for its shape


def print_region(region: Region) -> Printed:
    translator = _Translator(region)
    results = list(dict.fromkeys(map(region.source, region.outputs)))
    text = _Writer([translator.values[node] for node in results]).text
    return Printed(text, translator.inputs, results)


class _Translator:
    """Makes one Call of each node. Its leaves are numbers and text, such as an input's name."""

    def __init__(self, region: Region) -> None:
        self.region = region
        self.inputs: dict[str, Input] = {}
        self.values: dict[Node, Call] = {}
        left = self.add_input("x", Input(region.products[0].left))
        for product in region.products:
            self.values[product.node] = self.product(product, left)
        for node, call in region.steps.items():
            self.values[node] = self.step(call, node) if call else self.values[region.source(node)]

    def add_input(self, stem: str, new: Input) -> str:
        names = (f"{stem}{number if number > 1 else ''}" for number in range(1, len(self.inputs) + 2))
        name = next(name for name in names if self.inputs.get(name, new) == new)
        self.inputs[name] = new
        return name

    def product(self, product: Product, left: str) -> Call:
        operands = [left, self.add_input("w", Input(product.right))]
        bias = self.add_input("b", Input(product.bias)) if product.bias else None
        if product.window:
            arguments = ", ".join([*operands, bias] if bias else operands) + product.window.keywords()
            return Call(f"conv{len(shape_of(product.right)) - 2}d", (arguments,))
        value = _scaled(product.alpha, Call("@", tuple(operands)))
        for scale in product.scales:
            value = Call("*", (value, self.add_input("s", Input(scale))))
        result: Call = Call("+", (value, _scaled(product.beta, bias))) if bias else value
        return result

    def step(self, call: Call, user: Node) -> Call:
        return recognise_activation(Call(call.function, tuple(self.argument(arg, user) for arg in call.args)))

    def argument(self, arg: Any, user: Node) -> Any:
        if isinstance(arg, Call):
            return self.step(arg, user)
        if not isinstance(arg, Node):
            return arg
        if arg in self.region:
            return self.values[arg]
        fit = self.region.fit(arg, user)
        assert fit is not None
        return self.add_input("c", Input(arg, fit))


def _scaled(factor: float, value: Any) -> Any:
    return value if factor == 1 else Call("*", (factor, value))


class _Writer:
    """A value that is used twice gets a statement and a name."""

    def __init__(self, results: list[Call]) -> None:
        self.uses: collections.Counter[Call] = collections.Counter()
        self.names: dict[Call, str] = {}
        self.statements: list[str] = []
        for result in results:
            self.count_uses(result)
        last = ", ".join([self.write(result, 0) for result in results])
        self.text = "; ".join([*self.statements, last])

    def count_uses(self, value: Any) -> None:
        if isinstance(value, Call):
            self.uses[value] += 1
            for arg in value.args if self.uses[value] == 1 else ():
                self.count_uses(arg)

    def write(self, value: Any, least_precedence: int) -> str:
        if not isinstance(value, Call):
            return value if isinstance(value, str) else _write_number(value)
        if value not in self.names:
            text, precedence = self.write_call(value)
            if self.uses[value] == 1:
                return text if precedence >= least_precedence else f"({text})"
            self.names[value] = f"t{len(self.names) + 1}"
            self.statements.append(f"{self.names[value]} = {text}")
        return self.names[value]

    def write_call(self, call: Call) -> tuple[str, int]:
        if call.function.isidentifier():
            return f"{call.function}({', '.join([self.write(arg, 0) for arg in call.args])})", ATOM
        if len(call.args) == 1:
            return call.function + self.write(call.args[0], ATOM), UNARY
        precedence = PRECEDENCE[call.function]
        left = self.write(call.args[0], precedence + (precedence == COMPARISON))
        return f"{left} {call.function} {self.write(call.args[1], precedence + 1)}", precedence


def _write_number(number: float) -> str:
    """Every number meets a float, so whole ones can be short, and huge ones need not fit an i64."""
    text = repr(float(number))
    return text if text == "-0.0" else text.removesuffix(".0")

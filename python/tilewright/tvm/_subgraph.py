"""Grows a subgraph around one product of a dataflow block, and prints it as a program."""

import math
from collections import defaultdict
from contextlib import suppress
from itertools import zip_longest

from tvm import ir, relax

from ._operations import VIEWS, spell_elementwise, spell_product, spell_view
from ._values import Expr, Shape, Unsupported, is_literal, operator_of, shape_of, type_of

MOST_OPERATIONS = 24  # after a product; with the next limit, a kernel's tensors cannot run out
MOST_INPUTS = 40


class Block:
    """A dataflow block's values, in order, and which of them read each."""

    def __init__(self, block: relax.DataflowBlock, weights: set[Expr]) -> None:
        self.bindings, self._weights = block.bindings, weights
        self.values: dict[Expr, Expr] = {}
        self.readers: dict[Expr, list[Expr]] = defaultdict(list)
        self.places = {binding.var: place for place, binding in enumerate(block.bindings)}
        self.taken: set[Expr] = set()
        for binding in block.bindings:
            if isinstance(binding, relax.VarBinding):
                self.values[binding.var] = binding.value
            for read in relax.analysis.free_vars(binding.value):
                self.readers[read].append(binding.var)

    def is_constant(self, value: Expr) -> bool:
        return is_literal(value) or value in self._weights

    def is_read_outside(self, member: Expr, members: list[Expr]) -> bool:
        return not isinstance(member, relax.DataflowVar) or not set(self.readers[member]) <= set(members)

    def is_reshape(self, variable: Expr) -> bool:
        return operator_of(self.values[variable]) == "reshape"

    def can_follow(self, variable: Expr, members: list[Expr]) -> bool:
        with suppress(Unsupported):
            if variable in self.values and variable not in self.taken:
                if self.is_reshape(variable):
                    return _splits_first_axis(shape_of(members[0]), shape_of(variable))
                spell_elementwise(call := self.values[variable])
                return all(shape_of(member) == shape_of(variable) for member in set(members) & set(call.args))
        return False

    def chains_after(self, product: Expr) -> list[list[Expr]]:
        """The product with ever less elementwise work, where only the last value is read by anything else."""
        members = [product]
        while len(members) <= MOST_OPERATIONS:
            readers = {reader for member in members for reader in self.readers[member]} - set(members)
            followers = [reader for reader in readers if self.can_follow(reader, members)]
            if not followers:
                break
            members.append(min(followers, key=self.places.__getitem__))
        chains = [
            members[:count] for count in range(len(members), 0, -1) if not self.is_reshape(members[count - 1])
        ]
        return [chain for chain in chains if not any(self.is_read_outside(m, chain) for m in chain[:-1])]


class Program:
    """A chain as text. Views of its inputs, and all work on constants, become part of it.

    PyTorch flattens a linear layer's rows, and reshapes the product before its activation. The text keeps to
    the product's shape throughout, and flattens what is read after such a reshape.
    """

    def __init__(self, block: Block, chain: list[Expr]) -> None:
        self.block, self.chain, self.product, self.result = block, chain, chain[0], chain[-1]
        self._names: dict[Expr, str] = {}
        self._statements: list[str] = []
        self.inputs: list[Expr] = []  # in order of first appearance
        product = block.values[chain[0]]
        self._define(chain[0], spell_product(product), self._operands(product))
        for variable in chain[1:]:
            call = block.values[variable]
            if block.is_reshape(variable):
                self._names[variable] = self._names[call.args[0]]
            else:
                self._define(variable, self._spell_flat(call), call.args)
        self.are_constant = tuple(map(block.is_constant, self.inputs))
        if len(self.inputs) > MOST_INPUTS:
            raise Unsupported(f"it has more than {MOST_INPUTS} inputs")
        self._statements[-1] = self._statements[-1].partition(" = ")[2]
        self.text = "; ".join(self._statements)

    def _operands(self, product: Expr) -> list[Expr]:
        """Front ends broadcast a matmul's batches beforehand, which would copy the weights."""
        operands = list(product.args)
        for side, operand in enumerate(operands):
            made: Expr = self.block.values.get(operand)
            if operator_of(product) == "matmul" and operator_of(made) == "broadcast_to":
                narrow, wide, other = shape_of(made.args[0]), shape_of(operand), shape_of(operands[1 - side])
                is_same_matrix = len(narrow) >= 2 and narrow[-2:] == wide[-2:]
                if is_same_matrix and _broadcast(narrow[:-2], other[:-2]) == _broadcast(
                    wide[:-2], other[:-2]
                ):
                    operands[side] = made.args[0]
        return operands

    def _spell_flat(self, call: Expr) -> str:
        spelling, shape, kept = spell_elementwise(call), shape_of(call), len(shape_of(self.product)) - 1
        if shape == shape_of(self.product):
            return spelling
        for i, argument in enumerate(call.args):
            if argument in set(self.chain) or getattr(argument.ty, "ndim", 0) <= kept:
                continue
            first, last = shape_of(argument)[:-kept], shape_of(argument)[-kept:]
            if not (first == shape[:-kept] or set(first) == {1}) or not _are_fixed(last):
                raise Unsupported("an input is broadcast along some of the flattened axes")
            spelling = spelling.replace(f"{{{i}}}", f"{{{i}}}.reshape{(-1, *last)}")
        return spelling

    def _define(self, variable: Expr, spelling: str, arguments: list[Expr]) -> None:
        """Nested work comes first, so that inputs are numbered in the order of the text."""
        arguments = [argument for i, argument in enumerate(arguments) if f"{{{i}}}" in spelling]
        for argument in arguments:
            self._absorb(argument)
        text = spelling.format(*map(self._name, arguments))
        self._names[variable] = f"t{len(self._statements)}"
        self._statements.append(f"{self._names[variable]} = {text}")

    def _absorb(self, value: Expr) -> None:
        call = self.block.values.get(value)
        if value in self._names or call is None or value in self.block.taken:
            return
        if spelling := self._spell_constant(value):
            self._define(value, spelling, call.args)
        elif operator_of(call) in VIEWS:
            self._define(value, spell_view(call), call.args)

    def _spell_constant(self, value: Expr, depth: int = MOST_OPERATIONS) -> str:
        """Empty unless the notation can compute it from constants."""
        call: Expr = self.block.values.get(value)
        if not operator_of(call) or depth == 0:
            return ""
        tensors = [argument for argument in call.args if isinstance(argument.ty, relax.TensorType)]
        if all(
            self.block.is_constant(tensor) or self._spell_constant(tensor, depth // 2) for tensor in tensors
        ):
            for spell in (spell_elementwise, spell_view):
                with suppress(Unsupported):
                    return spell(call)
        return ""

    def _name(self, value: Expr) -> str:
        if isinstance(value.ty, ir.PrimType):
            if not isinstance(getattr(value, "value", None), int | float):
                raise Unsupported("a bound is symbolic")
            return _literal(value.value)
        if value not in self._names:
            type_of(value), shape_of(value)
            self._names[value] = f"x{len(self.inputs)}"
            self.inputs.append(value)
        return self._names[value]


def _literal(number: float) -> str:
    if math.isnan(number):
        raise Unsupported("a bound is NaN")
    return f"({number!r})" if number < 0 else repr(number)


def _are_fixed(sizes: Shape) -> bool:
    return all(isinstance(size, int) and size > 0 for size in sizes)


def _splits_first_axis(before: Shape, after: Shape) -> bool:
    return len(after) >= len(before) >= 2 and after[1 - len(before) :] == before[1:]


def _broadcast(left: Shape, right: Shape) -> Shape:
    pairs = zip_longest(reversed(left), reversed(right), fillvalue=1)
    return tuple(b if a == 1 else a for a, b in pairs)

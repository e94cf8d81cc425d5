"""The pass: decides on each subgraph, and replaces those that it takes with calls."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import tvm
from tvm import relax

from .._program import compile
from ._library import Library
from ._operations import PRODUCTS
from ._subgraph import Block, Program
from ._values import Expr, Shape, Unsupported, is_constant, operator_of, shape_of, type_of


@dataclass(frozen=True)
class Decision:
    """One product, and what became of it."""

    function: str
    operators: tuple[str, ...]  # the product, and what was fused after it
    program: str = ""
    operands: tuple[tuple[str, Shape], ...] = ()  # the product's: each one's type and shape
    refusal: str = ""  # why it stays with TVM

    @property
    def is_taken(self) -> bool:
        return not self.refusal

    def __str__(self) -> str:
        operands = " by ".join(f"{dtype}:{'x'.join(map(str, shape))}" for dtype, shape in self.operands)
        outcome = f"taken as `{self.program}`" if self.is_taken else f"left to TVM: {self.refusal}"
        return f"{self.function}: {', '.join(self.operators)}{operands and ' of '}{operands}: {outcome}"


@tvm.transform.module_pass(opt_level=0, name="tilewright.Offload")
class Offload:
    """A Relax pass, for a module that is not yet legalised.

    `filter` is shown each subgraph that we could take, and says whether to. `math` is as for
    `tilewright.compile`. After a run, `decisions` has an entry for each product.
    """

    def __init__(self, *, filter: Callable[[Decision], bool] | None = None, math: Any = "exact") -> None:
        compile("x", math=math)  # refuses a bad value now
        self._filter, self._math = filter, math
        self.decisions: list[Decision] = []

    if TYPE_CHECKING:  # the decorator adds it

        def __call__(self, module: tvm.IRModule) -> tvm.IRModule: ...

    def report(self) -> str:
        return "\n".join(map(str, self.decisions))

    def transform_module(self, module: tvm.IRModule, _context: Any) -> tvm.IRModule:
        # Batch norm becomes elementwise work, with no tuple between it and what follows.
        module = relax.transform.DecomposeOpsForInference()(module)
        module = relax.transform.CanonicalizeBindings()(module).clone()
        attached = list((module.attrs or {}).get("external_mods", []))
        library = Library(f"tilewright_{len(attached)}", self._math)
        self.decisions = []
        for name, function in list(module.functions_items()):
            if isinstance(function, relax.Function) and not {"Primitive", "Codegen"} & set(
                (function.attrs or {}).keys()
            ):
                module[name] = self._rewrite(name.name_hint, function, library)
        return module.with_attr("external_mods", attached + library.modules()) if library.entries else module

    def _rewrite(self, name: str, function: relax.Function, library: Library) -> relax.Function:
        function = relax.analysis.remove_all_unused(function)
        blocks = [
            self._rewrite_block(name, block, library) if isinstance(block, relax.DataflowBlock) else block
            for block in function.body.blocks
        ]
        body = relax.BlockBuilder().normalize(relax.SeqExpr(blocks, function.body.body))
        rewritten = relax.Function(function.params, body, function.ret_ty, function.is_pure, function.attrs)
        return relax.analysis.remove_all_unused(rewritten)

    def _rewrite_block(
        self, name: str, original: relax.DataflowBlock, library: Library
    ) -> relax.DataflowBlock:
        block, calls = Block(original), {}
        for variable, value in block.values.items():
            if operator_of(value) not in PRODUCTS:
                continue
            try:
                chain, program = _longest_program(block, variable)
            except Unsupported as reason:
                self.decisions.append(Decision(name, (operator_of(value),), refusal=str(reason)))
                continue
            self.decisions.append(self._decide(name, block, chain, program))
            if self.decisions[-1].is_taken:
                block.taken.update(chain)
                symbol = library.add(program.text, [is_constant(tensor) for tensor in program.inputs])
                calls[chain[-1]] = relax.call_dps_packed(symbol, program.inputs, chain[-1].ty)
        return relax.DataflowBlock(
            [relax.VarBinding(b.var, calls[b.var]) if b.var in calls else b for b in original.bindings]
        )

    def _decide(self, name: str, block: Block, chain: list[Expr], program: Program) -> Decision:
        operators = tuple(operator_of(block.values[variable]) for variable in chain)
        operands = tuple((type_of(operand), shape_of(operand)) for operand in block.values[chain[0]].args)
        decision = Decision(name, operators, program.text, operands)
        if all(map(is_constant, program.inputs)):
            return replace(decision, refusal="it reads only constants, so TVM can fold it")
        if self._filter and not self._filter(decision):
            return replace(decision, refusal="the filter declined it")
        return decision


def _longest_program(block: Block, product: Expr) -> tuple[list[Expr], Program]:
    shape_of(product)
    *longer, alone = block.chains_after(product)
    for chain in longer:
        try:
            return chain, Program(block, chain)
        except Unsupported:
            continue
    return alone, Program(block, alone)

"""The pass: decides on each subgraph, and replaces those that it takes with calls."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

import tvm
from tvm import relax

from .._program import compile
from ._decision import Decision
from ._estimate import Cost, estimate
from ._library import Library
from ._measure import measure
from ._operations import PRODUCTS
from ._samples import Sizes, checked_sizes, samples_of
from ._subgraph import Block, Program
from ._values import Expr, Unsupported, is_literal, operator_of, shape_of, type_of

WAYS_TO_CHOOSE = ("estimate", "measure", "all")
TARGETS = ("llvm", "c", "cuda")


@tvm.transform.module_pass(opt_level=0, name="tilewright.Offload")
class Offload:
    """A Relax pass, for a module that is not yet legalised. It chooses for TVM's current target, or the CPU.

    After a run, `decisions` has an entry for each product.

    Args:
        choose: "estimate" or "measure", to take a subgraph where it is then the faster, or "all".
        filter: Is shown each subgraph that we could take, before `choose` applies, and may decline it.
        sizes: The samples of symbolic sizes to estimate or measure at: each an int, or a dict by name.
        pipeline: The `relax_pipeline` that makes TVM's own code, to measure against.
        constant_weights: Whether the parameters after a function's `num_input` will not change.
        fuse: Whether to take the elementwise work after a product.
        solver: As for `tilewright.compile`.
        math: The same.
    """

    def __init__(
        self,
        *,
        choose: str = "estimate",
        filter: Callable[[Decision], bool] | None = None,
        sizes: Iterable[Sizes] = (1, 16, 256),
        pipeline: Any = "default",
        constant_weights: bool = False,
        fuse: bool = True,
        solver: str = "auto",
        math: str = "exact",
    ) -> None:
        if choose not in WAYS_TO_CHOOSE:
            raise ValueError(f"choose is {choose!r}, but must be 'estimate', 'measure' or 'all'")
        if not (filter is None or callable(filter)):
            raise TypeError(f"filter must be a function, not {type(filter).__name__}")
        compile("x", solver=solver, math=math)  # refuses a bad value now
        self._choose, self._filter, self._sizes = choose, filter, checked_sizes(sizes)
        self._pipeline, self._constant_weights, self._fuse = pipeline, constant_weights, fuse
        self._solver, self._math = solver, math
        self._costs: dict[object, list[Cost]] = {}  # a model repeats its layers
        self.decisions: list[Decision] = []

    if TYPE_CHECKING:  # the decorator adds it

        def __call__(self, module: tvm.IRModule) -> tvm.IRModule: ...

    def report(self) -> str:
        return "\n".join(map(str, self.decisions))

    def transform_module(self, module: tvm.IRModule, _context: Any) -> tvm.IRModule:
        # Batch norm becomes elementwise work, with no tuple between it and what follows.
        module = relax.transform.DecomposeOpsForInference()(module)
        module = relax.transform.CanonicalizeBindings()(module).clone()
        library = Library(module, self._solver, self._math)
        self.decisions, self._costs = [], {}
        for name, function in list(module.functions_items()):
            if isinstance(function, relax.Function) and not {"Primitive", "Codegen"} & set(
                (function.attrs or {}).keys()
            ):
                module[name] = self._rewrite(name.name_hint, function, library)
        return library.attach_to(module)

    def _rewrite(self, name: str, function: relax.Function, library: Library) -> relax.Function:
        function = relax.analysis.remove_all_unused(function)
        weights = _weights_of(function) if self._constant_weights else set()
        blocks = [
            self._rewrite_block(name, function, Block(block, weights), library)
            if isinstance(block, relax.DataflowBlock)
            else block
            for block in function.body.blocks
        ]
        body = relax.BlockBuilder().normalize(relax.SeqExpr(blocks, function.body.body))
        rewritten = relax.Function(function.params, body, function.ret_ty, function.is_pure, function.attrs)
        return relax.analysis.remove_all_unused(rewritten)

    def _rewrite_block(
        self, name: str, function: relax.Function, block: Block, library: Library
    ) -> relax.DataflowBlock:
        calls = {}
        for variable, value in block.values.items():
            if operator_of(value) not in PRODUCTS:
                continue
            decision = Decision(name, (operator_of(value),))
            try:
                program = _longest_program(block, variable, self._fuse)
                decision = _describe(name, program)
                decision = self._decide(decision, program, function)
            except Unsupported as reason:
                decision = replace(decision, reason=str(reason))
            self.decisions.append(decision)
            if decision.is_taken:
                block.taken.update(program.chain)
                calls[program.result] = library.call(program, program.inputs)
        return relax.DataflowBlock(
            [relax.VarBinding(b.var, calls[b.var]) if b.var in calls else b for b in block.bindings]
        )

    def _decide(self, decision: Decision, program: Program, function: relax.Function) -> Decision:
        target = tvm.target.Target.current(allow_none=True) or tvm.target.Target("llvm")
        if target.kind.name not in TARGETS:
            raise Unsupported(f"we have no kernels for TVM's target {target.kind.name}")
        if all(map(is_literal, program.inputs)):
            raise Unsupported("it reads only constants, so TVM can fold it")
        if self._filter and not self._filter(decision):
            raise Unsupported("the filter declined it")
        if self._choose == "all":
            reason = "the filter accepted it" if self._filter else "all that can run is taken"
            return replace(decision, is_taken=True, reason=reason)
        samples = samples_of(program, self._sizes, function)
        inputs = tuple((type_of(tensor), shape_of(tensor)) for tensor in program.inputs)
        key = program.text, inputs, program.are_constant, tuple(map(str, samples))
        if key not in self._costs:
            costs = estimate(program, samples, target, self._solver, self._math)
            if self._choose == "measure":
                costs = measure(program, costs, target, self._solver, self._math, self._pipeline)
            self._costs[key] = costs
        return _weigh(decision, self._costs[key], self._choose + "d")


def _weights_of(function: relax.Function) -> set[Expr]:
    """Only those of fixed sizes: a constant is known by its address."""
    inputs = int((function.attrs or {}).get("num_input", len(function.params)))
    return {p for p in function.params[inputs:] if not relax.analysis.tir_vars_in_type(p.ty)}


def _longest_program(block: Block, product: Expr, fuse: bool) -> Program:
    shape_of(product)
    *longer, alone = block.chains_after(product)
    for chain in longer:
        if fuse or [operator_of(block.values[variable]) for variable in chain[1:]] == ["astype"]:
            with suppress(Unsupported):
                return Program(block, chain)
    return Program(block, alone)


def _describe(function: str, program: Program) -> Decision:
    calls = [program.block.values[variable] for variable in program.chain]
    operands = tuple((type_of(operand), shape_of(operand)) for operand in calls[0].args)
    return Decision(function, tuple(map(operator_of, calls)), program.text, operands)


def _weigh(decision: Decision, costs: list[Cost], basis: str) -> Decision:
    """One choice serves every size, so the samples count as calls that are equally likely."""
    if any(cost.is_slow_fallback for cost in costs):
        raise Unsupported("only the slow reference solver takes it")
    seconds = fmean(cost.seconds for cost in costs)
    theirs = [cost.tvm_seconds for cost in costs if cost.tvm_seconds is not None]
    tvm_seconds = fmean(theirs) if theirs else None
    reason = f"{basis} at {1e6 * seconds:.2f} us, "
    reason += (
        "with no estimate for TVM" if tvm_seconds is None else f"against TVM's {1e6 * tvm_seconds:.2f} us"
    )
    if costs[0].sample.values:
        reason += f", over {', '.join(str(cost.sample) for cost in costs)}"
    is_taken = tvm_seconds is None or seconds < tvm_seconds
    return replace(decision, is_taken=is_taken, reason=reason, seconds=seconds, tvm_seconds=tvm_seconds)

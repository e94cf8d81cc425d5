"""The pass: offers each product of a graph to Tilewright, and leaves the rest to Inductor."""

import bisect
import contextlib
import dataclasses
import functools
from collections.abc import Container
from pathlib import Path
from typing import Any

import torch
from torch._inductor.custom_graph_pass import CustomGraphPass, get_hash_for_files
from torch._inductor.fx_passes.post_grad import view_to_reshape
from torch._inductor.pattern_matcher import stable_topological_sort
from torch.fx import Graph, Node

from .. import _core
from . import _lowering, _verdict
from ._alignment import align_concatenation
from ._batch_norm import Fold, fold_batch_norm, gather_folds
from ._check import add_twin
from ._environment import choose_math, describe_environment, wants_invariance
from ._example import Example, compile_together
from ._freezing import Frozen, merge_siblings
from ._kernel import Kernel
from ._nodes import TYPE_NAMES, is_dense, module_of, value_of
from ._printer import Printed, print_region
from ._products import Declined, Product, describe_operands, is_product, read_product
from ._region import Region, find_region, is_barrier
from ._report import Decision, is_reporting, publish
from ._rewrite import replace_region
from ._settings import Settings


class Offload(CustomGraphPass):
    """For Inductor's `post_grad_custom_post_pass`. Its keywords are the options, without their prefix."""

    def __init__(self, **options: Any) -> None:
        self.settings = Settings.read(options)
        _lowering.register()

    def __call__(self, graph: Graph) -> None:
        self.offload(graph, frozen=())

    def offload(self, graph: Graph, frozen: Container[Node]) -> None:
        if decisions := _Walk(graph, self.settings, frozen).decide_all():
            graph.lint()
            publish(decisions, self.settings.report)

    def uuid(self) -> Any:
        """None turns Inductor's cache off, since a hit would skip the pass."""
        if self.settings.check or self.settings.report or is_reporting():
            return None
        return (_digest_of_package(), repr(self.settings), describe_environment())


class OffloadBeforeFreezing(Offload):
    """For `joint_custom_post_pass`, in place of Offload, where Inductor will freeze the graph."""

    def __call__(self, graph: Graph) -> None:
        stable_topological_sort(graph)  # the passes before this one leave that for later
        view_to_reshape(graph.owning_module)  # a part of a merged result may need a copy
        frozen = Frozen(graph)
        merge_siblings(
            graph, frozen, lambda product: _verdict.check_product(product, self.settings.min_flops)
        )
        self.offload(graph, frozen)


@functools.cache
def _digest_of_package() -> bytes:
    """The core is in it, because its solvers decide what is declined."""
    sources = sorted(map(str, Path(__file__).parent.glob("*.py")))
    return get_hash_for_files((*sources, _core.__file__))


class _Walk:
    """One pass over one graph."""

    def __init__(self, graph: Graph, settings: Settings, frozen: Container[Node]) -> None:
        self.settings, self.frozen = settings, frozen
        self.barriers = [node for node in graph.nodes if node.op == "output" or is_barrier(node)]
        self.undecided = {
            node: Decision(
                number, node.target.overloadpacket.__name__, module_of(node), describe_operands(node)
            )
            for number, node in enumerate(filter(is_product, graph.nodes))
        }
        self.decisions: list[Decision] = []
        self.folds: list[Fold] = []
        self.gpu_examples: list[Example] = []

    def decide_all(self) -> list[Decision]:
        while self.undecided:
            node = next(iter(self.undecided))
            try:
                proposal = self.propose(node)
            except Declined as reason:
                self.decide(node, reason=str(reason))
            except Exception as error:  # the product is still there, so our fault need not break the model
                self.decide(node, reason=f"our pass failed with {error!r}")
            else:
                self.take(*proposal)
        gather_folds(self.folds, self.barriers[0])
        compile_together(self.gpu_examples)
        return sorted(self.decisions, key=lambda decision: decision.number)

    def decide(self, node: Node, **outcome: Any) -> None:
        self.decisions.append(dataclasses.replace(self.undecided.pop(node), **outcome))

    def admit(self, node: Node) -> Product:
        facts = self.undecided[node]
        if self.settings.skips(facts.number, facts.module):
            raise Declined("turned off by skip")
        if node in self.frozen:
            raise Declined("it is a constant, which Inductor computes once")
        product = read_product(node)
        _verdict.check_product(product, self.settings.min_flops)
        return product

    def partners(self, product: Product) -> list[Product]:
        found = []
        for node in self.undecided:
            if node is not product.node:
                with contextlib.suppress(Declined):
                    if product.can_pair_with(read_product(node)):
                        found.append(self.admit(node))
        return found

    def propose(self, node: Node) -> tuple[Region, Printed, Kernel, _verdict.Forecast]:
        """The largest region that the core runs well, or else the product alone."""
        product = self.admit(node)
        barrier = self.barriers[bisect.bisect(self.barriers, node)]
        if not product.window:
            align_concatenation(product)
        elif (fold := fold_batch_norm(product, self.frozen, barrier)) and fold.scale not in self.frozen:
            self.folds.append(fold)
        product = read_product(node)
        region = find_region(product, self.partners(product), barrier)
        if region.steps:
            with contextlib.suppress(Declined):
                return self.assess(region)
        return self.assess(Region([product]))

    def assess(self, region: Region) -> tuple[Region, Printed, Kernel, _verdict.Forecast]:
        printed, product = print_region(region), region.products[0]
        results = [value_of(node) for node in printed.results]
        kernel = Kernel(
            printed.text,
            inputs=list(printed.inputs),
            types=[TYPE_NAMES[result.dtype] for result in results],
            channels_last=[bool(product.window) and _is_channels_last(result) for result in results],
            window=product.window,
            math=choose_math(product),
            invariant=wants_invariance(),
            threads=torch.get_num_threads(),
        )
        return region, printed, kernel, _verdict.forecast(kernel, printed, self.frozen)

    def take(self, region: Region, printed: Printed, kernel: Kernel, forecast: _verdict.Forecast) -> None:
        facts = self.undecided[region.root]
        if self.settings.check:
            label = f"product {facts.number} ({facts.module or facts.operator})"
            kernel = dataclasses.replace(kernel, check=add_twin(label, region, printed))
        if value_of(region.root).is_cuda:
            self.gpu_examples.append(forecast.example)
        replace_region(region, printed, kernel)
        self.decide(
            region.root, program=printed.text, solvers=forecast.solvers, packed_bytes=forecast.packed_bytes
        )
        for product in region.products[1:]:
            self.decide(product.node, program=printed.text, paired_with=facts.number)


def _is_channels_last(result: Any) -> bool:
    return is_dense(result, channels_last=True) and not is_dense(result)

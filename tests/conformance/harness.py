"""Runs a program on a device, and holds the results against the model."""

import itertools
from contextlib import contextmanager

import numpy as np

import tilewright as tw

from . import model
from .devices import Placed, place
from .tensors import DENSE, Tensor


def expect(text, inputs):
    """The model's results. `inputs` holds tensors and Python numbers, by name."""
    values = {k: model.exactly(x.values, x.dtype) if isinstance(x, Tensor) else x for k, x in inputs.items()}
    return model.evaluate(text, values)


def assert_within(actual, bounds, label):
    assert actual.shape == bounds.low.shape, f"{label} has shape {actual.shape}, not {bounds.low.shape}"
    wrong = np.argwhere(~bounds.contains(actual))
    if len(wrong):
        at = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{label}: {len(wrong)} of {actual.size} elements are wrong. "
            f"The one at {at} is {actual[at]}, but must be from {bounds.low[at]} to {bounds.high[at]}"
        )


class Call:
    """A program with its inputs on a device, and what the model says that it gives."""

    def __init__(
        self,
        device,
        text,
        inputs,
        *,
        constants=(),
        overwrites=(),
        out_dtype=None,
        out_layout=DENSE,
        math="exact",
    ):
        """`overwrites` names the inputs that are the first outputs too."""
        self.device, self.text, self.overwrites, self.out_layout = device, text, overwrites, out_layout
        self.label = f"{text!r} with {inputs}, constants {list(constants)}, out {out_dtype} {out_layout}"
        self.placed = {name: place(device, x) for name, x in inputs.items() if isinstance(x, Tensor)}
        self.variables = inputs | {name: placed.array for name, placed in self.placed.items()}
        self.constants = {name: self.variables.pop(name) for name in constants}
        self.math = math
        results = expect(text, inputs)
        self.dtypes = [out_dtype or result.dtype for result in results]
        self.expected = list(map(model.stored, results, self.dtypes))

    def compile(self, solver="own", **options):
        return tw.compile(self.text, constants=self.constants, solver=solver, **{"math": self.math} | options)

    def fresh_outputs(self):
        pairs = zip(self.dtypes, self.expected, strict=True)
        outputs = [Placed(self.device, dtype, bounds.low.shape, self.out_layout) for dtype, bounds in pairs]
        for index, name in enumerate(self.overwrites):
            outputs[index] = self.placed[name]
            outputs[index].restore()
        return outputs

    def arguments(self, outputs):
        arrays = tuple(output.array for output in outputs)
        return {**self.variables, "out": arrays if len(arrays) > 1 else arrays[0]}

    def kernels(self, **options):
        return self.compile(**options).explain_json(**self.arguments(self.fresh_outputs()))["kernels"]

    def run(self, program):
        """Runs the program and verifies all the memory that it was given. Returns the results."""
        outputs = self.fresh_outputs()
        program(**self.arguments(outputs))
        results = [output.read() for output in outputs]
        for index, (result, bounds) in enumerate(zip(results, self.expected, strict=True)):
            assert_within(result, bounds, f"result {index} of {self.label}")
        for output in outputs:
            assert output.is_unchanged_around(), f"{self.label} wrote outside an output"
        for name, placed in self.placed.items():
            assert placed in outputs or placed.is_unchanged(), f"{self.label} changed its input {name}"
        return results


def check(device, text, inputs, *, exact=False, solver="own", **arrangement):
    """With `exact`, the model must leave no freedom at all. It may never allow just anything."""
    call = Call(device, text, inputs, **arrangement)
    for bounds in call.expected:
        vague = bounds.is_spread() if exact else (bounds.low == -np.inf) & (bounds.high == np.inf)
        assert not vague.any(), f"the model cannot pin down {call.label}"
    return call.run(call.compile(solver=solver))


def candidates_of(call, solver="own"):
    """Without those of an older generation of GPU, which run only when named."""
    *_children, kernel = (kernel for kernel in call.kernels(solver=solver) if kernel["products"])
    generations = [candidate["knobs"].get("generation", 0) for candidate in kernel["candidates"]]
    is_for_this_card = [generation in (0, max(generations)) for generation in generations]
    return list(itertools.compress(kernel["candidates"], is_for_this_card))


def check_each_candidate(call, *, solver="own", share=slice(None), may_spill=False):
    """Forces each of the product's candidates alone. Returns the names of the solvers that ran."""
    solvers = set()
    for candidate in sorted(candidates_of(call, solver), key=lambda candidate: candidate["name"])[share]:
        try:
            call.run(call.compile(solver=candidate["name"]))
            solvers.add(candidate["solver"])
        except (AssertionError, ValueError) as error:
            if not (may_spill and isinstance(error, ValueError) and "spill" in str(error)):
                error.add_note(f"with solver={candidate['name']}")
                raise
    return solvers


def check_every_kernel_candidate(call, **options):
    """Forces each candidate of each kernel that has no product. Returns their names."""
    kernels = [kernel for kernel in call.kernels(**options) if not kernel["products"]]
    names = {candidate["name"] for kernel in kernels for candidate in kernel["candidates"]}
    for name in sorted(names):
        try:
            call.run(call.compile(solver=f"{name},own", **options))
        except AssertionError as error:
            error.add_note(f"with solver={name}")
            raise
    return names


@contextmanager
def counting():
    """Yields a dict that, after the block, holds how much each of tw.stats() grew in it."""
    before, growth = tw.stats(), {}
    yield growth
    growth.update({name: count - before[name] for name, count in tw.stats().items()})

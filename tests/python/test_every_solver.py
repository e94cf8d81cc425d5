"""tw.gemm means the same on every solver."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewright as tw

SOLVERS = [
    *["cpu.packed", "reference", "cpu.blas", "cpu.python"],
    pytest.param("cpu.torch", marks=pytest.mark.heavy),
    *[
        pytest.param(f"cuda.{name}", marks=pytest.mark.gpu)
        for name in ("wgmma", "mma", "general", "cublas", "cute", "triton", "torch", "python")
    ],
]


@dataclass
class Case:
    sizes: tuple[int, int, int] = (72, 136, 200)  # m, n and k
    a_batch: tuple[int, ...] = ()
    b_batch: tuple[int, ...] = ()
    transposed: str = ""  # these are stored column by column
    poisoned: str = ""  # these are NaN throughout, and must not be read
    alpha: float = 2.0
    beta: float = 0.5
    in_place: bool = False
    has_one_nan: bool = False


CASES = {
    "plain": Case(),
    "a_transposed": Case(transposed="a"),
    "b_transposed": Case(transposed="b"),
    "both_transposed": Case(transposed="ab"),
    "several_tiles": Case((296, 520, 136)),
    "ragged": Case((67, 129, 33)),
    "one_row": Case((1, 264, 72)),
    "batches": Case(a_batch=(3,), b_batch=(3,)),
    "broadcast_batches": Case(b_batch=(3,)),
    "in_place": Case(in_place=True),
    "nan_spreads_along_its_row": Case(has_one_nan=True),
    "beta_zero": Case(beta=0.0, poisoned="c"),
    "beta_zero_in_place": Case(beta=0.0, poisoned="c", in_place=True),
    "alpha_zero": Case(alpha=0.0, poisoned="ab"),
    "no_terms": Case((72, 136, 0)),
}


def operands(case, integers, dtype):
    m, n, k = case.sizes
    batch = np.broadcast_shapes(case.a_batch, case.b_batch)
    shapes = {"a": (*case.a_batch, m, k), "b": (*case.b_batch, k, n), "c": (*batch, m, n)}
    arrays = {name: integers(*shape, dtype=dtype) for name, shape in shapes.items()}
    for name in case.transposed:
        arrays[name] = np.asfortranarray(arrays[name])
    for name in case.poisoned:
        arrays[name][...] = np.nan
    if case.has_one_nan:
        arrays["a"][5, 7] = np.nan
    return list(arrays.values())


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
@pytest.mark.parametrize("solver", SOLVERS)
def test_gemm_means_the_same(request, integers, solver, case):
    on_gpu = solver.startswith("cuda.")
    a, b, c = operands(case, integers, "float16" if on_gpu else "float32")
    scalars = {"alpha": case.alpha, "beta": case.beta}
    expected = tw.gemm(a, b, c, **scalars, solver="reference")
    by_numpy = (case.alpha * (a @ b) if case.alpha else 0) + (case.beta * c if case.beta else 0)
    assert_array_equal(expected, by_numpy)

    if on_gpu:
        a, b, c = (request.getfixturevalue("torch").from_numpy(x).cuda() for x in (a, b, c))
    result = tw.gemm(a, b, c, **scalars, out=c if case.in_place else None, solver=solver.split(".")[-1])
    assert (result is c) == case.in_place
    assert_array_equal(result.cpu().numpy() if on_gpu else result, expected, strict=True)

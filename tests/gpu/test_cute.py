"""cuda.cute on a GPU. Kernels are slow to compile, so the sizes in one test are chosen to share them."""

import pytest

import tilewright as tw
from conformance.devices import Cuda
from conformance.harness import Call, counting
from conformance.tensors import Data, Layout

pytestmark = pytest.mark.gpu

WIDE, NARROW, AMPERE = "cute:sm=90:tile_n=256", "cute:sm=90:tile_n=128", "cute:sm=80"

# m, n, k. The last has several tiles each way, and laps every ring.
WHOLE_ROWS = [(8, 8, 8), (256, 256, 128), (67, 136, 33), (3, 264, 5), (389, 520, 601)]
RAGGED_ROWS = [(2, 3, 2), (67, 129, 33), (131, 5, 65), (389, 515, 601)]


@pytest.fixture
def data(request):
    return Data(seed=request.node.name)


def check(solver, text, inputs, **arrangement):
    call = Call(Cuda(), text, inputs, **arrangement)
    assert [kernel["solver"] for kernel in call.kernels(solver=solver) if kernel["products"]] == ["cuda.cute"]
    call.run(call.compile(solver=solver))


def padded(tensor, transposed=False):
    """Its rows start on 16 bytes, so it is read where it lies, with NaN just past each row's end."""
    length = tensor.values.shape[-2 if transposed else -1]
    return tensor.laid_out(Layout(transposed, padding=8 + -length % 8))


@pytest.mark.parametrize(
    ("solver", "dtype", "layouts"),
    [
        *((WIDE, "f16", layouts) for layouts in ["nt", "tn"]),
        *((WIDE, "bf16", layouts) for layouts in ["nn", "tt"]),
        (NARROW, "f16", "nt"),
        (NARROW, "bf16", "tn"),
        *((AMPERE, "f16", layouts) for layouts in ["nt", "tn"]),
        *((AMPERE, "bf16", layouts) for layouts in ["nn", "tt"]),
        *((AMPERE, "f32", layouts) for layouts in ["nt", "tn"]),
    ],
)
def test_transposes_and_ragged_edges(data, solver, dtype, layouts):
    a_transposed, b_transposed = (letter == "t" for letter in layouts)
    for m, n, k in WHOLE_ROWS:
        a, b = data.integers(dtype, m, k), data.integers(dtype, k, n)
        check(solver, "a @ b", {"a": padded(a, a_transposed), "b": padded(b, b_transposed)})
    a, b = a.laid_out(Layout(a_transposed, offset=1)), b.laid_out(Layout(b_transposed, step=2))
    check(solver, "a @ b", {"a": a, "b": b})  # both are realigned first


@pytest.mark.parametrize(("solver", "dtype"), [(WIDE, "f16"), (AMPERE, "f16"), (AMPERE, "f32")])
def test_a_long_epilogue_on_odd_columns(data, solver, dtype):
    text = "h = (x @ w) * s[:, None] + b; gelu(h), i8(clamp(h, -100, 100))"
    for m, n, k in RAGGED_ROWS:
        shapes = {"x": (m, k), "w": (k, n)}
        inputs = {name: padded(data.integers(dtype, *shape)) for name, shape in shapes.items()}
        inputs |= {"s": data.integers(dtype, m), "b": data.integers(dtype, n)}
        check(solver, text, inputs, out_layout=Layout(step=2))


def test_an_output_whose_rows_end_inside_a_vector(data):
    """TMA may fetch the residual, but would write past each row of the result."""
    shapes = {"x": (200, 72), "w": (132, 72), "b": (132,), "r": (200, 132)}
    inputs = {name: padded(data.integers("f16", *shape)) for name, shape in shapes.items()}
    check(WIDE, "relu(x @ w.T + b + r)", inputs, out_layout=Layout(padding=4))


@pytest.mark.parametrize("solver", [NARROW, AMPERE])
def test_one_element(data, solver):
    for k in (1, 70):
        inputs = {"a": data.integers("f16", 1, k), "b": data.integers("f16", k, 1)}
        check(solver, "a @ b", inputs)


def test_f32_is_exact(data):
    """Sums of random floats show a rounding of the operands, which small integers would not."""
    a, b = data.reals("f32", 70, 1096, mean=1), data.reals("f32", 1096, 88, mean=1)
    check(AMPERE, "a @ b", {"a": a, "b": b})


@pytest.mark.parametrize("solver", [WIDE, NARROW, AMPERE])
def test_gemm_in_place_over_batches_and_many_waves(solver):
    """Each block of Hopper's kernel takes many tiles, whether the sums or the epilogue are slower."""
    import torch

    def integers(*shape):
        return torch.randint(-2, 3, shape, device="cuda", dtype=torch.half)

    cases = [((), (), 9000, 2312, 8), ((), (), 9000, 2312, 1032), ((2, 1), (1, 3), 300, 520, 72)]
    cases += [((70,), (70,), 130, 264, 200)]
    with counting() as growth:
        for a_batch, b_batch, m, n, k in cases:
            a, b = integers(*a_batch, m, k), integers(*b_batch, k, n)
            product = a.float() @ b.float()
            c = integers(*product.shape)
            want = (2 * product - 3 * c).half()
            for _ in range(20):
                got = c.clone()
                tw.gemm(a, b, got, alpha=2.0, beta=-3.0, out=got, solver=solver)
                assert torch.equal(got, want), (a.shape, b.shape)
    assert growth["launches"] == 20 * len(cases)
    assert growth["compiles"] <= 1

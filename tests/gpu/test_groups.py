"""grouped_matmul on each CUDA solver that takes it, on integers so small that every sum is exact."""

import numpy as np
import pytest

import tilewright as tw
from conformance.devices import Cuda, Placed, place
from conformance.harness import Call, check_each_candidate, counting
from conformance.tensors import DENSE, TRANSPOSED, Data, Layout, tensor

pytestmark = pytest.mark.gpu

PLAIN = "grouped_matmul(x, w, o)"
SOLVERS = ["wgmma", "mma", "general"]
SIZES = {  # of the groups, and the rows that are left after them
    "one row": ([1], 0),
    "no rows": ([0, 0], 5),
    "empty groups": ([0, 3, 0, 0, 17, 0], 0),
    "many groups": ([i % 5 for i in range(70)], 9),
    "tall": ([147, 2, 0, 300, 128], 131),
}


def experts(text, sizes, spare, dtype="f16", layouts=None, depth=128, columns=72, **arrangement):
    data, rows, groups = Data(seed=text), sum(sizes) + spare, len(sizes)
    x = data.integers(dtype, rows, depth)
    if dtype != "i8":
        x.values[sum(sizes) :] = np.nan
    inputs = {name: data.integers(dtype, groups, depth, columns) for name in "wv"}
    inputs |= {"b": data.integers(dtype, columns), "r": data.integers(dtype, rows, columns)}
    inputs |= {
        "q": data.integers("i8", groups, columns, depth),
        "s": data.integers(dtype, groups, columns, 1),
    }
    inputs |= {
        "n": data.anything("u8", groups, columns, depth // 2),
        "z": data.integers(dtype, groups, columns, 2),
    }
    inputs |= {"p": data.integers("i8", rows, depth), "t": data.integers(dtype, rows, 1)}
    inputs |= {"x": x, "o": tensor("i64" if spare % 2 else "i32", np.cumsum(sizes))}
    names = compile(text, "<program>", "exec").co_names
    used = {name: x.laid_out((layouts or {}).get(name, DENSE)) for name, x in inputs.items() if name in names}
    return Call(Cuda(), text, used, **arrangement)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", SIZES)
def test_sizes_of_groups(name, solver):
    call = experts(f"relu({PLAIN} + b) + r", *SIZES[name], layouts={"w": TRANSPOSED}, overwrites=["r"])
    assert check_each_candidate(call, solver=solver, may_spill=True) == {f"cuda.{solver}"}


@pytest.mark.parametrize("solver", ["own", "mma:generation=80", "general"])
@pytest.mark.parametrize("dtype", ["f64", "f32", "bf16", "f8e4m3", "i8"])
def test_types(dtype, solver):
    call = experts(PLAIN, [3, 0, 30], 2, dtype, out_dtype="f32")
    call.run(call.compile(solver=solver))


@pytest.mark.parametrize("solver", ["wgmma", "mma", "mma:generation=75"])
@pytest.mark.parametrize("layout", [DENSE, TRANSPOSED, Layout(padding=3, offset=1), Layout(step=2)], ids=str)
def test_layouts(layout, solver):
    call = experts(PLAIN, [5, 70, 4], 1, layouts=dict.fromkeys("xwo", layout), out_layout=layout)
    call.run(call.compile(solver=solver))


@pytest.mark.parametrize("name", ["empty groups", "tall"])
@pytest.mark.parametrize(
    ("text", "solver"),
    [
        (f"{PLAIN} * grouped_matmul(x, v, o)", "wgmma"),
        ("grouped_matmul(x, dequant(q, s).mT, o) + b", "wgmma"),
        ("grouped_matmul(x, dequant(q, s).mT, o) + b", "mma"),
        ("grouped_matmul(x, dequant(unpack_i4(n), z).mT, o)", "wgmma"),
        ("grouped_matmul(x, dequant(unpack_i4(n), z).mT, o)", "mma"),
        ("grouped_matmul(dequant(p, t), dequant(q, s).mT, o)", "wgmma"),
    ],
)
def test_one_launch_with_two_products_or_quantised_weights(text, solver, name):
    constants = [name for name in "qsnz" if name in compile(text, "<program>", "exec").co_names]
    call = experts(text, *SIZES[name], constants=constants, out_dtype="f32")
    program = call.compile(solver=solver)
    call.run(program)
    with counting() as counts:
        call.run(program)
    assert counts["launches"] == 1


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        ([20, 1, 40], "1 is 1, but must be from 20"),
        ([1, 2, 2**40], "2 is 1099511627776, .* to 40"),
        ([-1, -5, 4], "0 is -1"),
    ],
)
def test_bad_offsets_are_reported_and_touch_nothing_outside(solver, offsets, message):
    device, data = Cuda(), Data(seed=0)
    inputs = data.integers("f16", 40, 64), data.integers("f16", 3, 64, 64), tensor("i64", np.array(offsets))
    placed, out = [place(device, x) for x in inputs], Placed(device, "f16", (40, 64), DENSE)
    program = tw.compile(PLAIN, solver=solver)
    program(*(x.array for x in placed), out=out.array)
    assert not np.isnan(out.read()).any()
    assert out.is_unchanged_around()
    with pytest.raises(ValueError, match=f"grouped_matmul: offset {message}"):
        program.check()


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_graph_reads_the_offsets_when_it_is_replayed(torch, integers, solver):
    x, w = integers(300, 64), integers(3, 64, 128)
    offsets = torch.zeros(3, dtype=torch.int32, device="cuda")
    program, graph = tw.compile(PLAIN, solver=solver), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = program(x, w, offsets)
    for ends in ([100, 200, 300], [0, 299, 300], [7, 7, 300]):
        offsets.copy_(torch.tensor(ends))
        graph.replay()
        parts = [x[start:end] @ w[g] for g, (start, end) in enumerate(zip([0, *ends], ends, strict=False))]
        assert torch.equal(y, torch.cat(parts))

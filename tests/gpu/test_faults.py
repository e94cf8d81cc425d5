"""An index out of range, which a GPU finds only after its call has returned."""

import numpy as np
import pytest

import tilewright as tw
from conformance.devices import Cuda, Placed, place
from conformance.tensors import DENSE, tensor

pytestmark = pytest.mark.gpu


def message(index, size=10):
    return f"index {index} is out of range for a table of size {size}$"


@pytest.mark.parametrize("text", ["t[i]", "t[:, ::2][i]", "t[i] - amax(t[i] - 1, 1, True) * 0"])
@pytest.mark.parametrize("bad", [10, -11, 2**32, -(2**63)])
def test_it_reads_as_zero_and_is_reported_once(text, bad):
    device, program = Cuda(), tw.compile(text)
    table = place(device, tensor("f32", np.ones((10, 64))))
    chosen = place(device, tensor("i64", np.array([9, bad, -10])))
    out = Placed(device, "f32", (3, 32 if "::2" in text else 64), DENSE)
    program.check()
    program(table.array, chosen.array, out=out.array)
    with pytest.raises(IndexError, match=message(bad)):
        program.check()
    program.check()
    assert (out.read().T == [1, 0, 1]).all()

    program(table.array, chosen.array, out=out.array)
    out.read()
    with pytest.raises(IndexError, match=f"in an earlier call: {message(bad)}"):
        program(table.array, chosen.array, out=out.array)
    program.check()


def test_a_call_with_host_tensors_reports_at_once():
    program = tw.compile("t[i] + u[j]", device="cuda")
    t, u, good = np.ones(10, np.float32), np.ones(3, np.float32), np.array([2, -3], np.int32)
    with pytest.raises(IndexError, match="^" + message(3, size=3)):
        program(t, good + 1, u, good + 1)
    with pytest.raises(IndexError, match=message("(2|-3)", size=0)):
        program(t[:0], good, u, good)
    assert program(t, good, u, good).tolist() == [2, 2]


def test_another_stream_is_not_blamed(torch):
    program, table = tw.compile("t[i]"), torch.ones(10, 8, device="cuda")
    good, bad = torch.tensor([[1], [12]], device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        program(table, bad)
    torch.cuda.synchronize()
    assert program(table, good).all()
    with pytest.raises(IndexError, match=message(12)):
        program.check()


def test_a_call_does_not_wait_but_check_does(torch):
    program, table = tw.compile("t[i]"), torch.ones(10, 8, device="cuda")
    good, bad = torch.tensor([[1], [12]], device="cuda")
    out = program(table, good)
    torch.cuda._sleep(10**9)
    program(table, bad, out=out)
    program(table, good, out=out)
    assert not torch.cuda.current_stream().query()
    with pytest.raises(IndexError, match=message(12)):
        program.check()


def test_in_a_graph_that_captured_the_first_call(torch):
    program, table = tw.compile("softmax(t[i])"), torch.ones(10, 8, device="cuda")
    chosen, graph = torch.zeros(5, dtype=torch.long, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        program(table, chosen)
    graph.replay()
    program.check()
    chosen[3] = 77
    for report in [program.check, lambda: program(table, chosen)]:
        graph.replay()
        torch.cuda.synchronize()
        with pytest.raises(IndexError, match=message(77)):
            report()
    program.check()

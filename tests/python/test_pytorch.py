"""PyTorch's tensors, on the CPU and on a GPU."""

import subprocess
import sys

import numpy as np
import pytest

import tilewright as tw

DTYPES = [
    "float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2",
    "int8", "uint8", "int32", "int64", "bool",
]  # fmt: skip


@pytest.fixture(
    params=[pytest.param("cpu", marks=pytest.mark.heavy), pytest.param("cuda", marks=pytest.mark.gpu)]
)
def device(request):
    return request.param


@pytest.fixture
def tensor(torch, integers, device):
    return lambda *shape: torch.from_numpy(integers(*shape)).to(device)


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_type_comes_back_as_itself(torch, tensor, dtype):
    x = tensor(2, 3).abs().to(getattr(torch, dtype))
    result = tw.compile("x.T")(x)
    assert (type(result), result.dtype, result.device) == (torch.Tensor, x.dtype, x.device)
    assert torch.equal(result.float(), x.T.float())


def test_views_are_read_and_written_in_place(torch, tensor):
    f, x = tw.compile("x + 1"), tensor(6, 7)
    for view in (x[1::2, 2:], x.T, x[3].expand(2, 7), x[:0], x[2, 2]):
        assert torch.equal(f(view), view + 1)
    expected = x.clone()
    expected[1::2, 2:] += 1
    f(x[1::2, 2:], out=x[1::2, 2:])
    assert torch.equal(x, expected)


def test_a_result_is_an_ordinary_tensor(torch, tensor):
    f, x = tw.compile("x + 1"), tensor(2, 3)
    assert f(x).is_contiguous() and f(x).resize_(100).numel() == 100
    with torch.inference_mode():
        assert f(x, out=f(x)).is_inference()
    with torch.device("meta"):
        assert f(x[:1]).device == x.device


def test_a_gradient_is_never_lost_silently(torch, tensor):
    f, weight = tw.compile("x + 1"), torch.nn.Parameter(tensor(3))
    assert f(weight).requires_grad
    with pytest.raises(ValueError, match="x requires grad"):
        f(weight, out=tensor(3))
    with pytest.raises(ValueError, match="out requires grad"):
        f(tensor(3), out=weight)
    assert f.explain(weight) == f.explain(weight.detach())
    with torch.no_grad():
        assert torch.equal(f(weight), weight + 1)


def test_a_constant_parameter_keeps_its_memory(torch, tensor):
    weight = torch.nn.Parameter(tensor(1000))
    f, expected = tw.compile("x + w", {"w": weight}), weight.detach() + 1
    weight.data = tensor(1)
    spoilers = [torch.full_like(expected, 99) for _ in range(8)]
    assert torch.equal(f(1), expected), spoilers


def test_autograd_notices_a_write_to_a_tensor_that_it_saved(torch, tensor):
    weight, saved = torch.nn.Parameter(tensor(3)), tensor(3)
    loss = (weight * saved).sum()
    tw.compile("x + 1")(saved, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_gemm_follows_blas(torch, tensor):
    a, b, c = tensor(3, 5), tensor(5, 4), tensor(3, 4)
    assert torch.equal(tw.gemm(a, b, c, alpha=2.0, beta=0.5), 2 * a @ b + c / 2)
    assert torch.equal(tw.gemm(a, b, c * torch.nan, beta=0), a @ b)
    assert torch.equal(tw.gemm(a * torch.nan, b, c, alpha=0), c)


@pytest.mark.heavy
def test_the_first_tensor_of_a_call_decides_the_kind_of_result(torch):
    f = tw.compile("s * x + y + w", {"w": torch.ones(2)})
    assert type(f(2, np.ones(2), torch.ones(2))) is np.ndarray
    assert type(f(2, torch.ones(2), np.ones(2))) is torch.Tensor
    assert type(f(2, 1, 1)) is torch.Tensor


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore::UserWarning")  # that nested tensors are a prototype
def test_a_tensor_whose_memory_is_not_its_values_is_refused(torch):
    x, f = torch.ones(2, 2), tw.compile("x + 1")
    for odd, error, message in [
        (torch.complex(x, x).conj().imag, ValueError, "x has its negative bit set"),
        (torch.complex(x, x).conj(), TypeError, "x has the type complex64"),
        (x.short(), TypeError, "x has the type int16"),
        (x.to(torch.float8_e4m3fnuz), TypeError, "x has the type float8_e4m3fnuz"),
        (x.to_sparse(), TypeError, "x is a sparse_coo tensor"),
        (torch.nested.as_nested_tensor([x, x]), TypeError, "x is a nested tensor"),
        (x.to("meta"), ValueError, "x is on meta"),
        (torch._subclasses.FakeTensorMode().from_tensor(x), TypeError, "x is a FakeTensor"),
        (torch._efficientzerotensor(2, 2), ValueError, "x has elements, but its data is NULL"),
    ]:
        with pytest.raises(error, match=message):
            f(odd)
    with pytest.raises(TypeError, match="x has no memory of its own"):
        torch.vmap(lambda row: f(row))(x)


@pytest.mark.heavy
def test_a_pytorch_without_the_exchange_table_works():
    script = """
import torch, tilewright as tw
del torch.Tensor.__dlpack_c_exchange_api__
x = torch.nn.Parameter(torch.arange(6.0).view(2, 3))
with torch.no_grad():
    assert torch.equal(tw.compile("x + w", {"w": x.T})(x.T), 2 * x.T)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.heavy
def test_a_convolution_keeps_the_memory_format(torch, integers):
    x, w = torch.from_numpy(integers(2, 3, 8, 9)), torch.from_numpy(integers(5, 3, 3, 3))
    f = tw.compile("conv2d(x, w, padding='same')")
    for memory_format in (torch.channels_last, torch.contiguous_format):
        result = f(x.contiguous(memory_format=memory_format), w)
        assert result.is_contiguous(memory_format=memory_format)
        assert torch.equal(result, torch.nn.functional.conv2d(x, w, padding="same"))

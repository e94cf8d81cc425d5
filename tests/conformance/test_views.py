"""Views, reshape and cat: of inputs, of products, and of elementwise values."""

import pytest

from .harness import check
from .tensors import DENSE, TRANSPOSED

# Of a value v with shape 4x6x8.
VIEWS = [
    "v.mT",
    "v.permute(2, 0, 1)",
    "v.permute((-1, 1, 0))",
    "v[1].T",
    "v[-1, :, None]",
    "v[..., 3]",
    "v[None, ..., None]",
    "v[1:3, ::2, 7:0:-3]",
    "v[-100:100, 5:2]",
    "v[2, 3, 4]",
    "v[:, : v.shape[1] // 2] * v[:, v.shape[1] // 2 :]",
    "v.reshape(-1)",
    "v.reshape(v.shape[0] * 2, -1, 4)",
    "v.mT.reshape(8, 24)",
    "v.reshape(4, 6, 2, 4).permute(0, 2, 1, 3).reshape(8, 24)",
    "v[:, 1:].reshape(20, 8)",
    "cat((v, v + 1), 1)",
    "cat([v[0], v[1, :1], v[2, :0]], axis=0).T",
    "cat((cat((v, -v), -1), v), axis=2).reshape(-1, 3)",
    "cat((v, i8(v)), 0) * v.shape[2]",
]
SOURCES = {"input": "v = x", "elementwise": "v = 2 * x + 1", "product": "v = relu(x @ w)"}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("view", VIEWS)
def test_view(device, data, view, source):
    inputs = {"x": data.integers("f32", 4, 6, 8)}
    if source == "product":
        inputs["w"] = data.integers("f32", 8, 8)
    for layout in (DENSE, TRANSPOSED):
        check(device, f"{SOURCES[source]}; {view}", inputs, out_layout=layout, exact=True)


@pytest.mark.parametrize(
    "text",
    [
        "x.reshape(24, 8) @ w",
        "x.mT.reshape(24, 8) @ w.T",
        "cat((x, x + 1), 2) @ cat((w, -w), 0)",
        "x[0, 0] @ w[:, 1::2]",
        "(x @ w).reshape(4, 6, 2, 4).permute(0, 2, 1, 3) @ w[:4]",
    ],
)
def test_views_feed_products(device, data, text):
    dtype = device.tuned_types[0]
    check(device, text, {"x": data.integers(dtype, 4, 6, 8), "w": data.integers(dtype, 8, 8)}, exact=True)


def test_statements_comments_and_precedence(device, data):
    text = """# a comment, with an é

t = -x ** 2 + 2 ** 3 ** 0 - x * \\
    1_0e-1   # another
x = t - x - 1; exp = (x <
    t) | (x > 1) & (t > 0) ^ True
y = where(exp, x, +.5), minimum(x, inf)"""
    check(device, text, {"x": data.integers("i32", 30)}, exact=True)

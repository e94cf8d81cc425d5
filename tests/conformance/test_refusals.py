"""Bad programs and arguments: each message names the cause, and points at it."""

import numpy as np
import pytest

import tilewright as tw

from .devices import Cuda, place

INPUTS = {
    "a": np.ones((4, 6), np.float32),
    "b": np.ones((5, 3), np.float32),
    "h": np.ones((6, 2), np.float16),
    "t": np.ones((2, 6, 3), np.float32),
    "u": np.ones((3, 3, 3), np.float32),
    "i": np.ones(3, np.int32),
    "q": np.ones((6, 6), np.int8),
    "n": 2,
}

# In each program, ‸ marks where the caret must point.
SYNTAX_ERRORS = [
    ("‸", "the program is empty"),
    ("a + ‸", "expected a value"),
    ("a ‸b", "expected an operator"),
    ("2 * ‸(a + b", "never closed"),
    ("a + b‸)", "expected an operator"),
    ("a ‸% b", "'%' is not part of the notation"),
    ("a ‸× b", "printable ASCII"),  # noqa: RUF001
    ("a ‸and b", "use &"),
    ("a < b ‸< a", "cannot be chained"),
    ("a * ‸1.5.2", "not a decimal number"),
    ("a * ‸0x10", "not a decimal number"),
    ("a * ‸9223372036854775808", "64 bits"),
    ("‸gleu(a)", "unknown function 'gleu'"),
    ("1 + ‸exp(a, b)", "exp takes 1 argument, not 2"),
    ("‸relu(a, b)", "relu takes at most 1 argument"),
    ("‸relu()", "relu needs its argument 'x'"),
    ("‸clamp(a, low=0)", "no argument 'low'"),
    ("clamp(a, min=0, ‸1)", "positional argument cannot follow"),
    ("‸cat(a)", "takes a tuple"),
    ("a.‸sum()", "expected T, mT, shape, permute or reshape"),
    ("‸out = a; out", "'out' is reserved"),
    ("‸inf = a; a", "'inf' is reserved"),
    ("‸a + 1; b", "never used"),
    ("‸(a, b) + 1", "found a tuple"),
    ("‸dequant(a)", "needs its argument 'scale'"),
    ("dequant(a, b, ‸None)", "found None"),
    ("conv1d(t, u, padding=‸'valid')", "the only string"),
    ("a + ‸'same'", "found a string"),
    ("a[‸'same']", "found a string"),
    ("conv1d(t, u, ‸(1, 2))", "found a tuple"),
    ("a + ‸None", "found None"),
    ("‸rms_norm(a, a)", "needs its argument 'eps'"),
    ("‸layer_norm(a, eps=None)", "needs a value for 'eps', not None"),
    ("sum(‸(a, b), 0)", "found a tuple"),
    ("a‸[:, i]", "a lookup takes the indices alone"),
    ("a[‸(0, 1)]", "found a tuple"),
]
BINDING_ERRORS = [
    ("a ‸@ b", ValueError, r"a \(f32 4x6\) by b \(f32 5x3\): the inner sizes, 6 and 5"),
    ("t ‸@ u", ValueError, "batches do not broadcast"),
    ("a ‸@ n", ValueError, "needs vectors or matrices"),
    ("a ‸@ h", TypeError, r"a \(f32 4x6\) and h \(f16 6x2\)"),
    ("(a > 0) ‸@ (a.T > 0)", TypeError, "numeric type"),
    ("a ‸+ b.T", ValueError, r"a \(f32 4x6\) and b.T \(f32 3x5\) do not broadcast"),
    ("i ‸& i", TypeError, "needs a bool"),
    ("‸where(a, a, a)", TypeError, "needs a bool"),
    ("‸-(a > 0)", TypeError, "not defined on bools"),
    ("t.‸T", ValueError, "use .mT"),
    ("i.‸mT", ValueError, "needs two axes"),
    ("t.‸permute(0, 1, 1)", ValueError, "each axis"),
    ("a.‸reshape(5, -1)", ValueError, "cannot reshape"),
    ("a.‸reshape(-1, -1)", ValueError, "single -1"),
    ("a.‸reshape(n, -1)", TypeError, "made of literals"),
    ("a‸[4]", IndexError, "index 4 is out of range for axis 0"),
    ("a‸[0, 0, 0]", IndexError, "too many indices"),
    ("a‸[::0]", ValueError, "step cannot be zero"),
    ("a‸[0.5]", TypeError, "integers"),
    ("a * a.shape‸[2]", IndexError, "has no axis 2"),
    ("a * (1 ‸// 0)", ValueError, "divides by zero"),
    ("a * ((-(2**62) * 2) ‸// -1)", ValueError, "overflows"),
    ("‸cat((a, b), 0)", ValueError, "cannot join"),
    ("‸conv2d(t, u)", ValueError, r"conv2d needs an input with N, C and 2 more axes, .* t \(f32 2x6x3\)"),
    ("‸conv1d(t, a)", ValueError, r"conv1d needs a filter with O, C and 1 more axes, .* a \(f32 4x6\)"),
    ("‸conv1d(t, u)", ValueError, r"has 6 channels in a group, but the filter u \(f32 3x3x3\) takes 3"),
    ("‸conv1d(t, u, groups=4)", ValueError, r"4 groups do not divide the 6 channels of t"),
    ("‸conv1d(t, u, groups=2)", ValueError, r"2 groups do not divide the 3 output channels of u"),
    ("‸conv1d(u, u, groups=0)", ValueError, "groups must be from 1 .* but is 0"),
    ("‸conv1d(u, u, stride=0)", ValueError, "stride must be from 1 .* but is 0"),
    ("‸conv1d(u, u, dilation=2**40)", ValueError, "dilation must be from 1 to 2"),
    ("‸conv1d(u, u, padding=((0, -1),))", ValueError, "padding must be from 0 .* but is -1"),
    ("‸conv1d(u, u, padding=((1, 1, 1),))", ValueError, r"\(before, after\), but has 3 items"),
    ("‸conv1d(u, u, stride=(1, 1))", ValueError, "stride has 2 items, but there are 1 spatial axes"),
    ("‸conv1d(u, u, stride=n)", TypeError, "made of literals"),
    ("‸conv1d(u, u, stride='same')", TypeError, "made of literals"),
    ("‸conv1d(u, u, dilation=3, padding=(1, 2))", ValueError, "axis 2, the filter .* spans 7, but .* only 6"),
    ("‸conv1d(u, u[..., :0])", ValueError, "from 1 to .* taps along axis 2"),
    ("‸conv1d(u, u, a[0])", ValueError, r"bias must be a vector of 3, but is a value \(f32 6\)"),
    ("‸conv1d(u, f16(u))", TypeError, "'conv1d' needs operands of one numeric type"),
    ("‸unpack_i4(a)", TypeError, r"only u8, i8 and i32 .* a \(f32 4x6\)"),
    ("‸unpack_u4(i[0])", ValueError, "no axis to unpack along"),
    ("‸dequant(q, i)", TypeError, r"scale must be a float, but is i \(i32 3\)"),
    ("‸dequant(q, t)", ValueError, r"one element, or the 2 axes of q \(i8 6x6\), but is t \(f32 2x6x3\)"),
    ("‸dequant(q, a)", ValueError, r"scale, a \(f32 4x6\), .* along axis 0, 4 does not divide 6"),
    ("‸dequant(q, h[:0])", ValueError, "along axis 0, 0 does not divide 6"),
    ("‸dequant(q, h, b)", ValueError, r"zero, b \(f32 5x3\), does not fit q \(i8 6x6\)"),
    (
        "‸dequant(q, h, block=(1, 2))",
        ValueError,
        r"blocks of 1x2, .* of shape 6x3, but is given h \(f16 6x2\)",
    ),
    ("‸dequant(q, h, block=4)", ValueError, "a size for each axis of q .* but has 1"),
    ("‸dequant(q, h, block=(1, 0))", ValueError, "at least 1, but one is 0"),
    ("‸dequant(q, h, block=(1, n))", TypeError, "made of literals"),
    ("q ‸@ dequant(q, h)", TypeError, "one numeric type"),
    ("dequant(q, h) ‸@ dequant(q, 0.5)", TypeError, r"f16 6x6\) and a value \(f32 6x6"),
    ("a ‸@ f16(dequant(q, h))", TypeError, "one numeric type"),
    ("‸sum(a, 2)", IndexError, r"a \(f32 4x6\) has no axis 2"),
    ("‸softmax(a[0, 0])", IndexError, "has no axis -1"),
    ("‸mean(t, (0, -3))", ValueError, "axis 0 of t .* is named twice"),
    ("a‸[b]", TypeError, r"indices are i32 or i64, but it is given b \(f32 5x3\)"),
    ("a‸[i > 0]", TypeError, "indices are i32 or i64"),
    ("a[0, 0]‸[i]", IndexError, "no axis to look up in"),
    ("t‸[i.reshape(1, 1, 1, 1, 1, 1, 3)]", ValueError, "more than 8 axes"),
    ("‸grouped_matmul(a, a, i)", ValueError, "M x K by G x K x N"),
    ("‸grouped_matmul(a, u, i)", ValueError, "the inner sizes, 6 and 3"),
    ("‸grouped_matmul(a, t, i)", ValueError, r"each of the 2 groups of t .* given i \(i32 3\)"),
    ("‸grouped_matmul(b, u, b[0])", TypeError, "offsets are i32 or i64"),
    ("‸grouped_matmul(b, f16(u), i)", TypeError, "one numeric type"),
    ("‸sum(a, ())", ValueError, "tuple of axes is empty"),
    ("‸sum(a, n)", TypeError, "made of literals"),
    ("‸sum(a, 0, 1)", TypeError, "keepdims is True or False"),
    ("‸amax(a[:0], 0)", ValueError, "axis 0 of .* is empty"),
    ("‸layer_norm(a, i, i)", ValueError, r"4x6\) and i \(i32 3\) do not broadcast"),
]


def run(text):
    names = compile(text, "<program>", "exec").co_names
    return tw.compile(text)(**{name: INPUTS[name] for name in names if name in INPUTS})


def assert_points_at(error, marked):
    *_, line, caret = str(error).split("\n")
    before, after = marked.split("‸")
    assert (line, caret) == (f"  {before}{after}", f"  {' ' * len(before)}^")


@pytest.mark.parametrize(("marked", "message"), SYNTAX_ERRORS)
def test_syntax_errors(marked, message):
    with pytest.raises(ValueError, match=message) as raised:
        tw.compile(marked.replace("‸", ""))
    assert_points_at(raised.value, marked)


@pytest.mark.parametrize(("marked", "kind", "message"), BINDING_ERRORS)
def test_shape_and_type_errors(marked, kind, message):
    with pytest.raises(kind, match=message) as raised:
        run(marked.replace("‸", ""))
    assert_points_at(raised.value, marked)


def test_an_error_in_a_later_line_gives_its_number():
    with pytest.raises(ValueError, match=r"^line 3: ") as raised:
        run("p = a\n# é\nr = p @ b\nr + 1")
    assert_points_at(raised.value, "r = p ‸@ b")


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        ("cpu.pakced", "unknown solver 'cpu.pakced': the solvers are .*cpu.packed"),
        ("", "unknown solver"),
        (":", "unknown solver"),
        ("reference:tile=3", "no knob 'tile'"),
        ("reference:threads", "not a setting"),
    ],
)
def test_bad_solver_lists(solver, message):
    with pytest.raises(ValueError, match=message):
        tw.compile("a", solver=solver)


def test_where_no_listed_solver_applies_each_gives_its_reason():
    i = np.ones((6, 2), np.int64)
    with pytest.raises(ValueError, match=r"(?s)i64 2x2x6.*\n  cpu.packed: .+\n  cuda.wgmma: .+"):
        tw.compile("i.T @ i", solver="packed,wgmma")(i)
    assert (tw.compile("i.T @ i", solver="packed,own")(i) == 6).all()


def test_an_output_of_the_wrong_shape_is_left_alone(device, data):
    x, out = (place(device, data.integers("f32", *shape)) for shape in [(4, 6), (6, 4)])
    with pytest.raises(ValueError, match="out has shape 6x4, but the result has shape 4x6"):
        tw.compile("x + 1")(x.array, out=out.array)
    assert out.is_unchanged()


@pytest.mark.gpu
def test_mixed_devices(data):
    x = place(Cuda(), data.integers("f32", 4)).array
    with pytest.raises(ValueError, match="y is on cpu, but x is on cuda:0"):
        tw.compile("x + y")(x, x.cpu())

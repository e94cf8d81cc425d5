"""The TVM pass, against TVM's own code."""

import subprocess
import sys

import numpy as np
import pytest

import tilewright

pytestmark = pytest.mark.heavy

X = {"x": ("float32", "n", 7, 24)}


def test_any_elementwise_chain_is_fused(h, op):
    from tvm.relax import const

    def body(emit, x, r):
        def layer():
            return emit(op.matmul(x, op.permute_dims(h.constant("float32", 19, 24))) / const(8.0))

        a, b, c, d = layer(), layer(), layer(), layer()
        scale = op.expand_dims(op.rsqrt(op.square(h.constant("float32", 7)) + const(1.0)), [1])
        return [
            op.nn.gelu(a + h.constant("float32", 19)) * scale - r,
            b * op.sigmoid(b) + op.nn.leakyrelu(op.tanh(-b), 0.25),
            op.where(op.logical_and(c > r, op.logical_not(c >= const(2.0))), op.erf(c), op.clip(c, -1, 1.5)),
            op.astype(op.clip(op.round(op.nn.relu(d) * const(3.5)), -128, 127), "int8"),
        ]

    decisions = h.check(body, X | {"r": ("float32", "n", 7, 19)})
    assert [decision.operators[-1] for decision in decisions] == ["subtract", "add", "where", "astype"]


def test_a_value_with_other_readers_ends_the_chain(h, op):
    def body(emit, x):
        a = emit(op.nn.relu(op.matmul(x, h.constant("float32", 24, 24))))
        b = emit(op.matmul(x, op.permute_dims(x, [0, 2, 1])))
        c = emit(op.matmul(x, h.constant("float32", 24, 24)))
        return [
            a,
            op.abs(a),
            op.abs(b) - op.max(b, -1, keepdims=True),
            c * op.matmul(a, h.constant("float32", 24, 24)),
        ]

    operators = [decision.operators for decision in h.check(body, X)]
    assert operators == [("matmul", "nn.relu"), ("matmul",), ("matmul", "multiply"), ("matmul",)]


def test_a_chain_follows_the_reshape_after_a_flattened_product(h, op):
    def body(emit, x, r):
        batch = x.ty.shape[0]

        def layer(*shape):
            y = op.matmul(op.reshape(x, [batch * 7, 24]), h.constant("float32", 24, 6))
            return emit(op.reshape(y + h.constant("float32", 6), [batch, *shape]))

        return [
            op.nn.relu(layer(7, 6) * h.constant("float32", 1, 1, 6)) + r,
            op.abs(layer(7, 6)) + h.constant("float32", 7, 1),
            op.abs(layer(6, 7)),
            op.abs(layer(7, 1, 6) + op.reshape(r, [batch, 1, 7, 6])),
        ]

    assert [d.operators[2:] for d in h.check(body, X | {"r": ("float32", "n", 7, 6)})] == [
        ("reshape", "multiply", "nn.relu", "add"), ("reshape", "abs"), (), (),
    ]  # fmt: skip


def test_no_activation_is_copied(h, op):
    import tvm

    def body(emit, x, r):
        batch = x.ty.shape[0]
        y = op.matmul(op.reshape(x, [batch * 7, 24]), op.permute_dims(h.constant("float32", 6, 24)))
        y = emit(op.reshape(y, [batch, 7, 6]) + r)
        return [op.matmul(y, op.permute_dims(y, [0, 2, 1]))]

    offload = h.Offload()
    code = tvm.compile(offload(h.module_of(body, **X, r=("float32", "n", 7, 6))), "llvm").as_text()
    called = [line.split()[1] for line in code.splitlines() if line.split()[:1] == ["call"]]
    kernels = [name for name in called if not name.startswith(("vm.builtin.", "shape_func"))]
    assert kernels == ["tilewright_0_0", "tilewright_0_1"] and called.count("vm.builtin.alloc_tensor") == 2
    for decision, shapes in zip(
        offload.decisions, [[(6, 24), (21, 24), (3, 7, 6)], [(3, 7, 6)]], strict=True
    ):
        plan = tilewright.compile(decision.program).explain_json(*(h.values("f", *shape) for shape in shapes))
        assert len(plan["kernels"]) == 1 and plan["temporary_bytes"] == 0


def test_a_broadcast_is_dropped_only_where_the_product_repeats_it(h, op):
    def body(emit, x, w):
        batch = x.ty.shape[0]
        weights = op.broadcast_to(h.constant("float32", 24, 5), [batch, 24, 5])
        return [op.matmul(x, weights), op.matmul(w, weights)]

    decisions = h.check(body, X | {"w": ("float32", 3, 24)})
    assert all(decision.is_taken for decision in decisions)


@pytest.mark.parametrize(("data", "kernel"), [("NCHW", "OIHW"), ("NHWC", "HWIO")])
def test_convolution_with_batch_norm(h, op, data, kernel):
    from tvm.relax import const

    def body(emit, x):
        w = h.constant("float32", *({"O": 10, "I": 3, "H": 3, "W": 2}[axis] for axis in kernel))
        y = op.nn.conv2d(x, w, (2, 1), (1, 0, 2, 1), (1, 2), 2, data, kernel)
        gamma, beta, mean = (h.constant("float32", 10) for _ in range(3))
        variance = const(np.full(10, 3, "f"))
        return [
            op.nn.relu(
                emit(op.nn.batch_norm(y, gamma, beta, mean, variance, data.index("C"), training=False))[0]
            )
        ]

    shape = ({"N": "n", "C": 6, "H": 9, "W": 8}[axis] for axis in data)
    (decision,) = h.check(body, {"x": ("float32", *shape)})
    assert decision.operators[-1] == "nn.relu"


def test_convolutions_of_one_and_three_axes(h, op):
    def body(emit, x, y):
        return [
            op.nn.conv1d(x, h.constant("float32", 5, 7, 3), padding=(2, 0)),
            op.nn.conv3d(y, h.constant("float32", 3, 2, 2, 3, 1), padding=(1, 0, 0, 0, 1, 1)),
        ]

    assert [d.is_taken for d in h.check(body, X | {"y": ("float32", "n", 2, 3, 4, 5)})] == [True, True]


@pytest.mark.parametrize(
    ("dtype", "result"),
    [
        ("float16", "float16"),
        ("float16", "float32"),
        ("bfloat16", "float32"),
        ("bfloat16", "bfloat16"),
        ("int8", "int32"),
    ],
)
def test_types(h, op, dtype, result):
    def body(emit, x):
        return [op.matmul(x, h.constant(dtype, 24, 9), result) + h.constant(result, 9)]

    (decision,) = h.check(body, {"x": (dtype, "n", 24)}, tolerance=0)
    assert decision.is_taken and decision.operators == ("matmul", "add")


def test_an_int8_convolution_is_requantised_in_the_same_call(h, op):
    from tvm.relax import const

    def body(emit, x):
        y = op.nn.conv2d(x, h.constant("int8", 5, 4, 3, 3), padding=1, out_dtype="int32")
        return [op.clip(op.round(y.astype("float32") * const(2.25)), -128, 127).astype("int8")]

    (decision,) = h.check(body, {"x": ("int8", "n", 4, 6, 6)}, tolerance=0)
    assert len(decision.operators) == 6


def test_what_we_do_not_take_stays_with_tvm(h, op):
    def body(emit, x, i, j):
        return [
            op.matmul(i, h.constant("int16", 24, 3)),
            op.matmul(j, h.constant("int8", 24, 3)),
            op.matmul(h.constant("float32", 2, 3), h.constant("float32", 3, 2)),
            op.matmul(x, h.constant("float32", 24, 3)),
            op.floor(op.matmul(x, h.constant("float32", 24, 4))),
            op.astype(op.square(op.matmul(j, h.constant("int8", 24, 3), "int32")), "int8"),
        ]

    inputs = X | {"i": ("int16", "n", 24), "j": ("int8", "n", 24)}
    decisions = h.check(body, inputs, filter=lambda decision: decision.operands[1] != ("f32", (24, 3)))
    assert [decision.program if decision.is_taken else decision.reason for decision in decisions] == [
        "the notation has no type for int16",
        "no fast kernel multiplies i8 by i8 into i8",
        "it reads only constants, so TVM can fold it",
        "the filter declined it",
        "x0 @ x1",
        "t0 = x0 @ x1; t0 * t0",
    ]


def test_a_second_pass_takes_the_rest_and_weights_may_change(h, op):
    import tvm

    def body(emit, x, w):
        return [op.matmul(op.matmul(x, w), op.permute_dims(w))]

    passes = [h.Offload(filter=lambda decision: "permute" in decision.program), h.Offload()]
    run = h.function_of(tvm.transform.Sequential(passes)(h.module_of(body, **X, w=("float32", 24, 5))))
    assert [offload.report().count("taken as") for offload in passes] == [1, 1]
    for _ in range(2):
        x, w = h.values("float32", 3, 7, 24), h.values("float32", 24, 5)
        assert np.array_equal(run(x, w)[0], x @ w @ w.T)


def test_constant_weights_are_packed_once_for_each_address(h, op):
    import tvm

    module = h.module_of(lambda emit, x, w: [op.matmul(x, w + w)], **X, w=("float32", 24, 5))
    module["main"] = module["main"].with_attr("num_input", 1)
    main = tvm.relax.VirtualMachine(tvm.compile(h.Offload(constant_weights=True)(module), "llvm"), tvm.cpu())[
        "main"
    ]
    x, first, second = h.values("float32", 3, 7, 24), *h.values("float32", 2, 24, 5)
    weights = tvm.runtime.tensor(first)
    assert np.array_equal(main(tvm.runtime.tensor(x), weights)[0].numpy(), 2 * x @ first)
    weights.copyfrom(second)  # breaks the promise, to show that they are not read again
    assert np.array_equal(main(tvm.runtime.tensor(x), weights)[0].numpy(), 2 * x @ first)
    assert np.array_equal(main(*map(tvm.runtime.tensor, (x, second)))[0].numpy(), 2 * x @ second)


def test_another_version_of_tvm_is_one_message():
    script = "import importlib.metadata as m, tilewright; m.version = lambda name: '0.20.0'; tilewright.tvm"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "needs apache-tvm 0.27, and found 0.20.0" in done.stderr

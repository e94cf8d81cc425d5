"""The `triton` solver's kernel. Each program sums one tile of the result, and hands it to the epilogue.

A tensor is a tuple: its address, its strides along two batch axes, and those along its rows and its columns.
A number is a tuple of one, since Triton 3.6 miscompiles a tuple that mixes tuples and scalars.
"""

import triton
import triton.language as tl

GROUP_ROWS = tl.constexpr(8)  # rows of tiles that run together, so that they share b's columns in L2


@triton.jit
def gemm(
    a, b, second_b, tensors, inner_batches, m, n, k,
    EPILOGUE: tl.constexpr, PRECISION: tl.constexpr,
    TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr,
):  # fmt: skip
    batch, rows, columns = find_tile(inner_batches, m, n, TILE_M, TILE_N)
    terms = tl.arange(0, TILE_K)
    a_step = locate(a, batch, rows, terms[None, :])
    b_step = locate(b, batch, terms[:, None], columns)
    if second_b is not None:
        second_b_step = locate(second_b, batch, terms[:, None], columns)

    SUM: tl.constexpr = tl.int32 if a_step.dtype.element_ty == tl.int8 else tl.float32
    product0 = tl.zeros((TILE_M, TILE_N), SUM)
    product1 = tl.zeros((TILE_M, TILE_N), SUM)
    # If the loop might not run, ptxas makes each wgmma wait for the last, which costs a quarter of the speed.
    for done in range(0, tl.maximum(k, 1), TILE_K):
        is_term = terms < k - done
        in_a, in_b = (rows < m) & is_term[None, :], is_term[:, None] & (columns < n)
        a_tile = tl.load(a_step, in_a, other=0)
        product0 = tl.dot(a_tile, tl.load(b_step, in_b, other=0), product0, PRECISION, out_dtype=SUM)
        a_step += TILE_K * a[4]
        b_step += TILE_K * b[3]
        if second_b is not None:
            product1 = tl.dot(
                a_tile, tl.load(second_b_step, in_b, other=0), product1, PRECISION, out_dtype=SUM
            )
            second_b_step += TILE_K * second_b[3]

    EPILOGUE(product0, product1, tensors, batch, (rows, rows < m), (columns, columns < n))


@triton.jit
def find_tile(inner_batches, m, n, TILE_M: tl.constexpr, TILE_N: tl.constexpr):
    """This program's two batch indices, its rows as a column, and its columns as a row."""
    tile_rows, tile_columns = tl.cdiv(m, TILE_M), tl.cdiv(n, TILE_N)
    batch = tl.program_id(0) // (tile_rows * tile_columns)
    tile = tl.program_id(0) % (tile_rows * tile_columns)
    first_row = tile // (GROUP_ROWS * tile_columns) * GROUP_ROWS
    group_rows = tl.minimum(tile_rows - first_row, GROUP_ROWS)
    in_group = tile % (GROUP_ROWS * tile_columns)
    rows = (first_row + in_group % group_rows) * TILE_M + tl.arange(0, TILE_M)
    columns = in_group // group_rows * TILE_N + tl.arange(0, TILE_N)
    return (batch // inner_batches, batch % inner_batches), rows[:, None], columns[None, :]


@triton.jit
def locate(tensor, batch, rows, columns):
    return tensor[0] + batch[0] * tensor[1] + batch[1] * tensor[2] + rows * tensor[3] + columns * tensor[4]


# What epilogues call. To them, `rows` and `columns` are pairs: indices, and whether each is in range.


@triton.jit
def anywhere():
    """Stands for the rows or columns of a tensor that is the same along them."""
    return tl.zeros((1, 1), tl.int32), tl.full((1, 1), 1, tl.int1)


@triton.jit
def load(tensor, batch, rows, columns):
    return tl.load(locate(tensor, batch, rows[0], columns[0]), rows[1] & columns[1])


@triton.jit
def store(tensor, batch, rows, columns, value):
    tl.store(locate(tensor, batch, rows[0], columns[0]), value, rows[1] & columns[1])


@triton.jit
def saturate(x, LOWEST: tl.constexpr, HIGHEST: tl.constexpr, TYPE: tl.constexpr):
    """To an integer type. A GPU's own conversion from a float truncates and saturates."""
    if x.dtype.is_floating():
        WIDE: tl.constexpr = tl.int64 if TYPE == tl.int64 else tl.int32  # noqa: SIM300
        whole = tl.where(x == x, x, 0).to(WIDE)
    else:
        whole = x
    if whole.dtype.primitive_bitwidth > TYPE.primitive_bitwidth:
        whole = tl.minimum(tl.maximum(whole, LOWEST), HIGHEST)
    return whole.to(TYPE)

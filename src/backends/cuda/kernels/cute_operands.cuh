/* The words that both CuTe kernels share. The host defines OPERAND_TYPE, A_MAJOR, B_MAJOR and the tile.
 *
 * In CuTe, A is (M, K) and B is (N, K), so the two are handled alike: each is some lines of K elements.
 * An operand is K-major if its k are adjacent in memory, and MN-major if its lines are. */
#pragma once
#include <cute/tensor.hpp>

using namespace cute;
using GMMA::Major;

using Operand = OPERAND_TYPE;
using TileShape = Shape<Int<TILE_M>, Int<TILE_N>>;

/* A transpose is only another stride. The 1 is part of the type, so CuTe knows which way vectors lie. */
template <Major MAJOR> CUTE_HOST_DEVICE auto strides_of(int64_t line_stride, int64_t depth_stride) {
    if constexpr (MAJOR == Major::K)
        return make_stride(line_stride, _1{});
    else
        return make_stride(_1{}, depth_stride);
}

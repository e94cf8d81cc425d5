/* Who holds what in the sm_80 kernel. These are only types, so a host compiler can print them. */
#pragma once
#include "cute_operands.cuh"

constexpr bool IS_F32 = is_same_v<Operand, float>;
constexpr int VECTOR = 16 / sizeof(Operand); /* the elements that one cp.async moves */

/* Shared memory: (line, k, stage). Eight lines that are read together must lie in different banks. */
template <Major MAJOR, int LINES> CUTE_HOST_DEVICE auto make_ring() {
    const auto ring = Shape<Int<LINES>, Int<TILE_K>, Int<STAGES>>{};
    constexpr int PADDED = TILE_K + VECTOR;
    if constexpr (IS_F32 && MAJOR == Major::K)
        return make_layout(ring, Stride<Int<PADDED>, _1, Int<LINES * PADDED>>{});
    else if constexpr (IS_F32)
        return make_layout(ring);
    else if constexpr (MAJOR == Major::K)
        return tile_to_shape(composition(Swizzle<3, 3, 3>{}, Layout<Shape<_8, _64>, Stride<_64, _1>>{}),
                             ring);
    else
        return tile_to_shape(composition(Swizzle<3, 3, 3>{}, Layout<Shape<_64, _8>, Stride<_1, _64>>{}),
                             ring);
}
using RingA = decltype(make_ring<A_MAJOR, TILE_M>());
using RingB = decltype(make_ring<B_MAJOR, TILE_N>());

/* Global to shared memory: a vector for each thread, and neighbouring threads on neighbouring vectors. */
template <Major MAJOR, int LINES> CUTE_HOST_DEVICE auto make_load() {
    const Copy_Atom<SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>, Operand> atom;
    using Along = Int<(MAJOR == Major::K ? TILE_K : LINES) / VECTOR>;
    using Across = Int<THREADS / Along::value>;
    if constexpr (MAJOR == Major::K)
        return make_tiled_copy(atom, Layout<Shape<Across, Along>, Stride<Along, _1>>{},
                               Layout<Shape<_1, Int<VECTOR>>>{});
    else
        return make_tiled_copy(atom, Layout<Shape<Along, Across>>{}, Layout<Shape<Int<VECTOR>, _1>>{});
}

/* Tensor cores would round f32, so it has an atom of its own: one thread, and one term. An atom is an
 * instruction, and traits that say which thread holds which element. */
struct ExactFma : UniversalFMA<float> {
    CUTE_HOST_DEVICE static void fma(float &d, float a, float b, float c) { d = fmaf(a, b, c); }
};
template <> struct cute::MMA_Traits<ExactFma> : MMA_Traits<UniversalFMA<float>> {};

/* The lines of 16 threads. If lines are adjacent, each takes four in a row, to read them as a vector. */
template <Major MAJOR>
using FmaLines = conditional_t<MAJOR == Major::K, Layout<_16>, Layout<Shape<_16, _4>, Stride<_4, _1>>>;

/* 16 x 16 threads for f32. Otherwise 2 x 2 warps, each with two mma.sync side by side, since that much of
 * B is what one ldmatrix brings. */
using WarpAtom =
    conditional_t<is_same_v<Operand, half_t>, SM80_16x8x16_F32F16F16F32_TN, SM80_16x8x16_F32BF16BF16F32_TN>;
using Mma = conditional_t<IS_F32,
                          TiledMMA<MMA_Atom<ExactFma>, Layout<Shape<_16, _16, _1>, Stride<_16, _1, _0>>,
                                   Tile<FmaLines<A_MAJOR>, FmaLines<B_MAJOR>, _1>>,
                          TiledMMA<MMA_Atom<WarpAtom>, Layout<Shape<_2, _2, _1>>, Tile<_32, _32, _16>>>;
static_assert(size(Mma{}) == THREADS);

/* Shared memory to registers. mma.sync wants K-major operands, and ldmatrix can transpose on the way. */
template <Major MAJOR>
using ReadAtom =
    Copy_Atom<conditional_t<IS_F32, UniversalCopy<float>,
                            conditional_t<MAJOR == Major::K, SM75_U32x4_LDSM_N, SM75_U16x8_LDSM_T>>,
              Operand>;

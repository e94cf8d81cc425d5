/* Who holds what in the Hopper kernel. These are only types, so a host compiler can print them. */
#pragma once
#include "cute_operands.cuh"

constexpr int CONSUMERS = TILE_M / 64; /* warpgroups that multiply */
constexpr int CHUNK_N = 64, SLOTS = 2; /* the epilogue passes through slots of TILE_M x CHUNK_N */

/* Shared memory: (line, k, stage), built of the swizzled rows of 128 bytes that TMA writes and wgmma reads.
 * An MN-major tile repeats them along k first, so that one box of TMA fills 64 lines. */
template <class T, Major MAJOR, int LINES, int DEPTH, int COUNT> CUTE_HOST_DEVICE auto make_ring() {
    const auto ring = Shape<Int<LINES>, Int<DEPTH>, Int<COUNT>>{};
    if constexpr (MAJOR == Major::K)
        return tile_to_shape(GMMA::Layout_K_SW128_Atom<T>{}, ring);
    else
        return tile_to_shape(GMMA::Layout_MN_SW128_Atom<T>{}, ring, Step<_2, _1, _3>{});
}
using RingA = decltype(make_ring<Operand, A_MAJOR, TILE_M, TILE_K, STAGES>());
using RingB = decltype(make_ring<Operand, B_MAJOR, TILE_N, TILE_K, STAGES>());
using Slots = decltype(make_ring<uint16_t, Major::K, TILE_M, CHUNK_N, SLOTS>());

/* make_tma_atom works out the boxes, and encodes a tensor map for them, which only a host can do. So we
 * take just the type of its result. The host encodes the map in C, and each copy names it with `with`. */
template <class Operation, class T, Major MAJOR, class Ring> struct Tma {
    using Strides = decltype(tuple_cat(strides_of<MAJOR>(0, 0), Stride<int64_t, int64_t>{}));
    using Matrices = decltype(make_tensor(make_gmem_ptr<T>(nullptr), Shape<int, int, int, int>{}, Strides{}));
    using Stage = decltype(Ring{}(_, _, _0{}));
    using Atom = decltype(make_tma_atom(Operation{}, Matrices{}, Stage{}, product_each(shape(Stage{}))));

    using Box = Shape<_64, Int<MAJOR == Major::K ? size<0>(Stage{}) : TILE_K>, _1, _1>;
    static_assert(is_same_v<decltype(shape(typename Atom::AuxParams::TmaGmemBasis{})), Box>,
                  "the host encodes this box: the adjacent side, the other, and two batch axes");
};
using SharedLoad = conditional_t<CLUSTER == 1, SM90_TMA_LOAD, SM90_TMA_LOAD_MULTICAST>;
using LoadA = Tma<SM90_TMA_LOAD, Operand, A_MAJOR, RingA>::Atom;
using LoadB = Tma<SharedLoad, Operand, B_MAJOR, RingB>::Atom;
using LoadSlot = Tma<SM90_TMA_LOAD, uint16_t, Major::K, Slots>::Atom;
using StoreSlot = Tma<SM90_TMA_STORE, uint16_t, Major::K, Slots>::Atom;

/* Warpgroups one above the other, each with a wgmma of 64 x TILE_N x 16 that reads shared memory. */
using WarpgroupAtom =
    decltype(GMMA::ss_op_selector<Operand, Operand, float, Shape<_64, Int<TILE_N>, _16>, A_MAJOR, B_MAJOR>());
using Mma = decltype(make_tiled_mma(WarpgroupAtom{}, Layout<Shape<Int<CONSUMERS>, _1, _1>>{}));

/* Between registers and a slot: 16 columns at a time, which is 8 values a thread, in the order of its sums.
 */
using WriteSlot = decltype(make_tiled_copy_C_atom(Copy_Atom<SM90_U32x4_STSM_N, uint16_t>{}, Mma{}));
using ReadSlot = decltype(make_tiled_copy_S(Copy_Atom<SM75_U32x4_LDSM_N, uint16_t>{}, WriteSlot{}));

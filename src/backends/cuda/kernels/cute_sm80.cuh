/* A GEMM in CuTe for sm_80 and later. A block computes one tile. All its threads copy A and B into a ring
 * of stages with cp.async, some steps of k ahead, and multiply from it. docs/cute.md walks through this. */
#include "cute_epilogue.cuh"
#include "cute_sm80_layouts.cuh"

struct shared_memory {
    alignas(128) Operand a[cosize_v<RingA>];
    alignas(128) Operand b[cosize_v<RingB>];
};
static_assert(sizeof(shared_memory) <= SHARED_BYTES, "the host allows for all of it");

/* Copies the first `count` elements of a vector, and zeroes the rest. CuTe's atom takes all or none. */
INLINE void load_part_of_vector(const Operand *from, Operand *to, int count) {
    const int bytes = ::max(0, ::min(count, VECTOR)) * (int)sizeof(Operand);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(cast_smem_ptr_to_uint(to)), "l"(from),
                 "r"(bytes));
}

/* Starts to copy one step of an operand, of which only `lines` x `depth` lie inside the matrix. */
template <Major MAJOR, int LINES, class Global, class Shared>
INLINE void load_step(Global step, Shared stage, int lines, int depth) {
    const auto load = make_load<MAJOR, LINES>();
    const auto thread = load.get_slice(threadIdx.x);
    Tensor from = thread.partition_S(step); /* (vector, repeats along lines, repeats along k) */
    Tensor to = thread.partition_D(stage);
    if (lines >= LINES && depth >= TILE_K)
        return copy(load, from, to);

    Tensor at = thread.partition_S(make_identity_tensor(shape(step)));
    UNROLLED_FOR (int first = 0; first < size(from); first += VECTOR) {
        const int lines_left = lines - get<0>(at(first)), depth_left = depth - get<1>(at(first));
        const int count = MAJOR == Major::K ? depth_left : lines_left;
        load_part_of_vector(&from(first), &to(first), lines_left > 0 && depth_left > 0 ? count : 0);
    }
}

/* sums += one stage's A times its B. The copies are derived from the MMA, so each thread receives just the
 * elements that the instruction expects of it. */
template <class StageA, class StageB, class Sums> INLINE void multiply_step(StageA a, StageB b, Sums &sums) {
    const Mma mma;
    Tensor held_a = mma.get_slice(threadIdx.x).partition_fragment_A(a); /* (atom, along m, slice of k) */
    Tensor held_b = mma.get_slice(threadIdx.x).partition_fragment_B(b); /* (atom, along n, slice of k) */

    const auto read_a = make_tiled_copy_A(ReadAtom<A_MAJOR>{}, mma);
    const auto read_b = make_tiled_copy_B(ReadAtom<B_MAJOR>{}, mma);
    Tensor from_a = read_a.get_slice(threadIdx.x).partition_S(a);
    Tensor from_b = read_b.get_slice(threadIdx.x).partition_S(b);
    Tensor to_a = read_a.get_slice(threadIdx.x).retile_D(held_a); /* the same registers, by copy */
    Tensor to_b = read_b.get_slice(threadIdx.x).retile_D(held_b);

    UNROLLED_FOR (int slice = 0; slice < size<2>(held_a); slice++) {
        copy(read_a, from_a(_, _, slice), to_a(_, _, slice));
        copy(read_b, from_b(_, _, slice), to_b(_, _, slice));
        gemm(mma, held_a(_, _, slice), held_b(_, _, slice), sums);
    }
}

/* sums += the tile's rows of A times its columns of B. */
template <class A, class B, class Sums> INLINE void multiply(A a, B b, tile_index tile, Sums &sums) {
    extern __shared__ __align__(128) char memory[];
    shared_memory &shared = *(shared_memory *)memory;
    Tensor ring_a = make_tensor(make_smem_ptr(shared.a), RingA{}); /* (TILE_M, TILE_K, stage) */
    Tensor ring_b = make_tensor(make_smem_ptr(shared.b), RingB{}); /* (TILE_N, TILE_K, stage) */
    Tensor steps_a = local_tile(a, Shape<Int<TILE_M>, Int<TILE_K>>{}, make_coord(tile.m, _));
    Tensor steps_b = local_tile(b, Shape<Int<TILE_N>, Int<TILE_K>>{}, make_coord(tile.n, _));
    const int steps = size<2>(steps_a);

    /* Each turn loads step `ahead` and multiplies an earlier one. The first few only load. */
    CUTE_NO_UNROLL
    for (int ahead = 0, step = 1 - STAGES; step < steps; ahead++, step++) {
        cp_async_wait<STAGES - 2>(); /* this thread's part of `step` has arrived, */
        __syncthreads();             /* so has everyone's, and nobody still reads the step before */
        if (ahead < steps) {
            const int depth = size<1>(a) - ahead * TILE_K;
            load_step<A_MAJOR, TILE_M>(steps_a(_, _, ahead), ring_a(_, _, ahead % STAGES),
                                       size<0>(a) - tile.m * TILE_M, depth);
            load_step<B_MAJOR, TILE_N>(steps_b(_, _, ahead), ring_b(_, _, ahead % STAGES),
                                       size<0>(b) - tile.n * TILE_N, depth);
        }
        cp_async_fence();
        if (step >= 0)
            multiply_step(ring_a(_, _, step % STAGES), ring_b(_, _, step % STAGES), sums);
    }
}

extern "C" __global__
__launch_bounds__(THREADS) void KERNEL(const __grid_constant__ tw_extents_argument extents,
                                       const __grid_constant__ tensor_list tensors,
                                       const __grid_constant__ tw_depth_strides_argument depth_strides) {
    const tile_index tile = tile_in(extents, blockIdx.x);
    const tw_tensor_argument &left = tensors.at[A_TENSOR], &right = tensors.at[B_TENSOR];
    Tensor a = matrix_of<const Operand>(left, tile, make_shape((int)extents.rows, (int)extents.depth),
                                        strides_of<A_MAJOR>(left.row_stride, depth_strides.a));
    Tensor b = matrix_of<const Operand>(right, tile, make_shape((int)extents.columns, (int)extents.depth),
                                        strides_of<B_MAJOR>(right.column_stride, depth_strides.b[0]));
    Tensor sums = partition_fragment_C(Mma{}, TileShape{});
    clear(sums);
    wait_for_earlier_kernels();
    multiply(a, b, tile, sums);

    const destination to = { extents, tensors, tile };
    Tensor at = coordinates_of_sums(Mma{}, threadIdx.x, to);
    for_each_chunk(sums, [&](int chunk, auto groups) {
        UNROLLED_FOR (int group = 0; group < GROUPS_PER_CHUNK; group++)
            finish_group(to, groups(_, group), at(_, group, chunk));
    });
}

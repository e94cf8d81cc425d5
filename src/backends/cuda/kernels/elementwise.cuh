/* An epilogue alone. Each thread takes strips of WIDTH elements, and neighbouring threads take ROWS rows, so
 * that a transposed tensor is read in runs too. Any products have been computed already, in parts. */
#include "strip_epilogue.cuh"

#if PRODUCTS
/* The last tensors hold each product's first part. */
INLINE void add_parts(const tensor_list &tensors, const tw_extents_argument &extents, tw_parts_argument parts,
                      strip at, elements<WIDTH> &e) {
    UNROLLED_FOR (int p = 0; p < PRODUCTS; p++) {
        const SUM_TYPE *first = start_of<SUM_TYPE>(tensors.at[TENSORS - PRODUCTS + p], extents, at);
        packet<SUM_TYPE, WIDTH> total = {};
#pragma unroll 16
        for (int part = 0; part < parts.count; part++)
            add_packet(total, *(const packet<SUM_TYPE, WIDTH> *)(first + part * parts.stride));
        UNROLLED_FOR (int i = 0; i < WIDTH; i++)
            e.sums[p][i] = total.at[i];
    }
}
#endif

extern "C" __global__
__launch_bounds__(THREADS) void KERNEL(const __grid_constant__ tw_extents_argument extents,
                                       const __grid_constant__ tensor_list tensors,
                                       const __grid_constant__ tw_parts_argument parts) {
    const i64 strips_per_row = (extents.columns + WIDTH - 1) / WIDTH,
              bands = (extents.rows + ROWS - 1) / ROWS;
    const i64 strips = extents.batches * bands * strips_per_row;
    wait_for_earlier_kernels();
    for (i64 index = ((i64)blockIdx.x * THREADS + threadIdx.x) / ROWS; index < strips;
         index += (i64)gridDim.x * THREADS / ROWS) {
        const i64 band = index / strips_per_row, column = (index - band * strips_per_row) * WIDTH;
        const i64 batch = extents.batch_rank ? band / bands : 0;
        const strip at = { batch, (band - batch * bands) * ROWS + threadIdx.x % ROWS, column,
                           (int)min(extents.columns - column, (i64)WIDTH) };
        if (ROWS > 1 && at.row >= extents.rows)
            continue;
        elements<WIDTH> e;
#if PRODUCTS
        add_parts(tensors, extents, parts, at, e);
#endif
        finish_strip(tensors, extents, at, e);
    }
}

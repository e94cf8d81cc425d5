/* An epilogue alone. Each thread takes strips of WIDTH elements, and neighbouring threads take ROWS rows, so
 * that a transposed tensor is read in runs too. Any products have been computed already, in parts. */
#include "lookup.cuh"
#include "strip_epilogue.cuh"

/* A packed table has one index for the whole strip. What is out of range reads as zero. */
template <class T, int WAY, class Index, int INDEX_WAY>
INLINE void look_up_strip(const tw_tensor_argument &tensor, const tw_table_argument &table,
                          const tw_tensor_argument &of_indices, const tw_extents_argument &extents, strip at,
                          tw_fault_argument *fault, wide<T> (&values)[WIDTH]) {
    Index indices[WAY == PACKED ? 1 : WIDTH];
    read_strip<Index, INDEX_WAY>(of_indices, extents, at, indices);
    const T *first = start_of<T>(tensor, extents, at);
    packet<T, WIDTH> stored = {};
    if (WAY == PACKED && at.count >= WIDTH) {
        if (find_entry(table, indices[0], fault, first))
            stored = *(const packet<T, WIDTH> *)first;
    } else {
        UNROLLED_FOR (int i = 0; i < WIDTH; i++) {
            const T *element = first + i * tensor.column_stride;
            if (i < at.count && find_entry(table, indices[WAY == PACKED ? 0 : i], fault, element))
                stored.at[i] = *element;
        }
    }
    UNROLLED_FOR (int i = 0; i < WIDTH; i++)
        values[i] = widen(stored.at[i]);
}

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
                                       const __grid_constant__ tw_parts_argument parts,
                                       tw_fault_argument *fault, const __grid_constant__ table_list tables) {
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
#define LOOK_UP(t, type, way, indices, index_type, index_way)                                         \
    look_up_strip<type, way, index_type, index_way>(tensors.at[t], tables.at[t], tensors.at[indices], \
                                                    extents, at, fault, e.tensor##t);
        EACH_LOOKUP(LOOK_UP)
        finish_strip(tensors, extents, at, e);
    }
}

/* An epilogue with no product. Each thread takes strips of WIDTH elements. */
#include "strip_epilogue.cuh"

extern "C" __global__
__launch_bounds__(THREADS) void KERNEL(const __grid_constant__ tw_extents_argument extents,
                                       const __grid_constant__ tensor_list tensors) {
    const i64 strips_per_row = (extents.columns + WIDTH - 1) / WIDTH;
    const i64 strips = extents.batches * extents.rows * strips_per_row;
    wait_for_earlier_kernels();
    for (i64 index = (i64)blockIdx.x * THREADS + threadIdx.x; index < strips;
         index += (i64)gridDim.x * THREADS) {
        const i64 line = index / strips_per_row, column = (index - line * strips_per_row) * WIDTH;
        const i64 batch = extents.batch_rank ? line / extents.rows : 0;
        elements<WIDTH> e;
        finish_strip(
            tensors, extents,
            { batch, line - batch * extents.rows, column, (int)min(extents.columns - column, (i64)WIDTH) },
            e);
    }
}

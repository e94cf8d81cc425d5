/* Writes a quantised operand as packed blocks, one for each block of threads. Its depth is the rows. */
#include "packed.cuh"
#include "strided.cuh"

struct source {
    const tw_extents_argument &extents;
    const tensor_list &tensors;
    i64 batch;

    __device__ bool has(i64 line, i64 term) const { return line < extents.columns && term < extents.rows; }

    __device__ u32 element(i64 line, i64 term) const {
        constexpr int COUNT = PACKED_BITS == 4 ? 2 * sizeof(STORED_TYPE) : 1;
        i64 &along = NIBBLES_ALONG_LINES ? line : term;
        const int shift = (u32)along % COUNT * 4;
        along = (u64)along / COUNT;
        const STORED_TYPE stored = *start_of<STORED_TYPE>(tensors.at[1], extents, { batch, term, line });
        const u32 bits = sizeof stored == 1 ? (const u8 &)stored : (const u32 &)stored;
        return bits >> shift & (1 << PACKED_BITS) - 1;
    }

    template <class T>
    __device__ f32 coefficient(const tw_blockwise_argument &values, i64 line, i64 term) const {
        if (!has(line, term))
            return 0;
        if (values.tensor < 0)
            return values.literal;
        const tw_tensor_argument &tensor = tensors.at[values.tensor];
        if (values.is_number)
            return widen(number_in<T>(tensor));
        return widen(start_of<T>(
            tensor, extents, { batch, 0, line / values.lines })[term / values.terms * values.depth_stride]);
    }
};

INLINE void pack_words(const source &from, i64 first_line, i64 first_term, packed_block &to) {
#pragma unroll 1
    for (int part = 0; part < PACKED_SLICES * WORDS_PER_SLICE / 4; part++) {
        packet<u32, 4> words = {};
        UNROLLED_FOR (int slice = 0; slice < 4 / WORDS_PER_SLICE; slice++)
            UNROLLED_FOR (int i = 0; i < 8; i++) {
                const i64 line = first_line + packed_line(threadIdx.x, i / 2),
                          term = first_term + (part * 4 / WORDS_PER_SLICE + slice) * 16 +
                                 packed_term(threadIdx.x, i / 2) + i % 2;
                const u32 bits = (from.has(line, term) ? from.element(line, term) : 0) ^ PACKED_BIAS;
                const int bit = packed_bit(i / 2, i % 2);
                words.at[slice * WORDS_PER_SLICE + bit / 32] |= bits << bit % 32;
            }
        to.words[part][threadIdx.x] = words;
    }
}

extern "C" __global__
__launch_bounds__(128) void KERNEL(const __grid_constant__ tw_extents_argument extents,
                                   const __grid_constant__ tensor_list tensors,
                                   const __grid_constant__ tw_coefficients_argument given) {
    const u32 steps = (extents.rows + 127) / 128, bands = (extents.columns + 127) / 128 * 2;
    const i64 first_line = blockIdx.x / steps % bands * 64LL, first_term = blockIdx.x % steps * 128LL;
    const source from = { extents, tensors, blockIdx.x / steps / bands };
    packed_block &to = ((packed_block *)tensors.at[0].address)[blockIdx.x];
    wait_for_earlier_kernels();
    pack_words(from, first_line, first_term, to);
    for (int i = threadIdx.x; i < PACKED_GROUPS * 64; i += 128) {
        const int group = i / 64, sharers = i / 2 % 32;
        const i64 line = first_line + packed_line(sharers * 4, i), term = first_term + group * PACKED_GROUP;
        to.coefficients[0][group][sharers].at[i % 2] =
            narrow<coefficient>(scale_for(from.coefficient<SCALE_TYPE>(given.scale, line, term), i % 2));
        if constexpr (PACKED_HAS_ZEROS)
            to.coefficients[PACKED_HAS_ZEROS][group][sharers].at[i % 2] =
                narrow<coefficient>(offset_for(from.coefficient<ZERO_TYPE>(given.zero, line, term), i % 2));
    }
}

/* The generated epilogue on a thread's tile of a convolution, in runs along the channels or else along x.
 * A tensor's batch is the image, its row the pixel, and its column the output channel. */
#pragma once
#include "strided.cuh"

constexpr int PIXELS = TILE_Y * TILE_X, RUN = ALONG_CHANNELS ? WIDTH : TILE_X;

/* One more way: a run is a packet if it is whole and aligned, which depends on the image's size. */
enum { ADJACENT = PACKED + 1 };

struct tile {
    INDEX image, pixel, channel;
    INDEX image_width, rows_left, columns_left; /* from its corner to the image's edges */
};

/* From a tile's corner. Only the first `count` elements exist. */
struct run {
    INDEX pixel;
    int channel, count;
};

/* In bytes, or the compiler would add this offset again to every later one. */
template <class T> INLINE T *element_of(const tw_tensor_argument &tensor, i64 image, i64 pixel, i64 channel) {
    const i64 offset =
        image * tensor.batch_strides[0] + pixel * tensor.row_stride + channel * tensor.column_stride;
    return (T *)(tensor.address + offset * sizeof(T));
}

template <class T, int WAY, bool VARIES_BY_PIXEL> struct run_in_memory {
    T *first;
    i64 step;
    int count;

    __device__ run_in_memory(tw_tensor_argument tensor, const tile &own, run at) : count(at.count) {
        tensor.row_stride = !VARIES_BY_PIXEL ? 0 : WAY == ADJACENT ? 1 : tensor.row_stride;
        tensor.column_stride = WAY == PACKED ? 1 : tensor.column_stride;
        first = element_of<T>(tensor, own.image, own.pixel, own.channel) +
                (at.pixel * tensor.row_stride + at.channel * tensor.column_stride);
        step = ALONG_CHANNELS ? tensor.column_stride : tensor.row_stride;
    }

    __device__ bool is_packet() const {
        return WAY == PACKED ||
               (WAY == ADJACENT && count == RUN && (u64)first % alignof(packet<T, RUN>) == 0);
    }

    __device__ void read(const tw_tensor_argument &tensor, wide<T> (&values)[RUN]) const {
        packet<T, RUN> stored = {};
        if (is_packet())
            stored = *(const packet<T, RUN> *)first;
        else
            UNROLLED_FOR (int i = 0; i < RUN; i++)
                if (i < count)
                    stored.at[i] = WAY == AS_NUMBER ? number_in<T>(tensor) : first[i * step];
        UNROLLED_FOR (int i = 0; i < RUN; i++)
            values[i] = widen(stored.at[i]);
    }

    __device__ void write(const wide<T> (&values)[RUN]) const {
        packet<T, RUN> stored;
        UNROLLED_FOR (int i = 0; i < RUN; i++)
            stored.at[i] = narrow<T>(values[i]);
        if (is_packet())
            store_packet(first, stored);
        else
            UNROLLED_FOR (int i = 0; i < RUN; i++)
                if (i < count)
                    first[i * step] = stored.at[i];
    }
};

/* Reads the inputs that vary from pixel to pixel, or else those that do not. */
template <bool THAT_VARY>
INLINE void read_inputs(const tensor_list &tensors, const tile &own, run at, elements<RUN> &e){
#define READ(t, type, way, varies) \
    if (varies == THAT_VARY)       \
        run_in_memory<type, way, varies>(tensors.at[t], own, at).read(tensors.at[t], e.tensor##t);
    EACH_LOAD(READ)
}

INLINE void write_results(const tensor_list &tensors, const tile &own, run at, elements<RUN> &e) {
#define WRITE(t, type, way, varies) \
    run_in_memory<type, way, varies>(tensors.at[t], own, at).write(e.tensor##t);
    UNROLLED_FOR (int i = 0; i < RUN; i++)
        epilogue(e, i);
    EACH_STORE(WRITE)
}

/* The runs that start at one channel. No load can pass a store, which may be to the same place. So several
 * runs are read before any is written, and their latencies overlap. */
INLINE void finish_runs(const tensor_list &tensors, const tile &own, int channel,
                        const SUM_TYPE (&sums)[PIXELS][WIDTH]) {
    constexpr int SPAN = ALONG_CHANNELS ? 1 : RUN, RUNS = PIXELS / SPAN;
    constexpr int AT_ONCE = RUNS * RUN < 16 ? RUNS : 16 / RUN;
    const int count = ALONG_CHANNELS ? RUN : min(own.columns_left, (INDEX)RUN);
    elements<RUN> common;
    read_inputs<false>(tensors, own, { 0, channel, RUN }, common);
    UNROLLED_FOR (int first = 0; first < RUNS; first += AT_ONCE) {
        elements<RUN> e[AT_ONCE];
        run runs[AT_ONCE];
        bool exists[AT_ONCE];
        UNROLLED_FOR (int r = 0; r < AT_ONCE; r++) {
            const int pixel = (first + r) * SPAN, y = pixel / TILE_X, x = pixel % TILE_X;
            exists[r] = (y < own.rows_left) & (x < own.columns_left);
            runs[r] = { y * own.image_width + x, channel, count };
            e[r] = common;
            UNROLLED_FOR (int i = 0; i < RUN; i++)
                e[r].sums[0][i] = ALONG_CHANNELS ? sums[pixel][i] : sums[pixel + i][channel];
            read_inputs<true>(tensors, own, { exists[r] ? runs[r].pixel : 0, channel, count }, e[r]);
        }
        UNROLLED_FOR (int r = 0; r < AT_ONCE; r++)
            if (exists[r])
                write_results(tensors, own, runs[r], e[r]);
    }
}

INLINE void finish_tile(const tensor_list &tensors, const tile &own, const SUM_TYPE (&sums)[PIXELS][WIDTH]) {
    UNROLLED_FOR (int channel = 0; channel < (ALONG_CHANNELS ? 1 : WIDTH); channel++)
        finish_runs(tensors, own, channel, sums);
}

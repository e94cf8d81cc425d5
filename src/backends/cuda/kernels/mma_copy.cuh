/* A block's shared memory, and the copies that fill it: by cp.async, or on Turing through registers. */
#pragma once
#include "types.cuh"

constexpr int WARPS_M = TILE_M / WARP_M, WARPS_N = PRODUCTS * TILE_N / WARP_N;
constexpr int THREADS = 32 * WARPS_M * WARPS_N * SLICES;
constexpr bool HAS_ASYNC_COPIES = GENERATION >= 80;

/* A tile's sums leave through shared memory, ROUND_ROWS rows at a time. The padding spreads them over the
 * banks. */
constexpr int SUMS_PITCH = PRODUCTS * TILE_N + 8;
INLINE bool is_in_round(int row) { return ROUND_ROWS == TILE_M || (u32)row < ROUND_ROWS; }

extern __shared__ __align__(128) char shared[];

INLINE u32 shared_address(u32 offset) { return (u32)__cvta_generic_to_shared(shared) + offset; }
template <class T> INLINE T &shared_at(u32 offset) { return *(T *)(shared + offset); }

/* In PTX, since the compiler then folds constant offsets into the instruction. */
template <class T> INLINE T load_shared(u32 offset) {
    union {
        T value;
        u32 words[4];
    } got;
    u32 *w = got.words;
    if constexpr (sizeof(T) == 4)
        asm volatile("ld.shared.b32 %0, [%1];" : "=r"(w[0]) : "r"(shared_address(offset)));
    else if constexpr (sizeof(T) == 8)
        asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];"
                     : "=r"(w[0]), "=r"(w[1])
                     : "r"(shared_address(offset)));
    else
        asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                     : "r"(shared_address(offset)));
    return got.value;
}

/* Async copies are spread over a step. Loads into registers all come first, to be back by its end. */
constexpr bool is_due(int piece, int pieces, int part, int parts) {
    return part == (HAS_ASYNC_COPIES ? piece * parts / pieces : 0);
}

/* Under a predicate, since a branch would keep the compiler from mixing copies with arithmetic. */
template <class Piece> INLINE void start_copy(bool is_wanted, u32 to, const char *from, Piece &held) {
#define COPY_ASYNC(cache)                                                               \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0;"                                \
                 "  @p cp.async." cache                                                 \
                 ".shared.global.L2::128B [%0], [%1], %3; }" ::"r"(shared_address(to)), \
                 "l"(from), "r"((int)is_wanted), "n"(sizeof(Piece)))
    __builtin_assume(__isGlobal(from));
    if constexpr (HAS_ASYNC_COPIES && sizeof(Piece) == 16)
        COPY_ASYNC("cg");
    else if constexpr (HAS_ASYNC_COPIES)
        COPY_ASYNC("ca");
    else if (is_wanted)
        held = *(const Piece *)from;
}

template <class Piece> INLINE void end_copy(bool is_wanted, u32 to, const Piece &held) {
    if (!HAS_ASYNC_COPIES && is_wanted)
        shared_at<Piece>(to) = held;
}

/* Reads only the first `count` elements, and fills the rest with zeros. */
template <class T, int COUNT> INLINE void copy_partly(u32 to, const char *from, int count) {
    if constexpr (HAS_ASYNC_COPIES) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(to)), "l"(from),
                     "n"(COUNT * sizeof(T)), "r"(count * (int)sizeof(T)));
    } else {
#pragma unroll 1
        for (int i = 0; i < COUNT; i++)
            shared_at<T>(to + i * sizeof(T)) = i < count ? ((const T *)from)[i] : T();
    }
}

/* Ends one step's copies, and waits until only the last PENDING steps' are under way. */
template <int PENDING> INLINE void await_copies() {
    if constexpr (HAS_ASYNC_COPIES)
        asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

/* In this form it compiles to one instruction, and not to a pointer that is kept and advanced for each run.
 */
INLINE const char *run_at(const char *first, int run, int pitch) {
    if (run == 0)
        return first;
    asm("{ .reg .b32 low, high; mov.b64 {low, high}, %0; mad.lo.cc.s32 low, %1, %2, low;"
        "  madc.hi.s32 high, %1, %2, high; mov.b64 %0, {low, high}; }"
        : "+l"(first)
        : "r"(run), "r"(pitch));
    return first;
}

template <int BYTES> struct bits {
    typedef packet<u32, BYTES / 4> type;
};
template <> struct bits<2> {
    typedef u16 type;
};

/* One thread's share in bringing LINES rows of A, or columns of B, into a panel, STEP terms at a time. In
 * global memory they are runs of adjacent elements, along k or along the lines, which move in pieces.
 *
 * Terms past the depth become zeros. Lines past the edge keep what they held, since their sums are never
 * used. */
template <class Panel, int LINES> struct copier {
    typedef typename Panel::element T;
    static constexpr bool ALONG_K = Panel::ALONG_K;
    static constexpr int PIECE = Panel::PIECE, PIECE_BYTES = PIECE * sizeof(T);
    static constexpr int RUNS = ALONG_K ? LINES : STEP, RUN_PIECES = (ALONG_K ? STEP : LINES) / PIECE;
    static constexpr int ACROSS = ALONG_K ? smaller(RUN_PIECES, 8) : RUN_PIECES, DOWN = THREADS / ACROSS;
    static constexpr int REPEATS = RUN_PIECES / ACROSS, PIECES = parts_of(RUNS, DOWN) * REPEATS;

    const char *from;
    int pitch, lines;
    u32 place;
    typename bits<PIECE_BYTES>::type held[PIECES];

    static __device__ int first_run() { return threadIdx.x / ACROSS; }
    static __device__ int first_element() { return threadIdx.x % ACROSS * PIECE; }
    static __device__ int runs_to(int piece) { return piece / REPEATS * DOWN; }
    static __device__ int elements_to(int piece) { return piece % REPEATS * ACROSS * PIECE; }

    /* Line `first` of the `count` that the matrix has is to be line `line` of the panel. */
    __device__ void aim(const char *matrix, int run_pitch, i64 first, i64 count, int line) {
        pitch = run_pitch;
        lines = (int)min(count - first, (i64)LINES);
        from = matrix + first_element() * sizeof(T) + (i64)first_run() * pitch +
               first * (ALONG_K ? pitch : (i64)sizeof(T));
        place = ALONG_K ? Panel::place(line + first_run(), first_element())
                        : Panel::place(line + first_element(), first_run());
    }

    __device__ const char *source(int piece) const {
        return run_at(from, runs_to(piece), pitch) + elements_to(piece) * sizeof(T);
    }

    __device__ u32 destination(int piece) const {
        return ALONG_K ? Panel::moved(place, runs_to(piece), elements_to(piece))
                       : Panel::moved(place, 0, runs_to(piece));
    }

    /* From this thread's first run on. The others would be past the panel, or past the matrix's edge. */
    __device__ int runs_wanted() const {
        return (ALONG_K ? lines : first_element() < lines ? RUNS : 0) - first_run();
    }

    __device__ bool has_whole_pieces(int terms_left) const {
        return terms_left >= STEP && (ALONG_K || first_element() + PIECE <= lines);
    }

    __device__ bool is_copied_whole(int piece, int terms_left) const {
        if constexpr (ALONG_K)
            return runs_to(piece) < (has_whole_pieces(terms_left) ? runs_wanted() : 0);
        else
            return has_whole_pieces(terms_left) && (DOWN <= RUNS || first_run() < RUNS);
    }

    /* A step is `begin`, each part of `proceed`, and `end`. This does all the work at a ragged edge. */
    __device__ void begin(u32 panel, int terms_left) const {
        if (has_whole_pieces(terms_left) || terms_left <= 0)
            return;
#pragma unroll 1
        for (int piece = 0; piece < PIECES && runs_to(piece) < runs_wanted(); piece++) {
            const int count = ALONG_K ? terms_left - first_element() - elements_to(piece)
                              : first_run() + runs_to(piece) < terms_left ? lines - first_element()
                                                                          : 0;
            copy_partly<T, PIECE>(panel + destination(piece), source(piece), max(0, min(count, PIECE)));
        }
    }

    __device__ void proceed(u32 panel, int terms_left, int part, int parts) {
        UNROLLED_FOR (int piece = 0; piece < PIECES; piece++)
            if (is_due(piece, PIECES, part, parts))
                start_copy(is_copied_whole(piece, terms_left), panel + destination(piece), source(piece),
                           held[piece]);
    }

    __device__ void end(u32 panel, int terms_left) {
        UNROLLED_FOR (int piece = 0; piece < PIECES; piece++)
            end_copy(is_copied_whole(piece, terms_left), panel + destination(piece), held[piece]);
        from += ALONG_K ? STEP * sizeof(T) : (i64)STEP * pitch;
    }
};

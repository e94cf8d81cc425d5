/* Reductions, with the elementwise work around them. A team passes over its rows once for each of the
 * REDUCING_STAGES, and once more to store. Every pass runs the whole epilogue, and the compiler keeps only
 * what it needs.
 *
 * A pass goes in rounds, in which each member has HELD strips in registers. If one round of each block in
 * a CLUSTER covers a row, it IS_RESIDENT, and is read only once. If it IS_SPLIT, blocks share each row, and
 * each pass is a launch.
 *
 * EACH_LOAD(X) and EACH_STORE(X) are X(tensor, type, way, when). EACH_LOOKUP(X) goes on with its indices'
 * tensor, type and way. EACH_TILE(X) is X(tensor, type, run, offset), and EACH_REDUCTION(X) is X(node, type,
 * kind, pass). */
#include "reduce_cluster.cuh"
#include "reduce_tile.cuh"

/* When a tensor is moved. Weights, which every row shares, wait in the cache and not in registers. */
enum { PER_ROW, PER_ROUND, PER_STRIP, BY_TILE };

#define AS_FIELD(t, type, way, ...) fetched<type, way> tensor##t;
struct inputs {
    EACH_LOAD(AS_FIELD)
    EACH_LOOKUP(AS_FIELD)
};

#define TOTALS(node, type, kind, pass) totals<type, kind> total##node;
struct reductions {
    EACH_REDUCTION(TOTALS)
};

/* What a thread has of its rows. */
struct work {
    u32 band;
    int part, turn;
    inputs per_row, held[HELD];
    reductions done;

    INLINE int row_in_band() const { return (turn * TEAMS + this_team()) * STRIP_ROWS; }
    INLINE INDEX first_row() const { return (INDEX)band * BAND; }
    INLINE INDEX row() const { return first_row() + row_in_band(); }
};

INLINE int position_in_round(int strip) { return (strip * TEAM + this_member()) * STRIP_POSITIONS; }

template <int WHEN, bool IS_WARY = true> INLINE void fetch(const arguments &a, const place &at, inputs &in) {
#define LOAD(t, type, way, when) \
    if constexpr (when == WHEN)  \
        in.tensor##t = load<type, way, IS_WARY>(a.tensors.at[t], at);
#define LOOK_UP(t, type, way, when, indices, index_type, index_way) \
    if constexpr (when == WHEN)                                     \
        in.tensor##t = look_up<type, way>(a, t, at, load<index_type, index_way>(a.tensors.at[indices], at));
    EACH_LOAD(LOAD)
    EACH_LOOKUP(LOOK_UP)
}

INLINE void evaluate(const arguments &a, const work &w, const inputs &held, const inputs &late,
                     elements<WIDTH> &e) {
    e.length = a.shape.terms;
    UNROLLED_FOR (int i = 0; i < WIDTH; i++) {
#define WIDEN(t, type, way, when, ...) \
    e.tensor##t[i] = (when == PER_ROW ? w.per_row : when == PER_ROUND ? held : late).tensor##t[i];
#define SPREAD(node, type, kind, pass) e.total##node[i] = w.done.total##node.of.at[i % STRIP_ROWS];
        EACH_LOAD(WIDEN)
        EACH_LOOKUP(WIDEN)
        EACH_REDUCTION(SPREAD)
        epilogue(e, i);
    }
}

template <int WHEN>
INLINE void store_results(const arguments &a, const place &at, const elements<WIDTH> &e){
#define STORE(t, type, way, when) \
    if constexpr (when == WHEN)   \
        store<type, way>(a.tensors.at[t], at, e.tensor##t);
    EACH_STORE(STORE)
}

INLINE void flush_tiles(const arguments &a, const work &w, INDEX start) {
#define FLUSH(t, type, run, offset) tile<type, run, offset>::flush(a, t, w.first_row(), start);
    __syncthreads();
    EACH_TILE(FLUSH)
    if (!IS_RESIDENT)
        __syncthreads();
}

/* A block that has its multiprocessor to itself would leave the memory idle while it computes. So it asks L2
 * for the rows of its next turn, or of the block that is likely to take its place. */
INLINE void fetch_ahead(const arguments &a, const work &w) {
#define PREFETCH(t, type, way, when)                      \
    if (when == PER_ROUND && way == PACKED && has(at, 0)) \
        asm volatile("prefetch.global.L2 [%0];" ::"l"(element_at<type, way>(a.tensors.at[t], at)));
    const INDEX row = w.row() + TEAMS * STRIP_ROWS + (w.turn + 1 < TURNS ? 0 : (a.shape.wave - 1) * BAND);
    UNROLLED_FOR (int strip = 0; strip < HELD; strip++) {
        const place at = place_at(a, row, position_in_round(strip));
        EACH_LOAD(PREFETCH)
    }
}

template <bool IS_WARY> INLINE void fetch_round(const arguments &a, work &w, INDEX start) {
    UNROLLED_FOR (int strip = 0; strip < HELD; strip++)
        fetch<PER_ROUND, IS_WARY>(a, place_at(a, w.row(), start + position_in_round(strip)), w.held[strip]);
}

/* Adds a round's terms to the reductions of this pass, or in the last pass stores its results. */
template <int PASS> INLINE void run_round(const arguments &a, work &w, INDEX start, reductions &sums) {
    const bool may_pass_the_end = IS_SKEWED && w.row() + 1 == (INDEX)a.shape.rows;
    if constexpr (PASS == 0 || !IS_RESIDENT)
        may_pass_the_end ? fetch_round<true>(a, w, start) : fetch_round<false>(a, w, start);
    if constexpr (PASS == 0 && FETCHES_AHEAD)
        fetch_ahead(a, w);
    UNROLLED_FOR (int strip = 0; strip < HELD; strip++) {
        const place at = place_at(a, w.row(), start + position_in_round(strip));
        inputs late = {};
        elements<WIDTH> e;
        fetch<PER_STRIP>(a, in_first_row(at), late);
        evaluate(a, w, w.held[strip], late, e);
#define ADD_STRIP(node, type, kind, pass) \
    if constexpr (pass == PASS)           \
        sums.total##node.add_strip(at, e.term##node);
#define PUT(t, type, run, offset) \
    tile<type, run, offset>::put(w.row_in_band(), position_in_round(strip), e.tensor##t);
        EACH_REDUCTION(ADD_STRIP)
        if constexpr (PASS == REDUCING_STAGES) {
            store_results<PER_STRIP>(a, at, e);
            EACH_TILE(PUT)
        }
    }
    if (PASS == REDUCING_STAGES && IS_TILED && w.turn == TURNS - 1)
        flush_tiles(a, w, start);
}

/* Every other pass goes backwards, to start with what is still in the cache. */
template <int PASS> INLINE void run_rounds(const arguments &a, work &w, reductions &sums) {
#define START(node, type, kind, pass) lasting_totals<type, kind> lasting##node;
#define CARRY(node, type, kind, pass) lasting##node.add(of_round.total##node.of);
#define END(node, type, kind, pass) sums.total##node.add(lasting##node.of);
    const INDEX first = w.part * (INDEX)a.shape.part_rounds;
    const INDEX count = min((INDEX)a.shape.part_rounds, (INDEX)a.shape.rounds - first);
    EACH_REDUCTION(START)
#pragma unroll 1
    for (INDEX i = 0; i < count; i++) {
        reductions of_round;
        run_round<PASS>(a, w, (first + (PASS % 2 ? count - 1 - i : i)) * SPAN, of_round);
        EACH_REDUCTION(CARRY)
    }
    EACH_REDUCTION(END)
}

template <int PASS> INLINE void run_pass(const arguments &a, work &w, reductions &sums) {
    if constexpr (IS_RESIDENT)
        run_round<PASS>(a, w, w.part * SPAN, sums);
    else
        run_rounds<PASS>(a, w, sums);
}

#define COUNT_EARLIER(node, ...) +(node < NODE)
template <int NODE> constexpr int ORDINAL = 0 EACH_REDUCTION(COUNT_EARLIER);

/* Finds the totals of this pass and the later ones. False if the launch ends at one of them. */
template <int PASS> INLINE bool reduce(const arguments &a, work &w, void *shared) {
#define GATHER(node, type, kind, pass) \
    if constexpr (pass == PASS)        \
        add_parts(a, partial_totals<type>(a, ORDINAL<node>, w.band), sums.total##node);
#define SHARE(node, type, kind, pass)                                                             \
    if constexpr (pass == PASS) {                                                                 \
        sums.total##node.share(shared);                                                           \
        share_in_cluster<node>(sums.total##node, w.part);                                         \
        w.done.total##node = sums.total##node;                                                    \
        if (ends_here && this_member() == 0)                                                      \
            partial_totals<type>(a, ORDINAL<node>, w.band)[w.part * TEAMS] = sums.total##node.of; \
    }
    const bool ends_here = IS_SPLIT && a.shape.pass == PASS;
    reductions sums;
    if (!IS_SPLIT || ends_here) {
        run_pass<PASS>(a, w, sums);
    } else {
        EACH_REDUCTION(GATHER)
    }
    if (PASS == 0)
        wait_for_starts();
    EACH_REDUCTION(SHARE)
    if constexpr (PASS + 1 < REDUCING_STAGES)
        return !ends_here && reduce<PASS + 1>(a, w, shared);
    else
        return !ends_here;
}

INLINE void run_rows(const arguments &a, work &w, void *shared) {
    const place first = place_at(a, w.row(), 0);
    fetch<PER_ROW>(a, first, w.per_row);
    if (!reduce<0>(a, w, shared))
        return;
    if constexpr (STORES_ELEMENTS) {
        reductions unused;
        run_pass<REDUCING_STAGES>(a, w, unused);
    }
    if (this_member() == 0 && w.part == 0) {
        elements<WIDTH> e;
        evaluate(a, w, {}, {}, e);
        store_results<PER_ROW>(a, first, e);
    }
}

extern "C" __global__ __launch_bounds__(THREADS, RESIDENT_BLOCKS) void KERNEL(
    const __grid_constant__ tw_extents_argument extents, const __grid_constant__ tensor_list tensors,
    const __grid_constant__ tw_reduction_argument shape, tw_fault_argument *fault,
    const __grid_constant__ table_list tables, char *workspace) {
    __shared__ __align__(16) char shared[SHARING_BYTES];
    const arguments a = { extents, tensors, shape, fault, tables, workspace };
    /* Neighbouring blocks take neighbouring rows. */
    const u32 bands = shape.bands;
    work w = { IS_SPLIT ? blockIdx.x % bands : blockIdx.x / CLUSTER,
               (int)(IS_SPLIT ? blockIdx.x / bands : blockIdx.x % CLUSTER) };
    announce_start();
    wait_for_earlier_kernels();
#pragma unroll 1
    for (w.turn = 0; w.turn < TURNS; w.turn++)
        run_rows(a, w, shared);
}

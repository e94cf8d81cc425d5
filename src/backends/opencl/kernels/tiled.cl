/* A work-group computes a TILE_M x TILE_N tile. It brings TILE_K terms of both operands to local memory,
 * widened, and multiplies them in blocks of BLOCK_M x BLOCK_N sums that are held in registers. On a GPU each
 * work-item has one block; on a CPU one work-item takes them all in turn. Every sum is taken in the order of
 * k. */
#include "operands.cl"

#define BLOCKS_ACROSS (TILE_N / BLOCK_N)
#define TURNS (TILE_M / BLOCK_M * BLOCKS_ACROSS / ITEMS)
#define VECTORS (BLOCK_N / VECTOR)

typedef JOIN(SUM, VECTOR) sum_vector;

typedef struct {
    sum_vector at[PRODUCTS][BLOCK_M][VECTORS];
} block;

#define FOR_EACH_VECTOR(p, i, j)                   \
    UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)    \
        UNROLLED_FOR (int i = 0; i < BLOCK_M; i++) \
            UNROLLED_FOR (int j = 0; j < VECTORS; j++)

/* A panel holds the lines of one block, term by term. A spare term puts neighbouring panels in different
 * banks. */
typedef struct {
    SUM b[PRODUCTS][BLOCKS_ACROSS][TILE_K + 1][BLOCK_N];
    SUM a[TILE_M / BLOCK_M][TILE_K + 1][BLOCK_M];
#if IS_WINDOWED
    a_row rows[TILE_M];
    term terms[TILE_K];
#endif
} stage;

/* What lies past its rows and columns is neither staged nor stored, so edges need no zeros. */
typedef struct {
    place corner;
    int rows, columns;
    i64 depth;
} tile;

typedef struct {
    place at;
    SUM sums[PRODUCTS];
} element;

#define is_due(e, tensor) true
INLINE void epilogue(element *e);

INLINE i64 tiles_in(i64 length, int size) { return (length + size - 1) / size; }

#ifdef OFFSETS_TENSOR
/* Each group's rows are tiled apart. The rows after the last group have no terms, and spare tiles no rows. */
INLINE tile find_rows(const place *first, i64 index) {
    constant tw_problem_layout *layout = first->layout;
    const i64 stride = layout->tensors[OFFSETS_TENSOR].batch_strides[0];
    i64 group = 0, start = 0, end;
    for (;; group++, start = end) {
        end = group < layout->batches ? first->JOIN(tensor, OFFSETS_TENSOR)[group * stride] : layout->rows;
        if (group == layout->batches || index < tiles_in(end - start, TILE_M))
            break;
        index -= tiles_in(end - start, TILE_M);
    }
    tile t = { in_batch(first, group), .depth = group < layout->batches ? layout->depth : 0 };
    t.corner.row = start + index * TILE_M;
    t.rows = clamp(end - t.corner.row, 0L, (i64)TILE_M);
    return t;
}
#else
INLINE tile find_rows(const place *first, i64 index) {
    const i64 down = tiles_in(first->layout->rows, TILE_M);
    tile t = { in_batch(first, index / down), .depth = first->layout->depth };
    t.corner.row = index % down * TILE_M;
    t.rows = min(first->layout->rows - t.corner.row, (i64)TILE_M);
    return t;
}
#endif

INLINE tile find_tile(const place *first) {
    const i64 index = get_group_id(0), across = tiles_in(first->layout->columns, TILE_N);
    tile t = find_rows(first, index / across);
    t.corner.column = index % across * TILE_N;
    t.columns = min(first->layout->columns - t.corner.column, (i64)TILE_N);
    return t;
}

/* Locating in a window takes divisions, so the items share that work. */
#if IS_WINDOWED
INLINE void share_rows(const tile *t, local stage *s) {
    for (int i = this_item(); i < t->rows; i += ITEMS)
        s->rows[i] = locate_row(t->corner.layout, t->corner.row + i);
}

INLINE void share_terms(const tile *t, local stage *s, i64 start) {
    for (int k = this_item(); k < TILE_K && start + k < t->depth; k += ITEMS)
        s->terms[k] = locate_term(t->corner.layout, start + k);
}

INLINE a_row row_at(const tile *t, local stage *s, int i) { return s->rows[i]; }
INLINE term term_at(const tile *t, local stage *s, i64 start, int k) { return s->terms[k]; }
#else
INLINE void share_rows(const tile *t, local stage *s) {}
INLINE void share_terms(const tile *t, local stage *s, i64 start) {}
INLINE a_row row_at(const tile *t, local stage *s, int i) {
    return locate_row(t->corner.layout, t->corner.row + i);
}

INLINE term term_at(const tile *t, local stage *s, i64 start, int k) {
    return locate_term(t->corner.layout, start + k);
}
#endif

/* Shares out a rectangle, so that neighbouring items take neighbours along `inner`. */
#define ABREAST (ITEMS < 16 ? ITEMS : 16)
#define FOR_EACH_SHARE(outer, outers, inner, inners)                                     \
    for (uint outer = this_item() / ABREAST; outer < (outers); outer += ITEMS / ABREAST) \
        for (uint inner = this_item() % ABREAST; inner < (inners); inner += ABREAST)

/* Each operand is read along the axis on which its elements are nearest. */
INLINE void fill_stage(const tile *t, local stage *s, i64 start, int terms) {
    FOR_EACH_SHARE (outer, A_ALONG_DEPTH ? t->rows : terms, inner, A_ALONG_DEPTH ? terms : t->rows) {
        const uint i = A_ALONG_DEPTH ? outer : inner, k = A_ALONG_DEPTH ? inner : outer;
        s->a[i / BLOCK_M][k][i % BLOCK_M] = read_a(&t->corner, row_at(t, s, i), term_at(t, s, start, k));
    }
    FOR_EACH_SHARE (outer, B_ALONG_DEPTH ? t->columns : terms, inner, B_ALONG_DEPTH ? terms : t->columns) {
        const uint j = B_ALONG_DEPTH ? outer : inner, k = B_ALONG_DEPTH ? inner : outer;
        UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
            s->b[p][j / BLOCK_N][k][j % BLOCK_N] =
                read_b(&t->corner, p, t->corner.column + j, term_at(t, s, start, k));
    }
}

/* Which block of the tile an item has in this turn. */
INLINE int block_down(int turn) { return (turn * ITEMS + this_item()) / BLOCKS_ACROSS; }
INLINE int block_across(int turn) { return (turn * ITEMS + this_item()) % BLOCKS_ACROSS; }

INLINE bool is_in_tile(const tile *t, int turn) {
    return block_down(turn) * BLOCK_M < t->rows && block_across(turn) * BLOCK_N < t->columns;
}

INLINE void accumulate(local const stage *s, int turn, int terms, block *total) {
    const int down = block_down(turn), across = block_across(turn);
    block sums;
    FOR_EACH_VECTOR (p, i, j)
        sums.at[p][i][j] = total->at[p][i][j];
    for (int k = 0; k < terms; k++)
        FOR_EACH_VECTOR (p, i, j)
            sums.at[p][i][j] =
                multiply_add((sum_vector)s->a[down][k][i], ((local const sum_vector *)s->b[p][across][k])[j],
                             sums.at[p][i][j]);
    FOR_EACH_VECTOR (p, i, j)
        total->at[p][i][j] = sums.at[p][i][j];
}

/* These loops stay rolled, so that the epilogue is compiled once. They index a copy, which alone then has to
 * be in memory. */
INLINE void finish(const tile *t, int turn, const block *total) {
    union {
        block vectors;
        SUM at[PRODUCTS][BLOCK_M][BLOCK_N];
    } sums = { *total };
    const int top = block_down(turn) * BLOCK_M, left = block_across(turn) * BLOCK_N;
    element e = { t->corner };
#pragma unroll 1
    for (int i = 0; i < min(t->rows - top, BLOCK_M); i++)
#pragma unroll 1
        for (int j = 0; j < min(t->columns - left, BLOCK_N); j++) {
            e.at.row = t->corner.row + top + i;
            e.at.column = t->corner.column + left + j;
            UNROLLED_FOR (int p = 0; p < PRODUCTS; p++)
                e.sums[p] = sums.at[p][i][j];
            epilogue(&e);
        }
}

KERNEL tw_tiled(PARAMETERS) {
    local stage s __attribute__((aligned(64)));
    const place first = FIRST_PLACE;
    const tile t = find_tile(&first);
    block totals[TURNS];
    for (int turn = 0; turn < TURNS; turn++)
        if (is_in_tile(&t, turn))
            FOR_EACH_VECTOR (p, i, j)
                totals[turn].at[p][i][j] = 0;
    share_rows(&t, &s);
    share_terms(&t, &s, 0);
    for (i64 start = 0; start < t.depth; start += TILE_K) {
        const int terms = min(t.depth - start, (i64)TILE_K);
        wait_for_group(CLK_LOCAL_MEM_FENCE);
        fill_stage(&t, &s, start, terms);
        wait_for_group(CLK_LOCAL_MEM_FENCE);
        share_terms(&t, &s, start + TILE_K);
        for (int turn = 0; turn < TURNS; turn++)
            if (is_in_tile(&t, turn))
                accumulate(&s, turn, terms, &totals[turn]);
    }
    for (int turn = 0; turn < TURNS; turn++)
        if (is_in_tile(&t, turn))
            finish(&t, turn, &totals[turn]);
}

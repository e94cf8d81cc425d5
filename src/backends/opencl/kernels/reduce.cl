/* TEAM work-items share a row. Every pass over it runs the whole epilogue, and since the passes are unrolled,
 * the compiler keeps only what each needs: first one for each of the REDUCING_STAGES, then one that
 * stores elements, and last a visit that stores what a row has once.
 *
 * EACH_REDUCTION(X) is X(node, type, kind, pass). ELEMENT_STORES and ROW_STORES are masks of tensors. */
#include "tensors.cl"

enum { ELEMENT_PASS = REDUCING_STAGES, ROW_PASS };

/* Each kind of reduction starts from a value, combines two, and takes in a term. */

#define start_amax(T) lowest_##T
#define start_integer_sum(T) 0
#define start_float_sum(T) 0
#define lowest_f64 (-INFINITY)
#define lowest_f32 (-INFINITY)
#define lowest_i64 LONG_MIN
#define lowest_i32 INT_MIN

#define combine_amax(T, a, b) tw_maximum(a, b)
#define combine_integer_sum(T, a, b) wrap(T, a, +, b)
#define combine_float_sum(T, a, b) ((a) + (b))

#define take_amax(T, value, excess, x) value = combine_amax(T, value, x)
#define take_integer_sum(T, value, excess, x) value = combine_integer_sum(T, value, x)
/* Kahan's sum, so that a long row keeps its precision. An infinity leaves no excess. */
#define take_float_sum(T, value, excess, x)    \
    const T term = x - excess, before = value; \
    value = before + term;                     \
    excess = (value - before) - term;          \
    excess = isfinite(excess) ? excess : 0

#define ELEMENT_FIELDS(node, T, kind, its_pass) T value##node, excess##node;
typedef struct {
    place at;
    int pass;
    EACH_REDUCTION(ELEMENT_FIELDS)
} element;

#define SHARED_FIELD(node, T, kind, its_pass) T value##node[ITEMS];
typedef struct {
    EACH_REDUCTION(SHARED_FIELD)
} shared;

/* Its result is whole only after its own pass. */
#define DEFINE_REDUCE(node, T, kind, its_pass)                  \
    INLINE T reduce##node(element *e, T x) {                    \
        if (e->pass == its_pass) {                              \
            take_##kind(T, e->value##node, e->excess##node, x); \
        }                                                       \
        return e->value##node;                                  \
    }
EACH_REDUCTION(DEFINE_REDUCE)

#define is_due(e, tensor) (e->pass == (ROW_STORES >> tensor & 1 ? ROW_PASS : ELEMENT_PASS))
INLINE void epilogue(element *e);

/* Visits this item's share of the row's first `length` values, which may span several batches. */
INLINE void pass_over(const place *first, i64 row, i64 length, element *e) {
    constant tw_problem_layout *layout = first->layout;
    for (i64 k = this_item() % TEAM; k < length;) {
        const i64 line = k / layout->columns, line_start = line * layout->columns;
        e->at = in_batch(first, row / layout->rows * layout->reduced_batches + line);
        e->at.row = row % layout->rows;
        for (; k < min(length, line_start + layout->columns); k += TEAM) {
            e->at.column = k - line_start;
            epilogue(e);
        }
    }
}

/* Combines the team's results of this pass in a tree, and gives each member the total. */
INLINE void combine(local shared *s, element *e) {
    const int item = this_item(), member = item % TEAM;
#define PUBLISH(node, T, kind, its_pass) \
    if (e->pass == its_pass)             \
        s->value##node[item] = e->value##node;
    EACH_REDUCTION(PUBLISH)
    for (int step = TEAM / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
#define COMBINE(node, T, kind, its_pass)      \
    if (e->pass == its_pass && member < step) \
        s->value##node[item] = combine_##kind(T, s->value##node[item], s->value##node[item + step]);
        EACH_REDUCTION(COMBINE)
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#define COLLECT(node, T, kind, its_pass) \
    if (e->pass == its_pass)             \
        e->value##node = s->value##node[item - member];
    EACH_REDUCTION(COLLECT)
}

KERNEL tw_reduce(PARAMETERS) {
    local shared s;
    const place first = FIRST_PLACE;
    const i64 row = (i64)get_group_id(0) * (ITEMS / TEAM) + this_item() / TEAM;
    /* Items past the last row have no values, but must still reach the barriers. */
    const i64 length =
        row < layout->batches / layout->reduced_batches * layout->rows ? layout->reduced_length : 0;
#define START(node, T, kind, its_pass) , start_##kind(T), 0
    element e = { first, 0 EACH_REDUCTION(START) };
    UNROLLED_FOR (int pass = 0; pass < REDUCING_STAGES; pass++) {
        e.pass = pass;
        pass_over(&first, row, length, &e);
        if (TEAM > 1)
            combine(&s, &e);
    }
    e.pass = ELEMENT_PASS;
    if (ELEMENT_STORES)
        pass_over(&first, row, length, &e);
    /* A row's one value may replace an input that the others were still reading. */
    if (ELEMENT_STORES != 0 && ROW_STORES != 0 && TEAM > 1)
        barrier(CLK_GLOBAL_MEM_FENCE);
    e.pass = ROW_PASS;
    if (ROW_STORES)
        pass_over(&first, row, min(length, 1L), &e);
}

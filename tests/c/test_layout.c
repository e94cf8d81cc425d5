/* The laws of layouts and views, and the overlap tests, each against plain enumeration. */
#include "check.h"
#include "ir/tensor.h"

enum { TRIALS = 20000, MEMORY_BYTES = 4096 };

static int64_t between(int64_t lowest, int64_t highest) {
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return lowest + (int64_t)(state >> 33) % (highest - lowest + 1);
}

static tw_shape some_shape(void) {
    tw_shape shape = { .rank = between(0, 4) };
    for (int i = 0; i < shape.rank; i++)
        shape.sizes[i] = between(1, 4);
    return shape;
}

/* Often an axis runs on from the next one, as in a dense tensor. */
static tw_layout some_layout(const tw_shape *shape) {
    tw_layout layout = { .offset = between(0, 9) };
    for (int64_t i = shape->rank - 1, stride = 1; i >= 0; stride *= shape->sizes[i--]) {
        stride = between(0, 2) ? stride : between(-7, 7);
        layout.strides[i] = shape->sizes[i] > 1 ? stride : 0;
    }
    return layout;
}

/* Of the element with this row-major index. */
static int64_t offset_of(const tw_layout *layout, const tw_shape *shape, int64_t index) {
    int64_t offset = layout->offset;
    for (int64_t i = shape->rank - 1; i >= 0; index /= shape->sizes[i--])
        offset += index % shape->sizes[i] * layout->strides[i];
    return offset;
}

static bool same_offsets(const tw_layout *a, const tw_shape *a_shape, const tw_layout *b,
                         const tw_shape *b_shape) {
    for (int64_t i = 0; i < tw_shape_elements(a_shape); i++)
        if (offset_of(a, a_shape, i) != offset_of(b, b_shape, i))
            return false;
    return true;
}

static tw_shape some_reshape(const tw_shape *from) {
    tw_shape to = { 0 };
    int64_t left = tw_shape_elements(from);
    for (int tries = 0; tries < 5; tries++) {
        const int64_t size = between(1, 6);
        if (left % size == 0)
            left /= to.sizes[to.rank++] = size;
    }
    to.sizes[to.rank++] = left;
    return to;
}

/* The only strides that could work are the steps from the first element to its neighbours. */
static bool can_reshape(const tw_layout *layout, const tw_shape *from, const tw_shape *to) {
    const tw_layout neighbours = tw_layout_dense(to);
    tw_layout only = { .offset = layout->offset };
    for (int i = 0; i < to->rank; i++)
        only.strides[i] = offset_of(layout, from, neighbours.strides[i]) - layout->offset;
    return same_offsets(layout, from, &only, to);
}

static void reshape_keeps_offsets_and_copies_only_where_it_must(void) {
    int copies = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const tw_shape from = some_shape(), to = some_reshape(&from);
        const tw_layout before = some_layout(&from);
        tw_layout after;
        const bool in_place = tw_layout_reshape(&before, &from, &to, &after);
        CHECK_EQUAL(in_place, can_reshape(&before, &from, &to));
        CHECK(!in_place || same_offsets(&before, &from, &after, &to));
        copies += !in_place;
    }
    CHECK(copies > TRIALS / 10 && copies < TRIALS * 9 / 10);
}

/* Permutes the axes, and may reverse, thin or cut each. */
static tw_view some_view(const tw_shape *viewed, tw_shape *viewer) {
    int64_t axes[TW_MAX_RANK] = { 0 };
    for (int i = 0; i < viewed->rank; i++) {
        const int64_t other = between(0, i);
        axes[i] = axes[other];
        axes[other] = i;
    }
    tw_view view = { 0 };
    *viewer = (tw_shape){ .rank = viewed->rank };
    for (int i = 0; i < viewed->rank; i++) {
        const bool is_whole = between(0, 3);
        const int64_t size = viewed->sizes[i], start = is_whole ? 0 : between(0, size - 1);
        const int64_t step = is_whole ? 1 : between(1, 2) * (between(0, 1) ? 1 : -1);
        viewer->sizes[axes[i]] = tw_ceil_div(step > 0 ? size - start : start + 1, tw_abs(step));
        view.at[i] = tw_along(axes[i], viewer->sizes[axes[i]], step, start);
    }
    return view;
}

/* The row-major index of what the viewer's element at `index` sees. */
static int64_t seen_through(const tw_view *view, const tw_shape *viewed, const tw_shape *viewer,
                            int64_t index) {
    int64_t coordinates[TW_MAX_RANK] = { 0 }, seen = 0;
    for (int64_t i = viewer->rank - 1; i >= 0; index /= viewer->sizes[i--])
        coordinates[i] = index % viewer->sizes[i];
    for (int i = 0; i < viewed->rank; i++)
        seen = seen * viewed->sizes[i] + view->at[i].start + view->at[i].step * coordinates[view->at[i].axis];
    return seen;
}

static void a_composed_view_sees_what_two_in_turn_see(void) {
    for (int trial = 0; trial < TRIALS; trial++) {
        tw_shape base = some_shape(), middle, top;
        const tw_view far = some_view(&base, &middle), near = some_view(&middle, &top);
        const tw_view both = tw_view_compose(&far, &near);
        const tw_layout layout = some_layout(&base), viewed = tw_layout_view(&layout, &both);
        for (int64_t i = 0; i < tw_shape_elements(&top); i++) {
            const int64_t seen = seen_through(&far, &base, &middle, seen_through(&near, &middle, &top, i));
            CHECK_EQUAL(seen_through(&both, &base, &top, i), seen);
            CHECK_EQUAL(offset_of(&viewed, &top, i), offset_of(&layout, &base, seen));
        }
    }
}

static void an_inverse_undoes_its_view(void) {
    int inverted = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        tw_shape base = some_shape(), top;
        tw_view view = some_view(&base, &top), inverse;
        if (!tw_view_invert(&view, &base, &top, &inverse))
            continue;
        const tw_view round_trip = tw_view_compose(&view, &inverse), identity = tw_view_identity(&base);
        CHECK(tw_view_equal(&round_trip, &identity));
        for (int64_t i = 0; i < tw_shape_elements(&top); i++)
            CHECK_EQUAL(seen_through(&inverse, &top, &base, seen_through(&view, &base, &top, i)), i);
        inverted++;
    }
    CHECK(inverted > TRIALS / 10 && inverted < TRIALS * 9 / 10);
}

static _Alignas(8) char memory[MEMORY_BYTES];

static tw_tensor some_tensor(void) {
    static const tw_type types[] = { TW_I8, TW_F16, TW_F32 };
    const tw_type type = types[between(0, 2)];
    tw_tensor tensor = { memory + MEMORY_BYTES / 2 + between(-9, 9) * tw_type_size(type), type,
                         .rank = (int)between(0, 3) };
    for (int i = 0; i < tensor.rank; i++) {
        tensor.sizes[i] = between(0, 20) ? between(1, 4) : 0;
        tensor.strides[i] = between(-12, 12);
    }
    return tensor;
}

/* Sets `own` in each byte of each element, and says whether any had `other` set already. */
static bool mark(const tw_tensor *tensor, char own, char other) {
    const tw_shape shape = tw_shape_of(tensor);
    const tw_layout layout = tw_layout_of(tensor);
    const int size = tw_type_size(tensor->type);
    bool met = false;
    for (int64_t i = 0; i < tw_shape_elements(&shape) * size; i++) {
        char *byte = (char *)tensor->data + offset_of(&layout, &shape, i / size) * size + i % size;
        met |= *byte & other;
        *byte = (char)(*byte | own);
    }
    return met;
}

static void overlap_is_exact_and_self_overlap_is_never_missed(void) {
    int overlapping = 0;
    for (int trial = 0; trial < 5 * TRIALS; trial++) {
        const tw_tensor a = some_tensor(), b = some_tensor();
        memset(memory, 0, sizeof memory);
        CHECK(!mark(&a, 1, 1) || tw_tensor_overlaps_itself(&a));
        const bool shares_a_byte = mark(&b, 2, 1);
        CHECK_EQUAL(tw_tensors_overlap(&a, &b), shares_a_byte);
        overlapping += shares_a_byte;
    }
    CHECK(overlapping > TRIALS / 2);
}

int main(void) {
    RUN(reshape_keeps_offsets_and_copies_only_where_it_must);
    RUN(a_composed_view_sees_what_two_in_turn_see);
    RUN(an_inverse_undoes_its_view);
    RUN(overlap_is_exact_and_self_overlap_is_never_missed);
    return finish();
}

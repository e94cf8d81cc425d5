#include "backends/cpu/feed.h"

#include <string.h>

#include "backends/cpu/window.h"

enum { LEAST_SKIPPED_WORK = 256, MOST_WHOLE_GROUP_BYTES = 4 << 20 };

/* Scratch */

static bool has_lines_of_b(const tw_blocking *blocking) {
    return tw_forms[blocking->panels.form].lanes == TW_DOTS;
}

static int64_t packed_a_stride(const tw_blocking *blocking) {
    const tw_form form = blocking->panels.form;
    return tw_odd_lines(tw_steps(form, blocking->depth) * tw_forms[form].a_bytes);
}

static int64_t packed_a_bytes(const tw_problem *p, const tw_blocking *blocking) {
    return blocking->a == TW_IN_PLACE && !tw_is_windowed(p) ? 0 : blocking->rows * packed_a_stride(blocking);
}

static int64_t run_terms(const tw_problem *p, const tw_blocking *blocking) {
    return blocking->a == TW_IN_PLACE && tw_is_windowed(p) ? tw_input_run(p).terms : p->depth;
}

/* A block may begin in the middle of a run. */
static int64_t list_bytes(const tw_problem *p, const tw_blocking *blocking) {
    const int64_t runs = tw_ceil_div(blocking->depth, run_terms(p, blocking)) + tw_is_windowed(p);
    return tw_round_up(runs * blocking->rows * (int64_t)sizeof(char *), TW_CACHE_LINE);
}

/* It needs narrow tasks, each of which would pack A again if that were not in place. */
bool tw_packs_whole_depth(const tw_problem *p, const tw_blocking *blocking) {
    const tw_form form = blocking->panels.form;
    return blocking->b[0] == TW_PACKED_PER_CALL && blocking->a == TW_IN_PLACE && p->product_count == 1 &&
           tw_can_sort_taps(p, &p->products[0].b, form) &&
           TW_GROUP_COLUMNS * tw_steps(form, p->depth) * tw_forms[form].b_bytes <= MOST_WHOLE_GROUP_BYTES;
}

/* In place, a last group that is not whole vectors is still packed. */
static int64_t packed_b_bytes(const tw_problem *p, const tw_blocking *blocking, int product) {
    const tw_packing packing = blocking->b[product];
    if (packing == TW_PREPACKED || (packing == TW_IN_PLACE && has_lines_of_b(blocking)))
        return 0;
    const int64_t columns =
        tw_min(tw_columns(p), packing == TW_IN_PLACE ? TW_GROUP_COLUMNS : blocking->columns);
    const int64_t terms = tw_packs_whole_depth(p, blocking) ? p->depth : blocking->depth;
    return tw_round_up(tw_ceil_div(columns, blocking->panels.width) *
                           tw_panel_bytes(&blocking->panels, terms),
                       TW_CACHE_LINE);
}

static int64_t excess_bytes(const tw_problem *p, const tw_blocking *blocking) {
    const tw_form form = blocking->panels.form;
    const bool has_excess = tw_is_int8(tw_forms[form].a) && tw_flips_sign(p, &p->products[0].b, form);
    return has_excess ? tw_round_up(blocking->rows * (int64_t)sizeof(int32_t), TW_CACHE_LINE) : 0;
}

size_t tw_feed_scratch_bytes(const tw_problem *p, const tw_blocking *blocking) {
    int64_t bytes = list_bytes(p, blocking) + packed_a_bytes(p, blocking) + excess_bytes(p, blocking);
    for (int i = 0; i < p->product_count; i++)
        bytes += packed_b_bytes(p, blocking, i);
    return (size_t)bytes;
}

/* Every strip must look, so it pays only for large filters on small images. Zero times an infinite weight is
 * NaN, so an invariant result cannot have it depend on a strip's other rows. */
static bool skips_padding(const tw_problem *p, const tw_blocking *blocking) {
    if (!tw_is_windowed(p) || p->window.rank < 2 || blocking->a != TW_IN_PLACE || p->invariant)
        return false;
    const tw_window_axis *outer = &p->window.axes[TW_WINDOW_AXES - p->window.rank];
    const double row_work = (double)p->depth * (double)tw_min(tw_columns(p), TW_GROUP_COLUMNS);
    return outer->input > 0 && row_work * (double)outer->padding >= LEAST_SKIPPED_WORK * (double)outer->input;
}

void tw_feed_start(tw_feed *feed, const tw_problem *p, const tw_isa *isa, const tw_blocking *blocking,
                   const tw_value *buffers, char *scratch) {
    feed->problem = p;
    feed->isa = isa;
    feed->blocking = blocking;
    feed->buffers = buffers;
    feed->at = (tw_position){ TW_NONE };
    feed->rows = (const char **)scratch;
    feed->run_terms = run_terms(p, blocking);
    feed->skips_padding = skips_padding(p, blocking);
    feed->packs_whole_depth = tw_packs_whole_depth(p, blocking);
    scratch += list_bytes(p, blocking);
    feed->packed_a = scratch;
    scratch += packed_a_bytes(p, blocking);
    for (int i = 0; i < p->product_count; i++) {
        feed->packed_b[i] = scratch;
        scratch += packed_b_bytes(p, blocking, i);
    }
    feed->excess = excess_bytes(p, blocking) ? (uint32_t *)scratch : NULL;
}

/* Blocks */

static tw_elements dense_lines(char *data, int64_t stride, tw_type type) {
    return (tw_elements){ { data, stride, tw_element_size(type) }, type };
}

/* A row ends with zeros, as far as a whole step. */
static tw_block pack_a(const tw_feed *feed, tw_region region, tw_elements to) {
    const tw_form form = feed->blocking->panels.form;
    const int64_t terms = region.terms.count, spare = tw_steps(form, terms) * tw_forms[form].terms - terms;
    if (tw_is_windowed(feed->problem))
        tw_read_window(feed->isa->loops, feed->problem, feed->a.stored, region, to, NULL, 0);
    else
        tw_read(feed->isa->loops, &feed->a, region, to);
    for (int64_t i = 0; spare && i < region.lines.count; i++)
        memset(tw_element(to.block, i, terms), 0, (size_t)(spare * to.block.column_stride));
    return to.block;
}

static void total_excess(const tw_feed *feed) {
    const tw_form form = feed->blocking->panels.form;
    const tw_tiles *tiles = tw_tiles_of(feed->isa, form);
    const char **rows = feed->rows;
    memset(feed->excess, 0, (size_t)feed->at.rows.count * sizeof *feed->excess);
    TW_FOR_EACH_RUN(run, feed->at.terms, feed->run_terms) {
        for (int64_t i = 0; i < feed->at.rows.count; i++)
            feed->excess[i] += tiles->excess(rows[i], tw_steps(form, run.count));
        rows += feed->blocking->rows;
    }
}

static void find_rows(const tw_feed *feed) {
    const tw_blocking *blocking = feed->blocking;
    const tw_region region = { feed->at.rows, feed->at.terms };
    const tw_elements packed =
        dense_lines(feed->packed_a, packed_a_stride(blocking), tw_forms[blocking->panels.form].a);
    if (blocking->a == TW_IN_PLACE && tw_is_windowed(feed->problem)) {
        tw_read_window(feed->isa->loops, feed->problem, feed->a.stored, region, packed, feed->rows,
                       blocking->rows);
    } else {
        const tw_block block =
            blocking->a == TW_IN_PLACE
                ? tw_block_from(feed->a.stored.block, region.lines.first, region.terms.first)
                : pack_a(feed, region, packed);
        for (int64_t i = 0; i < region.lines.count; i++)
            feed->rows[i] = tw_element(block, i, 0);
    }
    if (feed->excess)
        total_excess(feed);
}

static void feed_a(const tw_feed *feed, tw_strip *strip) {
    const tw_form form = feed->blocking->panels.form;
    const tw_range terms = feed->at.terms;
    strip->a = feed->rows;
    strip->listed_rows = feed->blocking->rows;
    strip->first_run_steps =
        tw_steps(form, tw_run_from(terms.first, feed->run_terms, tw_end_of(terms)).count);
    strip->run_steps = tw_steps(form, feed->run_terms);
    strip->excess = feed->excess;
}

/* For a strip that starts at term `first` of panels that have `terms`. */
static void use_panels(const tw_feed *feed, int product, const char *panels, int64_t first, int64_t terms,
                       tw_strip *strip) {
    const tw_panels *layout = &feed->blocking->panels;
    strip->b_step_stride = tw_step_bytes(layout);
    strip->b_panel_stride = tw_panel_bytes(layout, terms);
    strip->b = panels + tw_steps(layout->form, first) * strip->b_step_stride;
    if (layout->group_terms)
        strip->widening =
            tw_widening_of(feed->problem, &feed->problem->products[product].b, layout, first, terms);
}

static void pack_b(const tw_feed *feed, int product, tw_region region) {
    const tw_panels *layout = &feed->blocking->panels;
    if (has_lines_of_b(feed->blocking))
        tw_read(feed->isa->loops, &feed->b[product], region,
                dense_lines(feed->packed_b[product], tw_panel_bytes(layout, region.terms.count),
                            tw_forms[layout->form].b));
    else
        tw_pack_panels(feed->isa->loops, &feed->b[product], region, layout, feed->packed_b[product]);
}

static const char *prepacked_panel(const tw_feed *feed, int product, int64_t column) {
    const tw_panels *layout = &feed->blocking->panels;
    return feed->b[product].stored.block.data +
           column / layout->width * tw_panel_bytes(layout, feed->problem->depth);
}

static void feed_b(const tw_feed *feed, int product, bool is_new, tw_strip *strip) {
    const tw_position *at = &feed->at;
    const tw_block stored = feed->b[product].stored.block;
    const tw_range packed = feed->packs_whole_depth ? (tw_range){ 0, feed->problem->depth } : at->terms;
    switch (feed->blocking->b[product]) {
    case TW_PACKED_PER_CALL:
        if (is_new)
            pack_b(feed, product, (tw_region){ at->columns, packed });
        use_panels(feed, product, feed->packed_b[product], at->terms.first - packed.first, packed.count,
                   strip);
        break;
    case TW_PREPACKED:
        use_panels(feed, product, prepacked_panel(feed, product, at->columns.first), at->terms.first,
                   feed->problem->depth, strip);
        break;
    case TW_IN_PLACE:
        strip->b = tw_element(stored, at->columns.first, at->terms.first);
        strip->b_step_stride = stored.column_stride;
        strip->b_panel_stride = feed->blocking->panels.width * stored.row_stride;
        break;
    }
}

static void enter_batch(tw_feed *feed, int64_t batch) {
    const tw_problem *p = feed->problem;
    tw_open_source(&feed->a, p, &p->products[0].a, p->rank - 2, feed->buffers, batch);
    for (int i = 0; i < p->product_count; i++)
        tw_open_source(&feed->b[i], p, &p->products[i].b, p->rank - 1, feed->buffers, batch);
}

void tw_feed_block(tw_feed *feed, const tw_position *to, tw_strip *strips) {
    const tw_position was = feed->at;
    const bool has_moved = to->batch != was.batch || to->terms.first != was.terms.first;
    if (to->batch != was.batch)
        enter_batch(feed, to->batch);
    feed->at = *to;
    strips[0] = (tw_strip){ .steps = tw_steps(feed->blocking->panels.form, to->terms.count),
                            .resumes = to->terms.first > 0 };
    if (has_moved || to->rows.first != was.rows.first)
        find_rows(feed);
    feed_a(feed, &strips[0]);
    const bool has_new_b = to->columns.first != was.columns.first ||
                           (feed->packs_whole_depth ? to->batch != was.batch : has_moved);
    for (int i = feed->problem->product_count - 1; i >= 0; i--) {
        strips[i] = strips[0];
        feed_b(feed, i, has_new_b, &strips[i]);
    }
}

/* Groups */

static int64_t group_stride(const tw_feed *feed, const tw_strip *strip) {
    return TW_GROUP_COLUMNS / feed->blocking->panels.width * strip->b_panel_stride;
}

/* What this thread reads after the block's last group, if it goes on to the next task. */
static const char *next_prepacked(const tw_feed *feed, int product) {
    const tw_position *at = &feed->at;
    const tw_panels *layout = &feed->blocking->panels;
    if (tw_end_of(at->terms) < feed->problem->depth)
        return prepacked_panel(feed, product, at->columns.first) +
               tw_steps(layout->form, tw_end_of(at->terms)) * tw_step_bytes(layout);
    const int64_t column = tw_end_of(at->columns);
    return prepacked_panel(feed, product, column < tw_columns(feed->problem) ? column : 0);
}

/* What the next task packs first, if that is one run of memory. Each block of the depth takes its share. */
static const char *next_unpacked(const tw_feed *feed, int product) {
    const tw_position *at = &feed->at;
    const tw_elements stored = feed->b[product].stored;
    const int64_t size = tw_element_size(stored.type), column = tw_end_of(at->columns);
    if (stored.block.row_stride != feed->problem->depth * size ||
        column + TW_GROUP_COLUMNS > tw_columns(feed->problem))
        return NULL;
    return tw_element(stored.block, column, 0) + at->terms.first * TW_GROUP_COLUMNS * size;
}

static const char *next_group(const tw_feed *feed, int product, tw_range group, const tw_strip *strip) {
    const tw_packing packing = feed->blocking->b[product];
    if (packing == TW_IN_PLACE)
        return NULL;
    if (tw_end_of(group) < tw_end_of(feed->at.columns))
        return strip->b + group_stride(feed, strip);
    return packing == TW_PREPACKED ? next_prepacked(feed, product) : next_unpacked(feed, product);
}

/* The strips of a group share the prefetching of the next one. */
static void aim_prefetch(const tw_feed *feed, const char *next, tw_strip *strip) {
    const int64_t strips = tw_ceil_div(feed->at.rows.count, tw_tile_rows(feed->blocking->panels.form));
    strip->ahead = (uintptr_t)(next ? next : strip->b);
    strip->ahead_step = next ? tw_ceil_div(strip->b_step_stride, strips) : 0;
}

void tw_feed_group(const tw_feed *feed, int product, tw_range group, tw_strip *strip) {
    const int64_t per_vector = tw_vector_columns(feed->isa, feed->blocking->panels.form);
    strip->b += (group.first - feed->at.columns.first) / TW_GROUP_COLUMNS * group_stride(feed, strip);
    strip->vectors = tw_ceil_div(group.count, per_vector);
    if (feed->blocking->b[product] == TW_IN_PLACE && strip->vectors * per_vector > group.count) {
        pack_b(feed, product, (tw_region){ group, feed->at.terms }); /* its last vector would reach past B */
        use_panels(feed, product, feed->packed_b[product], 0, feed->at.terms.count, strip);
    }
    aim_prefetch(feed, next_group(feed, product, group, strip), strip);
}

/* Strips */

/* A tile takes at least one step, which may be of zeros. */
tw_strip tw_skip_padding(const tw_feed *feed, const tw_strip *whole, int64_t rows) {
    const tw_form form = feed->blocking->panels.form;
    const tw_range block = feed->at.terms,
                   inside = tw_terms_inside(
                       feed->problem, (tw_range){ feed->at.rows.first + (whole->a - feed->rows), rows });
    const int64_t first = tw_max(block.first, inside.first),
                  end = tw_min(tw_end_of(block), tw_end_of(inside));
    tw_strip strip = *whole;
    strip.steps = first < end ? tw_steps(form, end - first) : 1;
    if (first < end && first > block.first) {
        strip.a += (first / feed->run_terms - block.first / feed->run_terms) * strip.listed_rows;
        strip.b += tw_steps(form, first - block.first) * strip.b_step_stride;
        strip.first_run_steps = strip.run_steps;
    }
    strip.first_run_steps = tw_min(strip.first_run_steps, strip.steps);
    return strip;
}

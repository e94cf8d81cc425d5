#include "backends/cpu/pack.h"

#include <math.h>
#include <string.h>

enum {
    LONGEST_GROUP = 512, /* a block of the depth is whole groups */
    CHUNK = 4096,        /* elements that are converted at a time */
    CHUNK_ALONG_LINES = 256
};

/* The layout */

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

static int64_t block_terms(const tw_problem *p, const tw_blockwise *blocks) {
    return blocks->tensor < 0 || blocks->depth_stride == 0 || blocks->terms >= p->depth ? 0 : blocks->terms;
}

/* A small whole number comes off for nothing, with the middle of the range. */
static bool needs_zeros(const tw_operand *b) {
    return b->zero.tensor >= 0 || b->zero.literal != round(b->zero.literal) || fabs(b->zero.literal) > 256;
}

tw_panels tw_panels_for(const tw_problem *p, const tw_isa *isa, tw_form form) {
    const int64_t needed = tw_round_up(tw_columns(p), tw_vector_columns(isa, form));
    tw_panels panels = { form, tw_min(tw_panel_columns(isa, form), needed) };
    if (tw_forms[form].lanes != TW_QUANTISED)
        return panels;
    int64_t block = 0;
    for (const tw_product *product = p->products; product < p->products + p->product_count; product++) {
        block = common_divisor(block, block_terms(p, &product->b.scale));
        block = common_divisor(block, block_terms(p, &product->b.zero));
        panels.has_zeros |= needs_zeros(&product->b);
    }
    for (panels.group_terms = LONGEST_GROUP; panels.group_terms && block % panels.group_terms;)
        panels.group_terms -= tw_forms[form].terms;
    return panels;
}

static int64_t count_groups(const tw_panels *panels, int64_t terms) {
    return panels->group_terms ? tw_ceil_div(terms, panels->group_terms) : 0;
}

int64_t tw_panel_bytes(const tw_panels *panels, int64_t terms) {
    const int64_t rows =
        tw_steps(panels->form, terms) + count_groups(panels, terms) * (1 + panels->has_zeros);
    return tw_odd_lines(rows * tw_step_bytes(panels));
}

static bool flips_sign(const tw_operand *b, tw_type stored, tw_form form) {
    if (tw_forms[form].lanes == TW_QUANTISED && tw_has_nibbles(b))
        return b->nibbles.are_signed;
    return tw_is_int8(tw_forms[form].b) && tw_forms[form].b != (tw_has_nibbles(b) ? TW_I8 : stored);
}

bool tw_flips_sign(const tw_problem *p, const tw_operand *b, tw_form form) {
    return flips_sign(b, p->tensors[b->tensor].type, form);
}

tw_widening tw_widening_of(const tw_problem *p, const tw_operand *b, const tw_panels *panels, int64_t first,
                           int64_t terms) {
    const tw_form form = panels->form;
    const int64_t scales = tw_steps(form, terms) - tw_steps(form, first) + count_groups(panels, first);
    const int64_t zeros = panels->has_zeros ? scales + count_groups(panels, terms) : 0;
    const double flipped = !tw_flips_sign(p, b, form) ? 0 : form == TW_FORM_NIBBLES ? 8 : 128;
    return (tw_widening){ tw_steps(form, panels->group_terms), scales * tw_step_bytes(panels),
                          zeros * tw_step_bytes(panels),
                          (float)(flipped + (panels->has_zeros ? 0 : b->zero.literal)) };
}

/* Packing */

/* Panels that are being filled. */
typedef struct {
    const tw_loops *loops;
    const tw_panels *panels;
    char *data;
    int64_t panel_bytes;
    uint32_t flipped; /* the bits that spreading is to flip */
} destination;

/* From this line and step on, as lines by steps. The line begins a panel. */
static tw_block panel_at(const destination *to, int64_t line, int64_t step) {
    const int64_t step_bytes = tw_step_bytes(to->panels);
    return (tw_block){ to->data + line / to->panels->width * to->panel_bytes + step * step_bytes,
                       tw_forms[to->panels->form].b_bytes, step_bytes };
}

/* The elements that do not fill a word. What follows them in it meets a zero of A, so it must be finite. */
static void place_rest(tw_elements from, tw_block to, int64_t lines, int64_t count) {
    const int64_t size = tw_element_size(from.type);
    memset(to.data, 0, (size_t)(lines * to.row_stride));
    for (int64_t line = 0; line < lines; line++)
        for (int64_t i = 0; i < count; i++)
            memcpy(tw_element(to, line, 0) + i * size, tw_element(from.block, line, i), (size_t)size);
}

static bool can_spread(tw_elements from, tw_form form) {
    return from.block.row_stride == tw_element_size(from.type) && tw_forms[form].b_bytes >= 4;
}

static bool can_place(tw_elements from, tw_form form) {
    const int64_t size = tw_element_size(from.type);
    return can_spread(from, form) || size == tw_forms[form].b_bytes || from.block.column_stride == size;
}

/* Moves elements that need no converting into their words: `count` of each line, from `step` on. */
static void place(const destination *to, tw_elements from, tw_range lines, int64_t step, int64_t count) {
    const tw_form form = to->panels->form;
    const int64_t word = tw_forms[form].b_bytes, per_word = word / tw_element_size(from.type);
    const int64_t steps = count / per_word;
    const tw_type word_type = word == 8 ? TW_F64 : word == 4 ? TW_F32 : TW_F16;
    const bool spreads = can_spread(from, form);
    if (spreads)
        to->loops->spread[per_word](&(tw_spreading){
            from.block.data, panel_at(to, lines.first, step).data, from.block.column_stride,
            tw_step_bytes(to->panels), to->panel_bytes, steps, lines.count * word / 4, to->flipped });
    if (spreads && count == steps * per_word)
        return;
    TW_FOR_EACH_PART(panel, lines, to->panels->width) {
        const tw_elements part = tw_elements_from(from, panel.first - lines.first, 0);
        const tw_block words = { part.block.data, part.block.row_stride,
                                 part.block.column_stride * per_word };
        if (!spreads)
            tw_convert(to->loops, (tw_elements){ words, word_type },
                       (tw_elements){ panel_at(to, panel.first, step), word_type }, panel.count, steps);
        if (count > steps * per_word)
            place_rest(tw_elements_from(part, 0, steps * per_word), panel_at(to, panel.first, step + steps),
                       panel.count, count % per_word);
    }
}

/* Puts each line's pairs of terms back into bytes, in place. */
static void join_nibbles(tw_block bytes, int64_t lines, int64_t terms) {
    for (int64_t k = 0; k < terms; k += 2)
        for (int64_t line = 0; line < lines; line++) {
            const int high = k + 1 < terms ? *tw_element(bytes, line, k + 1) & 15 : 0;
            *tw_element(bytes, line, k / 2) = (char)((*tw_element(bytes, line, k) & 15) | high << 4);
        }
}

static void convert_and_place(const destination *to, const tw_source *source, tw_region region) {
    const tw_form form = to->panels->form;
    const bool along_lines = tw_is_dense_along_lines(source);
    const int64_t most_lines = along_lines ? CHUNK_ALONG_LINES : TW_GROUP_COLUMNS;
    double buffer[CHUNK];
    TW_FOR_EACH_PART(lines, region.lines, most_lines) {
        TW_FOR_EACH_PART(terms, region.terms, CHUNK / most_lines) {
            const tw_elements chunk =
                tw_dense_elements(buffer, tw_forms[form].b, lines.count, terms.count, along_lines);
            tw_read(to->loops, source, (tw_region){ lines, terms }, chunk);
            if (form == TW_FORM_NIBBLES)
                join_nibbles(chunk.block, lines.count, terms.count);
            place(to, chunk, (tw_range){ lines.first - region.lines.first, lines.count },
                  tw_steps(form, terms.first - region.terms.first),
                  form == TW_FORM_NIBBLES ? tw_ceil_div(terms.count, 2) : terms.count);
        }
    }
}

/* As many channels as fit in a chunk with all of their taps, in whole steps. It may be none. */
static int64_t sorted_channels(int64_t channels, int64_t taps, tw_form form) {
    const int64_t step = tw_forms[form].terms;
    return taps && channels % step == 0 ? CHUNK / TW_GROUP_COLUMNS / taps / step * step : 0;
}

bool tw_can_sort_taps(const tw_problem *p, const tw_operand *b, tw_form form) {
    return tw_forms[form].lanes == TW_ACROSS_COLUMNS &&
           sorted_channels(p->window.channels, tw_inner_taps(p, b), form);
}

/* The depth has each tap's channels together, and this filter each channel's taps. So a chunk is transposed
 * as it lies, and its rows are then dealt out. */
static void sort_taps(const destination *to, const tw_source *source, tw_range all_lines) {
    const tw_form form = to->panels->form;
    const int64_t taps = source->inner_taps, channels = source->window->channels;
    const int64_t most = sorted_channels(channels, taps, form);
    tw_elements stored = source->stored;
    stored.block.column_stride /= taps;
    double buffer[CHUNK];
    TW_FOR_EACH_PART(lines, all_lines, TW_GROUP_COLUMNS) {
        TW_FOR_EACH_PART(part, ((tw_range){ 0, channels }), most) {
            tw_elements chunk =
                tw_dense_elements(buffer, tw_forms[form].b, lines.count, part.count * taps, true);
            tw_convert(to->loops, tw_elements_from(stored, lines.first, part.first * taps), chunk,
                       lines.count, part.count * taps);
            for (int64_t tap = 0; tap < taps; tap++) {
                tw_elements of_tap = tw_elements_from(chunk, 0, tap);
                of_tap.block.column_stride *= taps;
                place(to, of_tap, (tw_range){ lines.first - all_lines.first, lines.count },
                      tw_steps(form, tap * channels + part.first), part.count);
            }
        }
    }
}

static bool sorts_taps(const tw_source *source, tw_form form, tw_range terms) {
    return source->inner_taps && terms.count == source->inner_taps * source->window->channels &&
           sorted_channels(source->window->channels, source->inner_taps, form);
}

/* How many terms each stored element has, if those are what the form's words are made of; else zero. */
static int64_t terms_per_element(const tw_source *source, tw_form form) {
    const tw_type stored = source->stored.type, wanted = tw_forms[form].b;
    if (form == TW_FORM_NIBBLES)
        return source->operand->nibbles.axis == TW_ALONG_DEPTH ? 2 * tw_type_size(stored) : 0;
    if (form != TW_FORM_BYTES && source->operand->decode != TW_AS_STORED)
        return 0;
    return stored == wanted || (tw_is_int8(stored) && tw_is_int8(wanted));
}

static void pack_steps(const destination *to, const tw_source *source, tw_region region) {
    const int64_t per_element = terms_per_element(source, to->panels->form);
    if (per_element && !source->window && can_place(source->stored, to->panels->form))
        place(to, tw_elements_from(source->stored, region.lines.first, region.terms.first / per_element),
              (tw_range){ 0, region.lines.count }, 0, tw_ceil_div(region.terms.count, per_element));
    else if (sorts_taps(source, to->panels->form, region.terms))
        sort_taps(to, source, region.lines);
    else
        convert_and_place(to, source, region);
}

/* Whether spreading alone moves every byte, and so can flip the signs on the way. */
static bool spreads_every_byte(const tw_source *source, tw_form form, int64_t terms) {
    return terms_per_element(source, form) == 1 && tw_is_int8(source->stored.type) && !source->window &&
           can_spread(source->stored, form) && terms % 4 == 0;
}

static void flip_signs(const destination *to, int64_t lines, int64_t steps) {
    enum { RUN = 256 };
    uint32_t top_bits[RUN];
    memset(top_bits, to->panels->form == TW_FORM_NIBBLES ? 0x88 : 0x80, sizeof top_bits);
    const int64_t count = steps * to->panels->width;
    for (int64_t line = 0; line < lines; line += to->panels->width) {
        const tw_block runs = { panel_at(to, line, 0).data, sizeof top_bits, sizeof *top_bits };
        const tw_block rest = tw_block_from(runs, count / RUN, 0), mask = { (char *)top_bits };
        to->loops->on_i32[TW_OP_XOR](&(tw_pass){ count / RUN, RUN, runs, { runs, mask } });
        to->loops->on_i32[TW_OP_XOR](&(tw_pass){ 1, count % RUN, rest, { rest, mask } });
    }
}

/* A row for each group, from `row` on. */
static void pack_groups(const destination *to, const tw_blocks *blocks, tw_region region, int64_t row) {
    const int64_t group = to->panels->group_terms;
    const tw_blocks by_group = { blocks->elements, blocks->lines, tw_ceil_div(blocks->terms, group) };
    const tw_range groups = { region.terms.first / group, count_groups(to->panels, region.terms.count) };
    TW_FOR_EACH_PART(lines, region.lines, to->panels->width) {
        tw_read_blocks(to->loops, &by_group, (tw_region){ lines, groups },
                       panel_at(to, lines.first - region.lines.first, row));
    }
}

void tw_pack_panels(const tw_loops *loops, const tw_source *source, tw_region region, const tw_panels *panels,
                    char *data) {
    const bool flips = flips_sign(source->operand, source->stored.type, panels->form);
    const destination to = { loops, panels, data, tw_panel_bytes(panels, region.terms.count),
                             flips && spreads_every_byte(source, panels->form, region.terms.count)
                                 ? 0x80808080
                                 : 0 };
    const int64_t steps = tw_steps(panels->form, region.terms.count);
    if (region.lines.count % panels->width) /* what is left in spare lanes could be slow to multiply */
        memset(panel_at(&to, region.lines.count, 0).data, 0, (size_t)to.panel_bytes);
    pack_steps(&to, source, region);
    if (flips && !to.flipped)
        flip_signs(&to, region.lines.count, steps);
    if (panels->group_terms)
        pack_groups(&to, &source->scale, region, steps);
    if (panels->has_zeros)
        pack_groups(&to, &source->zero, region, steps + count_groups(panels, region.terms.count));
}

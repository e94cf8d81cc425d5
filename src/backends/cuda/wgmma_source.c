/* The head of the Hopper kernel's source: one configuration, as named parameters. */
#include <stdio.h>

#include "backends/cuda/source.h"
#include "backends/cuda/strided.h"
#include "backends/cuda/wgmma.h"

enum { STRIP_WIDTH = 4, MOST_STRIPS_AT_ONCE = 4, SHORT_EPILOGUE = 24 };

/* As the instruction spells it. */
static const char *multiplied_type(const tw_wgmma_design *d, int side) {
    static const char *const names[TW_TYPE_COUNT] = {
        [TW_F32] = "tf32",    [TW_F16] = "f16", [TW_BF16] = "bf16", [TW_F8E4M3] = "e4m3",
        [TW_F8E5M2] = "e5m2", [TW_I8] = "s8",   [TW_U8] = "u8"
    };
    const tw_operand *operand = tw_wgmma_side_of(d, side).operands[0];
    if (d->form.feed == TW_FED_NIBBLES)
        return names[operand->nibbles.are_signed ? TW_I8 : TW_U8];
    return names[d->form.feed == TW_FED_PACKED ? d->form.packing.type
                                               : d->problem->tensors[operand->tensor].type];
}

tw_wgmma_name tw_wgmma_name_of(const tw_wgmma_design *d) {
    static const char *const feeds[] = { "", "_dequant", "_scaled", "_int4" };
    const tw_wgmma_config *c = &d->config;
    tw_wgmma_name name;
    snprintf(name.text, sizeof name.text, "tw_wgmma_%s%s%s_%dx%d%s%s%s", multiplied_type(d, TW_SIDE_A),
             tw_is_grouped(d->problem) ? "_grouped" : "",
             tw_is_windowed(d->problem) ? "_conv" : feeds[d->form.feed], c->tile_m, c->tile_n,
             c->pingpong ? "_pingpong" : "", c->swap ? "_swapped" : "", c->split ? "_split" : "");
    return name;
}

static void render_operands(tw_text *source, const tw_wgmma_design *d) {
    const tw_problem *p = d->problem;
    const tw_wgmma_side a = tw_wgmma_side_of(d, TW_SIDE_A), b = tw_wgmma_side_of(d, TW_SIDE_B);
    const bool has_integers = !tw_is_float(p->tensors[b.operands[0]->tensor].type);
    tw_text_printf(source, "#define INSTRUCTION \"k%d.%s.%s.%s\"\n#define SUM_TYPE %s\n",
                   32 / d->form.element_bytes, has_integers ? "s32" : "f32", multiplied_type(d, TW_SIDE_A),
                   multiplied_type(d, TW_SIDE_B), tw_cuda_type(tw_sum_type(p)));
    tw_define_integer(source, "ELEMENT_BYTES", d->form.element_bytes);
    tw_define_integer(source, "MULTIPLIES_INTEGERS", has_integers);
    tw_define_integer(source, "WINDOW_AXES", tw_fetched_axes(p));
    tw_define_integer(source, "PROMOTES", d->form.promotes);
    tw_define_integer(source, "A_TRANSPOSED", a.is_transposed);
    tw_define_integer(source, "B_TRANSPOSED", b.is_transposed);
    tw_define_integer(source, "A_IS_PACKED", d->form.feed == TW_FED_PACKED);
    tw_define_integer(source, "IS_SCALED", d->form.feed == TW_FED_SCALED);
    tw_define_integer(source, "HAS_NIBBLES", d->form.feed == TW_FED_NIBBLES);
    if (d->form.feed == TW_FED_PACKED)
        tw_render_packing(source, &d->form.packing);
    if (d->form.feed == TW_FED_SCALED) {
        tw_text_printf(source, "#define A_SCALE_TYPE %s\n#define B_SCALE_TYPE %s\n",
                       tw_blockwise_type(p, &a.operands[0]->scale),
                       tw_blockwise_type(p, &b.operands[0]->scale));
        tw_define_integer(source, "B_SCALE_VARIES", tw_wgmma_scales_columns(d));
    }
    if (d->form.feed == TW_FED_NIBBLES) {
        tw_define_integer(source, "A_IS_SIGNED", a.operands[0]->nibbles.are_signed);
        tw_define_integer(source, "B_IS_SIGNED", b.operands[0]->nibbles.are_signed);
    }
}

static void render_block(tw_text *source, const tw_wgmma_design *d) {
    const tw_wgmma_config *config = &d->config;
    const tw_wgmma_layout *layout = &d->layout;
    const struct {
        const char *name;
        int value;
    } parameters[] = {
        { "BATCHED", d->problem->rank > 2 },
        { "GROUP_SLOTS", tw_wgmma_group_slots(d->problem) },
        { "SWAPPED", config->swap },
        { "TILE_M", config->tile_m },
        { "TILE_N", config->tile_n },
        { "MMA_N", tw_wgmma_width(d) },
        { "PINGPONG", config->pingpong },
        { "IS_SPLIT", config->split > 0 },
        { "SLICES", config->slices },
        { "RESIDENTS", config->residents },
        { "STAGES", config->stages },
        { "LAYERS", layout->layers },
        { "PRODUCERS", layout->producers },
        { "CONSUMERS", layout->consumers },
        { "THREADS", layout->threads },
        { "CHUNK_N", layout->chunk_n },
        { "SLOTS", layout->slots },
        { "SLOT_BYTES", layout->slot_bytes },
        { "SLOT_LOAD_BYTES", layout->slot_load_bytes },
        { "VECTOR_BYTES", layout->vector_bytes },
        { "RELAY_BYTES", layout->relay_bytes },
        { "SHARED_BYTES", layout->shared_bytes },
        { "MAPS", layout->map_count },
    };
    for (int i = 0; i < TW_COUNT(parameters); i++)
        tw_define_integer(source, parameters[i].name, parameters[i].value);
}

static void describe_access(tw_text *source, const void *context, int tensor) {
    static const char *const ways[] = { [TW_AS_NUMBER] = "TW_AS_NUMBER",
                                        [TW_BY_COLUMN] = "TW_BY_COLUMN",
                                        [TW_BY_ROW] = "TW_BY_ROW",
                                        [TW_STAGED] = "TW_STAGED",
                                        [TW_RELAYED] = "TW_RELAYED" };
    const tw_wgmma_access *access = &((const tw_wgmma_layout *)context)->accesses[tensor];
    tw_text_printf(source, "%s, %d, %d", ways[access->way], access->offset, access->map);
}

static int strips_at_once(const tw_wgmma_design *d, int cost) {
    const int elements = d->config.tile_m * d->config.tile_n / 4; /* in a split of four */
    const int strips = elements / (STRIP_WIDTH * 128 * d->layout.consumers);
    return cost > SHORT_EPILOGUE ? 1 : (int)tw_max(1, tw_min(strips, MOST_STRIPS_AT_ONCE));
}

void tw_wgmma_render(const tw_candidate *candidate, const tw_target *target, tw_text *source) {
    const tw_wgmma_design d = tw_wgmma_design_of(candidate, target);
    tw_roughness roughness;
    tw_choose_rough_forms(d.problem, &roughness);
    tw_render_epilogue(source, tw_wgmma_name_of(&d).text, d.problem, &roughness, target);
    render_operands(source, &d);
    tw_render_groups(source, d.problem);
    render_block(source, &d);
    if (d.config.split) {
        tw_render_strip_ways(source, d.problem, STRIP_WIDTH);
        tw_define_integer(source, "STRIPS_AT_ONCE", strips_at_once(&d, roughness.cost));
        tw_text_put(source, "#include \"wgmma_split.cuh\"\n");
    } else {
        tw_render_tensor_lists(source, d.problem, describe_access, &d.layout);
        tw_define_integer(source, "IS_UNROLLED", tw_wgmma_is_unrolled(&d, roughness.cost));
        tw_text_put(source, "#include \"wgmma.cuh\"\n");
    }
}

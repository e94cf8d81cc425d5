/* Every candidate for a convolution on the instruction set in use, against `reference`, on exact data. Images
 * and filters are views of matrices whose columns are the channels, so those by columns have them first. */
#include "trials.h"

typedef struct {
    int images, height, width, channels, filters, taps, stride, padding, dilation, groups;
} layer;

static int outputs_along(layer l, int size) {
    return (size + 2 * l.padding - (l.taps - 1) * l.dilation - 1) / l.stride + 1;
}

static trial convolution(const pairing *types, layer l) {
    static char text[512];
    const int per_group = l.channels / l.groups;
    snprintf(text, sizeof text,
             "conv2d(a.reshape(%d, %d, %d, -1).permute(0, 3, 1, 2), b.reshape(%d, %d, %d, -1).permute(0, 3, "
             "1, 2), "
             "stride=%d, padding=%d, dilation=%d, groups=%d).permute(0, 2, 3, 1).reshape(-1, %d)",
             l.images, l.height, l.width, l.filters, l.taps, l.taps, l.stride, l.padding, l.dilation,
             l.groups, l.filters);
    const int pixels = l.images * outputs_along(l, l.height) * outputs_along(l, l.width);
    trial t = plain_product(types, pixels, l.filters, per_group);
    t.text = text;
    t.operands[0].rows = l.images * l.height * l.width;
    t.operands[0].columns = l.channels;
    t.operands[1].rows = l.filters * l.taps * l.taps;
    t.operands[1].columns = per_group;
    return t;
}

static void check_layers(const layer *layers, int count) {
    FOR_EACH_PAIRING (types)
        for (const layer *l = layers; l < layers + count; l++)
            check_against_reference(convolution(types, *l));
}

static void runs_of_every_length(void) {
    static const layer layers[] = {
        { 2, 5, 7, 16, 19, 3, 1, 1, 1, 1 }, { 1, 9, 11, 3, 17, 7, 2, 3, 1, 1 },
        { 1, 6, 7, 20, 8, 3, 2, 2, 2, 1 },  { 2, 4, 1, 8, 9, 3, 1, 1, 1, 1 },
        { 1, 3, 9, 1, 33, 5, 1, 4, 1, 1 },  { 1, 4, 5, 17, 2, 2, 3, 3, 1, 1 },
    };
    check_layers(layers, TW_COUNT(layers));
}

static void short_runs_with_few_filters_and_with_many(void) {
    static const layer layers[] = {
        { 2, 5, 6, 1, 9, 3, 1, 2, 2, 1 },   { 1, 6, 7, 3, 64, 3, 1, 2, 2, 1 },
        { 1, 5, 4, 4, 17, 3, 2, 3, 2, 1 },  { 1, 7, 6, 1, 32, 3, 2, 1, 1, 1 },
        { 1, 4, 5, 2, 130, 3, 1, 2, 2, 1 }, { 1, 5, 5, 9, 9, 3, 1, 1, 1, 3 },
    };
    check_layers(layers, TW_COUNT(layers));
}

static void strips_that_are_all_padding(void) {
    static const layer layers[] = { { 2, 4, 17, 17, 20, 2, 3, 3, 1, 1 }, { 1, 2, 9, 2, 64, 3, 1, 5, 2, 1 } };
    check_layers(layers, TW_COUNT(layers));
}

static void blocks_that_end_inside_a_run(void) {
    static const layer layers[] = { { 1, 3, 4, 604, 5, 3, 1, 1, 1, 1 }, { 1, 2, 5, 1300, 3, 2, 1, 1, 1, 1 } };
    check_layers(layers, TW_COUNT(layers));
}

static void several_groups(void) {
    static const layer layers[] = {
        { 2, 5, 6, 32, 18, 3, 1, 1, 1, 2 },   { 1, 6, 11, 37, 37, 3, 1, 1, 1, 37 },
        { 2, 7, 9, 32, 64, 5, 2, 2, 1, 32 },  { 1, 3, 5, 38, 38, 3, 1, 1, 1, 19 },
        { 1, 5, 13, 44, 44, 3, 2, 1, 1, 11 }, { 1, 3, 6, 40, 40, 3, 1, 2, 2, 5 },
        { 1, 2, 7, 48, 48, 3, 1, 1, 1, 3 }
    };
    check_layers(layers, TW_COUNT(layers));
}

static void invariant_images_do_not_depend_on_their_company(void) {
    FOR_EACH_PAIRING (types)
        for (int groups = 1; groups <= 18; groups += 17) {
            double *all = NULL;
            for (int images = 3; images >= 1; images -= 2) {
                trial t = convolution(types, (layer){ images, 4, 5, 18, 18, 3, 1, 1, 1, groups });
                t.is_invariant = true;
                t.operands[0].values = FRACTIONS;
                if (all)
                    check_arrangements(&t, all);
                else
                    all = result_of(&t, "own");
            }
            free(all);
        }
}

/* Offsets pass 2^31 elements and 2^32 bytes. Everything between the pixels faults. */
static void pixels_far_apart(void) {
    for (int groups = 1; groups <= 16; groups += 15) {
        trial t = convolution(&pairings[0], (layer){ 2, 2, 3, 16, 16, 3, 1, 1, 1, groups });
        double *expected = result_of(&t, "reference");
        t.operands[0].padding = t.result.padding = INT64_C(1) << 28;
        check_arrangements(&t, expected);
        free(expected);
    }
}

/* Plans read no data, so these tensors have none. */
static void a_channels_last_input_is_not_copied(void) {
    enum { SIDE = 2048, CHANNELS = 128, THREADS = 2, MOST_WORKSPACE = THREADS * 8 << 20 };
    FOR_EACH_PAIRING (types)
        for (int groups = 1; groups <= CHANNELS && types->left != TW_F64; groups += CHANNELS - 1) {
            const trial t =
                convolution(types, (layer){ 8, SIDE, SIDE, CHANNELS, CHANNELS, 3, 1, 1, 1, groups });
            tw_tensor inputs[2];
            for (int i = 0; i < 2; i++)
                inputs[i] = tw_matrix(NULL, t.operands[i].type, t.operands[i].rows, t.operands[i].columns);
            tw_program *program;
            tw_plan *plan;
            CHECK_OK(tw_compile(t.text, NULL, 0,
                                &(tw_options){ sizeof(tw_options), "own", .threads = THREADS }, &program));
            CHECK_OK(tw_prepare(program, inputs, 2, NULL, 0, &plan));
            const size_t bytes = tw_plan_workspace_bytes(plan);
            tw_plan_free(plan);
            tw_program_free(program);
            CHECK_THAT(bytes <= MOST_WORKSPACE, "%s takes %zu bytes", t.text, bytes);
        }
}

int main(void) {
    setenv("TILEWRIGHT_THREADS", "3", 1);
    RUN(runs_of_every_length);
    RUN(short_runs_with_few_filters_and_with_many);
    RUN(strips_that_are_all_padding);
    RUN(blocks_that_end_inside_a_run);
    RUN(several_groups);
    RUN(invariant_images_do_not_depend_on_their_company);
    RUN(pixels_far_apart);
    RUN(a_channels_last_input_is_not_copied);
    return finish();
}

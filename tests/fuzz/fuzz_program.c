/* Programs: parsed, bound, planned and explained, and run if they are small. The first line holds options
 * such as --target=sm_90, and values such as f32:4x6:const, which the program's inputs take in turn. */
#include "call.h"
#include "fuzz.h"
#include "ir/term.h"

#define PLANNING_OPTIONS \
    (OPTION(TARGET) | OPTION(SOLVER) | OPTION(MATH) | OPTION(THREADS) | OPTION(INVARIANT))

enum { MAX_WORDS = 16, MOST_ELEMENTS_RUN = 1 << 12 };

bool was_taken;

int LLVMFuzzerInitialize(int *count, char ***words) {
    make_scratch();
    REQUIRE(chdir(scratch_folder) == 0);
    return 0;
}

static tw_status read_first_line(char *line, request *r) {
    char *words[MAX_WORDS + 3] = { "run", (char *)r->program }, *rest;
    for (int i = 0; i < MAX_WORDS; i++)
        words[2 + i] = strtok_r(i ? NULL : line, " ", &rest);
    r->program = NULL;
    TW_TRY(parse_request(words, PLANNING_OPTIONS, r));
    for (int i = 0; i < r->input_count; i++)
        if (strchr(r->inputs[i], '/')) /* it could name a file outside the empty folder */
            return TW_BAD_VALUE;
    return r->program && r->input_count ? TW_OK : TW_BAD_VALUE;
}

static tw_status name_inputs(request *r, tw_graph *graph) {
    const request unnamed = *r;
    TW_TRY(tw_parse(r->program, graph));
    r->input_count = graph->input_count;
    for (int i = 0; i < graph->input_count; i++) {
        tw_text text = { 0 };
        tw_text_printf(&text, "%s=%s", graph->input_names[i], unnamed.inputs[i % unnamed.input_count]);
        TW_TRY(tw_text_keep(&text, &graph->arena, &r->inputs[i]));
    }
    return TW_OK;
}

static bool is_small_shape(const tw_shape *shape) {
    double elements = 1;
    for (int i = 0; i < shape->rank; i++)
        elements *= (double)tw_max(shape->sizes[i], 1);
    return elements <= MOST_ELEMENTS_RUN;
}

static bool is_small(call *c) {
    tw_bound bound;
    bool fits = tw_bind(&c->graph, c->placed, 0, &c->arena, &bound) == TW_OK;
    for (int i = 0; fits && i < c->graph.input_count; i++) {
        const tw_shape shape = tw_shape_of(&c->placed[i]);
        fits = is_small_shape(&shape);
    }
    for (int i = 0; fits && i < bound.term_count; i++)
        fits = is_small_shape(&bound.terms[i]->shape);
    return fits;
}

static tw_status try_call(call *c) {
    const char *target = c->request->target;
    TW_TRY(describe_call(c));
    for (int format = TW_EXPLAIN_TEXT; format <= (target ? TW_EXPLAIN_SOURCE : TW_EXPLAIN_JSON); format++) {
        char *text;
        TW_TRY(explain_invocation(&c->on_device, target, (tw_explain_format)format, &text));
        tw_free(text);
    }
    if (target || !is_small(c))
        return TW_OK;
    TW_TRY(load_call(c));
    return invoke(&c->on_device);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    char *text = strndup((const char *)data, bytes), *end_of_line = text + strcspn(text, "\n");
    request r = { .program = end_of_line + (*end_of_line != '\0'), .options.size = sizeof r.options };
    tw_graph names = { 0 };
    call c = { &r };
    *end_of_line = '\0';
    tw_status status = read_first_line(text, &r);
    if (status == TW_OK)
        status = name_inputs(&r, &names);
    if (status == TW_OK)
        status = try_call(&c);
    REQUIRE(status != TW_FAILED && status != TW_NO_MEMORY);
    was_taken = status == TW_OK;
    free_call(&c);
    tw_graph_free(&names);
    free(text);
    return 0;
}

/* Runs a program with its tensors arranged in many ways, and with each candidate for its main kernels forced.
 */
#pragma once
#include <stdlib.h>

#include "guarded.h"

enum { MOST_OPERANDS = 6, MOST_CANDIDATES = 256, NAME_BYTES = 160 };

/* The first operand is the activations, and the rest are weights. They are in order of first appearance. */
typedef struct {
    const char *text;
    matrix result, operands[MOST_OPERANDS];
    bool is_invariant;
} trial;

/* The bits of an arrangement. The first three are tried in every combination, and the rest by turns. */
enum {
    LEFT_BY_COLUMNS = 1,
    WEIGHTS_BY_COLUMNS = 2,
    CONSTANT_WEIGHTS = 4,
    BASIC_ARRANGEMENTS = 8,
    RESULT_BY_COLUMNS = 8,
    PADDED = 16,
    GUARDED_START = 32,
    HOSTS_POOL = 64
};

typedef struct {
    const trial *trial;
    int arrangement, operand_count, input_count;
    placed operands[MOST_OPERANDS], result;
    tw_tensor inputs[MOST_OPERANDS];
    tw_constant constants[MOST_OPERANDS];
    int candidate_count, product_kernels;
    char candidates[MOST_CANDIDATES][NAME_BYTES];
} setup;

static inline placed place_for(const setup *s, const matrix *m, int by_columns) {
    return place(m, s->arrangement & by_columns, s->arrangement & PADDED ? 3 : 0,
                 !(s->arrangement & GUARDED_START));
}

static inline tw_program *compile_for(const setup *s, const char *solver) {
    const tw_options options = { sizeof options, solver, .invariant = s->trial->is_invariant };
    tw_program *program;
    CHECK_OK(tw_compile(s->trial->text, s->constants, s->operand_count - s->input_count, &options, &program));
    return program;
}

/* In explain's JSON a kernel's "products" precedes its candidates' names. */
static inline void list_candidates(setup *s) {
    static const char products[] = "\"products\": ";
    tw_program *program = compile_for(s, "own");
    char *json;
    CHECK_OK(
        tw_explain(program, s->inputs, s->input_count, &s->result.tensor, 1, NULL, TW_EXPLAIN_JSON, &json));
    bool has_product = false;
    s->candidate_count = s->product_kernels = 0;
    for (const char *at = json; (at = strchr(at + 1, '"'));) {
        char *name = s->candidates[s->candidate_count];
        if (strncmp(at, products, strlen(products)) == 0)
            s->product_kernels += has_product = at[strlen(products)] != '0';
        else if (strncmp(at, "\"name", 5) == 0 && sscanf(at, "\"name\": \"%150[^\"]", name) == 1)
            s->candidate_count +=
                has_product ? !strstr(name, "reference") : strstr(name, "cpu.reduce") != NULL;
        CHECK(s->candidate_count < MOST_CANDIDATES);
    }
    for (int i = 0; s->product_kernels > 1 && i < s->candidate_count; i++)
        strcat(s->candidates[i], ",own"); /* another kernel may have no such candidate */
    tw_free(json);
    tw_program_free(program);
}

/* Copying the values of an `original`, if there is one, is quicker than making them again. */
static inline void set_up(setup *s, const trial *t, int arrangement, const setup *original) {
    s->trial = t;
    s->arrangement = arrangement;
    s->operand_count = s->input_count = 0;
    for (int i = 0; i < MOST_OPERANDS && t->operands[i].name; i++) {
        s->operands[s->operand_count++] =
            place_for(s, &t->operands[i], i ? WEIGHTS_BY_COLUMNS : LEFT_BY_COLUMNS);
        if (original)
            copy_matrix(&t->operands[i], &s->operands[i].tensor, &original->operands[i].tensor);
        else
            fill_matrix(&t->operands[i], &s->operands[i].tensor);
        if (i > 0 && arrangement & CONSTANT_WEIGHTS)
            s->constants[i - 1] = (tw_constant){ t->operands[i].name, s->operands[i].tensor };
        else
            s->inputs[s->input_count++] = s->operands[i].tensor;
    }
    s->result = place_for(s, &t->result, RESULT_BY_COLUMNS);
}

static inline void tear_down(const setup *s) {
    for (int i = 0; i < s->operand_count; i++)
        release_region(&s->operands[i].memory);
    release_region(&s->result.memory);
}

static inline void run_backwards(void *pool, int count, void (*task)(void *, int), void *argument) {
    while (count-- > 0)
        task(argument, count);
}

/* The workspace is dirty, and no larger than the plan asks for. */
static inline void run_alone(const setup *s, const char *solver) {
    tw_program *program = compile_for(s, solver);
    tw_plan *plan;
    CHECK_OK(tw_prepare(program, s->inputs, s->input_count, &s->result.tensor, 1, &plan));
    const region workspace = reserve_region(tw_round_up((int64_t)tw_plan_workspace_bytes(plan), 16), true);
    open_bytes(workspace.data, workspace.bytes);
    const tw_context context = { sizeof context, .workspace = workspace.data, workspace.bytes,
                                 s->arrangement & HOSTS_POOL ? run_backwards : NULL };
    CHECK_OK(tw_plan_run(plan, s->inputs, s->input_count, &s->result.tensor, 1, &context));
    release_region(&workspace);
    tw_plan_free(plan);
    tw_program_free(program);
}

/* The result's elements in order, for free. */
static inline double *result_of(const trial *t, const char *solver) {
    static setup s;
    set_up(&s, t, 0, NULL);
    run_alone(&s, solver);
    double *values = malloc(s.result.memory.bytes * sizeof *values), *next = values;
    CHECK(values);
    FOR_EACH_ELEMENT (&t->result, batch, row, column)
        *next++ = read_element(&s.result.tensor, batch, row, column);
    tear_down(&s);
    return values;
}

static inline const char *described(const setup *s, const char *solver) {
    static char text[1024];
    int length =
        snprintf(text, sizeof text, "'%s' by %s, arrangement %d,", s->trial->text, solver, s->arrangement);
    for (const matrix *m = s->trial->operands; m < s->trial->operands + s->operand_count; m++)
        length += snprintf(text + length, sizeof text - (size_t)length, " %s=%s:%dx%d", m->name,
                           tw_type_name(m->type), (int)m->rows, (int)m->columns);
    return text;
}

/* Sets each element's bits again once it is checked, so that any others were written out of place. */
static inline void check_and_spoil(const setup *s, const char *solver, const double *expected) {
    const matrix *result = &s->trial->result;
    FOR_EACH_ELEMENT (result, batch, row, column) {
        const double actual = read_element(&s->result.tensor, batch, row, column), wanted = *expected++;
        CHECK_THAT(actual == wanted || (isnan(actual) && isnan(wanted)),
                   "%s: [%d, %d, %d] is %.17g, not %.17g", described(s, solver), (int)batch, (int)row,
                   (int)column, actual, wanted);
        memset(address_in(&s->result.tensor, batch, row, column), 0xFF, (size_t)tw_type_size(result->type));
    }
    for (size_t i = 0; result->padding < PAGE && i < s->result.memory.bytes; i++)
        CHECK_THAT((uint8_t)s->result.memory.data[i] == 0xFF, "%s: wrote between lines",
                   described(s, solver));
}

static inline void check_arrangement(const setup *original, int arrangement, const double *expected) {
    static setup s;
    set_up(&s, original->trial, arrangement, original);
    list_candidates(&s);
    CHECK_THAT(s.candidate_count > 0, "%s: there is no other candidate", described(&s, "reference"));
    for (int i = 0; i < s.candidate_count; i++) {
        run_alone(&s, s.candidates[i]);
        check_and_spoil(&s, s.candidates[i], expected);
    }
    tear_down(&s);
}

/* A result by columns turns the product round, so it takes only one turn in four. */
static inline void check_arrangements(const trial *t, const double *expected) {
    static uint64_t turn;
    static setup original;
    set_up(&original, t, 0, NULL);
    for (int basic = 0; basic < BASIC_ARRANGEMENTS; basic++) {
        const uint64_t bits = scrambled(turn++);
        const int others = (int)(bits & (PADDED | GUARDED_START | HOSTS_POOL));
        check_arrangement(&original, basic | others | (bits % 4 ? 0 : RESULT_BY_COLUMNS), expected);
    }
    tear_down(&original);
}

static inline void check_against_reference(trial t) {
    double *expected = result_of(&t, "reference");
    check_arrangements(&t, expected);
    free(expected);
}

enum { INVARIANT_ROWS = 30 };

/* Computes the rows of a product with INVARIANT_ROWS again, a few at a time. */
static inline void check_invariance(trial t) {
    static const int64_t parts[][2] = { { 0, 1 }, { 3, 2 }, { 7, 5 }, { 10, 17 } }; /* first row, and rows */
    t.is_invariant = true;
    t.operands[0].values = FRACTIONS;
    double *all = result_of(&t, "own");
    for (int i = 0; i < TW_COUNT(parts); i++) {
        t.operands[0].first_row = parts[i][0];
        t.result.rows = t.operands[0].rows = parts[i][1];
        check_arrangements(&t, all + parts[i][0] * t.result.columns);
    }
    free(all);
}

/* Operands' types, and the type that their product is summed in. */
typedef struct {
    tw_type left, right, sum;
} pairing;

static const pairing pairings[] = {
    { TW_F32, TW_F32, TW_F32 },   { TW_F64, TW_F64, TW_F64 },       { TW_F16, TW_F16, TW_F32 },
    { TW_BF16, TW_BF16, TW_F32 }, { TW_F8E4M3, TW_F8E5M2, TW_F32 }, { TW_F8E5M2, TW_F8E4M3, TW_F32 },
    { TW_U8, TW_I8, TW_I32 },     { TW_I8, TW_U8, TW_I32 },         { TW_I8, TW_I8, TW_I32 },
    { TW_U8, TW_U8, TW_I32 },
};

/* TEST_TYPES may list the left operands' types to be tried, as in "i8 u8", since emulation is slow. */
static inline bool is_chosen(tw_type type) {
    const char *list = getenv("TEST_TYPES"), *name = tw_type_name(type);
    for (const char *at = list; at && (at = strstr(at, name)); at++)
        if (at == list || at[-1] == ' ')
            return true;
    return !list;
}

#define FOR_EACH_PAIRING(types)                                                           \
    for (const pairing *types = pairings; types < pairings + TW_COUNT(pairings); types++) \
        if (is_chosen(types->left))

/* Its sums are exact, up to a depth of 5500. Integers have their whole range, and so has one of two floats.
 */
static inline trial plain_product(const pairing *types, int64_t m, int64_t n, int64_t k) {
    const bool is_float = tw_is_float(types->sum), is_left_wide = (m + n + k) % 2;
    return (trial){ "a @ b",
                    { "c", types->sum, m, n },
                    { { "a", types->left, m, k, is_float && !is_left_wide ? SMALL : WIDE },
                      { "b", types->right, k, n, is_float && is_left_wide ? SMALL : WIDE } } };
}

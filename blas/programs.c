#include "programs.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "api/backends.h"
#include "backends/cpu/target.h"
#include "base/machine.h"
#include "base/settings.h"
#include "small.h"

/* Inputs come in order of first appearance, so each text keeps to that of the last. */
typedef enum { PLAIN, ADDED, SCALED, GENERAL, FORMULA_COUNT } formula;

static const char *const texts[FORMULA_COUNT] = {
    [PLAIN] = "a @ b",
    [ADDED] = "a @ b + c",
    [SCALED] = "(a @ b) * alpha",
    [GENERAL] = "(a @ b) * alpha + c * beta",
};

const tw_isa *_Atomic isa_in_use;

static formula formula_of(const product *p) {
    if (p->beta == 0)
        return p->alpha == 1 ? PLAIN : SCALED;
    return p->alpha == 1 && p->beta == 1 ? ADDED : GENERAL;
}

/* OMP_NUM_THREADS is a list, whose first count is the outermost level's. One that starts with no count is
 * ignored, as it is by OpenMP: it is not our setting to refuse. */
static int most_threads(void) {
    const char *counts = tw_setting("TILEWRIGHT_THREADS") ? NULL : tw_setting("OMP_NUM_THREADS");
    return counts ? (int)tw_min(tw_max(strtol(counts, NULL, 10), 0), TW_MAX_THREADS) : 0;
}

static tw_status find_program(formula f, tw_program **program) {
    static tw_program *_Atomic programs[FORMULA_COUNT];
    *program = atomic_load(&programs[f]);
    if (*program)
        return TW_OK;
    const tw_options options = { sizeof options, .solver = "own", .threads = most_threads() };
    tw_program *made;
    tw_device *cpu;
    TW_TRY(tw_open_device((tw_device_id){ TW_CPU }, &cpu));
    isa_in_use = tw_isa_of(&cpu->target);
    TW_TRY(tw_compile(texts[f], NULL, 0, &options, &made));
    if (atomic_compare_exchange_strong(&programs[f], program, made))
        *program = made;
    else
        tw_program_free(made);
    return TW_OK;
}

tw_status run_program(const product *p) {
    const formula f = formula_of(p);
    tw_program *program;
    TW_TRY(find_program(f, &program));
    const tw_tensor c = tensor_of(p->c, p->type);
    const tw_tensor inputs[] = { tensor_of(p->a, p->type), tensor_of(p->b, p->type),
                                 f == ADDED ? c : tw_real(p->alpha), c, tw_real(p->beta) };
    return tw_run(program, inputs, tw_input_count(program), &c, 1, NULL);
}

#include "kernels.h"

#include <string.h>

#include "formats/scan.h"
#include "plan/program.h"

typedef struct {
    const char *solver, **candidates;
    int candidate_count;
    double flops;
    bool is_once, is_fallback;
} kernel;

static void scan_candidate(scanner *s, tw_arena *arena, kernel *one) {
    for (scan_open(s, "{"); scan_more(s, "}");)
        if (strcmp(scan_key(s), "name") != 0)
            scan_skip(s);
        else if (scan_allocated(s, TW_GROW(arena, one->candidates, one->candidate_count) == TW_OK))
            one->candidates[one->candidate_count++] = scan_kept_string(s, arena);
}

static kernel scan_kernel(scanner *s, tw_arena *arena) {
    kernel one = { 0 };
    for (scan_open(s, "{"); scan_more(s, "}");) {
        const char *key = scan_key(s);
        if (strcmp(key, "solver") == 0)
            one.solver = scan_kept_string(s, arena);
        else if (strcmp(key, "flops") == 0)
            one.flops = scan_real(s);
        else if (strcmp(key, "once") == 0 && scan_accept(s, "true"))
            one.is_once = true;
        else if (strcmp(key, "fallback") == 0 && scan_accept(s, "true"))
            one.is_fallback = true;
        else if (strcmp(key, "candidates") == 0)
            for (scan_open(s, "["); scan_more(s, "]");)
                scan_candidate(s, arena, &one);
        else
            scan_skip(s);
    }
    return one;
}

static bool is_other_library(const tw_filter *known, const char *name) {
    for (int i = 0; i < known->solver_count; i++)
        if (strcmp(known->solvers[i].name, name) == 0)
            return !tw_is_own(&known->solvers[i]);
    return false;
}

static void scan_kernels(scanner *s, const tw_program *program, kernels *k) {
    double most_flops = 0;
    for (scan_open(s, "["); scan_more(s, "]");) {
        const kernel one = scan_kernel(s, &k->arena);
        k->has_fallback |= one.is_fallback;
        if (one.is_once || !one.solver)
            continue;
        tw_text_printf(&k->solvers, "%s%s", k->count++ ? ", " : "", one.solver);
        k->flops += one.flops;
        k->with_products += one.flops > 0;
        k->has_other_library |= is_other_library(&program->filter, one.solver);
        if (one.flops >= most_flops) {
            most_flops = one.flops;
            k->candidates = one.candidates;
            k->candidate_count = one.candidate_count;
        }
    }
}

tw_status find_kernels(const invocation *v, kernels *k) {
    TW_TRY(explain_invocation(v, NULL, TW_EXPLAIN_JSON, &k->json));
    scanner s = { k->json, k->json + strlen(k->json) };
    for (scan_open(&s, "{"); scan_more(&s, "}");) {
        const char *key = scan_key(&s);
        if (strcmp(key, "kernels") == 0)
            scan_kernels(&s, v->program, k);
        else if (strcmp(key, "seconds") == 0)
            k->estimate_s = scan_real(&s);
        else
            scan_skip(&s);
    }
    TW_TRY(scan_finish(&s, k->json, "the explanation"));
    return tw_text_status(&k->solvers);
}

void free_kernels(kernels *k) {
    tw_free(k->json);
    tw_text_free(&k->solvers);
    tw_arena_free(&k->arena);
}

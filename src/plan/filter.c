#include "plan/filter.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static bool matches(const char *glob, const tw_solver *solver) {
    const char *dot = strchr(solver->name, '.');
    if (strcmp(glob, "auto") == 0)
        return solver->kind != TW_ON_REQUEST;
    if (strcmp(glob, "own") == 0)
        return tw_is_own(solver);
    return fnmatch(glob, solver->name, 0) == 0 || (dot && fnmatch(glob, dot + 1, 0) == 0);
}

static int knob_index(const tw_solver *solver, const char *name) {
    for (int i = 0; i < TW_MAX_KNOBS && solver->knob_names[i]; i++)
        if (strcmp(solver->knob_names[i], name) == 0)
            return i;
    return TW_NONE;
}

static tw_status refuse_unknown(const tw_filter *filter, const char *glob) {
    tw_set_error("unknown solver '%s': the solvers are auto, own", glob);
    for (int i = 0; i < filter->solver_count; i++)
        tw_set_error("%s, %s", tw_last_error(), filter->solvers[i].name);
    return TW_FAIL(TW_BAD_VALUE, "%s (triton, torch and python come with the Python package)",
                   tw_last_error());
}

static tw_status parse_knob(const tw_filter *filter, char *setting, tw_pattern *pattern) {
    char *equals = strchr(setting, '='), *end = NULL;
    const long value = equals ? strtol(equals + 1, &end, 10) : 0;
    if (!equals || end == equals + 1 || *end || pattern->knob_count == TW_MAX_KNOBS)
        return TW_FAIL(TW_BAD_VALUE, "solver: '%s' is not a setting such as tile_n=128", setting);
    *equals = '\0';
    for (int i = 0; i < filter->solver_count; i++)
        if (knob_index(&filter->solvers[i], setting) == TW_NONE)
            pattern->solvers &= ~(UINT64_C(1) << i);
    if (!pattern->solvers)
        return TW_FAIL(TW_BAD_VALUE, "solver: it has no knob '%s'; explain lists its candidates", setting);
    pattern->knobs[pattern->knob_count].name = setting;
    pattern->knobs[pattern->knob_count++].value = value;
    return TW_OK;
}

static tw_status parse_pattern(const tw_filter *filter, char *text, tw_pattern *pattern) {
    char *rest;
    const char *glob = strtok_r(text, ":", &rest);
    for (int i = 0; glob && i < filter->solver_count; i++)
        pattern->solvers |= (uint64_t)matches(glob, &filter->solvers[i]) << i;
    if (!glob || !pattern->solvers)
        return refuse_unknown(filter, text);
    for (char *setting; (setting = strtok_r(NULL, ":", &rest));)
        TW_TRY(parse_knob(filter, setting, pattern));
    pattern->by_tuning = strcmp(glob, "auto") == 0 ? UINT64_MAX : pattern->solvers;
    return TW_OK;
}

tw_status tw_parse_filter(const char *list, const tw_solver *solvers, int solver_count, tw_arena *arena,
                          tw_filter *filter) {
    *filter = (tw_filter){ .solvers = solvers, .solver_count = solver_count };
    char *copy = tw_arena_copy(arena, list, strlen(list) + 1), *rest;
    char *compact;
    if (!copy)
        return TW_OUT_OF_MEMORY();
    TW_TRY(TW_NEW(arena, compact, strlen(list) + 1));
    filter->text = compact;
    for (const char *c = list; *c; c++)
        if ((unsigned char)*c > ' ' && *c != '|')
            *compact++ = *c;
    for (char *text = strtok_r(copy, ", ", &rest); text; text = strtok_r(NULL, ", ", &rest)) {
        TW_TRY(TW_GROW(arena, filter->patterns, filter->pattern_count));
        TW_TRY(parse_pattern(filter, text, &filter->patterns[filter->pattern_count++]));
    }
    return filter->pattern_count ? TW_OK : refuse_unknown(filter, list);
}

bool tw_pattern_allows(const tw_pattern *pattern, const tw_candidate *candidate) {
    for (int i = 0; i < pattern->knob_count; i++) {
        const int knob = knob_index(candidate->solver, pattern->knobs[i].name);
        if (knob == TW_NONE || candidate->knobs[knob] != pattern->knobs[i].value)
            return false;
    }
    return true;
}

int tw_filter_place(const tw_filter *filter, int solver, const tw_candidate *candidate, bool by_tuning) {
    for (int place = 0; place < filter->pattern_count; place++) {
        const tw_pattern *pattern = &filter->patterns[place];
        if ((by_tuning ? pattern->by_tuning : pattern->solvers) >> solver & 1 &&
            (!candidate || tw_pattern_allows(pattern, candidate)))
            return place;
    }
    return TW_NONE;
}

void tw_print_candidate(tw_text *text, const tw_solver *solver, const tw_candidate *candidate) {
    tw_text_put(text, solver->name);
    for (int i = 0; i < TW_MAX_KNOBS && solver->knob_names[i]; i++)
        tw_text_printf(text, ":%s=%d", solver->knob_names[i], candidate->knobs[i]);
}

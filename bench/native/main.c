/* Races our CPU kernels against other libraries and the hardware's ceilings, with no Python in the way.
 * Exits 1 if a goal is missed, and 2 if a contender fails. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/backends.h"
#include "base/text.h"
#include "race.h"

static const char usage[] =
    "usage: native [--peers FOLDER] [--only NAME,...] [--threads N] [--rounds N] [PRODUCT...]\n"
    "  PRODUCT  f32:MxNxK or f64:MxNxK is a @ b. With :const it is x @ w.T, for constant weights.\n"
    "           With :i4 (f32, K a multiple of 128) those weights also race in 4 bits\n"
    "  NAME     ours-blas, openblas, mkl, blis, onednn, libxsmm, fma or read. Ours always run\n";

static const char *const suite[] = {
    "f32:8x8x8",
    "f32:16x16x16",
    "f32:24x24x24",
    "f32:32x32x32",
    "f32:48x48x48",
    "f32:64x64x64",
    "f32:128x128x128",
    "f32:127x255x513",
    "f32:512x512x512",
    "f32:2048x2048x2048",
    "f64:2048x2048x2048",
    "f32:128x3072x768:const",
    "f32:8x4096x4096:const",
    "f32:1x4096x4096:i4",
};

/* In the table's order. Neighbours with one name share a column, which shows the best of them. */
static const contender *const everyone[] = {
    &ours,    &ours_4_bit, &our_blas,      &openblas,      &mkl,           &blis,          &onednn,
    &libxsmm, &fma_loop,   &read_loops[0], &read_loops[1], &read_loops[2], &read_loops[3],
};

enum { LARGE = 1024, MOST_CONTENDERS = TW_COUNT(everyone) };

typedef struct {
    conditions given;
    const contender *field[MOST_CONTENDERS];
    int count;
    bool was_missing[MOST_CONTENDERS];
    tw_text goals, notes;
    int exit_status;
} meeting;

static bool starts_column(const meeting *m, int i) {
    return i == 0 || strcmp(m->field[i]->name, m->field[i - 1]->name) != 0;
}

/* GFLOP/s, or 0 if it did not run. For reading, those of a product that takes as long. */
static double rate_of(const meeting *m, const product *p, const result *results, const char *name) {
    double best = 0;
    for (int i = 0; i < m->count; i++) {
        const double flops = m->field[i] == &fma_loop ? fma_loop_flops : 2.0 * (double)(p->m * p->n * p->k);
        const double rate = results[i].status == TW_OK ? 1e-9 * flops / results[i].seconds : 0;
        if (strcmp(m->field[i]->name, name) == 0 && rate > best)
            best = rate;
    }
    return best;
}

static void judge(meeting *m, const char *label, const product *p, const result *results) {
    const bool is_small_cube = p->m == p->n && p->n == p->k && p->m >= 8 && p->m <= 64;
    const bool is_one_row = p->m == 1 && p->type == TW_F32 && tw_min(p->n, p->k) >= LARGE;
    const struct {
        bool applies;
        const char *contender, *yardstick;
        double least;
    } goals[] = {
        { tw_min(p->m, tw_min(p->n, p->k)) >= LARGE, "ours", "fma", 0.9 },
        { is_small_cube, "ours", "libxsmm", 1 / 1.2 },
        { is_one_row, "ours", "read", 0.9 },
        { is_one_row && p->is_quantised, "ours-i4", "ours", 4 },
    };
    for (int i = 0; i < TW_COUNT(goals); i++) {
        if (!goals[i].applies)
            continue;
        const double rate = rate_of(m, p, results, goals[i].contender);
        const double yardstick = rate_of(m, p, results, goals[i].yardstick), ratio = rate / yardstick;
        tw_text_printf(&m->goals, "%-24s%7s / %-8s", label, goals[i].contender, goals[i].yardstick);
        if (rate == 0 || yardstick == 0) {
            tw_text_printf(&m->goals, "not measured\n");
            continue;
        }
        const bool is_met = ratio >= goals[i].least;
        tw_text_printf(&m->goals, "%.3f, goal %.3f: %s\n", ratio, goals[i].least, is_met ? "met" : "MISSED");
        m->exit_status = (int)tw_max(m->exit_status, !is_met);
    }
}

static void note_failures(meeting *m, const char *label, const result *results) {
    for (int i = 0; i < m->count; i++) {
        const char *name = m->field[i]->name;
        if (results[i].status == TW_UNAVAILABLE) {
            if (!m->was_missing[i])
                tw_text_printf(&m->notes, "%s is missing: %s\n", name, results[i].reason);
            m->was_missing[i] = true;
        } else if (results[i].status != TW_OK && results[i].status != TW_UNSUPPORTED) {
            tw_text_printf(&m->notes, "%s FAILED on %s: %s\n", name, label, results[i].reason);
            m->exit_status = 2;
        }
    }
}

static void print_row(const meeting *m, const char *label, const product *p, const result *results) {
    printf("%-24s%10.3f", label, results[0].seconds * 1e6);
    for (int i = 0; i < m->count; i++) {
        const double rate = rate_of(m, p, results, m->field[i]->name);
        if (starts_column(m, i))
            rate > 0 ? printf("%10.1f", rate) : printf("%10s", "-");
    }
    printf("\n");
}

static tw_status race_product(meeting *m, const char *label) {
    product p;
    if (!parse_product(label, &p))
        return TW_FAIL(TW_BAD_VALUE, "'%.40s' is no product with sizes from 1 to 65536\n%s", label, usage);
    result results[MOST_CONTENDERS];
    tw_status status = fill_product(&p);
    if (status == TW_OK)
        status = race(&p, &m->given, m->field, m->count, results);
    free_product(&p);
    TW_TRY(status);
    print_row(m, label, &p, results);
    note_failures(m, label, results);
    judge(m, label, &p, results);
    return TW_OK;
}

static tw_status choose_field(meeting *m, char *only) {
    bool is_named[MOST_CONTENDERS] = { false };
    for (const char *name = only ? strtok(only, ",") : NULL; name; name = strtok(NULL, ",")) {
        bool is_known = false;
        for (int i = 0; i < MOST_CONTENDERS; i++)
            if (strcmp(everyone[i]->name, name) == 0)
                is_known = is_named[i] = true;
        if (!is_known)
            return TW_FAIL(TW_BAD_VALUE, "no contender is called '%.40s'\n%s", name, usage);
    }
    for (int i = 0; i < MOST_CONTENDERS; i++)
        if (!only || is_named[i] || everyone[i] == &ours || everyone[i] == &ours_4_bit)
            m->field[m->count++] = everyone[i];
    return TW_OK;
}

static tw_status read_count(const char *what, int most, int *count) {
    char *end;
    const long value = strtol(optarg, &end, 10);
    *count = (int)value;
    return !*end && value >= 1 && value <= most
               ? TW_OK
               : TW_FAIL(TW_BAD_VALUE, "%s must be from 1 to %d", what, most);
}

static tw_status read_options(meeting *m, int count, char **arguments) {
    static const struct option options[] = { { "peers", required_argument, NULL, 'p' },
                                             { "only", required_argument, NULL, 'o' },
                                             { "threads", required_argument, NULL, 't' },
                                             { "rounds", required_argument, NULL, 'r' },
                                             { 0 } };
    tw_device *cpu;
    TW_TRY(tw_open_device((tw_device_id){ TW_CPU }, &cpu));
    m->given = (conditions){ .isa = cpu->target.name, .threads = cpu->target.cores, .rounds = 15 };
    char *only = NULL;
    for (int letter; (letter = getopt_long(count, arguments, "", options, NULL)) != -1;)
        switch (letter) {
        case 'p': m->given.peers = optarg; break;
        case 'o': only = optarg; break;
        case 't': TW_TRY(read_count("--threads", cpu->target.cores, &m->given.threads)); break;
        case 'r': TW_TRY(read_count("--rounds", MAX_ROUNDS, &m->given.rounds)); break;
        default: return TW_FAIL(TW_BAD_VALUE, "%s", usage);
        }
    return choose_field(m, only);
}

static tw_status hold(meeting *m, int count, char **arguments) {
    TW_TRY(read_options(m, count, arguments));
    printf("GFLOP/s with %s, threads: %d, rounds: %d\n%-24s%10s", m->given.isa, m->given.threads,
           m->given.rounds, "", "our us");
    for (int i = 0; i < m->count; i++)
        if (starts_column(m, i))
            printf("%10s", m->field[i]->name);
    printf("\n");
    for (int i = optind; i < count; i++)
        TW_TRY(race_product(m, arguments[i]));
    for (int i = 0; optind == count && i < TW_COUNT(suite); i++)
        TW_TRY(race_product(m, suite[i]));
    printf("\n%s%s", tw_text_string(&m->goals), tw_text_string(&m->notes));
    return TW_OK;
}

int main(int count, char **arguments) {
    static meeting m;
    if (hold(&m, count, arguments) == TW_OK)
        return m.exit_status;
    fprintf(stderr, "%s\n", tw_last_error());
    return 2;
}

#include "backends/cpu/target.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"

/* No system reports these reliably, and estimates only rank candidates, so they are a typical server's. */
#define CLOCK_HZ 3e9
#define MEMORY_BYTES_PER_S 1e11
#define MEMORY_BYTES_PER_CYCLE 6 /* the most that one core draws */
#define L3_BYTES_PER_CYCLE 16
#define L2_BYTES_PER_CYCLE 32

static const tw_caches usual_caches = { 32 << 10, 512 << 10, 8 << 20 };

/* Best first. A target's `architecture` is a place in this list. */
static const tw_isa *const isas[] = { &tw_isa_avx512, &tw_isa_avx2, &tw_isa_portable };

/* The compiler's checks also ask whether the system saves the registers. */
static bool is_usable(const tw_isa *isa) {
#ifdef __x86_64__
    __builtin_cpu_init();
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                            __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                            __builtin_cpu_supports("avx512vl");
    if (isa != &tw_isa_portable)
        return isa->loops && (isa == &tw_isa_avx2 ? has_avx2 : has_avx512);
#endif
    return isa == &tw_isa_portable;
}

const tw_isa *tw_isa_of(const tw_target *target) { return isas[target->architecture]; }

bool tw_set_isa(tw_target *target, const char *name) {
    for (int i = 0; i < TW_COUNT(isas); i++)
        if (strcmp(name, isas[i]->name) == 0) {
            snprintf(target->name, sizeof target->name, "%s", name);
            target->architecture = i;
            return true;
        }
    return false;
}

void tw_list_usable_isas(tw_text *text) {
    for (int i = 0; i < TW_COUNT(isas); i++)
        if (is_usable(isas[i]))
            tw_text_printf(text, "%s%s", isas[i]->name, i + 1 < TW_COUNT(isas) ? ", " : "");
}

static tw_status refuse_isa(const char *name, bool is_known) {
    tw_text usable = { 0 };
    tw_list_usable_isas(&usable);
    tw_set_error("TILEWRIGHT_ISA is '%.32s', which %s: this CPU runs %s", name,
                 is_known ? "is not supported here" : "is none of avx512, avx2 and portable",
                 tw_text_string(&usable));
    tw_text_free(&usable);
    return is_known ? TW_UNAVAILABLE : TW_BAD_VALUE;
}

static tw_status choose_isa(tw_target *target) {
    const char *name = getenv("TILEWRIGHT_ISA");
    for (int i = 0; !name || !*name; i++)
        name = is_usable(isas[i]) ? isas[i]->name : NULL;
    const bool is_known = tw_set_isa(target, name);
    return is_known && is_usable(tw_isa_of(target)) ? TW_OK : refuse_isa(name, is_known);
}

tw_status tw_find_cpu(tw_target *target) {
    const tw_caches caches = tw_find_caches("");
    *target = (tw_target){ .kind = TW_CPU,
                           .cores = 1,
                           .alignment = 1,
                           .clock_hz = CLOCK_HZ,
                           .memory_bytes_per_s = MEMORY_BYTES_PER_S,
                           .l1_bytes = caches.l1 > 0 ? caches.l1 : usual_caches.l1,
                           .l2_bytes = caches.l2 > 0 ? caches.l2 : usual_caches.l2,
                           .l3_bytes = caches.l3 > 0 ? caches.l3 : usual_caches.l3 };
    TW_TRY(tw_count_threads(&target->cores));
    return choose_isa(target);
}

double tw_bytes_per_second(const tw_target *target, int threads, double bytes) {
    const double cycles = threads * target->clock_hz;
    if (bytes <= (double)(threads * target->l2_bytes))
        return cycles * L2_BYTES_PER_CYCLE;
    if (bytes <= (double)target->l3_bytes)
        return cycles * L3_BYTES_PER_CYCLE;
    return fmin(cycles * MEMORY_BYTES_PER_CYCLE, target->memory_bytes_per_s);
}

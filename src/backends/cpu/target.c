#include "backends/cpu/target.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/machine.h"
#include "base/settings.h"

/* The most that one core draws from each level. */
enum { MEMORY_BYTES_PER_CYCLE = 6, L3_BYTES_PER_CYCLE = 16, L2_BYTES_PER_CYCLE = 32 };

/* Worst first. A target's `architecture` is a place in this list. */
static const tw_isa *const isas[] = { &tw_isa_portable, &tw_isa_avx2, &tw_isa_avx512 };

/* No system reports the two rates reliably, and estimates only rank candidates, so every CPU keeps these. */
const tw_target tw_usual_cpu = {
    .name = "portable",
    .kind = TW_CPU,
    .cores = 1,
    .alignment = 1,
    .clock_hz = 3e9,
    .memory_bytes_per_s = 1e11,
    .l1_bytes = 32 << 10,
    .l2_bytes = 512 << 10,
    .l3_bytes = 8 << 20,
};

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
            /* Two multiply-adds of a whole vector each cycle. Narrower floats are widened. */
            for (tw_type type = TW_F64; tw_is_float(type); type++)
                target->peak_flops[type] =
                    target->cores * target->clock_hz * isas[i]->lanes * (type == TW_F64 ? 2 : 4);
            return true;
        }
    return false;
}

void tw_list_usable_isas(tw_text *text) {
    for (int i = TW_COUNT(isas) - 1; i >= 0; i--)
        if (is_usable(isas[i]))
            tw_text_printf(text, "%s%s", isas[i]->name, i > 0 ? ", " : "");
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
    const tw_isa *best = &tw_isa_portable;
    for (int i = 1; i < TW_COUNT(isas); i++)
        best = is_usable(isas[i]) ? isas[i] : best;
    const char *setting = tw_setting("TILEWRIGHT_ISA"), *name = setting ? setting : best->name;
    const bool is_known = tw_set_isa(target, name);
    return is_known && is_usable(tw_isa_of(target)) ? TW_OK : refuse_isa(name, is_known);
}

tw_status tw_find_cpu(tw_target *target) {
    const tw_caches caches = tw_find_caches("");
    *target = tw_usual_cpu;
    if (caches.l1 > 0 && caches.l2 > 0) {
        target->l1_bytes = caches.l1;
        target->l2_bytes = caches.l2;
        target->l3_bytes = caches.l3;
    }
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

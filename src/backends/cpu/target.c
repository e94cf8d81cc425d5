#include "backends/cpu/target.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/machine.h"
#include "base/settings.h"

/* The most that one core draws from each level. */
enum { MEMORY_BYTES_PER_CYCLE = 6, L3_BYTES_PER_CYCLE = 16, L2_BYTES_PER_CYCLE = 32 };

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

const tw_isa *tw_isa_of(const tw_target *target) { return &tw_isas[target->architecture]; }

/* Two multiply-adds of a whole vector each cycle. Other floats are widened to f32, and bytes to pairs. */
static void set_isa(tw_target *target, const tw_isa *isa) {
    const double flops = 4 * target->cores * target->clock_hz * isa->lanes;
    const bool has_quads = tw_has_form(isa, TW_FORM_I8_BY_U8) || tw_has_form(isa, TW_FORM_I8_BY_I8);
    snprintf(target->name, sizeof target->name, "%s", isa->name);
    target->architecture = (int)(isa - tw_isas);
    for (tw_type type = TW_F32; tw_is_float(type); type++)
        target->peak_flops[type] = flops;
    target->peak_flops[TW_F64] = flops / 2;
    target->peak_flops[TW_BF16] *= tw_has_form(isa, TW_FORM_BF16_PAIRS) ? 2 : 1;
    target->peak_flops[TW_I8] = target->peak_flops[TW_U8] = flops * (has_quads ? 4 : 2);
}

/* Reads ":cores=N", or ":l1=", ":l2=" or ":l3=" and a size such as 48K. Gives what follows, or NULL. */
static const char *read_trait(tw_target *target, const char *text) {
    static const char *const keys[] = { ":l1=", ":l2=", ":l3=", ":cores=" };
    int64_t *const caches[] = { &target->l1_bytes, &target->l2_bytes, &target->l3_bytes };
    for (int i = 0; i < TW_COUNT(keys); i++) {
        if (strncmp(text, keys[i], strlen(keys[i])) != 0)
            continue;
        char *end;
        const int64_t number = strtoll(text + strlen(keys[i]), &end, 10);
        if (i == TW_COUNT(caches)) {
            target->cores = (int)number;
            return number >= 1 && number <= TW_MAX_THREADS ? end : NULL;
        }
        if (number < 1 || number > INT32_MAX || (*end != 'K' && *end != 'M'))
            return NULL;
        *caches[i] = number << (*end == 'K' ? 10 : 20);
        return end + 1;
    }
    return NULL;
}

bool tw_name_cpu(tw_target *target, const char *name) {
    char isa_name[sizeof target->name];
    const char *rest = name + strcspn(name, ":");
    snprintf(isa_name, sizeof isa_name, "%.*s", (int)(rest - name), name);
    const tw_isa *isa = strcmp(isa_name, "cpu") == 0 ? tw_isa_of(target) : tw_find_isa(isa_name);
    while (isa && rest && *rest)
        rest = read_trait(target, rest);
    if (isa && rest)
        set_isa(target, isa);
    return isa && rest;
}

static tw_status choose_isa(tw_target *target) {
    const char *name = tw_setting("TILEWRIGHT_ISA");
    const tw_isa *isa = name ? tw_find_isa(name) : tw_best_isa();
    if (isa && tw_is_usable(isa)) {
        set_isa(target, isa);
        return TW_OK;
    }
    tw_text usable = { 0 };
    tw_list_usable_isas(&usable);
    tw_set_error("TILEWRIGHT_ISA is '%.32s', which %s: this CPU runs %s", name,
                 isa ? "is not supported here" : "is none of avx512, avx2, neon and portable",
                 tw_text_string(&usable));
    tw_text_free(&usable);
    return isa ? TW_UNAVAILABLE : TW_BAD_VALUE;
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

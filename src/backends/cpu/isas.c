#include "backends/cpu/isas.h"

#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#define ON_X86(kernels) kernels
#else
#define ON_X86(kernels) NULL
#endif
#if defined(TW_WITHOUT_AVX512)
#define ON_AVX512(kernels) NULL
#else
#define ON_AVX512 ON_X86
#endif
#if defined(__aarch64__)
#include "base/machine.h"
#define ON_ARM(kernels) kernels
#else
#define ON_ARM(kernels) NULL
#endif

extern const tw_loops tw_portable_loops, tw_neon_loops, tw_avx2_loops, tw_avx512_loops;
extern const tw_tiles tw_portable_tiles[], tw_neon_tiles[], tw_neon_dot_tiles[], tw_avx2_tiles[],
    tw_avx2_vnni_tiles[], tw_avx512_tiles[], tw_avx512_vnni_tiles[], tw_avx512_bf16_tiles[];

#define BIT(tag) | 1U << TW_FORM_##tag
#define BASE (0 TW_BASE_AND_F16_FORMS(BIT))

enum { PORTABLE, NEON, NEON_DOT, AVX2, AVX2_VNNI, AVX512, AVX512_VNNI, AVX512_BF16 };

// clang-format off
const tw_isa tw_isas[] = {
    [PORTABLE]    = { "portable",    "portable", 4, 2, 2, 0 TW_BASE_FORMS(BIT),
                      &tw_portable_loops, tw_portable_tiles },
    [NEON]        = { "neon-base",   "neon",     4, 4, 1, BASE,
                      ON_ARM(&tw_neon_loops), ON_ARM(tw_neon_tiles) },
    [NEON_DOT]    = { "neon-dot",    "neon",     4, 4, 1, BASE TW_NEON_DOT_FORMS(BIT),
                      ON_ARM(&tw_neon_loops), ON_ARM(tw_neon_dot_tiles) },
    [AVX2]        = { "avx2-base",   "avx2",     8, 2, 1, BASE,
                      ON_X86(&tw_avx2_loops), ON_X86(tw_avx2_tiles) },
    [AVX2_VNNI]   = { "avx2-vnni",   "avx2",     8, 2, 1, BASE TW_VNNI_FORMS(BIT),
                      ON_X86(&tw_avx2_loops), ON_X86(tw_avx2_vnni_tiles) },
    [AVX512]      = { "avx512-base", "avx512",  16, 4, 1, BASE,
                      ON_AVX512(&tw_avx512_loops), ON_AVX512(tw_avx512_tiles) },
    [AVX512_VNNI] = { "avx512-vnni", "avx512",  16, 4, 1, BASE TW_VNNI_FORMS(BIT),
                      ON_AVX512(&tw_avx512_loops), ON_AVX512(tw_avx512_vnni_tiles) },
    [AVX512_BF16] = { "avx512-bf16", "avx512",  16, 4, 1, BASE TW_VNNI_FORMS(BIT) TW_BF16_FORMS(BIT),
                      ON_AVX512(&tw_avx512_loops), ON_AVX512(tw_avx512_bf16_tiles) },
};
// clang-format on

const int tw_isa_count = TW_COUNT(tw_isas);

#if defined(__x86_64__)
/* Older compilers' checks do not know these two. */
static bool has_f16c(void) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

static bool has_avx_vnni(void) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
}

/* The compiler's checks also ask whether the system saves the registers. */
// NOLINTBEGIN(misc-redundant-expression): it takes any two of them for the same
static int count_usable(int family) {
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !has_f16c())
        return 0;
    if (family == AVX2)
        return has_avx_vnni() ? 2 : 1;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512vl"))
        return 0;
    if (!__builtin_cpu_supports("avx512vnni"))
        return 1;
    return __builtin_cpu_supports("avx512bf16") ? 3 : 2;
}
// NOLINTEND(misc-redundant-expression)
#elif defined(__aarch64__)
static int count_usable(int family) { return tw_has_arm_dot_products() ? 2 : 1; }
#else
static int count_usable(int family) { return 0; }
#endif

bool tw_is_usable(const tw_isa *isa) {
    if (isa == &tw_isas[PORTABLE] || !isa->loops)
        return isa->loops;
    const tw_isa *base = isa;
    while (strcmp(base[-1].family, isa->family) == 0)
        base--;
    return isa - base < count_usable((int)(base - tw_isas));
}

const tw_isa *tw_find_isa(const char *name) {
    const tw_isa *best_of_family = NULL;
    for (int i = tw_isa_count - 1; i >= 0; i--) {
        const bool is_of_family = strcmp(name, tw_isas[i].family) == 0;
        if (strcmp(name, tw_isas[i].name) == 0 || (is_of_family && tw_is_usable(&tw_isas[i])))
            return &tw_isas[i];
        if (is_of_family && !best_of_family)
            best_of_family = &tw_isas[i];
    }
    return best_of_family;
}

const tw_isa *tw_best_isa(void) {
    const tw_isa *isa = &tw_isas[tw_isa_count - 1];
    while (!tw_is_usable(isa))
        isa--;
    return isa;
}

void tw_list_usable_isas(tw_text *text) {
    for (int i = tw_isa_count - 1; i >= 0; i--)
        if (tw_is_usable(&tw_isas[i]))
            tw_text_printf(text, "%s%s", tw_isas[i].name, i > 0 ? ", " : "");
}

const tw_tiles *tw_tiles_of(const tw_isa *isa, tw_form form) {
    while (!isa->tiles[form].multiply[1])
        isa--;
    return &isa->tiles[form];
}

/* Precedes each file of a simulated instruction set. SIMDe spells the newer intrinsics in AVX2 and plain C,
 * and the CPU then seems to have them. */
#pragma once
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <cpuid.h>
#include <math.h>
#include <simde/x86/avx512.h>
#include <string.h>

#undef __AVX2__ /* kernels must not ask for a simulated vector in a register */

#define __builtin_cpu_supports(feature) 1
#define __get_cpuid_count(leaf, subleaf, eax, ebx, ecx, edx) (*(eax) = *(ebx) = *(ecx) = *(edx) = ~0U)

#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#undef _mm256_dpbusd_avx_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32

/* The rest are missing from some versions of SIMDe. Its masked moves also touch the lanes that are masked
 * off. */

static inline __m512 simulated_load_masked(__mmask16 mask, const void *from) {
    float lanes[16] = { 0 };
    for (int i = 0; i < 16; i++)
        if (mask >> i & 1)
            memcpy(&lanes[i], (const float *)from + i, sizeof *lanes);
    return _mm512_loadu_ps(lanes);
}

static inline void simulated_store_masked(void *to, __mmask16 mask, __m512 x) {
    for (int i = 0; i < 16; i++)
        if (mask >> i & 1)
            memcpy((float *)to + i, (float *)&x + i, sizeof(float));
}

static inline __m512 simulated_widen_f16(__m256i x) {
    const __m256 halves[] = { _mm256_cvtph_ps(_mm256_castsi256_si128(x)),
                              _mm256_cvtph_ps(_mm256_extracti128_si256(x, 1)) };
    return _mm512_loadu_ps(halves);
}

static inline __m256i simulated_narrow_f16(__m512 x) {
    const float *all = (const float *)&x;
    return _mm256_set_m128i(_mm256_cvtps_ph(_mm256_loadu_ps(all + 8), 0),
                            _mm256_cvtps_ph(_mm256_loadu_ps(all), 0));
}

static inline __m512 simulated_scale(__m512 x, __m512 powers) {
    for (int i = 0; i < 16; i++)
        x[i] = isnan(powers[i]) ? powers[i] : ldexpf(x[i], (int)powers[i]);
    return x;
}

static inline void simulated_stream(void *to, __m512 x) {
    _mm256_stream_ps(to, _mm256_loadu_ps((float *)&x));
    _mm256_stream_ps((float *)to + 8, _mm256_loadu_ps((float *)&x + 8));
}

#define SIMULATED_VECTOR(element, lanes) element __attribute__((vector_size(sizeof(element) * (lanes))))
#define SIMULATED_CAST(x, from, to, lanes) \
    __builtin_convertvector((SIMULATED_VECTOR(from, lanes))(x), SIMULATED_VECTOR(to, lanes))

#undef _mm512_maskz_loadu_ps
#define _mm512_maskz_loadu_ps simulated_load_masked
#undef _mm512_mask_storeu_ps
#define _mm512_mask_storeu_ps simulated_store_masked
#undef _mm512_stream_ps
#define _mm512_stream_ps simulated_stream
#undef _mm512_scalef_ps
#define _mm512_scalef_ps simulated_scale
#undef _mm512_cvtph_ps
#define _mm512_cvtph_ps simulated_widen_f16
#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(x, rounding) simulated_narrow_f16(x)
#undef _mm512_cvtepu8_epi16
#define _mm512_cvtepu8_epi16(x) ((__m512i)SIMULATED_CAST(x, uint8_t, uint16_t, 32))
#undef _mm512_cvtepu8_epi32
#define _mm512_cvtepu8_epi32(x) ((__m512i)SIMULATED_CAST(x, uint8_t, uint32_t, 16))
#undef _mm512_cvtepu16_epi32
#define _mm512_cvtepu16_epi32(x) ((__m512i)SIMULATED_CAST(x, uint16_t, uint32_t, 16))
#undef _mm512_cvtepi32_epi8
#define _mm512_cvtepi32_epi8(x) ((__m128i)SIMULATED_CAST(x, uint32_t, uint8_t, 16))
#undef _mm512_cvtepi32_epi16
#define _mm512_cvtepi32_epi16(x) ((__m256i)SIMULATED_CAST(x, uint32_t, uint16_t, 16))

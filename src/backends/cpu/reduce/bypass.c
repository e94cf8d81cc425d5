#include "backends/cpu/reduce/bypass.h"

#include <string.h>

#include "base/machine.h"

#ifdef __SSE2__
#include <emmintrin.h>

bool tw_can_bypass_caches(void) { return true; }
void tw_finish_bypassing(void) { _mm_sfence(); }

static void copy_line(char *to, const char *from) {
    __m128i *out = (__m128i *)to;
    const __m128i *in = (const __m128i *)from;
    _mm_stream_si128(out, _mm_loadu_si128(in));
    _mm_stream_si128(out + 1, _mm_loadu_si128(in + 1));
    _mm_stream_si128(out + 2, _mm_loadu_si128(in + 2));
    _mm_stream_si128(out + 3, _mm_loadu_si128(in + 3));
}
#else
bool tw_can_bypass_caches(void) { return false; }
void tw_finish_bypassing(void) {}
static void copy_line(char *to, const char *from) { memcpy(to, from, TW_CACHE_LINE); }
#endif

/* Memory takes only whole lines quickly, so the ends of a row are ordinary stores. */
void tw_copy_past_caches(tw_block to, tw_block from, int64_t rows, int64_t bytes) {
    if (to.row_stride == bytes && from.row_stride == bytes) {
        bytes *= rows;
        rows = 1;
    }
    for (int64_t row = 0; row < rows; row++) {
        char *out = tw_element(to, row, 0);
        const char *in = tw_element(from, row, 0);
        int64_t done = tw_min(bytes, (int64_t)(-(uintptr_t)out % TW_CACHE_LINE));
        if (done)
            memcpy(out, in, (size_t)done);
        for (; done + TW_CACHE_LINE <= bytes; done += TW_CACHE_LINE)
            copy_line(out + done, in + done);
        if (done < bytes)
            memcpy(out + done, in + done, (size_t)(bytes - done));
    }
}

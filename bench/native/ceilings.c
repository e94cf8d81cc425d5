/* What no product can beat: bare multiply-adds, and reading the weights once. Both use the vectors of our
 * instruction set, and their threads take pieces from a shared counter, so that a slow core delays nobody. */
#include <stdatomic.h>
#include <string.h>

#include "base/pool.h"
#include "race.h"

/* A piece's flops divide evenly among the steps of every loop below. */
enum { FMA_PIECES = 512, PIECE_FLOPS = 3 << 19, PIECE_BYTES = 1 << 20, LINE = 64, FEW_ROWS = 16 };

const double fma_loop_flops = (double)FMA_PIECES * PIECE_FLOPS;

#define UNROLLED_FOR(...) _Pragma("GCC unroll 32") for (__VA_ARGS__)

/* Uses every lane of a loop's result, so that the compiler keeps all of its work. */
static double digest(const void *vector, int bytes) {
    int total = 0;
    for (int i = 0; i < bytes; i++)
        total += ((const char *)vector)[i];
    return total;
}

/* Chains enough to fill every pipeline. They start apart, so that the compiler cannot merge them. */
#define FMA_LOOP(name, real, bytes, chains)                                                    \
    static double name(double factor) {                                                        \
        typedef real vector __attribute__((vector_size(bytes)));                               \
        vector sums[chains], total = { 0 };                                                    \
        UNROLLED_FOR (int i = 0; i < (chains); i++)                                            \
            sums[i] = (vector){ 0 } + (real)(i + 1);                                           \
        for (size_t step = 0; step < PIECE_FLOPS / (2 * sizeof sums / sizeof(real)); step++) { \
            UNROLLED_FOR (int i = 0; i < (chains); i++)                                        \
                sums[i] += sums[i] * (real)factor;                                             \
        }                                                                                      \
        UNROLLED_FOR (int i = 0; i < (chains); i++)                                            \
            total += sums[i];                                                                  \
        return digest(&total, bytes);                                                          \
    }

/* Reads `length` bytes of each stream, a line at a time. The streams are `stride` bytes apart. */
#define READ_LOOP(name, bytes)                                                             \
    static double name(const char *data, size_t length, int streams, size_t stride) {      \
        typedef int32_t vector __attribute__((vector_size(bytes), aligned(1), may_alias)); \
        vector seen = { 0 };                                                               \
        for (const char *line = data; line < data + length; line += LINE)                  \
            for (int stream = 0; stream < streams; stream++) {                             \
                UNROLLED_FOR (int i = 0; i < LINE / (bytes); i++)                          \
                    seen ^= ((const vector *)(line + (size_t)stream * stride))[i];         \
            }                                                                              \
        const vector total = seen;                                                         \
        return digest(&total, bytes);                                                      \
    }

#define LOOPS(isa, attribute, bytes, chains)             \
    attribute FMA_LOOP(isa##_f32, float, bytes, chains)  \
    attribute FMA_LOOP(isa##_f64, double, bytes, chains) \
    attribute READ_LOOP(isa##_read, bytes)

#ifdef __x86_64__
LOOPS(avx512, __attribute__((target("avx512f"))), 64, 24)
LOOPS(avx2, __attribute__((target("avx2,fma"))), 32, 12)
LOOPS(baseline, , 16, 12)
#else
LOOPS(baseline, , 16, 24)
#endif

typedef struct {
    const char *prefix; /* of the instruction set's name */
    double (*f32)(double factor), (*f64)(double factor);
    double (*read)(const char *data, size_t length, int streams, size_t stride);
} loops;

static const loops isas[] = {
#ifdef __x86_64__
    { "avx512", avx512_f32, avx512_f64, avx512_read },
    { "avx2", avx2_f32, avx2_f64, avx2_read },
#endif
    { "", baseline_f32, baseline_f64, baseline_read },
};

static struct {
    const loops *isa;
    const product *p;
    int threads, streams; /* no streams: multiply-adds */
    size_t stream_bytes, piece_bytes;
    int64_t pieces;
    _Atomic int64_t next;
    _Atomic double sink;
} job;

static double do_piece(int64_t piece) {
    if (!job.streams)
        return (job.p->type == TW_F32 ? job.isa->f32 : job.isa->f64)(1e-6);
    const size_t start = (size_t)piece * job.piece_bytes;
    const size_t length = (size_t)tw_min((int64_t)job.piece_bytes, (int64_t)(job.stream_bytes - start));
    return job.isa->read((const char *)job.p->b + start, length, job.streams, job.stream_bytes);
}

static void take_pieces(void *argument, int thread) {
    double total = 0;
    for (int64_t piece; (piece = job.next++) < job.pieces;)
        total += do_piece(piece);
    job.sink = total;
}

static void repeat(int64_t calls) {
    while (calls--) {
        job.next = 0;
        tw_parallel_for(&(tw_context){ 0 }, job.threads, take_pieces, NULL);
    }
}

static tw_status start_fma(const contender *self, const product *p, const conditions *given) {
    job.isa = isas;
    while (strncmp(given->isa, job.isa->prefix, strlen(job.isa->prefix)) != 0)
        job.isa++;
    job.p = p;
    job.threads = given->threads;
    job.pieces = FMA_PIECES;
    return TW_OK;
}

static tw_status start_reading(const contender *self, const product *p, const conditions *given) {
    const size_t bytes = bytes_of(p, p->n, p->k);
    if (p->m > FEW_ROWS || bytes < PIECE_BYTES)
        return TW_UNSUPPORTED;
    TW_TRY(start_fma(self, p, given));
    job.streams = self->variant;
    /* An odd number of lines, so that the streams fall in different sets of the caches. */
    job.stream_bytes = ((bytes / LINE / (size_t)job.streams - 1) | 1) * LINE;
    job.piece_bytes = PIECE_BYTES / (size_t)job.streams;
    job.pieces = tw_ceil_div((int64_t)job.stream_bytes, (int64_t)job.piece_bytes);
    return TW_OK;
}

const contender fma_loop = { "fma", start_fma, repeat, .is_ceiling = true };
const contender read_loops[] = {
    { "read", start_reading, repeat, .variant = 1, .is_ceiling = true },
    { "read", start_reading, repeat, .variant = 2, .is_ceiling = true },
    { "read", start_reading, repeat, .variant = 4, .is_ceiling = true },
    { "read", start_reading, repeat, .variant = 8, .is_ceiling = true },
};

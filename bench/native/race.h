/* A race: several contenders compute one product, each in a process of its own. */
#pragma once
#include "base/status.h"

enum { MAX_ROUNDS = 255, SCALE_GROUP = 128 };

/* c = a @ b, or for a layer c = a @ b.T, where b is constant. All are dense, and hold small exact numbers. */
typedef struct {
    tw_type type;
    int64_t m, n, k;
    bool is_layer;
    bool is_quantised; /* a layer whose b is also given as 4-bit integers, with a scale for each group */
    void *a, *b, *c;
    uint8_t *nibbles;
    float *scales;
} product;

typedef struct {
    const char *peers; /* the folder of their libraries; NULL: wherever the system looks */
    const char *isa;
    int threads, rounds;
} conditions;

typedef struct contender {
    const char *name;
    /* Gets ready, in the contender's process. TW_UNSUPPORTED leaves it out of this race in silence. */
    tw_status (*start)(const struct contender *self, const product *p, const conditions *given);
    void (*repeat)(int64_t calls);
    const char *library;
    int variant;
    bool is_ceiling; /* it computes no product */
} contender;

typedef struct {
    tw_status status;
    char reason[256];
    double seconds; /* of one call */
} result;

/* product.c */
bool parse_product(const char *text, product *p);
tw_status fill_product(product *p);
void free_product(product *p);
void spoil_output(const product *p);
bool is_output_right(const product *p);
/* A new copy of b, as k rows of n. */
void *copy_b_by_rows(const product *p);
size_t bytes_of(const product *p, int64_t rows, int64_t columns);
/* In huge pages where it is large, as our packed weights are. Release it with free. */
void *allocate(size_t bytes);

/* race.c: each result is a median over rounds in which the contenders take turns. */
tw_status race(const product *p, const conditions *given, const contender *const *field, int count,
               result *results);

/* libraries.c and ceilings.c */
extern const contender ours, ours_4_bit, our_blas, openblas, mkl, blis, onednn, libxsmm;
extern const contender fma_loop, read_loops[4];
/* What one call of fma_loop does. */
extern const double fma_loop_flops;

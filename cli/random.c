#include "random.h"

#include <math.h>
#include <string.h>

#include "base/digest.h"
#include "ir/type.h"

/* Making a normal value and rounding it is slow, so a large tensor draws the rest from this many. */
enum { FRESH_VALUES = 1 << 16 };

generator seed_with(const char *name) {
    tw_digest digest = { 0 };
    tw_digest_add_string(&digest, name);
    return (generator){ digest.low };
}

/* SplitMix64. */
static uint64_t random_bits(generator *g) {
    uint64_t bits = g->state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

double random_fraction(generator *g) { return ((double)(random_bits(g) >> 12) + 0.5) * 0x1p-52; }

/* Box and Muller's transform. */
static double random_normal(generator *g) {
    const double radius = sqrt(-2 * log(random_fraction(g)));
    return radius * cos(2 * M_PI * random_fraction(g));
}

static void store_fresh(char *element, tw_type type, double deviation, generator *g) {
    if (tw_is_float(type)) {
        tw_store(element, type, tw_cast((tw_value){ .real = deviation * random_normal(g) }, TW_F64, type));
    } else {
        const uint64_t bits = random_bits(g) & (type == TW_BOOL ? 1 : UINT64_MAX);
        memcpy(element, &bits, (size_t)tw_type_size(type));
    }
}

void fill_randomly(const tw_tensor *tensor, double deviation, generator *g) {
    const size_t size = (size_t)tw_type_size(tensor->type), count = (size_t)elements_of(tensor);
    char *data = tensor->data;
    for (size_t i = 0; i < count; i++)
        if (i < FRESH_VALUES)
            store_fresh(data + i * size, tensor->type, deviation, g);
        else
            memcpy(data + i * size, data + random_bits(g) % FRESH_VALUES * size, size);
}

void fill_with_positions(const tw_tensor *tensor, const tw_positions *positions, generator *g) {
    for (int64_t i = 0, count = elements_of(tensor); i < count; i++) {
        const tw_value index = { .integer = tw_make_up_position(positions, i, random_bits(g)) };
        tw_store((char *)tensor->data + i * tw_type_size(tensor->type), tensor->type,
                 tw_cast(index, TW_I64, tensor->type));
    }
}

/* Stands in for libFuzzer: gives a fuzzer each named file, which the product must take unless the name has
 * "refused", and then copies of it that are cut short or have a byte changed. */
#include "fuzz.h"

enum { VARIANTS = 24 };

/* From a block of just its size, so that a sanitizer sees a read past the end. */
static void try_copy(const char *data, size_t bytes) {
    uint8_t *copy = malloc(bytes + !bytes);
    REQUIRE(copy);
    LLVMFuzzerTestOneInput(memcpy(copy, data, bytes), bytes);
    free(copy);
}

static void try_variants(char *data, size_t bytes) {
    for (size_t variant = 0; variant < VARIANTS; variant++) {
        const size_t at = variant * bytes / VARIANTS;
        const char bit = (char)(1 << variant % 8);
        try_copy(data, at);
        data[at] ^= bit;
        try_copy(data, bytes);
        data[at] ^= bit;
    }
}

int main(int count, char **words) {
    REQUIRE(count > 1);
    LLVMFuzzerInitialize(&count, &words);
    for (char **path = words + 1; *path; path++) {
        tw_text seed = { 0 };
        const int file = open(*path, O_RDONLY);
        fprintf(stderr, "%s\n", *path);
        REQUIRE(file >= 0 && tw_read_rest(file, *path, &seed) == TW_OK && close(file) == 0);
        try_copy(seed.data, seed.length);
        REQUIRE(was_taken == !strstr(strrchr(*path, '/'), "refused"));
        try_variants(seed.data, seed.length);
        tw_text_free(&seed);
    }
    return 0;
}

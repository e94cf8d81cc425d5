/* What a fuzzer defines, and what all of them share. Refusing an input is never a fault. */
#pragma once
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "../c/scratch.h"
#include "base/file.h"

int LLVMFuzzerInitialize(int *count, char ***words);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* Whether the product took the last input. Seeds that it refused would try little. */
extern bool was_taken;

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

static inline _Noreturn void give_up(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: %s does not hold. The last error was: %s\n", file, line, condition,
            tw_last_error());
    abort();
}

static inline void write_whole(const char *path, const void *data, size_t bytes) {
    unlink(path); /* some file systems flush a file that is emptied and written again */
    const int file = open(path, O_WRONLY | O_CREAT, 0600);
    REQUIRE(file >= 0 && tw_write_all(file, data, bytes) && close(file) == 0);
}

#include "tally.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/settings.h"

enum { MOST_PROBES = 32 };

tally *shared_tally;

static tally *map_tally(int file) {
    struct stat facts;
    if (fstat(file, &facts) != 0 || facts.st_size != sizeof(tally))
        return NULL;
    tally *mapped = mmap(NULL, sizeof(tally), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    if (mapped->mark == TALLY_MARK)
        return mapped;
    munmap(mapped, sizeof(tally));
    return NULL;
}

/* A process that outlives the command finds no file, and runs uncounted. */
__attribute__((constructor)) static void join_tally(void) {
    const int error = errno; /* a program starts with 0 there */
    const char *path = tw_setting(TALLY_SETTING);
    const int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file >= 0) {
        shared_tally = map_tally(file);
        close(file);
    }
    if (shared_tally)
        shared_tally->programs++;
    errno = error;
}

static tally_row *find_row(const call_shape *shape) {
    tw_digest digest = { 0 };
    tw_digest_add(&digest, shape, sizeof *shape);
    const uint64_t key = digest.high | 1;
    for (int probe = 0; probe < MOST_PROBES; probe++) {
        tally_row *row = &shared_tally->rows[(digest.low + (uint64_t)probe) % TALLY_ROWS];
        uint64_t found = row->key;
        if (found == 0 && atomic_compare_exchange_strong(&row->key, &found, key))
            return row;
        if (found == key)
            return row;
    }
    return &shared_tally->overflow;
}

stopwatch start_call(const call_shape *shape) {
    tally_row *row = find_row(shape);
    if (row->calls == 0) /* not only by the one that took the row, which may have been killed since */
        row->shape = *shape;
    return (stopwatch){ row, tw_now_s() };
}

void count_call(stopwatch watch) {
    watch.row->nanoseconds += (int64_t)(1e9 * (tw_now_s() - watch.start_s));
    watch.row->calls++;
}

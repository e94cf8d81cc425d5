#include "backends/cpu/gather.h"

#include <string.h>

#include "base/machine.h"
#include "solver/indices.h"

#include "backends/cpu/inline.h"

enum { PREFETCHED_BYTES = 256 }; /* of an entry: after these, the hardware follows by itself */

INLINE const char *source_of(const tw_pass *p, int64_t row, int64_t column, int64_t size) {
    const int64_t index = tw_index_at(tw_element(p->in[1], row, column), p->from);
    return tw_element(p->in[0], row, column) + tw_entry_offset(p->table, index) * size;
}

void tw_prefetch_entries(const tw_pass *p) {
    const int64_t size = tw_type_size(p->to), bytes = tw_min(p->columns * size, PREFETCHED_BYTES);
    for (int64_t row = 0; row < p->rows; row++) {
        const char *source = source_of(p, row, 0, size);
        for (int64_t at = 0; at < bytes; at += TW_CACHE_LINE)
            __builtin_prefetch(source + at);
        __builtin_prefetch(source + bytes - 1);
    }
}

/* Entries lie anywhere, so all of them are asked for before the first is waited for. */
static void gather_rows(const tw_pass *p, int64_t size) {
    const int64_t bytes = p->columns * size;
    tw_prefetch_entries(p);
    for (int64_t row = 0; row < p->rows; row++)
        memcpy(tw_element(p->out, row, 0), source_of(p, row, 0, size), (size_t)bytes);
}

INLINE void gather_elements(tw_pass p, int64_t size) {
    const tw_table table = *p.table; /* a copy, which no store can change */
    p.table = &table;
    for (int64_t row = 0; row < p.rows; row++)
        for (int64_t column = 0; column < p.columns; column++)
            memcpy(tw_element(p.out, row, 0) + column * size, source_of(&p, row, column, size), (size_t)size);
}

void tw_gather(const tw_pass *pass) {
    const int64_t size = tw_type_size(pass->to);
    if (pass->in[1].column_stride == 0 && pass->in[0].column_stride == size) {
        gather_rows(pass, size);
        return;
    }
    switch (size) {
    case 1: gather_elements(*pass, 1); break;
    case 2: gather_elements(*pass, 2); break;
    case 4: gather_elements(*pass, 4); break;
    default: gather_elements(*pass, 8); break;
    }
}

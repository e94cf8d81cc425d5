#include "backends/cpu/reduce/ahead.h"

#include "base/machine.h"

void tw_add_stream(tw_ahead *ahead, tw_block block, int64_t rows, int64_t columns, int64_t element,
                   float work) {
    const bool has_dense_rows = block.column_stride == element;
    const int64_t run = (has_dense_rows ? columns : rows) * element, runs = has_dense_rows ? rows : columns;
    const int64_t stride = has_dense_rows ? block.row_stride : block.column_stride;
    if (ahead->count == TW_AHEAD_STREAMS || !stride || (!has_dense_rows && block.row_stride != element))
        return;
    tw_stream *s = &ahead->streams[ahead->count++];
    *s = run == stride ? (tw_stream){ .run_bytes = run * runs, .runs_left = 1 }
                       : (tw_stream){ .run_bytes = run, .run_stride = stride, .runs_left = runs };
    s->next = (uintptr_t)block.data & -(uintptr_t)TW_CACHE_LINE;
    s->run_end = (uintptr_t)block.data + (uintptr_t)s->run_bytes;
    s->lines_per_work = (float)(s->runs_left * (s->run_bytes + TW_CACHE_LINE)) / (TW_CACHE_LINE * work);
}

static void fetch(tw_stream *s, int64_t lines) {
    while (lines > 0 && s->runs_left > 0) {
        uintptr_t line = s->next;
        for (; line < s->run_end && lines > 0; line += TW_CACHE_LINE, lines--)
            __builtin_prefetch((const void *)line, 0, 2);
        s->next = line;
        if (line < s->run_end)
            return;
        s->runs_left--;
        s->run_end += (uintptr_t)s->run_stride;
        s->next = (s->run_end - (uintptr_t)s->run_bytes) & -(uintptr_t)TW_CACHE_LINE;
    }
}

void tw_fetch_ahead(tw_ahead *ahead, float work, tw_chain *chain) {
    for (tw_stream *s = ahead->streams; s < ahead->streams + ahead->count; s++) {
        const int64_t lines = (int64_t)(work * s->lines_per_work) + 1, left = (int64_t)(s->run_end - s->next);
        const int64_t bytes = tw_min(lines * TW_CACHE_LINE, left);
        if (chain && s->runs_left > 0 && bytes > 0 && (bytes < left || s->runs_left == 1)) {
            chain->ahead[chain->ahead_count].start = s->next;
            chain->ahead[chain->ahead_count++].bytes = bytes;
            s->next += (uintptr_t)bytes;
        } else {
            fetch(s, lines);
        }
    }
}

#include "solver/indices.h"

#include <inttypes.h>

tw_status tw_refuse_index(int64_t index, int64_t entries) {
    return TW_FAIL(TW_BAD_INDEX, "index %" PRId64 " is out of range for a table of size %" PRId64, index,
                   entries);
}

tw_status tw_refuse_offset(int64_t group, int64_t start, int64_t end, int64_t rows) {
    return TW_FAIL(TW_BAD_VALUE,
                   "grouped_matmul: offset %" PRId64 " is %" PRId64 ", but must be from %" PRId64
                   ", where its group starts, to %" PRId64 ", the number of rows",
                   group, end, start, rows);
}

/* Visits each index once, however it is broadcast. */
static tw_status check_from(const tw_problem *p, const tw_table *table, const char *first, int axis) {
    const tw_tensor_info *indices = &p->tensors[table->indices];
    int next = axis + 1;
    while (next < p->rank && indices->strides[next] == 0)
        next++;
    const int64_t step = indices->strides[axis] * tw_type_size(indices->type);
    const int64_t count = step ? p->extents[axis] : 1;
    for (int64_t i = 0; i < count && next < p->rank; i++)
        TW_TRY(check_from(p, table, first + i * step, next));
    for (int64_t i = 0; i < count && next == p->rank; i++) {
        const int64_t index = tw_index_at(first + i * step, indices->type);
        if (index < -table->entries || index >= table->entries)
            return tw_refuse_index(index, table->entries);
    }
    return TW_OK;
}

tw_status tw_check_indices(const tw_problem *p, const tw_value *buffers) {
    for (const tw_tensor_info *t = p->tensors; p->has_lookups && t < p->tensors + p->tensor_count; t++)
        if (t->is_table)
            TW_TRY(check_from(p, &t->table, tw_address(&p->tensors[t->table.indices], buffers), 0));
    return TW_OK;
}

int64_t tw_end_of_group(const tw_problem *p, const tw_value *buffers, int64_t group) {
    const tw_tensor_info *offsets = &p->tensors[p->offsets];
    return tw_index_at(tw_address(offsets, buffers) +
                           group * offsets->strides[0] * tw_type_size(offsets->type),
                       offsets->type);
}

tw_status tw_check_offsets(const tw_problem *p, const tw_value *buffers) {
    for (int64_t group = 0, start = 0; tw_is_grouped(p) && group < tw_batches(p); group++) {
        const int64_t end = tw_end_of_group(p, buffers, group);
        if (end < start || end > tw_rows(p))
            return tw_refuse_offset(group, start, end, tw_rows(p));
        start = end;
    }
    return TW_OK;
}

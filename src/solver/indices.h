/* Indices and offsets, as kernels on the host check and read them. */
#pragma once
#include "base/status.h"
#include "solver/problem.h"

/* The errors, on every device. */
tw_status tw_refuse_index(int64_t index, int64_t entries);
tw_status tw_refuse_offset(int64_t group, int64_t start, int64_t end, int64_t rows);

/* Before anything is written: every index of every table must be in range. */
tw_status tw_check_indices(const tw_problem *p, const tw_value *buffers);

/* The same for the offsets of a grouped product. */
tw_status tw_check_offsets(const tw_problem *p, const tw_value *buffers);
int64_t tw_end_of_group(const tw_problem *p, const tw_value *buffers, int64_t group);

/* `type` is i32 or i64. */
static inline int64_t tw_index_at(const char *address, tw_type type) {
    return type == TW_I64 ? *(const int64_t *)address : *(const int32_t *)address;
}

/* In elements, from the first entry to the one that a checked index names. */
static inline int64_t tw_entry_offset(const tw_table *table, int64_t index) {
    return (index < 0 ? index + table->entries : index) * table->entry_stride;
}

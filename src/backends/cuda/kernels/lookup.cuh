/* Checked indices into tables. */
#pragma once
#include "fault.cuh"

struct table_list {
    tw_table_argument at[TENSORS];
};

/* Moves `element` on from the table's first entry to the one named, or reports that there is none. */
template <class T>
INLINE bool find_entry(const tw_table_argument &table, i64 index, tw_fault_argument *fault,
                       const T *&element) {
    const u64 entry = (u64)index + (index < 0 ? table.entries : 0);
    if (entry >= (u64)table.entries) {
        report_bad_index(fault, index, table.entries);
        return false;
    }
    element += (i64)entry * table.entry_stride;
    return true;
}

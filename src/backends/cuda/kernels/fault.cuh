/* Tells the host of bad data, through a tw_fault in its memory. tw_bind_strided passes that as a kernel's
 * fourth parameter. A kernel reports only after wait_for_earlier_writes, and then carries on harmlessly. */
#pragma once
#include "arguments.cuh"
#include "types.cuh"

/* In one store, so that any number of threads may report at once. */
INLINE void report_fault(tw_fault_argument *fault, int kind, i64 value, i64 limit) {
    asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(fault), "l"(value),
                 "l"((u64)limit * TW_KERNEL_FAULT_KINDS + kind)
                 : "memory");
}

INLINE void report_bad_index(tw_fault_argument *fault, i64 index, i64 entries) {
    report_fault(fault, TW_KERNEL_BAD_INDEX, index, entries);
}

/* For one thread of the grid. The group's offset is `end`, and should have been from `start` to `rows`. */
INLINE void report_bad_offset(tw_fault_argument *fault, i64 group, i64 start, i64 end, i64 rows) {
    fault->group = group;
    fault->start = start;
    __threadfence_system();
    report_fault(fault, TW_KERNEL_BAD_OFFSET, end, rows);
}

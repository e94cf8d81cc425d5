/* Bad indices and offsets that kernels find after their call has returned. */
#pragma once
#include "solver/solver.h"

/* A program's records on one device: one for each stream, and one that captured graphs share. */
typedef struct tw_faults tw_faults;

/* The device's records in the list, which are added now if need be. The device is entered. */
tw_status tw_find_faults(tw_faults *_Atomic *list, tw_device *device, tw_faults **faults);
void tw_free_faults(tw_faults *list);

/* Fails with any fault that this stream's earlier calls, or a graph, are known to have met, and forgets it.
 * Otherwise gives the record for a call that is queued now. Never waits. */
tw_status tw_claim_fault_record(tw_faults *faults, void *stream, tw_value *record);

/* Waits for the stream, and then fails with a fault from any stream, and forgets it. */
tw_status tw_await_faults(tw_faults *list, void *stream);

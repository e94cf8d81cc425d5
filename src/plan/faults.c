#include "plan/faults.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/lock.h"
#include "solver/indices.h"

/* The last record serves graphs, which may be replayed anywhere, and streams that come too late for one. */
enum { STREAMS = 127, COMMON = STREAMS, RECORDS };

struct tw_faults {
    tw_faults *next;
    tw_device *device;
    tw_fault *records;
    _Atomic uintptr_t streams[STREAMS]; /* complemented, so that zero is a free place */
};

static tw_status add_faults(tw_faults *_Atomic *list, tw_device *device, tw_faults **faults) {
    void *records;
    TW_TRY(device->alloc_on_host(device, RECORDS * sizeof(tw_fault), &records));
    if (!(*faults = malloc(sizeof **faults))) {
        device->free_on_host(device, records);
        return TW_OUT_OF_MEMORY();
    }
    **faults = (tw_faults){ *list, device, memset(records, 0, RECORDS * sizeof(tw_fault)) };
    *list = *faults;
    return TW_OK;
}

tw_status tw_find_faults(tw_faults *_Atomic *list, tw_device *device, tw_faults **faults) {
    tw_lock(TW_LOCK_CONSTANTS);
    for (*faults = *list; *faults && (*faults)->device != device;)
        *faults = (*faults)->next;
    const tw_status status = *faults ? TW_OK : add_faults(list, device, faults);
    tw_unlock(TW_LOCK_CONSTANTS);
    return status;
}

void tw_free_faults(tw_faults *list) {
    for (tw_faults *next; list; list = next) {
        bool switched;
        if (list->device->enter(list->device, &switched) == TW_OK) {
            list->device->free_on_host(list->device, list->records);
            list->device->leave(list->device, switched);
        }
        next = list->next;
        free(list);
    }
}

static tw_status take(tw_fault *record) {
    _Atomic uint64_t *tag = (_Atomic uint64_t *)&record->tag;
    const uint64_t taken = atomic_load(tag) ? atomic_exchange(tag, 0) : 0;
    const int64_t limit = (int64_t)(taken / TW_FAULT_KINDS);
    switch (taken % TW_FAULT_KINDS) {
    case TW_FAULTY_INDEX: return tw_refuse_index(record->value, limit);
    case TW_FAULTY_OFFSET: return tw_refuse_offset(record->group, record->start, record->value, limit);
    default: return TW_OK;
    }
}

static int place_of(tw_faults *faults, void *stream) {
    const uintptr_t key = ~(uintptr_t)stream;
    for (int place = 0; place < STREAMS; place++) {
        uintptr_t holder = faults->streams[place];
        if ((!holder && atomic_compare_exchange_strong(&faults->streams[place], &holder, key)) ||
            holder == key)
            return place;
    }
    return COMMON;
}

tw_status tw_claim_fault_record(tw_faults *faults, void *stream, tw_value *record) {
    record->address = &faults->records[COMMON];
    if (faults->device->capturing(faults->device, stream))
        return TW_OK; /* an earlier call's fault is no reason to spoil the capture */
    tw_status status = take(record->address);
    record->address = &faults->records[place_of(faults, stream)];
    if (status == TW_OK)
        status = take(record->address);
    return status == TW_OK ? TW_OK : TW_FAIL(status, "in an earlier call: %s", tw_last_error());
}

tw_status tw_await_faults(tw_faults *list, void *stream) {
    for (; list; list = list->next) {
        bool switched;
        TW_TRY(list->device->enter(list->device, &switched));
        const tw_status status = list->device->finish(list->device, stream);
        list->device->leave(list->device, switched);
        TW_TRY(status);
        for (int place = 0; place < RECORDS; place++)
            TW_TRY(take(&list->records[place]));
    }
    return TW_OK;
}

/* Who hears of a fault, on a device whose kernels are this file. */
#include <stdlib.h>

#include "check.h"
#include "plan/faults.h"

static char streams[200], captured;
static int waits;

static tw_status enter(tw_device *device, bool *switched) {
    *switched = false;
    return TW_OK;
}
static void leave(tw_device *device, bool switched) {}
static bool capturing(tw_device *device, void *stream) { return stream == &captured; }
static void free_on_host(tw_device *device, void *memory) { free(memory); }

static tw_status alloc_on_host(tw_device *device, size_t bytes, void **memory) {
    *memory = memset(malloc(bytes), 0xFF, bytes);
    return TW_OK;
}

static tw_status wait_for(tw_device *device, void *stream) {
    waits++;
    return TW_OK;
}

static tw_device device = { .enter = enter,
                            .leave = leave,
                            .finish = wait_for,
                            .capturing = capturing,
                            .alloc_on_host = alloc_on_host,
                            .free_on_host = free_on_host };
static tw_faults *_Atomic list;

/* A call whose kernel finds `fault`, unless that is all zero. */
static tw_status call(void *stream, tw_fault fault) {
    tw_faults *faults;
    tw_value record;
    CHECK_OK(tw_find_faults(&list, &device, &faults));
    const tw_status status = tw_claim_fault_record(faults, stream, &record);
    if (status == TW_OK && fault.tag)
        *(tw_fault *)record.address = fault;
    return status;
}

static const tw_fault none, bad_index = { -12, TW_FAULTY_INDEX + 10 * TW_FAULT_KINDS };

static void the_same_streams_next_call_hears_once_and_does_not_wait(void) {
    CHECK_OK(call(NULL, bad_index));
    CHECK_OK(call(&streams[0], none));
    CHECK_OK(call(&captured, none));
    CHECK_FAILS(call(NULL, none), TW_BAD_INDEX,
                "earlier call: index -12 is out of range for a table of size 10");
    CHECK_OK(call(NULL, none));
    CHECK_EQUAL(waits, 0);
}

static void a_check_waits_and_hears_of_any_stream(void) {
    CHECK_OK(
        call(&streams[1], (tw_fault){ 3, TW_FAULTY_OFFSET + 9 * TW_FAULT_KINDS, .group = 2, .start = 5 }));
    CHECK_FAILS(tw_await_faults(list, NULL), TW_BAD_VALUE,
                "offset 2 is 3, but must be from 5, where its group starts, to 9");
    CHECK_EQUAL(waits, 1);
    CHECK_OK(tw_await_faults(list, NULL));
}

static void any_stream_hears_of_a_graph(void) {
    CHECK_OK(call(&captured, bad_index));
    CHECK_FAILS(call(&streams[2], none), TW_BAD_INDEX, "index -12");
}

static void streams_never_run_out(void) {
    for (int i = 0; i < TW_COUNT(streams); i++) {
        CHECK_OK(call(&streams[i], bad_index));
        CHECK_FAILS(call(&streams[i], none), TW_BAD_INDEX, "index -12");
    }
}

int main(void) {
    RUN(the_same_streams_next_call_hears_once_and_does_not_wait);
    RUN(a_check_waits_and_hears_of_any_stream);
    RUN(any_stream_hears_of_a_graph);
    RUN(streams_never_run_out);
    tw_free_faults(list);
    return finish();
}
